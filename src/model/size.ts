/** How large a request is, in bytes. Tokens are estimated from those. */
import { memoize } from "effect/Function"
import type { Message, Part } from "../core/message.ts"
import type { ModelRequest, ToolSpec } from "./model.ts"
import { argumentsJson, resultText } from "./tidy.ts"

/** About a thousand tokens. */
const imageBytes = 4000
/** A template's marks around a message, a call or a result. */
const framing = 24

const bytesOfPart = (part: Part): number => {
  switch (part._tag) {
    case "Text":
      return Buffer.byteLength(part.text)
    case "Thinking":
      // It is sent back mostly where it has a signature.
      return part.metadata ? Buffer.byteLength(part.text) : 0
    case "Image":
      return imageBytes
    case "ToolCall":
      return 2 * framing + part.name.length + Buffer.byteLength(argumentsJson(part))
    case "ToolResult":
      return framing + Buffer.byteLength(resultText(part)) + imageBytes * (part.images?.length ?? 0)
  }
}

const sum = <A>(all: ReadonlyArray<A>, size: (each: A) => number): number =>
  all.reduce((total, each) => total + size(each), 0)

const bytesOfMessage = memoize(({ parts }: Message) => framing + sum(parts, bytesOfPart))
const bytesOfTool = memoize((tool: ToolSpec) => framing + Buffer.byteLength(JSON.stringify(tool)))

export const bytesOf = (messages: ReadonlyArray<Message>): number => sum(messages, bytesOfMessage)

export const bytesOfRequest = ({ system = "", turns, tools, withheld = [] }: ModelRequest): number =>
  Buffer.byteLength(system) + bytesOf(turns) + sum(tools, bytesOfTool) + sum(withheld, bytesOfTool)

/** Of ordinary text and code, until a server has counted. */
export const usualTokensPerByte = 0.27
