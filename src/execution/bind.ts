/** The two checks at a feature's edge: its input going in, and its declared output coming out. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { type InvalidInput, invalidInput, InvalidOutput } from "../core/errors.ts"
import { parseJson } from "../core/text.ts"
import type { Feature } from "../definition/feature.ts"
import type { JsonSchema } from "../schema/json-schema.ts"
import { conform } from "../schema/validate.ts"
import { substanceOf } from "./agent/result.ts"
import { type Arguments, bindArguments, type Input } from "./arguments.ts"
import type { Call } from "./call.ts"

export const invalidOutput = ({ kind, name }: Feature, problem: string, value: unknown): InvalidOutput =>
  new InvalidOutput({ feature: name, value, message: `Invalid output from ${kind} ${name}: ${problem}` })

export const checkInput = (
  feature: Feature,
  input: Input,
  call: Call,
): Effect.Effect<Arguments, InvalidInput> => {
  const bound = bindArguments(feature, call.catalog.signature(feature).parameters, input, call.checking)
  return Result.isSuccess(bound)
    ? Effect.succeed(bound.success)
    : Effect.fail(invalidInput(feature, call.host.redact(bound.failure)))
}

/** A process or a model can only write text: it is the value where the schema takes it, and JSON otherwise. */
export const conformText = (schema: JsonSchema, text: string): Result.Result<unknown, string> => {
  const asIs = conform(schema, text)
  if (schema.type === "string" && Result.isSuccess(asIs)) return asIs
  const parsed = Result.mapError(parseJson(text), (why) => `it is not JSON (${why})`)
  const checked = Result.flatMap(parsed, (value) => conform(schema, value))
  return Result.isFailure(checked) && (Result.isSuccess(asIs) || schema.type === "string") ? asIs : checked
}

export const checkOutput = (
  feature: Feature,
  schema: JsonSchema,
  result: unknown,
  { host }: Call,
): Effect.Effect<unknown, InvalidOutput> => {
  const printed = (feature.form === "command" || feature.form === "python") && Predicate.isString(result)
  const checked = printed ? conformText(schema, result) : conform(schema, substanceOf(result))
  return Result.isSuccess(checked)
    ? Effect.succeed(checked.success)
    : Effect.fail(invalidOutput(feature, host.redact(checked.failure), result))
}
