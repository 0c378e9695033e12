/** The contract that every feature runs under. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Tracer from "effect/Tracer"
import type { FeatureError } from "../core/errors.ts"
import type { Happening, Listener } from "../core/events.ts"
import type { Message } from "../core/message.ts"
import type { Named } from "../core/plain.ts"
import type { Definition, Feature } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import type { Project } from "../discovery/project.ts"
import type { Model } from "../model/model.ts"
import type { Processes } from "../platform/processes.ts"
import type { Settled } from "../schema/codec.ts"
import type { Bound } from "../schema/validate.ts"
import type { Skills } from "../skills/service.ts"
import type { Preview } from "./approval.ts"
import type { Place } from "./journal.ts"
import type { Meter } from "./meter.ts"
import type { Changes, Options } from "./options.ts"
import type { McpClients, Spares } from "./services.ts"
import type { Threads } from "./threads.ts"

/** Where a call stands in its run. It never changes: an inner call gets a new one. */
export interface Call {
  readonly catalog: Catalog
  readonly options: Options
  /** The feature that is running, and how many features deep it is. */
  readonly from: string
  readonly depth: number
  /** Set while somebody listens. */
  readonly id: string | undefined
  readonly parentId: string | undefined
  readonly listener: Listener | undefined
  /** Set while a tracer listens. */
  readonly spanOf: ((callId: string) => Tracer.Span | undefined) | undefined
  /** Set where finished work is remembered: in a recorded run, and within a step that is retried. */
  readonly place: Place | undefined
  /** Counts what models use, for an agent further out or for a budget. */
  readonly meter: Meter | undefined
  /** The conversation that this very call continues, or that a workflow's steps may name. */
  readonly thread: string | undefined
  /** The input may come from a model or an MCP client… */
  readonly untrusted: boolean
  /** …except for these strings, which a workflow's author or caller wrote. */
  readonly vouched: ReadonlySet<unknown> | undefined
  /** A model has replied earlier in the run, so what steps hand on may be its text. */
  readonly modelSpoke: boolean
  /** Later steps will see what this call changes in the options. */
  readonly passesOn: boolean
  /** The images in the options are a script's, for the next agent alone. */
  readonly hasAttachment: boolean
  /** The variables that were passed with this very call. */
  readonly stated: Named | undefined
  /** For a tool: the agent that called it, and its conversation. */
  readonly caller: CallingAgent | undefined
  /** For `Edit`, `Write` and `Bash`: all that a person has agreed to, if one was to be asked. */
  readonly approved?: Preview | undefined
}

export interface CallingAgent {
  readonly agent: string
  readonly history: ReadonlyArray<Message>
  /** As they were sent. */
  readonly system: string | undefined
  readonly params: Named
}

/** A feature's input, once it has been checked. */
export interface Arguments extends Bound {
  /** `context` is the input of a later bare step. */
  readonly shape: "list" | "named" | "context"
  /** What a script with an `input` in code is handed. */
  readonly decoded?: unknown
  /** In a context: the newest output that could be a prompt, and the workflow's own named input. */
  readonly carried?: { readonly prompt: unknown; readonly inputs: Named } | undefined
}

export const plainOf = ({ shape, named, values }: Arguments): unknown => (shape === "list" ? values : named)

/** All that comes back from a feature. */
export interface Outcome extends Settled {
  /** A double gave it: a test's as a function would, or an eval's as JSON. */
  readonly double?: "code" | "data" | undefined
  /** The input that a person has put in place of the one that was asked for. */
  readonly edited?: unknown
  readonly changes?: Changes | undefined
  readonly modelSpoke?: boolean | undefined
  /** In a recorded run: the variables that a script read, where its result rests on no others. */
  readonly reads?: ReadonlyArray<string> | undefined
}

export const outcomeOf = (value: unknown): Outcome => ({ value })

/** What `Features.layer()` gives to a run. */
export type RunServices = Project | Executors | Model | Skills | Processes | Spares | McpClients | Threads

export type Running<A = Outcome, E = FeatureError> = Effect.Effect<A, E, RunServices>

/** Validation, approval, recording and events happen around it, in `execute`. */
export type Executor<D extends Definition = Definition> = (
  feature: Feature<D>,
  args: Arguments,
  call: Call,
) => Running

/** What runs a feature of any form. Test doubles are a layer around it. */
export class Executors extends Context.Service<Executors, Executor>()("featuresmith/Executors") {}

/** `content` is for spans that were asked to hold it. */
export const emit = (
  { listener, id, parentId, from, depth }: Call,
  happening: Happening,
  content?: unknown,
): void => {
  if (id === undefined || listener === undefined) return
  // Written out for the commonest, since a spread of many shapes is slow.
  if (happening._tag === "Text")
    listener({ _tag: "Text", text: happening.text, callId: id, parentId, from, depth })
  else listener({ ...happening, callId: id, parentId, from, depth }, content)
}
