/** What an agent returns. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import type { Message, ToolCall } from "./message.ts"

const ifKnown = Schema.optionalKey(Schema.Number)

export const Usage = Schema.Struct({
  inputTokens: Schema.Number,
  outputTokens: Schema.Number,
  /** Of the input: read from the provider's cache, and written to it. */
  cachedTokens: ifKnown,
  cacheWriteTokens: ifKnown,
  /** Of the output. */
  reasoningTokens: ifKnown,
  /** In US dollars. */
  cost: ifKnown,
})
export type Usage = typeof Usage.Type

/** With only the figures that are known. */
export const usageOf = (figures: { readonly [Key in keyof Usage]?: unknown }): Usage => ({
  inputTokens: 0,
  outputTokens: 0,
  ...Record.filter<string, unknown, number>(figures, Predicate.isNumber),
})

/** A cost is known only if each part's is. */
export const addUsage = (a: Usage | undefined, b: Usage): Usage => {
  if (a === undefined) return b
  const sum = (key: keyof Usage): number | undefined =>
    (a[key] ?? b[key]) === undefined ? undefined : (a[key] ?? 0) + (b[key] ?? 0)
  return usageOf({
    ...Record.map(Usage.fields, (_, key) => sum(key)),
    cost: a.cost === undefined || b.cost === undefined ? undefined : a.cost + b.cost,
  })
}

export const noStats = {
  cache_n: 0,
  prompt_n: 0,
  prompt_ms: 0,
  prompt_per_token_ms: 0,
  prompt_per_second: 0,
  predicted_n: 0,
  predicted_ms: 0,
  predicted_per_token_ms: 0,
  predicted_per_second: 0,
  draft_n: 0,
  draft_n_accepted: 0,
}

/** llama.cpp's timings; zero from other servers. */
export const Stats = Schema.Struct(Record.map(noStats, () => Schema.Number))
export type Stats = typeof Stats.Type

export type ResultFields<Entry, Call> = Omit<InferenceResult<Entry, Call>, "_tag"> & {
  readonly output?: unknown
}

/** A class, so that its tag is no field: what a script makes of it by spreading is the script's own value. */
export class InferenceResult<Entry = Message, Call = ToolCall> {
  /** The final reply. */
  declare readonly text: string
  declare readonly thinkingText: string
  /** `length` means that the reply was cut at the token limit. */
  declare readonly finishReason: string
  /** Of this agent's turns, and of the agents that it called. */
  declare readonly usage: Usage
  /** Of the final turn. */
  declare readonly stats: Stats
  /** The conversation so far. Pass it as the `history` option to go on. */
  declare readonly history: ReadonlyArray<Entry>
  /** A router's calls. */
  declare readonly toolCalls?: ReadonlyArray<Call>

  constructor(fields: ResultFields<Entry, Call>) {
    Object.assign(this, fields)
  }

  get _tag(): "InferenceResult" {
    return "InferenceResult"
  }
}

/** The result of an agent with `output:` or `tsGrammar`. */
export interface TypedResult<Output> extends InferenceResult {
  readonly output: Output
}

export const isInferenceResult = (value: unknown): value is InferenceResult & { readonly output?: unknown } =>
  Predicate.isTagged(value, "InferenceResult") && value instanceof InferenceResult

/** What a result says: an agent's typed output or text, and anything else as it is. */
export const substanceOf = (value: unknown): unknown =>
  isInferenceResult(value) ? (value.output === undefined ? value.text : value.output) : value

/** A result that no model has given, for a double. */
export const replyOf = (said: string | { readonly output: unknown }): InferenceResult => {
  const text = Predicate.isString(said) ? said : JSON.stringify(said.output)
  const usage = { inputTokens: 0, outputTokens: 0 }
  return new InferenceResult({
    text,
    thinkingText: "",
    finishReason: "stop",
    usage,
    stats: noStats,
    history: [],
    ...(!Predicate.isString(said) && said),
  })
}
