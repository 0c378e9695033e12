/** Where agents share a name, a Markdown agent that lists it means the one that it came with. */
import { error, type Finding } from "../core/finding.ts"
import { keyOf } from "../core/kinds.ts"
import type { Feature, Mention } from "../definition/feature.ts"
import { type Election, findTool } from "./entry.ts"
import type { Namesake } from "./found.ts"
import { closestTo } from "./namesakes.ts"

export interface Kin extends Pick<Election, "winners" | "rivals"> {
  readonly namesakes: ReadonlyArray<Namesake>
}

const rootOf = ({ name }: Feature, { winners }: Kin) => winners.agent.get(name)?.file.root

export const siblingNamed = (name: string, agent: Feature, kin: Kin): string => {
  if (findTool(kin.winners, name)?.file.kind !== "agent") return name
  const root = rootOf(agent, kin)
  const known = kin.namesakes.filter(
    ({ file }) => file.kind === "agent" && file.name === name && file.root === root,
  )
  const closest = closestTo(
    agent.path,
    known.map(({ file }) => file),
  )
  return known.find(({ file }) => file === closest)?.knownAs ?? name
}

/** A project's own features may stand in for a collection's. Another collection's does so only by chance. */
export const checkShadowed = ({ name, at }: Mention, agent: Feature, kin: Kin): Array<Finding> => {
  const winner = findTool(kin.winners, name)
  if (winner?.file.kind !== "agent") return []
  const { root, path } = winner.file
  const own = kin.rivals
    .get(keyOf(winner.file))
    ?.find(({ file }) => file.root !== root && file.root === rootOf(agent, kin))
  const isOverride = root.origin === "project" && !root.agentsOnly
  if (own === undefined || isOverride || own.parsed.textDigest === winner.parsed.textDigest) return []
  return [error("duplicate-name", at, `"${name}" would be ${path}, and not ${own.file.path}`, "rename one")]
}
