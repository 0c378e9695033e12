/** What an agent and a model say to each other. Only `request.ts` and `reply.ts` know the wire's shapes. */
import type * as Effect from "effect/Effect"
import type { HttpError, LimitExceeded } from "../core/errors.ts"
import type { Limits } from "../core/limits.ts"
import type { JsonSchema } from "../schema/json-schema.ts"

export interface ToolCall {
  readonly id: string
  readonly name: string
  /** Parsed, or the model's own text where that is not JSON. */
  readonly arguments?: unknown
  /** What the provider attached to the call, and wants back untouched. */
  readonly extra?: unknown
}

export interface ToolTurn {
  readonly call: ToolCall
  readonly response: unknown
  /** The agent that called. */
  readonly from: string
  /** `action`, `workflow`, `agent` or `mcp`. */
  readonly type: string
}

export interface HistoryTurn {
  readonly user?: string | undefined
  readonly images?: ReadonlyArray<{ readonly id: number; readonly data: string }> | undefined
  readonly assistant?: string | undefined
  readonly think?: string | undefined
  readonly tools?: ReadonlyArray<ToolTurn> | undefined
  readonly stats?: Stats | undefined
  readonly provider?: ProviderState | undefined
}

/** What a provider needs in order to read its own earlier turn. */
export interface ProviderState {
  /** The field that the thinking came in, if not `reasoning_content`. */
  readonly thinkField?: "reasoning"
  /** Fields of the message that go back as they came. */
  readonly echo?: Readonly<Record<string, unknown>>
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
export type Stats = Readonly<typeof noStats>

export interface Usage {
  readonly inputTokens: number
  readonly outputTokens: number
}

export interface ToolSpec {
  readonly name: string
  readonly description: string
  readonly parameters: JsonSchema
}

export interface ModelRequest {
  /** The agent that asks. */
  readonly agent: string
  readonly model: string | undefined
  readonly system: string | undefined
  readonly turns: ReadonlyArray<HistoryTurn>
  readonly prefill: string | undefined
  readonly tools: ReadonlyArray<ToolSpec>
  readonly params: Readonly<Record<string, unknown>>
  /** The schema that the reply is constrained to. */
  readonly format: JsonSchema | undefined
}

export interface ModelReply {
  readonly text: string
  readonly thinkingText: string
  readonly toolCalls: ReadonlyArray<ToolCall>
  /** `stop`, `length`, `tool_calls`, or whatever else the server says. */
  readonly finishReason: string
  readonly usage: Usage
  readonly stats: Stats
  readonly provider?: ProviderState | undefined
}

export type Delta =
  | { readonly _tag: "Text" | "Thinking" | "ToolCallText"; readonly text: string }
  | { readonly _tag: "PromptProgress"; readonly progress: Readonly<Record<string, unknown>> }

export interface ModelContext {
  /** Absent when nobody is listening. */
  readonly onDelta: ((delta: Delta) => void) | undefined
  readonly limits: Limits
}

/** A backend: an OpenAI-compatible server, an Effect `LanguageModel`, or a script in a test. */
export interface Model {
  /** For traces: `gen_ai.provider.name`. */
  readonly provider: string
  readonly complete: (
    request: ModelRequest,
    context: ModelContext,
  ) => Effect.Effect<ModelReply, HttpError | LimitExceeded>
}
