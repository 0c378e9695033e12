/** What an agent returns. */
import * as Predicate from "effect/Predicate"
import type { HistoryTurn, Stats, ToolCall, Usage } from "../../model/model.ts"

export interface InferenceResult {
  /** The final reply. */
  readonly text: string
  readonly thinkingText: string
  /** `length` means that the reply was cut at the token limit. */
  readonly finishReason: string
  /** Summed over this agent's turns. */
  readonly usage: Usage
  /** Of the final turn. */
  readonly stats: Stats
  /** A router's calls. */
  readonly toolCalls?: ReadonlyArray<ToolCall>
  /** The conversation so far. Pass it as the `history` option to go on. */
  readonly history: ReadonlyArray<HistoryTurn>
}

/** The result of an agent with `output:` or `tsGrammar`. */
export interface TypedResult<Output> extends InferenceResult {
  readonly output: Output
}

export const isInferenceResult = (value: unknown): value is InferenceResult & { readonly output?: unknown } =>
  Predicate.isObject(value) && Predicate.isString(value.text) && "stats" in value && "finishReason" in value

/** What a result says: an agent's typed output or text, and anything else as it is. */
export const substanceOf = (value: unknown): unknown =>
  isInferenceResult(value) ? (value.output === undefined ? value.text : value.output) : value
