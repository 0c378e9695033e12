/** Ranks skills for a task: by words, by meaning where there are embeddings, and with Squad's signals as boosts. */
import type { SkillDefinition, SkillMatch } from "./skill.ts"
import { TextIndex, topOf } from "./text-index.ts"
import { TriggerIndex } from "./triggers.ts"

export interface SearchOptions {
  readonly role?: string | undefined
  /** Default 10. */
  readonly limit?: number | undefined
}

export interface Ranked extends SkillMatch {
  /** Whether the evidence is enough to offer the skill to an agent unasked. */
  readonly fits: boolean
}

const confidenceBoost = { low: 1, medium: 1.04, high: 1.08 }
const roleBoost = 1.2
/** What one standard deviation of similarity is worth, in rare words. */
const meaningWeight = 1
/** To be offered unasked, a skill needs a trigger, this lead in similarity over the average skill… */
const clearLead = 0.3
/** …or this much relevance, discounted by what is left of the task. More skills give more matches by chance. */
const enoughRelevance = (skills: number): number => 0.5 + 0.09 * Math.log(skills)

const mean = (values: ReadonlyArray<number>): number =>
  values.reduce((sum, value) => sum + value, 0) / values.length

/** How far each similarity stands out from the rest, which unlike the similarity itself suits any model. */
const standardScores = (similarities: ReadonlyArray<number>): Array<number> => {
  const centre = mean(similarities)
  const spread = Math.sqrt(mean(similarities.map((value) => (value - centre) ** 2))) || 1
  return similarities.map((value) => (value - centre) / spread)
}

/** A fixed set of skills, with indexes that are built when first used. */
export class SkillSet {
  readonly skills: ReadonlyArray<SkillDefinition>
  readonly #outlineOf: (skill: SkillDefinition) => string
  #triggers: TriggerIndex | undefined
  #text: TextIndex | undefined

  constructor(skills: ReadonlyArray<SkillDefinition>, outlineOf: (skill: SkillDefinition) => string) {
    this.skills = skills
    this.#outlineOf = outlineOf
  }

  get triggers(): TriggerIndex {
    return (this.#triggers ??= new TriggerIndex(this.skills))
  }

  /** What a skill says it is for. Without a description, its opening has to do. */
  summaryOf(skill: SkillDefinition): string {
    return skill.description ?? this.#outlineOf(skill).slice(0, 500)
  }

  /** `similarities` has the task's similarity to each skill, in order. */
  rank(
    task: string,
    { role, limit = 10 }: SearchOptions,
    similarities: ReadonlyArray<number> = [],
  ): Array<Ranked> {
    this.#text ??= new TextIndex(
      this.skills.map((skill) => ({
        name: skill.name === skill.id ? skill.id : `${skill.id} ${skill.name}`,
        description: this.summaryOf(skill),
        keywords: [
          ...skill.triggers,
          ...(skill.tags ?? []),
          skill.domain === "general" ? "" : skill.domain,
        ].join(" "),
        body: this.#outlineOf(skill),
      })),
    )
    const { relevance, explain } = this.#text.score(task)
    const byTrigger = new Map(this.triggers.hits(task).map((hit) => [hit.owner, hit]))
    const standing = standardScores(similarities)
    const inRole = new Set(this.triggers.holdersOf(role))
    const strengths = relevance.map((byWords, position) => {
      const evidence =
        byWords +
        Math.min(byTrigger.get(position)?.count ?? 0, 2) +
        meaningWeight * Math.max(standing[position] ?? 0, 0)
      return (
        evidence &&
        evidence *
          (inRole.has(position) ? roleBoost : 1) *
          confidenceBoost[this.skills[position]?.confidence ?? "low"]
      )
    })

    const centre = mean(similarities)
    const top = topOf(strengths, limit)
    return top.flatMap((position) => {
      const [skill, triggers, strength = 0, meaning = 0] = [
        this.skills[position],
        byTrigger.get(position),
        strengths[position],
        standing[position],
      ]
      if (skill === undefined) return []
      const { words, coverage } = explain(position)
      const reasons = [
        words.length > 0 && `words: ${words.slice(0, 8).join(", ")}`,
        triggers && `triggers: ${triggers.triggers}`,
        meaning > 0 && `similar meaning: ${similarities[position]?.toFixed(2)}`,
        inRole.has(position) && `role affinity: ${role}`,
        (skill.confidence ?? "low") !== "low" && `confidence: ${skill.confidence}`,
      ]
      const enough =
        triggers !== undefined ||
        (similarities[position] ?? 0) - centre >= clearLead ||
        (relevance[position] ?? 0) * Math.sqrt(coverage) >= enoughRelevance(this.skills.length)
      const fits = enough && strength >= (strengths[top[0] ?? 0] ?? 0) / 2
      return { skill, score: strength / (strength + 2), reason: reasons.filter(Boolean).join("; "), fits }
    })
  }
}

export const asMatch = ({ skill, score, reason }: Ranked): SkillMatch => ({ skill, score, reason })
