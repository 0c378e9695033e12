/** The context that bare steps pass along, as Agent Smith has it, except that the newest value wins. */
import * as Predicate from "effect/Predicate"
import { type Named, own } from "../../core/plain.ts"
import { isInferenceResult } from "../../core/result.ts"
import { type Arguments, plainOf } from "../call.ts"

/** What the next bare step gets, once a step that was given `before` has returned `result`. */
export const advance = (before: Arguments, result: unknown): Arguments => {
  const context: Named = before.shape === "context" ? before.named : { cmdArgs: plainOf(before) }
  const inputs = before.carried?.inputs ?? before.named
  const earlier = before.carried ? before.carried.prompt : own(inputs, "prompt")
  const next = (added: object, values: ReadonlyArray<unknown>, prompt: unknown): Arguments => ({
    shape: "context",
    named: { ...context, ...added },
    values,
    carried: { inputs, prompt: prompt ?? earlier },
  })

  // A step that only has an effect is transparent.
  if (Predicate.isNullish(result))
    return next({}, before.values, before.shape === "list" ? before.values : undefined)
  if (isInferenceResult(result)) {
    const { text, thinkingText, stats, output } = result
    return next({ text, thinkingText, stats, ...(output !== undefined && { output }) }, [text], text)
  }
  if (Predicate.isObject(result)) return next(result, [result], own(result, "prompt"))
  return next({ args: result }, Array.isArray(result) ? result : [result], result)
}
