/** Values as a process's arguments. */
import * as Result from "effect/Result"
import { tryText, wholeText } from "../../core/text.ts"
import type { Feature } from "../../definition/feature.ts"
import type { Parameter } from "../../schema/json-schema.ts"
import type { Arguments, Call } from "../call.ts"

export const argvOf = (
  values: ReadonlyArray<unknown>,
  parameters: ReadonlyArray<Parameter> = [],
): Result.Result<Array<string>, string> =>
  Result.all(
    values.map((value, i) =>
      Result.mapError(
        Result.flatMap(tryText(value), wholeText),
        (why) => `in argument ${parameters[i] ? `"${parameters[i].name}"` : i + 1}, ${why}`,
      ),
    ),
  )

/** The places of those that start with "-" and may have come from a model or a client. */
export const suspectOptions = (
  { parameters }: Feature,
  { values }: Arguments,
  argv: ReadonlyArray<string>,
  call: Call,
): Array<number> =>
  argv.flatMap((text, i) => {
    if (!call.untrusted || !text.startsWith("-")) return []
    const { default: fallback, enum: choices = [], const: only } = parameters?.[i]?.schema ?? {}
    return new Set<unknown>([fallback, only, ...choices]).has(values[i]) || call.vouched?.has(values[i])
      ? []
      : i
  })

export const takenAsOption = (text: string | undefined, program: string): string =>
  `${JSON.stringify(text?.slice(0, 60))} starts with "-", so ${program} would take it as an option`
