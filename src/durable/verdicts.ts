/** A person's answer to a request, as a run stores it. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { kinds } from "../core/kinds.ts"
import type { Catalog } from "../discovery/catalog.ts"
import type { Secrets } from "../discovery/secrets.ts"
import { type ApprovalRequest, isYes, Verdict } from "../execution/approval.ts"
import { loadFeature } from "../execution/declared.ts"
import { editedArguments } from "../execution/execute.ts"
import { checkAnswer } from "../execution/question.ts"
import type { JsonSchema } from "../schema/json-schema.ts"
import { decode, encode } from "./codec.ts"
import { flag, type RunEntry } from "./entries.ts"
import type { History } from "./history.ts"

export const verdictEntry = (verdict: Verdict, secrets: Secrets): RunEntry =>
  verdict === true ? flag : { _tag: "Value", value: encode(verdict, secrets) }

export const verdictIn = (history: History, key: string, secrets: Secrets): Verdict | undefined => {
  if (history.get(key, "Flag")) return true
  const text = history.get(key, "Value")?.value
  const stored = text === undefined ? undefined : Result.getOrUndefined(decode(text, secrets))
  return Schema.is(Verdict)(stored) ? stored : undefined
}

/** Refuses an answer or an edited input that does not fit, before it is stored. */
export const checkVerdict = (
  { kind, name, input, question }: ApprovalRequest,
  verdict: Verdict,
  catalog: Catalog,
): Effect.Effect<unknown, string> => {
  const given = Predicate.hasProperty(verdict, "input") ? verdict.input : undefined
  if (question && isYes(verdict))
    return Effect.fromResult(checkAnswer(question.schema as JsonSchema, given, input ?? undefined))
  const known = kinds.find((each) => each === kind)
  const feature = known && catalog.usable({ kind: known, name })
  if (given === undefined || feature === undefined) return Effect.void
  return loadFeature(feature, catalog).pipe(
    Effect.flatMap((loaded) => editedArguments(loaded, given, catalog)),
    Effect.mapError(({ message }) => message),
  )
}
