/** What the AI SDK's chat transport posts. Only its newest message counts: the thread has the others. */
import * as Schema from "effect/Schema"

const { optional } = Schema

const UiPart = Schema.Struct({
  type: Schema.String,
  text: optional(Schema.String),
  mediaType: optional(Schema.String),
  url: optional(Schema.String),
  toolCallId: optional(Schema.String),
  state: optional(Schema.String),
  approval: optional(
    Schema.Struct({ id: Schema.String, approved: optional(Schema.Boolean), reason: optional(Schema.String) }),
  ),
})
export type UiPart = typeof UiPart.Type

const Id = Schema.String.check(Schema.isPattern(/^[\w.:@-]{1,128}$/))

export const ChatBody = Schema.Struct({
  id: Id,
  trigger: optional(Schema.String),
  messageId: optional(Schema.String),
  messages: Schema.Array(Schema.Struct({ id: Id, role: Schema.String, parts: Schema.Array(UiPart) })),
})
export type ChatBody = typeof ChatBody.Type
