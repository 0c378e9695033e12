import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import { summaryOf } from "../../api/effect/features.ts"
import { keyOf } from "../../core/kinds.ts"
import { callSteps, type Feature } from "../../definition/feature.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import { newestCatalog } from "../../discovery/project.ts"
import type { Failures } from "../../discovery/signature.ts"
import { resolveSettings } from "../../execution/agent/settings.ts"
import { objectSchema } from "../../schema/json-schema.ts"
import { showType, typeOf } from "../../schema/type.ts"
import { inert, paintOut, print, printJson, shortPath, table } from "../output.ts"
import { featureName, featureNamed, inProject, json, type Subcommand } from "../root.ts"

const errorsOf = ({ tags, scripts, steps }: Failures): Array<string> => [
  ...tags,
  ...scripts.map(({ name }) => `any that ${name}'s Effect declares`),
  ...(steps ? [`StepError (${errorsOf(steps).join(", ")})`] : []),
]

const factsOf = (
  feature: Feature,
  catalog: Catalog,
): Record<string, string | ReadonlyArray<string> | undefined> => {
  switch (feature.form) {
    case "command":
      return { command: [feature.program, ...feature.args].join(" ") }
    case "workflow":
      return { steps: callSteps(feature).map(({ target }) => keyOf(target)) }
    case "skill":
      return {
        confidence: feature.confidence,
        domain: feature.domain,
        triggers: feature.triggers,
        roles: feature.roles,
      }
    case "agent": {
      const { backend, model } = resolveSettings(feature, catalog.config, {})
      const { tools, mcp } = catalog.grants(feature)
      const skills = feature.skills === "auto" ? "auto" : feature.skills.map(({ name }) => name)
      return {
        backend,
        model,
        tools: [...new Set(tools.map(({ name, ask }) => (ask ? `${name}?` : name)))],
        mcp: mcp.map(({ name }) => name),
        skills,
      }
    }
    default:
      return {}
  }
}

export const command: Subcommand<"show"> = Command.make(
  "show",
  { name: featureName, json },
  Effect.fnUntraced(function* ({ name, json }) {
    const catalog = yield* inProject(newestCatalog)
    const feature = yield* featureNamed(catalog, name)
    const { description } = feature
    const { parameters, alsoInputOf, result, failures } = catalog.signature(feature)
    const takes =
      alsoInputOf && `what the "input" of ${keyOf(alsoInputOf)} says; see run ${feature.name} --help`
    const facts = {
      ...factsOf(feature, catalog),
      takes,
      returns: showType(result),
      errors: errorsOf(failures),
    }
    if (json)
      return yield* printJson({
        ...summaryOf(feature),
        description,
        input: parameters && !takes ? objectSchema(parameters) : undefined,
        output: feature.output,
        ...facts,
      })

    const lines = Object.entries({ file: shortPath(feature.path), ...facts })
      .map(([label, value]) => [label, [value ?? []].flat().join(", ")] as const)
      .flatMap(([label, value]) => (value ? `${paintOut("dim", label.padEnd(10))}  ${inert(value)}` : []))
    const inputs = (parameters ?? []).map(({ name, required, schema }) => [
      `  ${inert(name)}${required ? "" : "?"}`,
      paintOut("dim", inert(showType(typeOf(schema, "given")))),
      `${schema.description ?? ""}${schema.default === undefined ? "" : ` (default ${JSON.stringify(schema.default)})`}`,
    ])
    const heading = [paintOut("bold", inert(keyOf(feature))), description ? inert(description.trim()) : []]
      .flat()
      .join("\n")
    return yield* print(
      [heading, lines.join("\n"), inputs.length > 0 ? `${paintOut("dim", "input")}\n${table(inputs)}` : []]
        .flat()
        .join("\n\n"),
    )
  }),
).pipe(Command.withDescription("Show a feature's input, result and errors"))
