/** Squad's `SkillRegistry`, with relevance search beside its matching. */
import { outlineOf } from "../../definition/skill.ts"
import { asMatch, rank, type SearchOptions } from "../../skills/search.ts"
import { indexWords, SkillSet } from "../../skills/set.ts"
import type { SkillDefinition, SkillMatch } from "../../skills/skill.ts"
import { indexTriggers } from "../../skills/triggers.ts"

export class SkillRegistry {
  readonly #skills = new Map<string, SkillDefinition>()
  #indexed: SkillSet | undefined

  get #set(): SkillSet {
    if (this.#indexed) return this.#indexed
    const skills = this.getAllSkills()
    const words = () => indexWords(skills.map((skill) => ({ ...skill, outline: outlineOf(skill.content) })))
    return (this.#indexed = new SkillSet(
      skills,
      (position) => skills[position],
      indexTriggers(skills),
      words,
    ))
  }

  get size(): number {
    return this.#skills.size
  }

  /** Replaces a skill with the same id. Register a skill again after changing it. */
  registerSkill(skill: SkillDefinition): void {
    this.#skills.set(skill.id, skill)
    this.#indexed = undefined
  }

  unregisterSkill(id: string): boolean {
    this.#indexed = undefined
    return this.#skills.delete(id)
  }

  getSkill(id: string): SkillDefinition | undefined {
    return this.#skills.get(id)
  }

  getAllSkills(): Array<SkillDefinition> {
    return [...this.#skills.values()]
  }

  /** The skill's body. */
  loadSkill(id: string): string | undefined {
    return this.#skills.get(id)?.content
  }

  /** Squad's formula: 0.5 for each trigger that starts a word of the task, at most 0.7, and 0.3 for the role. */
  matchSkills(task: string, role?: string): Array<SkillMatch> {
    return this.#set.match(task, role)
  }

  /** By relevance, for skills with or without triggers. */
  searchSkills(task: string, options: SearchOptions = {}): Array<SkillMatch> {
    return rank(this.#set, task, options).map(asMatch)
  }
}
