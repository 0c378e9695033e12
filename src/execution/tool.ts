/** A feature as a tool, for an agent's model, an MCP client or an Effect AI toolkit. */
import * as Effect from "effect/Effect"
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { invalidInput } from "../core/errors.ts"
import { substanceOf } from "../core/result.ts"
import { asText, parseJson, showValue, tryText } from "../core/text.ts"
import type { Feature } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { newestCatalog } from "../discovery/project.ts"
import type { Secrets } from "../discovery/secrets.ts"
import { promptArgument } from "../discovery/signature.ts"
import { digest } from "../platform/digest.ts"
import { type JsonSchema, objectSchema, type Parameter } from "../schema/json-schema.ts"
import { conformArguments } from "../schema/validate.ts"
import type { Running } from "./call.ts"
import type { RunOptions } from "./options.ts"
import { startOutcome } from "./start.ts"

export interface ToolForm {
  readonly description: string
  readonly parameters: JsonSchema
  /** The feature's input for a model's arguments, or what is wrong with them. */
  readonly input: (args: unknown) => Result.Result<unknown, string>
}

const promptOnly: ReadonlyArray<Parameter> = [{ name: "prompt", required: true, schema: { type: "string" } }]
const listOnly: ReadonlyArray<Parameter> = [
  { name: "args", required: false, schema: { type: "array", items: { type: "string" } } },
]

export const notAnObject = (args: unknown): string =>
  `the arguments must be a JSON object, but are ${showValue(args).slice(0, 200)}`

const describe = (feature: Feature, catalog: Catalog): ToolForm => {
  const { parameters: declared, forwarded } = catalog.signature(feature)
  const parameters =
    feature.form === "agent"
      ? (feature.parameters ?? promptOnly)
      : (declared ?? (feature.tool ? (forwarded ?? []) : listOnly))
  return {
    description:
      feature.tool?.description || feature.description || `Runs the ${feature.kind} ${feature.name}`,
    parameters: objectSchema(parameters),
    input: (args) => {
      if (!Predicate.isObject(args)) return Result.fail(notAnObject(args))
      return Result.map(conformArguments(parameters, args, { coerce: true }), ({ named }) => {
        if (parameters === listOnly) return named.args ?? []
        const prompt = feature.form === "agent" ? named[promptArgument(feature)] : undefined
        return prompt === undefined ? named : { ...named, prompt: asText(prompt) }
      })
    },
  }
}

const formsIn = memoize((catalog: Catalog) => memoize((feature: Feature) => describe(feature, catalog)))

export const asTool = (feature: Feature, catalog: Catalog): ToolForm => formsIn(catalog)(feature)

/** `feature` has been loaded. A call from a model or a client outside this library, with all that its arguments are not trusted to be. */
export const callAsTool = (feature: Feature, args: unknown, options: RunOptions = {}): Running<unknown> =>
  Effect.flatMap(newestCatalog, (catalog) => {
    const input = asTool(feature, catalog).input(args)
    if (Result.isFailure(input)) return Effect.fail(invalidInput(feature, input.failure))
    const { kind, name } = feature
    const terms = { checking: "mend", untrusted: true } as const
    return Effect.map(startOutcome({ kind, name }, input.success, options, terms), ({ value }) =>
      substanceOf(value),
    )
  })

/** What a tool gave, masked: as JSON data where that can hold it exactly, and otherwise as text. */
export const forModel = (value: unknown, { redact }: Secrets): Result.Result<unknown, string> =>
  Result.map(tryText(value), (text) => {
    const safe = redact(text)
    const isData = Predicate.isObjectKeyword(value)
      ? /^[[{]/.test(text)
      : Predicate.isBoolean(value) || Number.isFinite(value) || value === null
    return isData && safe === text && !/\d{16}|-0(?![.\d])/.test(text)
      ? Result.getOrElse(parseJson(text), () => text)
      : safe
  })

/** A name that every provider accepts and that is not `taken`: the same one on every run. */
export const wireName = (
  name: string,
  taken: { readonly has: (name: string) => boolean },
  origin = "",
): string => {
  const safe = (text: string): string => text.replace(/[^\w-]/g, "_")
  const plain = [safe(name), ...(origin ? [safe(`${origin}_${name}`)] : [])].find(
    (alias) => alias.length <= 64 && !taken.has(alias),
  )
  return plain ?? `${safe(name).slice(0, 55)}_${digest(`${origin}/${name}`).slice(0, 8)}`
}
