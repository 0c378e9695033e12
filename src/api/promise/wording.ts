/** Agent Smith's error messages, on our own error objects. */
import * as Predicate from "effect/Predicate"
import { FeatureNotFound, JsError, PythonError, StepError } from "../../core/errors.ts"
import { messageOf, showJson } from "../../core/text.ts"
import { argumentsOfFailed } from "../../execution/action/javascript.ts"

const capitalize = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1)

export const jsActionMessage = (cause: unknown, args: unknown): string =>
  `executing js action:${String(cause)}. Args: ${args === undefined ? "" : showJson(args)}`

const wordingOf = (error: unknown, args: unknown): string => {
  if (error instanceof JsError) return jsActionMessage(error.cause, args)
  if (error instanceof PythonError) return `python error: ${error.message}`
  if (error instanceof StepError)
    return `workflow task ${error.step}: ${wordingOf(error.reason, error.reason instanceof JsError ? argumentsOfFailed.get(error.reason) : undefined)}`
  if (!(error instanceof FeatureNotFound)) return messageOf(error)
  const more =
    error.diagnostics.length > 0 || error.message.includes("did you mean") ? `\n${error.message}` : ""
  return `${capitalize(error.kind ?? "feature")} ${error.feature} not found at ${error.diagnostics[0]?.path}${more}`
}

/** The error keeps its class, its `_tag` and its fields. */
export const reword = (error: unknown, args: unknown, redact: (text: string) => string): Error =>
  Predicate.isError(error)
    ? Object.assign(error, { message: redact(wordingOf(error, args)) })
    : new Error(messageOf(error), { cause: error })
