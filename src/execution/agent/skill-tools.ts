/** The skills that an agent is offered, and the tools that come with them. */
import * as Effect from "effect/Effect"
import { type HttpError, invalidInput } from "../../core/errors.ts"
import { suggestOrList } from "../../core/suggest.ts"
import { asText } from "../../core/text.ts"
import type { Agent, Feature } from "../../definition/feature.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import { skillToolNames } from "../../discovery/tool-aliases.ts"
import { valueAt } from "../../schema/decode.ts"
import { isForModels, ListedSkills } from "../../skills/reach.ts"
import { Skills } from "../../skills/service.ts"
import type { Tool } from "./toolbox.ts"

const skillsNamed = (names: ReadonlyArray<string>, catalog: Catalog): Array<Feature> =>
  names.map((name) => catalog.usable({ kind: "skill", name })).filter(isForModels)

const listedBy = ({ skills }: Agent): Array<string> =>
  skills === "auto" ? [] : skills.map(({ name }) => name)

/** Under `auto`, an agent has skills even when none fits its prompt, since it can search for them. */
export const offeredSkills: (
  agent: Agent,
  prompt: string,
  catalog: Catalog,
) => Effect.Effect<{ skills: Array<Feature>; hasSkills: boolean }, HttpError, Skills> = Effect.fnUntraced(
  function* (agent, prompt, catalog) {
    if (agent.skills !== "auto") {
      const skills = skillsNamed(listedBy(agent), catalog)
      return { skills, hasSkills: skills.length > 0 }
    }
    const fitting = (yield* (yield* Skills).offer(prompt, agent.role)).map(({ skill }) => skill.id)
    return {
      skills: skillsNamed(fitting, catalog),
      hasSkills: catalog.election.winners.skill.values().some(({ feature }) => isForModels(feature)),
    }
  },
)

/** An agent with a list of skills reaches no others, unless its own tools include `load-skill`. */
export const keptToList = (tool: Tool, listedAs: string, agent: Agent, catalog: Catalog): Tool => {
  if (!skillToolNames.includes(listedAs)) return tool
  const listed = listedBy(agent)
  if (listed.length === 0 || agent.tools.some(({ name }) => name === "load-skill")) return tool
  const names = skillsNamed(listed, catalog).map(({ name }) => name)
  return {
    ...tool,
    run: (toolCall, call) => {
      if (listedAs === "find-skill")
        return Effect.provideService(tool.run(toolCall, call), ListedSkills, names)
      const wanted = asText(valueAt(toolCall.arguments, ["name"]))
      if (names.includes(wanted.normalize())) return tool.run(toolCall, call)
      const why = `no skill "${wanted}" is on offer (${suggestOrList(wanted, names)})`
      return Effect.fail(invalidInput({ kind: "tool", name: toolCall.name }, why))
    },
  }
}
