/** A fixed set of skills, with their indexes. Those of words are made when first used. */
import { memoize } from "effect/Function"
import type { Postings } from "./postings.ts"
import type { SkillDefinition, SkillMatch } from "./skill.ts"
import {
  type ConfirmedTasks,
  longestTask,
  noTasks,
  type TaskIndex,
  tasksPerSkill,
  withTasks,
} from "./task-index.ts"
import { indexTexts, type TextIndex } from "./text-index.ts"
import { matchesIn, type TriggerIndex } from "./triggers.ts"

/** What ranking needs of every skill. The rest is needed only of those that it gives. */
export type Card = Pick<SkillDefinition, "id" | "confidence" | "disableModelInvocation">

export type Outlined = Omit<SkillDefinition, "content"> & { readonly outline: string }

export interface WordIndexes {
  readonly text: TextIndex
  readonly examples: TaskIndex
}

export interface TaskSource {
  readonly stems: Postings
  /** For each holder: its position in the set, or -1 if it does not count. */
  readonly positions: Int32Array
}

/** What a skill says it is for. Without a description, its opening has to do. */
export const summaryOf = ({ description, outline }: Outlined): string => description ?? outline.slice(0, 500)

export const examplesOf = ({ examples = [] }: Outlined): Array<string> =>
  examples.slice(0, tasksPerSkill).map((example) => example.slice(0, longestTask))

export const indexWords = (skills: ReadonlyArray<Outlined>): WordIndexes => ({
  text: indexTexts(
    skills.map((skill) => ({
      name: skill.name === skill.id ? skill.id : `${skill.id} ${skill.name}`,
      description: summaryOf(skill),
      keywords: [
        ...skill.triggers,
        ...(skill.tags ?? []),
        skill.domain === "general" ? "" : skill.domain,
      ].join(" "),
      body: skill.outline,
    })),
  ),
  examples: withTasks(noTasks, new Map(skills.map((skill) => [skill.id, examplesOf(skill)]))),
})

export class SkillSet {
  readonly cards: ReadonlyArray<Card>
  readonly skillAt: (position: number) => SkillDefinition | undefined
  readonly triggers: TriggerIndex
  readonly #index: () => WordIndexes
  #words: WordIndexes | undefined
  #positions: Map<string, number> | undefined

  constructor(
    cards: SkillSet["cards"],
    skillAt: SkillSet["skillAt"],
    triggers: TriggerIndex,
    index: () => WordIndexes,
  ) {
    this.cards = cards
    this.skillAt = skillAt
    this.triggers = triggers
    this.#index = index
  }

  get words(): WordIndexes {
    return (this.#words ??= this.#index())
  }

  readonly #sourceOf = memoize(({ skills, stems }: TaskIndex): TaskSource => ({
    stems,
    positions: Int32Array.from(skills, (skill) => {
      this.#positions ??= new Map(this.cards.map(({ id }, position) => [id, position]))
      return this.#positions.get(skill) ?? -1
    }),
  }))

  /** The tasks that these skills are right for: their examples, and those that were confirmed. */
  readonly taskSources: (confirmed: ConfirmedTasks) => ReadonlyArray<TaskSource> = memoize(
    ({ settled, changed, recent }: ConfirmedTasks) => {
      const { stems, positions } = this.#sourceOf(settled)
      const current = positions.map((position, i) => (changed.has(settled.skills[i] ?? "") ? -1 : position))
      return [this.#sourceOf(this.words.examples), { stems, positions: current }, this.#sourceOf(recent)]
    },
  )

  match(task: string, role: string | undefined): Array<SkillMatch> {
    return matchesIn(this.triggers, task, role, this.skillAt)
  }
}
