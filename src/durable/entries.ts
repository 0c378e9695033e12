/**
 * What a run stores: format 2. An entry under a path (`/…`) belongs to that place in the run. A path is made of
 * steps' slots, turns' numbers, and digests of items and of the calls that code makes: never of a definition.
 */
import * as Schema from "effect/Schema"
import { type FeatureId, keyOf } from "../core/kinds.ts"
import type { StepList } from "../definition/feature.ts"
import { digest } from "../platform/digest.ts"

const { optional } = Schema

/** One of the lines that the steps of a workflow have had in this run, and the name under which it is recorded. */
export const Slot = Schema.Struct({
  slot: Schema.String,
  label: Schema.String,
  id: optional(Schema.String),
  target: Schema.String,
  each: Schema.Boolean,
  /** A digest of its `with` and `each`, and of the branch that it is in. */
  given: Schema.String,
  /** A digest of the cases and conditions that it was under when the run first saw it, if any. */
  under: optional(Schema.String),
  /** Slots that were gone from the file when this one came. */
  replaces: Schema.Array(Schema.String),
})
export type Slot = typeof Slot.Type

export const Redo = Schema.Union([Schema.Literal("changed"), Schema.Array(Schema.String)])
export type Redo = typeof Redo.Type

export const namedBy = (redo: Redo | undefined, ...names: ReadonlyArray<string | undefined>): boolean =>
  Array.isArray(redo) && names.some((name) => redo.includes(name))

export const RunEntry = Schema.TaggedUnion({
  /** A feature, a model's turn, a tool call, a question, a caught failure or a note. It has finished if it has a `result`. */
  Work: {
    kind: Schema.String,
    name: Schema.String,
    label: optional(Schema.String),
    /** Entries are numbered in the order in which things happened. */
    order: Schema.Int,
    result: optional(Schema.String),
    /** Its line in the timeline. */
    callId: optional(Schema.String),
    /** Digests that tell what has changed since, and the variables that the second covers if not all. */
    files: optional(Schema.String),
    input: optional(Schema.String),
    reads: optional(Schema.Array(Schema.String)),
    /** A redo is pending: do it afresh, go through it again, or do so if its input differs. */
    redo: optional(Schema.Literals(["afresh", "through", "check"])),
    /** How often it has been redone, and how often afresh. Each gives new idempotency keys. */
    redone: optional(Schema.Int),
    restarted: optional(Schema.Int),
  },
  /** One attempt at a call that code made. */
  Call: {
    name: Schema.String,
    /** The path of its work. */
    work: Schema.String,
    state: Schema.Literals(["started", "returned", "failed", "dropped"]),
    started: Schema.Int,
    ended: optional(Schema.Int),
    /** Milliseconds from the start of the calling code to the latest of those. */
    at: Schema.Number,
    error: optional(Schema.String),
    /** The code went on after this failure, or without waiting for this call. */
    passed: optional(Schema.Boolean),
    /** Its failure ended the code, but not before this other call had finished. */
    followedBy: optional(Schema.String),
    /** A resume may take another path here. */
    optional: optional(Schema.Boolean),
  },
  Slots: { slots: Schema.Array(Slot) },
  /** Asked for on one machine, to be begun on another. */
  Redo: { redo: Redo },
  /** One that is `lasting` stays when the work around it is redone afresh. */
  Value: { value: Schema.String, lasting: Schema.optional(Schema.Boolean) },
  Flag: {},
})
export type RunEntry = typeof RunEntry.Type
export type WorkEntry = Extract<RunEntry, { _tag: "Work" }>
export type CallEntry = Extract<RunEntry, { _tag: "Call" }>

export const flag: RunEntry = { _tag: "Flag" }

/** The keys that are not paths. */
export const entryKeys = {
  input: "input",
  redo: "redo",
  /** Nobody asked for the run to be recorded. */
  incidental: "incidental",
  part: (name: string): string => `part:${name}`,
  trace: (id: string): string => `trace:${id}`,
  approved: (id: string): string => `approved:${id}`,
  slots: (owner: FeatureId, list: StepList): string => `slots:${digest(`${keyOf(owner)}/${list}`)}`,
}

export const pathTo = (parent: string, name: string): string =>
  `${parent}/${/^[\w -]{1,26}$/.test(name) ? name : digest(name)}`

/** A step's first round has the step's own path, so that putting it in a `repeat` does not run it again. */
export const pathOfRound = (path: string, rounds: ReadonlyArray<number>): string =>
  rounds
    .slice(0, rounds.findLastIndex((round) => round > 1) + 1)
    .reduce((before, round) => `${before}~${round}`, path)

/** Whether it is work that a person can name: a feature, or a question. */
export const isNamedWork = (entry: RunEntry | undefined): entry is WorkEntry =>
  entry?._tag === "Work" && (entry.files !== undefined || entry.kind === "ask")

export const parentOf = (path: string): string => path.slice(0, Math.max(path.lastIndexOf("/"), 0))
