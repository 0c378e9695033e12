/** The services that each feature needs: those of all the code that it can reach. */
import * as Graph from "effect/Graph"
import type { Feature } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { delegatingTools } from "../discovery/tool-aliases.ts"
import { type CodeNames, identifierOf } from "./code-names.ts"

export interface Needs {
  /** A type, unless the feature reaches no TypeScript. */
  readonly of: (feature: Feature) => string | undefined
  readonly aliases: ReadonlyArray<string>
}

const runsAnyAgent = ({ builtin, name }: Feature): boolean => builtin && delegatingTools.includes(name)

const ownNeeds = (feature: Feature, names: CodeNames): Array<string> => {
  const script = names.functionOf(feature)
  const schemas = [names.schemaOf(feature, "input"), names.schemaOf(feature, "output")].filter(Boolean)
  return [
    ...(script ? [`F.ServicesOf<${script}>`] : []),
    ...(schemas.length > 0 ? [`F.SchemaServices<${schemas.join(" | ")}>`] : []),
  ]
}

/** Each feature names only its direct callees' needs, and agents that are each other's tools share one type. */
export const needsIn = (features: ReadonlyArray<Feature>, catalog: Catalog, names: CodeNames): Needs => {
  const calledBy = (feature: Feature): Array<Feature> =>
    runsAnyAgent(feature) ? catalog.features("agent") : catalog.calledBy(feature)
  const found = new Set(features)
  for (const feature of found) for (const next of calledBy(feature)) found.add(next)
  const all = [...found]
  const types = new Map<Feature, string>()
  const aliases: Array<string> = []
  if (!all.some((feature) => ownNeeds(feature, names).length > 0)) return { of: () => undefined, aliases }

  const graph = Graph.directed<Feature, void>((mutable) => {
    const nodes = new Map(all.map((feature) => [feature, Graph.addNode(mutable, feature)]))
    for (const [feature, node] of nodes)
      for (const next of calledBy(feature)) Graph.addEdge(mutable, node, nodes.get(next) ?? node, undefined)
  })
  // A component comes before those that it leads to.
  for (const component of Graph.stronglyConnectedComponents(graph).reverse()) {
    const members = component.flatMap((node) => all[node] ?? [])
    const parts = members.flatMap((member) => [
      ...ownNeeds(member, names),
      ...calledBy(member).flatMap((next) => types.get(next) ?? []),
    ])
    const [first, ...more] = [...new Set(parts)].sort()
    if (first === undefined) continue
    const alias = `needs_of_${members.map(identifierOf).sort()[0]}`
    if (more.length > 0) aliases.push(`type ${alias} = ${[first, ...more].join(" | ")}`)
    for (const member of members) types.set(member, more.length > 0 ? alias : first)
  }
  return { of: (feature) => types.get(feature), aliases: aliases.sort() }
}
