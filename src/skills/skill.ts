/** A skill as programs see it: Squad's shape, with what Squad's loader drops. */
import { type Confidence, confidences, type Skill } from "../definition/feature.ts"

export interface SkillDefinition {
  /** The folder's name. */
  id: string
  name: string
  domain: string
  /** The body, without front matter. */
  content: string
  triggers: Array<string>
  agentRoles: Array<string>
  description?: string | undefined
  tags?: Array<string> | undefined
  /** Always set on a skill that was read from a file. */
  confidence?: Confidence | undefined
  /** Tasks that it is right for. */
  examples?: Array<string> | undefined
  /** Only a person or a program may use it. */
  disableModelInvocation?: boolean | undefined
}

export interface SkillMatch {
  skill: SkillDefinition
  /** From 0 to 1. */
  score: number
  reason: string
}

export const highest = (...levels: ReadonlyArray<Confidence | undefined>): Confidence =>
  confidences.findLast((level) => levels.includes(level)) ?? "low"

export const describeSkill = (id: string, skill: Skill): Omit<SkillDefinition, "content"> => ({
  id,
  name: skill.title,
  domain: skill.domain,
  triggers: [...skill.triggers],
  agentRoles: [...skill.roles],
  description: skill.description,
  tags: [...skill.tags],
  confidence: skill.confidence,
  ...(skill.examples && { examples: [...skill.examples] }),
  ...(skill.disableModelInvocation && { disableModelInvocation: true }),
})
