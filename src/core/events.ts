/**
 * The one account of a run. A call of a feature, step, model or tool opens with one event and closes with
 * another. The Stream, spans, the recorded timeline, callbacks and the terminal are views of these.
 */
import * as Schema from "effect/Schema"
import { kinds } from "./kinds.ts"
import { Message, ToolCall } from "./message.ts"
import { Stats, Usage } from "./result.ts"

const event = <const Tag extends string, const Fields extends Schema.Struct.Fields>(
  tag: Tag,
  fields: Fields,
) =>
  Schema.TaggedStruct(tag, {
    ...fields,
    /** The call that the event belongs to. */
    callId: Schema.String,
    /** The call that made that one. */
    parentId: Schema.optional(Schema.String),
    /** The feature that is running. */
    from: Schema.String,
    /** 1 for the feature that was called, more for those that it calls. */
    depth: Schema.Int,
  })

const text = { text: Schema.String }
const step = Schema.Struct({ number: Schema.Int, label: Schema.String })
const failure = Schema.Struct({ tag: Schema.String, message: Schema.String })
const ending = {
  status: Schema.Literals(["done", "failed", "skipped", "interrupted"]),
  millis: Schema.Number,
  error: Schema.optional(failure),
}

export const RunEvent = Schema.Union([
  event("CallStart", {
    kind: Schema.Literals([...kinds, "ask"]),
    description: Schema.optional(Schema.String),
  }),
  event("StepStart", {
    step,
    /** Set for a step that holds others. */
    block: Schema.optional(Schema.Literals(["parallel", "steps", "switch", "repeat"])),
  }),
  event("TurnStart", {
    backend: Schema.String,
    model: Schema.optional(Schema.String),
    params: Schema.Record(Schema.String, Schema.Unknown),
    constrained: Schema.Boolean,
  }),
  event("ToolCall", {
    call: ToolCall,
    type: Schema.String,
    /** An MCP tool's server, and the name that it has there. */
    origin: Schema.optional(Schema.Struct({ server: Schema.String, tool: Schema.String })),
  }),
  event("StepEnd", { step, ...ending }),
  /** Closes a `CallStart`, a `TurnStart` or a `ToolCall`. */
  event("CallEnd", ending),

  /** The call had finished before, and its recorded result is used. */
  event("Reused", {
    changed: Schema.Boolean,
    /** In a recorded run: the `callId` that it had then. */
    callOf: Schema.optional(Schema.String),
  }),
  /** An attempt has failed, and another begins. */
  event("Retry", { attempt: Schema.Int, millis: Schema.Number, error: failure }),
  /** The conversation has outgrown the window, and from this request on the model is sent another view of it. */
  event("View", { window: Schema.Number, tokens: Schema.Number, wholeTokens: Schema.Number }),
  /** A request goes to the model now. Under a view, it has other messages than the conversation. */
  event("Request", { messages: Schema.Int }),
  event("Text", text),
  event("Thinking", text),
  event("ToolCallText", text),
  event("PromptProgress", { progress: Schema.Record(Schema.String, Schema.Unknown) }),
  event("Reply", {
    ...text,
    thinkingText: Schema.String,
    toolCalls: Schema.Array(ToolCall),
    finishReason: Schema.String,
    stats: Stats,
    provider: Schema.optional(Schema.String),
  }),
  event("Usage", { usage: Usage }),
  event("ToolResult", {
    call: ToolCall,
    type: Schema.String,
    result: Schema.Unknown,
    failed: Schema.Boolean,
    errorTag: Schema.optional(Schema.String),
  }),
  /** What a model's reply, and the results of its calls, added to the conversation. */
  event("TurnEnd", { messages: Schema.Array(Message) }),
])
export type RunEvent = typeof RunEvent.Type

export type EventOf<Tag extends RunEvent["_tag"]> = Extract<RunEvent, { readonly _tag: Tag }>

/** An event, before it is given its place in the run. */
export type Happening<Tag extends RunEvent["_tag"] = RunEvent["_tag"]> = Tag extends unknown
  ? Omit<EventOf<Tag>, "callId" | "parentId" | "from" | "depth">
  : never

export type Delta = Happening<"Text" | "Thinking" | "ToolCallText" | "PromptProgress">

export interface Finished<A> {
  readonly _tag: "Finished"
  readonly result: A
}

/** `content` is what a call was given or gave. It is kept out of the events, which are often sent on whole. */
export interface Listener {
  (event: RunEvent, content?: unknown): void
  /** It shows nobody a reply as it streams, so one that breaks off can still be asked for again. */
  readonly ignoresDeltas?: boolean
}

export interface FeatureCall {
  readonly callId: string
  readonly parentId: string | undefined
  /** The feature's name, with `#2` and so on once it has been called more than once. */
  readonly label: () => string
}

/** Shown each event of a run, it tells which call of a feature that event belongs to. */
export const callTracker = (): ((event: RunEvent) => FeatureCall | undefined) => {
  const counts = new Map<string, number>()
  const open = new Map<string | undefined, FeatureCall | undefined>()
  return ({ _tag, callId, parentId, from }) => {
    if (_tag === "CallStart") {
      const nth = (counts.get(from) ?? 0) + 1
      counts.set(from, nth)
      open.set(callId, { callId, parentId, label: () => (counts.get(from) === 1 ? from : `${from}#${nth}`) })
    }
    const call = open.get(callId) ?? open.get(parentId)
    if (_tag === "CallEnd" || _tag === "StepEnd") open.delete(callId)
    else open.set(callId, call)
    return call
  }
}
