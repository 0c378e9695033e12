/** The `Model` service: one reply to one request. A layer can replace it, or wrap it. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { HttpError, LimitExceeded } from "../core/errors.ts"
import type { Delta } from "../core/events.ts"
import type { Message } from "../core/message.ts"
import type { Named } from "../core/plain.ts"
import type { Stats, Usage } from "../core/result.ts"
import type { JsonSchema } from "../schema/json-schema.ts"

export interface ToolSpec {
  readonly name: string
  readonly description: string
  readonly parameters: JsonSchema
}

export interface ModelRequest {
  /** The agent that asks. */
  readonly agent: string
  readonly backend: string
  readonly model: string | undefined
  readonly system: string | undefined
  /** The agent's examples, and then the conversation. */
  readonly turns: ReadonlyArray<Message>
  /** The opening of the reply, for the model to continue. */
  readonly prefill: string | undefined
  readonly tools: ReadonlyArray<ToolSpec>
  /** The agent's tools, in a turn in which it may call none. Some servers need them, to read its earlier calls. */
  readonly withheld?: ReadonlyArray<ToolSpec> | undefined
  /** The window in tokens, where the config or the agent sets one. */
  readonly window?: number | undefined
  /** The window that the agent itself sets, which holds on any backend. */
  readonly ctx?: number | undefined
  readonly params: Named
  /** The schema that the reply is constrained to. */
  readonly format: JsonSchema | undefined
}

export interface ModelReply {
  readonly message: Message
  /** `stop`, `length`, `tool_calls`, or whatever else the server says. */
  readonly finishReason: string
  readonly usage: Usage
  readonly stats?: Stats | undefined
  /** Who answered, for traces. */
  readonly provider?: string | undefined
  /** The backend that answered in place of the one that was asked. */
  readonly fallback?: string | undefined
}

export interface ModelShape {
  /** `onDelta` hears the reply as it streams, and is absent when nobody is listening. */
  readonly complete: (
    request: ModelRequest,
    onDelta?: (delta: Delta) => void,
  ) => Effect.Effect<ModelReply, HttpError | LimitExceeded>
  /** The model's window in tokens, if it can be found out. It is asked only once a conversation is long. */
  readonly windowOf?:
    | ((request: Pick<ModelRequest, "backend" | "model">) => Effect.Effect<number | undefined>)
    | undefined
}

export class Model extends Context.Service<Model, ModelShape>()("featuresmith/Model") {
  /** A layer around whichever model is provided to it, the built-in client included. */
  static wrap(around: (inner: ModelShape) => ModelShape): Layer.Layer<Model, never, Model> {
    return Layer.effect(
      Model,
      Model.useSync((inner): ModelShape => {
        const outer = around(inner)
        return { complete: (...args) => outer.complete(...args), windowOf: outer.windowOf ?? inner.windowOf }
      }),
    )
  }
}

export type Completion = Effect.Effect<ModelReply, HttpError | LimitExceeded>
export type OnDelta = ((delta: Delta) => void) | undefined

/** The smallest of those that are set. */
export const smallestWindow = (...windows: ReadonlyArray<number | undefined>): number | undefined => {
  const window = Math.min(...windows.map((each) => each || Infinity))
  return Number.isFinite(window) ? window : undefined
}

/** What the model is asked, apart from how much room it is given. */
export const withoutWindow = ({ window: _, ctx: __, ...request }: ModelRequest): ModelRequest => request
