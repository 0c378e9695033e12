/** The words of the tasks that skills are right for. A skill's weights depend on no other's, so it is cheap to revise. */
import { digest } from "../platform/digest.ts"
import { noPostings, type Postings, revised, type Row } from "./postings.ts"
import { type Term, termsOf } from "./words.ts"

export const tasksPerSkill = 32
export const longestTask = 500

// BM25's k1 and b, and the usual number of words in a task and in all of a skill's tasks.
const saturation = 2
const lengthPenalty = 0.75
const usualTask = 12
const usualTasks = 60

export interface TaskIndex {
  /** Those that have tasks, in the order of their numbers in `stems`. */
  readonly skills: ReadonlyArray<string>
  /** A digest of each one's tasks. */
  readonly digests: ReadonlyArray<string>
  readonly stems: Postings
}

export const noTasks: TaskIndex = { skills: [], digests: [], stems: noPostings }

/** The tasks that were confirmed. The latest changes are indexed apart, so that one does not copy all the rest. */
export interface ConfirmedTasks {
  readonly settled: TaskIndex
  /** The skills for which `recent` counts in place of `settled`. */
  readonly changed: ReadonlySet<string>
  readonly recent: TaskIndex
}

export const allSettled = (settled: TaskIndex): ConfirmedTasks => ({
  settled,
  changed: new Set(),
  recent: noTasks,
})

export const digestsOf = ({ settled, changed, recent }: ConfirmedTasks): Map<string, string | undefined> => {
  const pairs = ({ skills, digests }: TaskIndex) => skills.map((skill, i) => [skill, digests[i]] as const)
  return new Map([...pairs(settled).filter(([skill]) => !changed.has(skill)), ...pairs(recent)])
}

/** A word weighs by the share of the tasks that have it, so more tasks do not make for more matches by chance. */
const rowOf = (tasks: ReadonlyArray<string>, known: Map<string, Array<Term>>): Row => {
  const row = new Map<string, number>()
  let length = 0
  for (const task of tasks) {
    const stems = new Set(termsOf(task, known).map(({ stem }) => stem))
    const weight = Math.sqrt(usualTask / stems.size)
    for (const stem of stems) row.set(stem, (row.get(stem) ?? 0) + weight)
    length += Math.sqrt(usualTask * stems.size)
  }
  const half = saturation * (1 - lengthPenalty + (lengthPenalty * length) / usualTasks)
  row.forEach((frequency, stem) => row.set(stem, frequency / (frequency + half)))
  return row
}

/** Each skill in `changed` gets these tasks in place of those that it had. */
export const withTasks = (
  index: TaskIndex,
  changed: ReadonlyMap<string, ReadonlyArray<string>>,
): TaskIndex => {
  let count = 0
  const kept = new Int32Array(index.skills.map((skill) => (changed.has(skill) ? -1 : count++)))
  const isKept = (_: string, holder: number): boolean => kept[holder] !== -1
  const added = [...changed].filter(([, tasks]) => tasks.length > 0)
  const known = new Map<string, Array<Term>>()
  const rows = added.map(([, tasks]) => rowOf(tasks, known))
  return {
    skills: [...index.skills.filter(isKept), ...added.map(([skill]) => skill)],
    digests: [...index.digests.filter(isKept), ...added.map(([, tasks]) => digest(tasks.join("\n")))],
    stems: revised(index.stems, kept, count, rows),
  }
}
