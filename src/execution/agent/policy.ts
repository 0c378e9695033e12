/** What a model is shown of a conversation that has outgrown its window. A layer can replace the policy. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { FeatureError } from "../../core/errors.ts"
import type { Message } from "../../core/message.ts"

export interface Crowding {
  /** All of it. It is never changed. */
  readonly history: ReadonlyArray<Message>
  /** The index of the message that this call is to answer. */
  readonly task: number
  /** The tokens that the view may take. The system message, the tools and the reply are allowed for. */
  readonly room: number
  readonly tokensOf: (messages: ReadonlyArray<Message>) => number
  /** That of the last view, in this call or an earlier one. */
  readonly memo: unknown
  /** The name of the tool that reads any part of the history again, if the agent has tools. */
  readonly recall: string | undefined
  /** Has the model add the messages from one index up to another to a summary. It is recorded and counted. */
  readonly summarise: (earlier: string, from: number, to: number) => Effect.Effect<string, FeatureError>
}

export interface View {
  readonly turns: ReadonlyArray<Message>
  /** JSON that is kept with the conversation. Give the same object for as long as nothing has changed. */
  readonly memo?: unknown
}

export type Policy = (crowding: Crowding) => Effect.Effect<View, FeatureError>

export class ContextPolicy extends Context.Service<ContextPolicy, Policy>()("featuresmith/ContextPolicy") {
  static layer(this: void, policy: Policy): Layer.Layer<ContextPolicy> {
    return Layer.succeed(ContextPolicy, policy)
  }
}
