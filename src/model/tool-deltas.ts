/** Puts tool calls together from their pieces, in each of the ways that servers cut them. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type { ToolCall } from "../core/message.ts"
import { readJson } from "../core/numerals.ts"
import { parseJson, tryText } from "../core/text.ts"

interface Draft {
  id: string
  index: unknown
  name: string
  json: string
  extra?: unknown
}

const text = (value: unknown): string => (Predicate.isString(value) ? value : "")

/**
 * Nothing means no arguments, and JSON that was encoded twice is decoded twice. What is not JSON stays text.
 * `json` is the model's own, where the parsed numbers are not quite what it wrote.
 */
const readArguments = (json: string): { readonly value: unknown; readonly json?: string } => {
  let hasNumerals = false
  const read = readJson(json.trim() || "{}", ({ value, digits }) => {
    hasNumerals = true
    return Predicate.isBigInt(value) ? digits : value
  })
  const value = Result.getOrElse(
    Result.filterOrFail(
      read,
      (data) => Result.isSuccess(tryText(data)),
      () => "",
    ),
    () => json,
  )
  if (Predicate.isString(value)) return value === json ? { value } : readArguments(value)
  return hasNumerals ? { value, json } : { value: value ?? {} }
}

/** Each call gets an id that is not among the reply's `ids`, since results are matched to calls by it. */
export const toolCallOf = (
  { id: given, name, json }: Pick<Draft, "id" | "name" | "json">,
  ids: Set<string>,
  attached: ToolCall["metadata"],
): ToolCall => {
  const id = given && !ids.has(given) ? given : crypto.randomUUID().replaceAll("-", "").slice(0, 9)
  ids.add(id)
  const read = readArguments(json)
  const call = { _tag: "ToolCall", id, name, arguments: read.value } as const
  const metadata = { ...attached, ...(read.json !== undefined && { featuresmith: { json: read.json } }) }
  return Object.keys(metadata).length > 0 ? { ...call, metadata } : call
}

const isComplete = ({ json }: Draft): boolean =>
  json.trimEnd().endsWith("}") && Result.isSuccess(parseJson(json))

export class ToolCallDrafts {
  readonly #drafts: Array<Draft> = []

  get size(): number {
    return this.#drafts.length
  }

  /** Returns the piece of the arguments that it added. */
  add(delta: Readonly<Record<string, unknown>>): string {
    const fn = Predicate.isObject(delta.function) ? delta.function : {}
    const [id, name, index] = [text(delta.id), text(fn.name), delta.index ?? undefined]
    const json = Predicate.isObjectKeyword(fn.arguments) ? JSON.stringify(fn.arguments) : text(fn.arguments)
    const atIndex = (draft: Draft): boolean =>
      index === undefined || draft.index === undefined || draft.index === index
    // A new id starts a call, unless it is a nameless piece of one; so does a name after complete arguments.
    let draft =
      this.#drafts.findLast((known) => atIndex(known) && (!id || !known.id || known.id === id)) ??
      (name ? undefined : this.#drafts.findLast(atIndex))
    if (draft === undefined || (name && draft.name && (json || name !== draft.name) && isComplete(draft))) {
      this.#drafts.push((draft = { id, index, name: "", json: "" }))
    }
    draft.id ||= id
    if (name !== draft.name) draft.name += name
    draft.json += json
    draft.extra ??= delta.extra_content
    return json
  }

  finish(): Array<ToolCall> {
    const ids = new Set<string>()
    return this.#drafts.map((draft) =>
      toolCallOf(
        draft,
        ids,
        Predicate.isNullish(draft.extra) ? undefined : { openai: { extra: draft.extra } },
      ),
    )
  }

  /** Takes the calls of a reply that is `<tool_call>` blocks and nothing else, so a quoted example never runs. */
  addEnvelopes(reply: string): boolean {
    const blocks = reply.trim().split("</tool_call>")
    if (blocks.pop() !== "" || blocks.length === 0) return false
    const calls = blocks.map((block) =>
      Result.getOrUndefined(
        readJson(/^\s*<tool_call>(.*)$/s.exec(block)?.[1] ?? "", ({ digits }) => JSON.rawJSON(digits)),
      ),
    )
    if (!calls.every((call) => Predicate.isObject(call) && Predicate.isString(call.name))) return false
    calls.forEach((call, index) => this.add({ index, function: call }))
    return true
  }
}
