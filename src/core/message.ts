/** The one form of a conversation: messages of ordered parts. It is converted only at the wire. */
import * as Schema from "effect/Schema"

/** By provider: what it attached, and wants back untouched. `featuresmith` holds what no model is sent. */
const metadata = Schema.optionalKey(
  Schema.Record(Schema.String, Schema.Record(Schema.String, Schema.Unknown)),
)

export const ToolCall = Schema.TaggedStruct("ToolCall", {
  id: Schema.String,
  name: Schema.String,
  /** Parsed, or the model's own text where that is not JSON. */
  arguments: Schema.Unknown,
  metadata,
})
export type ToolCall = typeof ToolCall.Type

export const ToolResult = Schema.TaggedStruct("ToolResult", {
  /** The call's. */
  id: Schema.String,
  name: Schema.String,
  /** Text, or a JSON value. */
  result: Schema.Unknown,
  failed: Schema.Boolean,
  /** As an `Image` has its data. */
  images: Schema.optionalKey(Schema.Array(Schema.String)),
  metadata,
})
export type ToolResult = typeof ToolResult.Type

export const Part = Schema.Union([
  Schema.TaggedStruct("Text", { text: Schema.String, metadata }),
  Schema.TaggedStruct("Thinking", { text: Schema.String, metadata }),
  /** `data` is base64, a data URI or a URL. */
  Schema.TaggedStruct("Image", { data: Schema.String, metadata }),
  ToolCall,
  ToolResult,
])
export type Part = typeof Part.Type

export const Message = Schema.Struct({
  role: Schema.Literals(["user", "assistant", "tool"]),
  parts: Schema.Array(Part),
  metadata,
})
export type Message = typeof Message.Type

export const partsTagged = <Tag extends Part["_tag"]>(
  { parts }: Message,
  tag: Tag,
): Array<Extract<Part, { _tag: Tag }>> =>
  parts.filter((part): part is Extract<Part, { _tag: Tag }> => part._tag === tag)

export const textOf = ({ parts }: Message, tag: "Text" | "Thinking" = "Text"): string =>
  parts.reduce((text, part) => (part._tag === tag ? text + part.text : text), "")

export const userMessage = (text: string, images: ReadonlyArray<string> = []): Message => ({
  role: "user",
  parts: [{ _tag: "Text", text }, ...images.map((data): Part => ({ _tag: "Image", data }))],
})

/** Its parts are in the order in which models write them. An empty text is no part. */
export const assistantMessage = (
  text: string,
  thinking = "",
  calls: ReadonlyArray<ToolCall> = [],
): Message => ({
  role: "assistant",
  parts: [
    ...(thinking ? [{ _tag: "Thinking", text: thinking } as const] : []),
    ...(text ? [{ _tag: "Text", text } as const] : []),
    ...calls,
  ],
})
