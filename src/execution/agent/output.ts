/** An agent's typed output, read from its reply. */
import * as Result from "effect/Result"
import { readValue } from "../../core/numerals.ts"
import type { JsonSchema } from "../../schema/json-schema.ts"
import { conformText } from "../../schema/validate.ts"

/** The outermost objects and lists in a text. One that is never closed ends the search, since it was cut short. */
const bracketed = (text: string): Array<string> => {
  const found: Array<string> = []
  const token = /[[\]{}"]/g
  const quoted = /[^"\\]*(?:\\.[^"\\]*)*"/sy
  let [depth, start] = [0, 0]
  for (let match; (match = token.exec(text));) {
    const { 0: mark, index } = match
    if (mark === "{" || mark === "[") start = depth++ === 0 ? index : start
    else if (depth === 0) continue
    else if (mark === '"') {
      quoted.lastIndex = index + 1
      if (!quoted.test(text)) break
      token.lastIndex = quoted.lastIndex
    } else if (--depth === 0) found.push(text.slice(start, index + 1))
  }
  return depth === 0 ? found : []
}

/** A model that is not constrained fences its JSON or talks around it, and one that is prefilled leaves the opening out. */
export const readOutput = (
  schema: JsonSchema,
  text: string,
  prefill = "",
): Result.Result<unknown, string> => {
  const unfenced = (reply: string): string => reply.trim().replace(/^```\w*\r?\n(.*?)(?:\r?\n```)?$/s, "$1")
  // A constrained server writes a string as JSON, quotes and all.
  const reading = schema.type === "string" ? { anyOf: [schema] } : schema
  return Result.orElse(conformText(reading, unfenced(text)), () =>
    Result.orElse(conformText(reading, unfenced(prefill + text)), (why) => {
      const candidates = [...new Set(bracketed(prefill + text))].filter((json) =>
        Result.isSuccess(readValue(json)),
      )
      // With two, there is no telling an example or a draft from the answer.
      const [only, other] = candidates
      if (only === undefined || schema.type === "string") return Result.fail(why)
      return other === undefined
        ? conformText(reading, only)
        : Result.fail("it holds more than one JSON value")
    }),
  )
}
