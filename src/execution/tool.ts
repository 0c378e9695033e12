/** A feature as a tool, for an agent's model, an MCP client or an Effect AI toolkit. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { type FeatureError, invalidInput } from "../core/errors.ts"
import { asText } from "../core/text.ts"
import type { Feature } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { promptArgument } from "../discovery/signature.ts"
import { digest } from "../platform/digest.ts"
import { type JsonSchema, objectSchema, type Parameter } from "../schema/json-schema.ts"
import { substanceOf } from "./agent/result.ts"
import { bindDeclared, type Input } from "./arguments.ts"
import type { RunOptions } from "./call.ts"
import { type Project, startFeature } from "./start.ts"

export interface FeatureTool {
  readonly description: string
  readonly parameters: JsonSchema
  /** The feature's input for a model's arguments, or what is wrong with them. */
  readonly input: (args: unknown) => Result.Result<Input, string>
}

const promptOnly: ReadonlyArray<Parameter> = [{ name: "prompt", required: true, schema: { type: "string" } }]
const listOnly: ReadonlyArray<Parameter> = [
  { name: "args", required: false, schema: { type: "array", items: { type: "string" } } },
]

export const asTool = (feature: Feature, catalog: Catalog): FeatureTool => {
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
      if (!Predicate.isObject(args))
        return Result.fail(`the arguments must be a JSON object, but are ${asText(args).slice(0, 200)}`)
      return Result.map(bindDeclared(parameters, args, "mend"), ({ named }) => {
        if (parameters === listOnly) return named.args ?? []
        const prompt = feature.form === "agent" ? named[promptArgument(feature)] : undefined
        return prompt === undefined ? named : { ...named, prompt: asText(prompt) }
      })
    },
  }
}

/** A call from a model or a client outside this library, with all that its arguments are not trusted to be. */
export const callAsTool = (
  project: Project,
  feature: Feature,
  args: unknown,
  options: RunOptions = {},
): Effect.Effect<unknown, FeatureError> => {
  const input = asTool(feature, project.catalog()).input(args)
  if (Result.isFailure(input)) return Effect.fail(invalidInput(feature, input.failure))
  return Effect.map(
    startFeature(project, feature, input.success, options, { checking: "mend", untrusted: true }),
    substanceOf,
  )
}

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
