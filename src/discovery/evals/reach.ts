/** What an eval can come to call, and whether its file has said what is to happen then. */
import { error, type Finding } from "../../core/finding.ts"
import { type FeatureId, keyOf } from "../../core/kinds.ts"
import { didYouMean } from "../../core/suggest.ts"
import type { Double, Eval } from "../../definition/eval.ts"
import type { Feature, Mention } from "../../definition/feature.ts"
import type { Catalog } from "../catalog.ts"
import { workspaceTools, readingTools } from "../tool-aliases.ts"

/** What a feature or an MCP tool answers to in an eval, the most exact name first. */
export type Names = readonly [exact: string, ...others: Array<string>]

export const namesOfFeature = (feature: FeatureId): Names => [feature.name, keyOf(feature)]
export const namesOfTool = (server: string, tool: string): Names => [`${server}/${tool}`, tool, `${server}/*`]

export const named = <A extends Mention>(all: ReadonlyArray<A>, names: Names): A | undefined =>
  names
    .values()
    .map((name) => all.find((each) => each.name === name))
    .find(Boolean)

/** An adaptater only reshapes values, and these built-ins only read skills. */
export const hasEffects = ({ kind, builtin, name }: Feature): boolean =>
  kind === "cmd" || (kind === "action" && !(builtin && (name === "load-skill" || name === "find-skill")))

export interface Reached {
  readonly names: Names
  /** Absent for an MCP tool. */
  readonly feature?: Feature
}

/** Nothing lies beyond a double. A server that lists no tools is reached as `server/*`. */
export const reachOf = (
  starts: ReadonlyArray<Feature>,
  doubles: ReadonlyArray<Double>,
  catalog: Catalog,
): Array<Reached> => {
  const reached = new Map<string, Reached>()
  const running = new Set(starts)
  for (const caller of running) {
    for (const feature of catalog.calledBy(caller)) {
      reached.set(keyOf(feature), { names: namesOfFeature(feature), feature })
      if (!named(doubles, namesOfFeature(feature))) running.add(feature)
    }
    for (const { name: server, tools } of catalog.grants(caller).mcp) {
      const listed = tools?.map(({ name }) => namesOfTool(server, name))
      for (const names of listed ?? [[`${server}/*`] as const]) reached.set(names[0], { names })
    }
  }
  return [...reached.values()]
}

/** The feature that a name stands for, or `true` for an MCP tool. A script may call any feature, so all of those count. */
export const resolveCall = (
  { name, at }: Mention,
  reach: ReadonlyArray<Reached>,
  catalog: Catalog,
  findings: Array<Finding>,
): Feature | true | undefined => {
  const [id] = catalog.identify(name)
  const isServed = reach.some(({ names }) => names[0] === name.replace(/\/[^/]+$/, "/*"))
  const reached = reach.find(({ names }) => names.includes(name))
  const found = reached
    ? (reached.feature ?? true)
    : isServed || (id?.kind !== "skill" && id && catalog.registered(id))
  if (found) return found
  const fix =
    didYouMean(
      name,
      reach.map(({ names }) => names[0]),
    ) ?? "an MCP tool is written as server/tool"
  return void findings.push(error("unknown-tool", at, `no feature or tool is named "${name}"`, fix))
}

export const checkAllowed = (
  { allow }: Eval,
  reach: ReadonlyArray<Reached>,
  catalog: Catalog,
): Array<Finding> => {
  const findings: Array<Finding> = []
  for (const allowed of allow) {
    const { name, at } = allowed
    const feature = resolveCall(allowed, reach, catalog, findings)
    if (feature === undefined || feature === true) continue
    if (feature.form === "agent" || feature.form === "workflow")
      findings.push(
        error(
          "invalid-value",
          at,
          `allowing the ${feature.kind} "${name}" allows none of its actions`,
          "name those",
        ),
      )
    const asks = feature.builtin && workspaceTools.includes(name) && !readingTools.includes(name)
    if (asks && !catalog.config.workspace.allow.includes(name))
      findings.push(
        error(
          "unguarded-tool",
          at,
          `${name} asks each time, and an eval has nobody to ask`,
          "give it a double, or allow it in the config's workspace too",
        ),
      )
  }
  return findings
}

export const unguardedIn = (reach: ReadonlyArray<Reached>, guards: ReadonlyArray<Mention>): Array<string> =>
  reach
    .filter(({ names, feature }) => (feature === undefined || hasEffects(feature)) && !named(guards, names))
    .map(({ names }) => names[0])

export const guardFix = 'give each a fixed result under "doubles", or list it under "allow"'
