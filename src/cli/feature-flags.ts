/** The flags that a feature brings to `run`: its arguments, or a cmd's Commander-style options. */
import * as Flag from "effect/cli/Flag"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import { camelCase } from "effect/String"
import type { Feature } from "../definition/feature.ts"
import { samplingKeys } from "../execution/agent/settings.ts"
import type { Parameter } from "../schema/json-schema.ts"
import { showType, typeOf } from "../schema/type.ts"
import { orAbsent, text } from "./root.ts"

export type FeatureFlags = Record<string, Flag.Flag<unknown>>

const switchFlag = (name: string, description: string): Flag.Flag<boolean | undefined> =>
  Flag.Boolean(name).pipe(Flag.withDescription(description), Flag.optional, Flag.map(Option.getOrUndefined))

/** An argument whose name cannot be a flag, or is one of `taken`, is given by position or with `--input`. */
export const argumentFlags = (
  parameters: ReadonlyArray<Parameter>,
  taken: ReadonlyArray<string>,
): FeatureFlags =>
  Object.fromEntries(
    parameters
      .filter(({ name }) => /^[a-z][\w-]*$/i.test(name) && !taken.includes(name))
      .map(({ name, required, schema }) => {
        const note = required
          ? "(required)"
          : schema.default === undefined
            ? ""
            : `(default ${JSON.stringify(schema.default)})`
        const description = `${schema.description?.replace(/\s+/g, " ") ?? ""} ${note}`.trim()
        const metavar =
          schema.enum?.join("|") ??
          (Predicate.isString(schema.type) ? schema.type : showType(typeOf(schema, "given")))
        return [
          name,
          schema.type === "boolean" ? switchFlag(name, description) : text(name, metavar, description),
        ]
      }),
  )

const samplingFlags = (): Array<[string, Flag.Flag<unknown>]> =>
  samplingKeys.map((key) => [key, orAbsent(Flag.Finite(key), "N", "For the agents that it runs")])

/** `-p, --pkg <name>`, `--force`, `--no-color` or `--level [n]`, with a description and perhaps a default. */
const commanderFlag = (
  [spec = "", description = "", fallback]: ReadonlyArray<string>,
  taken: ReadonlyArray<string>,
): Array<[string, Flag.Flag<unknown>]> => {
  const short = /(?:^|[\s,|])-(\w)\b/.exec(spec)?.[1]
  const [, negated, name = short] = /--(no-)?([\w-]+)/.exec(spec) ?? []
  const [, bracket, metavar = "value"] = /([<[])([^>\]]*)/.exec(spec) ?? []
  if (name === undefined || taken.includes(name)) return []
  const valued = bracket === "[" ? Flag.withOptionalValue(Flag.String(name), "true") : Flag.String(name)
  const flag: Flag.Flag<unknown> = bracket
    ? orAbsent(valued, metavar, description)
    : switchFlag(name, description)
  const aliased =
    short && short !== name && short !== "h" && short !== "v" ? Flag.withAlias(flag, short) : flag
  return [
    [
      name.includes("-") ? camelCase(name) : name,
      Flag.map(aliased, (value) => value ?? (negated ? true : fallback)),
    ],
  ]
}

export const optionFlags = (feature: Feature, taken: ReadonlyArray<string>): FeatureFlags =>
  Object.fromEntries(
    (feature.form === "javascript" ? (feature.options ?? []) : []).flatMap((option) => {
      if (!Predicate.isString(option)) return commanderFlag(option, taken)
      return option === "all" || option === "inference" ? samplingFlags() : []
    }),
  )
