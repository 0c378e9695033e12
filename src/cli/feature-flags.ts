/** The flags that a feature brings to `run`: its arguments, or a cmd's Commander-style options. */
import * as Flag from "effect/cli/Flag"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import { camelCase } from "effect/String"
import { asText } from "../core/text.ts"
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
          schema.enum?.map(asText).join("|") ??
          (Predicate.isString(schema.type) ? schema.type : showType(typeOf(schema, "given")))
        return [
          name,
          /^boolean( \| null)?$/.test(showType(typeOf(schema, "given")))
            ? switchFlag(name, description)
            : text(name, metavar, description),
        ]
      }),
  )

const shortIn = (spec: string): string | undefined => /(?:^|[\s,|])-(\w)\b/.exec(spec)?.[1]

/** `-p, --pkg <name>`, `--force`, `--no-color` or `--level [n]`, with a description and perhaps a default. */
const commanderFlag = (
  [spec = "", description = "", fallback]: ReadonlyArray<string>,
  taken: ReadonlyArray<string>,
): Array<[string, Flag.Flag<unknown>]> => {
  const short = shortIn(spec)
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

/** Agent Smith's. */
const samplingAliases: Readonly<Record<string, string>> = {
  temperature: "t",
  top_k: "k",
  top_p: "p",
  repeat_penalty: "r",
  max_tokens: "mt",
  min_p: "mp",
}

/** `short` gives a flag that alias, unless one of the feature's own has it. */
export const optionFlags = (
  feature: Feature,
  taken: ReadonlyArray<string>,
  parameters: ReadonlyArray<string>,
): {
  readonly own: FeatureFlags
  readonly short: <A>(flag: Flag.Flag<A>, alias?: string) => Flag.Flag<A>
} => {
  const options = feature.form === "javascript" ? (feature.options ?? []) : []
  const listed = options.filter((option) => typeof option !== "string")
  const declared = Object.fromEntries(listed.flatMap((option) => commanderFlag(option, taken)))
  const used = [...parameters, ...Object.keys(declared), ...listed.map(([spec = ""]) => shortIn(spec))]
  const short = <A>(flag: Flag.Flag<A>, alias?: string): Flag.Flag<A> =>
    alias === undefined || used.includes(alias) ? flag : Flag.withAlias(flag, alias)
  const asksModels =
    feature.form === "agent" ||
    feature.form === "workflow" ||
    options.includes("all") ||
    options.includes("inference")
  const sampling = (asksModels ? samplingKeys : [])
    .filter((key) => !used.includes(key) && !used.includes(camelCase(key)))
    .map((key) => [
      key,
      short(orAbsent(Flag.Finite(key), "N", "For the agents that it runs"), samplingAliases[key]),
    ])
  return { own: { ...Object.fromEntries(sampling), ...declared }, short }
}
