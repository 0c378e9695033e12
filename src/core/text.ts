/** Values as text, and text as values. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"

export const messageOf = (cause: unknown): string =>
  Predicate.hasProperty(cause, "message") && cause.message !== "" ? String(cause.message) : String(cause)

export const parseJson = (text: string): Result.Result<unknown, string> =>
  Result.try({ try: (): unknown => JSON.parse(text), catch: messageOf })

/** How a value is written into a prompt, a command line or a tool result. */
export const asText = (value: unknown): string => {
  if (Predicate.isString(value)) return value
  if (Predicate.isBigInt(value)) return String(value)
  return (
    JSON.stringify(value, (_, member: unknown) => (Predicate.isBigInt(member) ? String(member) : member)) ??
    ""
  )
}
