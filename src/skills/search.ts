/** Ranks skills for a task: by words, by meaning where there are embeddings, and with Squad's signals as boosts. */
import type { SkillDefinition, SkillMatch } from "./skill.ts"
import { TextIndex } from "./text-index.ts"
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
const meaningWeight = 1.5

/** How far each similarity stands out from the rest, which unlike the similarity itself suits any model. */
const standardScores = (similarities: ReadonlyArray<number>): Array<number> => {
  const mean = (values: ReadonlyArray<number>): number =>
    values.reduce((sum, value) => sum + value, 0) / values.length
  const centre = mean(similarities)
  const spread = Math.sqrt(mean(similarities.map((value) => (value - centre) ** 2))) || 1
  return similarities.map((value) => (value - centre) / spread)
}

/** A fixed set of skills, with indexes that are built when first used. */
export class SkillSet {
  readonly skills: ReadonlyArray<SkillDefinition>
  readonly #outlineOf: (skill: SkillDefinition) => string
  #triggers: TriggerIndex | undefined
  #text: TextIndex<SkillDefinition> | undefined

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
    this.#text ??= new TextIndex(this.skills, (skill) => ({
      name: skill.name === skill.id ? skill.id : `${skill.id} ${skill.name}`,
      description: this.summaryOf(skill),
      keywords: [
        ...skill.triggers,
        ...(skill.tags ?? []),
        skill.domain === "general" ? "" : skill.domain,
      ].join(" "),
      body: this.#outlineOf(skill),
    }))
    const byWords = new Map(this.#text.search(task).map((hit) => [hit.position, hit]))
    const byTrigger = new Map(this.triggers.hits(task).map((hit) => [hit.owner, hit]))
    const standing = standardScores(similarities)
    const candidates = new Set([...byWords.keys(), ...byTrigger.keys(), ...standing.keys()])

    const scored = [...candidates].flatMap((position) => {
      const skill = this.skills[position]
      const [words, triggers, meaning = 0] = [
        byWords.get(position),
        byTrigger.get(position),
        standing[position],
      ]
      const evidence =
        (words?.relevance ?? 0) + Math.min(triggers?.count ?? 0, 2) + meaningWeight * Math.max(meaning, 0)
      if (skill === undefined || evidence === 0) return []
      const inRole =
        role !== undefined && skill.agentRoles.some((held) => held.toLowerCase() === role.toLowerCase())
      const strength = evidence * (inRole ? roleBoost : 1) * confidenceBoost[skill.confidence ?? "low"]
      return { skill, position, strength, words, triggers, meaning, inRole }
    })
    scored.sort((a, b) => b.strength - a.strength || a.position - b.position)

    const best = scored[0]?.strength ?? 0
    return scored
      .slice(0, Math.max(limit, 0))
      .map(({ skill, position, strength, words, triggers, meaning, inRole }) => {
        const reasons = [
          words && `words: ${words.words.slice(0, 8).join(", ")}`,
          triggers && `triggers: ${triggers.triggers}`,
          meaning > 0 && `similar meaning: ${similarities[position]?.toFixed(2)}`,
          inRole && `role affinity: ${role}`,
          (skill.confidence ?? "low") !== "low" && `confidence: ${skill.confidence}`,
        ]
        const byWord = words !== undefined && words.relevance * words.coverage >= 0.5
        const fits = (byWord || triggers !== undefined || meaning >= 4) && strength >= best / 2
        return { skill, score: strength / (strength + 2), reason: reasons.filter(Boolean).join("; "), fits }
      })
  }
}

export const asMatch = ({ skill, score, reason }: Ranked): SkillMatch => ({ skill, score, reason })
