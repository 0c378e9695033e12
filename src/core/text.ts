/** Values as text, and text as values. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { toData } from "./data.ts"

export const messageOf = (cause: unknown): string =>
  Predicate.hasProperty(cause, "message") && cause.message !== "" ? String(cause.message) : String(cause)

export const parseJson = (text: string): Result.Result<unknown, string> => {
  try {
    return Result.succeed(JSON.parse(text))
  } catch (cause) {
    return Result.fail(messageOf(cause))
  }
}

/** Throws, with the place, for what JSON cannot hold. */
export const asJson = (value: unknown, indent?: number): string =>
  JSON.stringify(toData(value) ?? null, null, indent)

const textIn = (value: unknown, indent?: number): string => {
  if (Predicate.isString(value)) return value
  if (Predicate.isNumber(value) && !Number.isFinite(value)) return String(value)
  const data = toData(value)
  return Predicate.isString(data) ? data : (JSON.stringify(data, null, indent) ?? "")
}

/** How a value is written into a prompt, a command line or a tool result. Throws as `asJson` does. */
export const asText = (value: unknown): string => textIn(value)
export const asIndentedText = (value: unknown): string => textIn(value, 2)

/** For people to read, so what JSON cannot hold is named in its place. */
export const showJson = (value: unknown, indent?: number): string =>
  JSON.stringify(toData(value, (what) => `<${what}>`) ?? null, null, indent)

export const showValue = (value: unknown): string => (Predicate.isString(value) ? value : showJson(value))

export const tryText = (value: unknown): Result.Result<string, string> =>
  Result.try({ try: () => asText(value), catch: messageOf })

/** For text that leaves as UTF-8, in which half a surrogate pair would become another character. */
export const wholeText = (text: string): Result.Result<string, string> =>
  text.isWellFormed()
    ? Result.succeed(text)
    : Result.fail(`character ${text.search(/\p{Cs}/u) + 1} is half a surrogate pair, which UTF-8 cannot hold`)

/** A model's reply without the Markdown fence around it, which a stop string may have left open. */
export const unfenced = (reply: string): string =>
  reply.trim().replace(/^```\w*\r?\n(.*?)(?:\r?\n```)?$/s, "$1")

/** The same for JSON data that differs only in the order of its keys. */
export const canonicalJson = (data: unknown): string =>
  JSON.stringify(data, (_, member: unknown) =>
    Predicate.isObject(member)
      ? Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1)))
      : member,
  )

/** Text from a file or a model, which must not steer the terminal or hide what is around it. */
export const inert = (text: string): string =>
  text.replace(
    /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`,
  )
