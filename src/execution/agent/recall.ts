/** The history as text, and the tool that reads a hidden part of it again. Nothing is run for that. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { invalidInput } from "../../core/errors.ts"
import type { Message, Part } from "../../core/message.ts"
import { asText } from "../../core/text.ts"
import { argumentsJson, resultText } from "../../model/tidy.ts"
import { Illustrated } from "../services.ts"
import type { Tool } from "./toolbox.ts"

/** A part is named by its message's index and its own. */
export const partName = (message: number, part: number): string => `${message}-${part}`

export const textOfPart = (part: Part): string => {
  if (part._tag === "ToolCall") return argumentsJson(part)
  if (part._tag === "ToolResult") return resultText(part)
  return part._tag === "Image" ? "[an image]" : part.text
}

export const labelOf = ({ role }: Message, part: Part): string =>
  part._tag === "ToolCall"
    ? `call of ${part.name}`
    : part._tag === "ToolResult"
      ? `result of ${part.name}`
      : role

/** Its head and its tail, around a note of what is between. */
export const clipped = (
  text: string,
  longest: number,
  note: (from: number, count: number) => string,
): string => {
  if (text.length <= longest) return text
  const head = Math.ceil(longest * 0.7)
  return `${text.slice(0, head)}\n${note(head, text.length - longest)}\n${text.slice(text.length - (longest - head))}`.toWellFormed()
}

const mostHits = 20

const search = (history: ReadonlyArray<Message>, wanted: string, own: string): string => {
  const hits = history.flatMap((message, i) =>
    message.parts.flatMap((part, k) => {
      const text = "name" in part && part.name === own ? "" : textOfPart(part)
      const at = text.toLowerCase().indexOf(wanted.toLowerCase())
      const from = Math.max(0, at - 60)
      return at < 0
        ? []
        : `part ${partName(i, k)} (${labelOf(message, part)}), offset ${from}: ${text.slice(from, at + wanted.length + 100)}`
    }),
  )
  return (
    [
      ...hits.slice(0, mostHits),
      ...(hits.length > mostHits ? [`…and ${hits.length - mostHits} more`] : []),
    ].join("\n") || "Nothing holds that text."
  )
}

/** `pageSize` is in characters. */
export const recallTool = (name: string, pageSize: () => number): Tool => ({
  spec: {
    name,
    description:
      "Reads a hidden part of this conversation again, or searches all of it. Use it instead of repeating a call.",
    parameters: {
      type: "object",
      properties: {
        part: { type: "string", description: "As a note names it, such as 12-0" },
        offset: { type: "integer", description: "The character to start at" },
        search: { type: "string", description: "Text to look for, in place of a part" },
      },
    },
  },
  type: "recall",
  parallel: true,
  run: ({ arguments: args }, { caller }) => {
    const {
      part: named,
      offset,
      search: wanted,
    } = Predicate.isObject(args) ? args : { part: args, offset: 0, search: "" }
    const history = caller?.history ?? []
    if (!named && wanted) return Effect.succeed(search(history, asText(wanted), name).slice(0, pageSize()))
    const [i = NaN, k = 0] = (asText(named).match(/\d+/g) ?? []).map(Number)
    const part = history[i]?.parts[k]
    if (part === undefined)
      return Effect.fail(
        invalidInput({ kind: "tool", name }, 'give the "part" that a note names, or a text to "search" for'),
      )
    const text = textOfPart(part)
    const from = Math.max(0, Math.trunc(Number(offset)) || 0)
    const to = from + pageSize()
    const page =
      text.slice(from, to) +
      (to < text.length ? `\n[${text.length - to} more characters, from offset ${to}]` : "")
    const images = part._tag === "Image" ? [part.data] : part._tag === "ToolResult" ? part.images : undefined
    return Effect.succeed(images && from === 0 ? new Illustrated(page, images) : page)
  },
})
