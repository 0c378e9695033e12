/** The seam of durable runs: places in a run, at each of which work is done once and its result remembered. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Listener } from "../core/events.ts"
import type { FeatureId } from "../core/kinds.ts"
import type { ToolCall } from "../core/message.ts"
import type { Feature, LeafStep, McpServer, StepList } from "../definition/feature.ts"
import type { ModelRequest } from "../model/model.ts"
import type { ApprovalRequest, Verdict } from "./approval.ts"
import type { Arguments, Call, Running } from "./call.ts"
import type { RunOptions } from "./options.ts"
import type { Question } from "./question.ts"

export type Work =
  | {
      readonly _tag: "Feature"
      readonly feature: Feature
      /** As it was given, and as it was checked unless it does not fit. */
      readonly input: unknown
      readonly args: Arguments | undefined
    }
  | { readonly _tag: "Turn"; readonly request: ModelRequest }
  | { readonly _tag: "Tool"; readonly call: ToolCall; readonly server: McpServer["transport"] | undefined }
  | { readonly _tag: "Question"; readonly question: Question }
  /** A choice that a resume must make the same way. */
  | { readonly _tag: "Note" }

/** A call as a program or a script makes it. */
export interface CodeCall {
  readonly feature: FeatureId
  readonly input: unknown
  readonly options: Omit<RunOptions, "signal">
}

/** Where the calls that code makes are recorded. `Features.durable` provides it, and so does a running script. */
export interface JournalShape {
  /** Hears the events of the run. */
  readonly listener?: Listener | undefined
  readonly enter: (call: CodeCall, run: (place: Place) => Running) => Running
}

export const Journal: Context.Reference<JournalShape | undefined> = Context.Reference<
  JournalShape | undefined
>("featuresmith/Journal", { defaultValue: () => undefined })

/** A text that a place keeps, whether or not its work finishes. */
export interface Kept {
  readonly text: string | undefined
  readonly write: (text: string) => void
}

/** The round of each `repeat` around a step, from 1. */
export type Rounds = ReadonlyArray<number>

export type PlaceOf = (step: LeafStep, rounds: Rounds) => Place

/** A failure that a `catch` has taken. The run has gone another way, so the step is not tried again. */
export interface Caught {
  readonly known: Effect.Effect<unknown> | undefined
  /** A redo asks for the step itself. */
  readonly isRedone: boolean
  /** `undefined` forgets it. */
  readonly keep: (error: unknown) => void
}

/** Finished work that may have reached the outside world. */
export interface Deed {
  readonly name: string
  /** No redo is to run it again. */
  readonly isKept: boolean
  /** Ends a resume here, naming it as the step to redo. */
  readonly stop: (why: string) => Effect.Effect<never>
}

export interface Place {
  /** Absent where nothing outlasts the process. */
  readonly runId: string | undefined
  /** The same in every attempt and after every resume. */
  readonly key: () => string
  /** Whether there is finished work here or within, which is to be kept. */
  readonly hasHistory: () => boolean
  /** Set for a step that an edit has put under other cases or conditions. It ends a resume here. */
  readonly stopAsMoved?: (() => Effect.Effect<never>) | undefined

  /** One that is `lasting` outlasts a redo too. */
  readonly kept: (name: string, lasting?: boolean) => Kept
  readonly child: (name: string) => Place
  /** The place of each of a workflow's steps, or of an agent's hook's. */
  readonly steps: (owner: Feature, list: StepList) => PlaceOf
  /** `basis` gives what the step rests on, by which a redo tells whether the failure still stands. */
  readonly caught: (name: string, basis: () => unknown) => Caught
  /** Those here or within, of a recorded run. */
  readonly deeds: () => ReadonlyArray<Deed>
  readonly items: (values: ReadonlyArray<unknown>) => (index: number) => Place
  /** For one attempt of a script, which makes calls of its own. */
  readonly script: (run: (journal: JournalShape) => Running) => Running

  /** The remembered result, else that of `run`. */
  readonly once: <A, E, R>(work: Work, call: Call, run: Effect.Effect<A, E, R>) => Effect.Effect<A, E, R>
  /** Comes before anything that reaches the outside world. */
  readonly ready: Effect.Effect<void>
  /** Has a step of a recorded run done afresh if it is reached again, in each of its rounds. */
  readonly restart?: () => void
  /** Has the work here done again. */
  readonly forget: () => void
  /** A remembered answer, else what `ask` says. `undefined` when there is nobody to ask, and no run to suspend. */
  readonly decide: (
    request: ApprovalRequest,
    feature: Feature | undefined,
    call: Call,
    ask: Effect.Effect<Verdict> | undefined,
  ) => Effect.Effect<Verdict> | undefined
}

export const remembered = <A, E, R>(
  work: Work,
  call: Call,
  run: Effect.Effect<A, E, R>,
): Effect.Effect<A, E, R> => call.place?.once(work, call, run) ?? run

export const whenReady = <A, E, R>({ place }: Call, run: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  place ? Effect.andThen(place.ready, run) : run

/** The same call, at a place within its own. */
export const atChild = (call: Call, name: string): Call =>
  call.place ? { ...call, place: call.place.child(name) } : call
