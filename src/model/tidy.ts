/** Whatever a conversation holds, what is sent must be something that strict servers accept. */
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import { type Message, type Part, partsTagged, type ToolCall, type ToolResult } from "../core/message.ts"
import { asText } from "../core/text.ts"
import { digest } from "../platform/digest.ts"

/** Nine letters and digits, which is all that the strictest takes. */
export const plainId = (id: string): string =>
  /^[a-z\d]{9}$/i.test(id) ? id : digest(id).replace(/[_-]/g, "0").slice(0, 9)

const safeId = (id: string): string => (/^[\w-]{1,40}$/.test(id) ? id : plainId(id))
const safeName = (name: string): string => name.replace(/[^\w-]/g, "_").slice(0, 64) || "unnamed"

export const resultText: (part: ToolResult) => string = memoize(({ result }: ToolResult) =>
  asText(result).toWellFormed().replace(/^\s*$/, "(no output)"),
)

const whole = (_: string, value: unknown): unknown =>
  Predicate.isString(value) ? value.toWellFormed() : value

/** Servers parse these again, and refuse the whole request over one that is not a JSON object. */
export const argumentsJson = ({ arguments: args, metadata }: ToolCall): string => {
  if (!Predicate.isObject(args)) return "{}"
  const exact = metadata?.featuresmith?.json
  const json = Predicate.isString(exact) ? exact : JSON.stringify(args)
  return /\\ud[89a-f]/i.test(json) ? JSON.stringify(args, whole) : json
}

const tidyPart = (part: Part): Part => {
  switch (part._tag) {
    case "Text":
    case "Thinking":
      return part.text.isWellFormed() ? part : { ...part, text: part.text.toWellFormed() }
    case "ToolCall":
    case "ToolResult":
      return safeId(part.id) === part.id && safeName(part.name) === part.name
        ? part
        : { ...part, id: safeId(part.id), name: safeName(part.name) }
    case "Image":
      return part
  }
}

const saysSomething = (part: Part): boolean =>
  part._tag === "Text" ? part.text.trim() !== "" : part._tag !== "Thinking"

export const tidy: (message: Message) => Message = memoize((message: Message) => {
  const parts = message.parts.map(tidyPart)
  if (message.role === "user" && parts.some(saysSomething))
    return { ...message, parts: parts.filter(saysSomething) }
  if (message.role !== "assistant" || parts.some(saysSomething)) return { ...message, parts }
  return {
    ...message,
    parts: [...partsTagged({ ...message, parts }, "Thinking"), { _tag: "Text", text: "(no reply)" }],
  }
})

const inWords = (part: Part): Array<Part> => {
  if (part._tag === "ToolCall")
    return [{ _tag: "Text", text: `\n[Called ${part.name} with ${argumentsJson(part)}]` }]
  if (part._tag !== "ToolResult") return part._tag === "Thinking" ? [] : [part]
  const images = (part.images ?? []).map((data): Part => ({ _tag: "Image", data }))
  return [{ _tag: "Text", text: `[${part.name} gave]\n${resultText(part)}\n` }, ...images]
}

/** With calls and results as plain text, for a request that has no tools. */
const withoutCalls = (message: Message): Message =>
  message.parts.some(({ _tag }) => _tag === "ToolCall" || _tag === "ToolResult")
    ? { role: message.role === "tool" ? "user" : message.role, parts: message.parts.flatMap(inWords) }
    : message

/** Given no tools, some providers drop the earlier calls with their results, and others refuse them. */
export const tidyTurns = (turns: ReadonlyArray<Message>, keepsCalls: boolean): Array<Message> =>
  turns.map((turn) => (keepsCalls ? tidy(turn) : withoutCalls(tidy(turn))))
