/** A skill as programs see it: Squad's shape, with what Squad's loader drops. */
import type { Confidence, Skill } from "../definition/feature.ts"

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
}

export interface SkillMatch {
  skill: SkillDefinition
  /** From 0 to 1. */
  score: number
  reason: string
}

export const describeSkill = (id: string, skill: Skill): Omit<SkillDefinition, "content"> => ({
  id,
  name: skill.title,
  domain: skill.domain,
  triggers: [...skill.triggers],
  agentRoles: [...skill.roles],
  description: skill.description,
  tags: [...skill.tags],
  confidence: skill.confidence,
})
