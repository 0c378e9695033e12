/** Ranks skills for a task: by words, by meaning where there are embeddings, and with Squad's signals as boosts. */
import type { Confidence } from "../definition/feature.ts"
import { relevanceOf } from "./relevance.ts"
import type { Card, SkillSet } from "./set.ts"
import { highest, type SkillMatch } from "./skill.ts"
import { allSettled, type ConfirmedTasks, noTasks } from "./task-index.ts"
import { topOf } from "./text-index.ts"
import { holdersOf, triggersIn } from "./triggers.ts"

export interface SearchOptions {
  readonly role?: string | undefined
  /** Default 10. */
  readonly limit?: number | undefined
}

/** What confirmations have taught. */
export interface Experience {
  readonly tasks: ConfirmedTasks
  /** Of skills whose files are not ours to write. */
  readonly promotions: ReadonlyMap<string, Confidence>
}

export const noExperience: Experience = { tasks: allSettled(noTasks), promotions: new Map() }

export interface Ranking extends SearchOptions {
  readonly among?: (card: Card) => boolean
  readonly experience?: Experience
  /** The task's similarity to each skill, in order. */
  readonly similarities?: ReadonlyArray<number>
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

export const mean = (values: ReadonlyArray<number>): number =>
  values.reduce((sum, value) => sum + value, 0) / values.length

/** How far each similarity stands out from the rest, which unlike the similarity itself suits any model. */
const standardScores = (similarities: ReadonlyArray<number>): Array<number> => {
  const centre = mean(similarities)
  const spread = Math.sqrt(mean(similarities.map((value) => (value - centre) ** 2))) || 1
  return similarities.map((value) => (value - centre) / spread)
}

export const asPromoted = <Match extends SkillMatch>(match: Match, { promotions }: Experience): Match => {
  const promoted = promotions.get(match.skill.id)
  if (promoted === undefined) return match
  return { ...match, skill: { ...match.skill, confidence: highest(match.skill.confidence, promoted) } }
}

export const rank = (
  set: SkillSet,
  task: string,
  { role, limit = 10, among = () => true, experience = noExperience, similarities = [] }: Ranking,
): Array<Ranked> => {
  const confidenceOf = ({ id, confidence = "low" }: Card): Confidence => {
    const promoted = experience.promotions.get(id)
    return promoted ? highest(confidence, promoted) : confidence
  }
  const { scores, explain } = relevanceOf(set, experience.tasks, task)
  const byTrigger = new Map(triggersIn(set.triggers, task).map((hit) => [hit.owner, hit]))
  const standing = standardScores(similarities)
  const inRole = new Set(holdersOf(set.triggers, role))
  const strengths = scores.map((byWords, position) => {
    const card = set.cards[position]
    const evidence =
      byWords +
      Math.min(byTrigger.get(position)?.count ?? 0, 2) +
      meaningWeight * Math.max(standing[position] ?? 0, 0)
    if (evidence === 0 || card === undefined || !among(card)) return 0
    return evidence * (inRole.has(position) ? roleBoost : 1) * confidenceBoost[confidenceOf(card)]
  })

  const centre = mean(similarities)
  const top = topOf(strengths, limit)
  const explanations = explain(top)
  return top.flatMap((position) => {
    const [skill, triggers, strength = 0, meaning = 0] = [
      set.skillAt(position),
      byTrigger.get(position),
      strengths[position],
      standing[position],
    ]
    if (skill === undefined) return []
    const { words = [], taskWords = [], coverage = 0 } = explanations.get(position) ?? {}
    const reasons = [
      words.length > 0 && `words: ${words.slice(0, 8).join(", ")}`,
      taskWords.length > 0 && `known tasks: ${taskWords.slice(0, 8).join(", ")}`,
      triggers && `triggers: ${triggers.triggers}`,
      meaning > 0 && `similar meaning: ${similarities[position]?.toFixed(2)}`,
      inRole.has(position) && `role affinity: ${role}`,
      confidenceOf(skill) !== "low" && `confidence: ${confidenceOf(skill)}`,
    ]
    const enough =
      triggers !== undefined ||
      (similarities[position] ?? 0) - centre >= clearLead ||
      (scores[position] ?? 0) * Math.sqrt(coverage) >= enoughRelevance(set.cards.length)
    const fits = enough && strength >= (strengths[top[0] ?? 0] ?? 0) / 2
    const reason = reasons.filter(Boolean).join("; ")
    return asPromoted({ skill, score: strength / (strength + 2), reason, fits }, experience)
  })
}

export const asMatch = ({ skill, score, reason }: Ranked): SkillMatch => ({ skill, score, reason })
