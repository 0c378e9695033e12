/** Parses the chunks of one streamed reply. Most differ from the one before in nothing but their text. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { readJson } from "../core/numerals.ts"
import { parseJson } from "../core/text.ts"
import { valueAt } from "../schema/decode.ts"

/** A chunk, cut around the JSON string that is its text. */
interface Mould {
  readonly before: string
  readonly after: string
  readonly withText: (text: string) => unknown
}

const parse = (data: string): unknown => {
  // A server that sends a call's arguments as an object must not have their digits lost here.
  const exact = data.includes("arguments") && /"arguments":\s*\{/.test(data)
  return Result.getOrUndefined(exact ? readJson(data, ({ digits }) => JSON.rawJSON(digits)) : parseJson(data))
}

const mouldOf = (data: string): Mould | undefined => {
  const [, before = "", field = "", after = ""] =
    /^(.*?"(content|reasoning_content)": ?)"(?:[^"\\]|\\.)+"(.*)$/.exec(data) ?? []
  // Only a parser can tell that this is the place of the text, so it is tried with a text that the chunk lacks.
  const chunk = data.includes("\\u0000") ? undefined : parse(`${before}"\\u0000"${after}`)
  const delta = valueAt(chunk, ["choices", 0, "delta"])
  if (!Predicate.isObject(delta) || delta[field] !== "\0") return undefined
  const withText = (text: string): unknown => {
    delta[field] = text
    return chunk
  }
  return { before, after, withText }
}

const longestMoulded = 2000

/** What it gives is `undefined` for text that is not JSON, and holds only until it is called again. */
export const chunkParser = (): ((data: string) => unknown) => {
  let mould: Mould | undefined
  let misses = 0
  return (data) => {
    if (mould) {
      const { before, after, withText } = mould
      const end = data.length - after.length
      const fits = data.slice(0, before.length) === before && data.slice(end) === after
      const text = fits && Result.getOrUndefined(parseJson(data.slice(before.length, end)))
      if (Predicate.isString(text)) return withText(text)
    }
    // Ever more seldom, since some servers put something new in each chunk.
    if (Number.isInteger(Math.log2(++misses / 5)) && data.length < longestMoulded) mould = mouldOf(data)
    return parse(data)
  }
}
