/** Which skills a model may find and load. */
import * as Context from "effect/Context"
import type { Feature, Skill } from "../definition/feature.ts"

export const isSkill = (feature: Feature | undefined): feature is Feature<Skill> => feature?.form === "skill"

export const isForModels = (feature: Feature | undefined): feature is Feature<Skill> =>
  isSkill(feature) && !feature.disableModelInvocation

/** Set while an agent with a list of skills searches: the only ones that it may find. */
export const ListedSkills: Context.Reference<ReadonlyArray<string> | undefined> = Context.Reference<
  ReadonlyArray<string> | undefined
>("featuresmith/ListedSkills", { defaultValue: () => undefined })
