/** The rows that describe a feature in the index's public tables, in Agent Smith's shapes. */
import { dirname } from "node:path"
import { extensionOf } from "../../core/source.ts"
import type { Feature } from "../../definition/feature.ts"
import type { Parameter } from "../../schema/json-schema.ts"

const byName = (parameters: ReadonlyArray<Parameter>, flagged: boolean): Record<string, object> =>
  Object.fromEntries(
    parameters.map(({ name, schema, required }) => [
      name,
      flagged && required ? { ...schema, required } : schema,
    ]),
  )

/** What `tool.spec` holds, as JSON. */
export interface IndexedTool {
  readonly name: string
  readonly description: string
  readonly arguments: Readonly<Record<string, object>>
  readonly parallelCalls: boolean
}

export const toolSpecOf = ({ name, tool, parameters = [] }: Feature): string | undefined =>
  tool &&
  JSON.stringify({
    name,
    description: tool.description,
    arguments: byName(parameters, true),
    parallelCalls: tool.parallel,
  } satisfies IndexedTool)

export const variablesOf = (feature: Feature): Readonly<Record<string, unknown>> | undefined => {
  const { name, description } = feature
  if (feature.form === "skill") return { name: feature.title, description }
  if (feature.kind === "cmd" && feature.form === "javascript")
    return { name: feature.usage ?? name, description, options: feature.options }
  if (feature.form !== "agent") return undefined
  const section = (required: boolean): object =>
    byName(
      feature.variables.filter((variable) => variable.required === required),
      false,
    )
  return { required: section(true), optional: section(false) }
}

export type Row = ReadonlyArray<string | number | null>

export const columnsOf = (kind: Feature["kind"]): ReadonlyArray<string> =>
  kind === "agent" || kind === "workflow"
    ? ["name", "path", "variables", "ext", "type", "category"]
    : ["name", "path", "variables", "ext"]

/** A feature's `path` is its folder, except for a skill, where it is the file. */
export const featureRow = (feature: Feature): Row => {
  const { kind, name, path, type = null, category = null } = feature
  const variables = JSON.stringify(variablesOf(feature)) ?? null
  return [name, kind === "skill" ? path : dirname(path), variables, extensionOf(path), type, category].slice(
    0,
    columnsOf(kind).length,
  )
}
