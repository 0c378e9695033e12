/** An agent's typed output, read from its reply. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Struct from "effect/Struct"
import { unfenced } from "../../core/text.ts"
import type { Codec, Settled } from "../../schema/codec.ts"
import type { JsonSchema } from "../../schema/json-schema.ts"
import { conform, conformText } from "../../schema/validate.ts"

/** Prose has brackets too, as in "see [1]", so JSON within a line must be an object with keys that opens or ends it. */
const isSetApart = (text: string, start: number, end: number): boolean => {
  const opens = /(^|[\n:])[ \t`]*$/.test(text.slice(Math.max(0, start - 20), start))
  const ends = /^[ \t`]*(\r?\n|$)/.test(text.slice(end, end + 20))
  return (opens && ends) || ((opens || ends) && /^\{\s*"/.test(text.slice(start, end)))
}

/** The outermost objects and lists that a text offers. With one that is never closed, it offers none. */
const bracketed = (text: string): Array<{ readonly json: string; readonly isApart: boolean }> => {
  const found: ReturnType<typeof bracketed> = []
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
    } else if (--depth === 0)
      found.push({ json: text.slice(start, index + 1), isApart: isSetApart(text, start, index + 1) })
  }
  return depth === 0 ? found : []
}

/** A model that is not constrained fences its JSON or talks around it, and one that is prefilled leaves the opening out. */
export const readOutput = (
  schema: JsonSchema,
  text: string,
  prefill = "",
): Result.Result<unknown, string> => {
  // A constrained server writes a string as JSON, quotes and all.
  const reading = schema.type === "string" ? { anyOf: [schema] } : schema
  const quoted =
    schema.type === "string" && Result.getOrUndefined(Result.try((): unknown => JSON.parse(unfenced(text))))
  if (typeof quoted === "string") return conform(schema, quoted)
  return Result.orElse(conformText(reading, unfenced(text)), () =>
    Result.orElse(conformText(reading, unfenced(prefill + text)), (why) => {
      // With two, there is no telling an example or a draft from the answer.
      const [only, other] = bracketed(prefill + text).filter(
        ({ json, isApart }) => isApart || /^\{\s*"/.test(json),
      )
      if (other) return Result.fail("it holds more than one JSON value")
      const isThinking = text.trimStart().startsWith("<think>")
      return only?.isApart && schema.type !== "string" && !isThinking
        ? conformText(reading, only.json)
        : Result.fail(why)
    }),
  )
}

/** With a schema in code, that has the last word on whatever JSON the reply holds. */
export const settleOutput = (
  schema: JsonSchema,
  inCode: Codec | undefined,
  text: string,
  prefill: string | undefined,
): Effect.Effect<Result.Result<Settled, string>> => {
  const read = readOutput(schema, text, prefill)
  if (inCode === undefined) return Effect.succeed(Result.map(read, (value) => ({ value })))
  const loosely = Result.orElse(read, (why) =>
    Result.mapError(readOutput(Struct.pick(schema, ["type"]), text, prefill), () => why),
  )
  return Effect.result(Effect.flatMap(Effect.fromResult(loosely), inCode.fromData))
}
