/** How near a task is in meaning to each skill: to its description, and to the tasks that it was right for. */
import { mean } from "./search.ts"

/** How many tasks a description is worth. */
const descriptionWeight = 1.5
/** A lead that rests on tasks counts for this much, which leaves room for skills that have none. */
const learnedShare = 0.85
/** The advantage of having tasks is judged as if this many more skills had tasks that gave none. */
const unseenSkills = 2
/** Breadth falls with coherence, by about its square root, and stays finite for tasks that have nothing in common. */
const breadthOf = (coherence: number): number => (0.2 + Math.max(coherence, 0)) ** -0.45

export interface Profile {
  readonly described: Float32Array
  /** For a skill with tasks: the centre of those and its description, and how widely they scatter round it. */
  readonly learned?: { readonly centre: Float32Array; readonly breadth: number }
}

const dot = (a: Float32Array, b: Float32Array): number => {
  let sum = 0
  for (let i = 0; i < a.length; i++) sum += (a[i] ?? 0) * (b[i] ?? 0)
  return sum
}

/** All vectors have length 1. */
export const profileOf = (described: Float32Array, tasks: ReadonlyArray<Float32Array>): Profile => {
  if (tasks.length === 0) return { described }
  const sum = described.map((value) => value * descriptionWeight)
  for (const task of tasks) for (let i = 0; i < sum.length; i++) sum[i] = (sum[i] ?? 0) + (task[i] ?? 0)
  const [squared, selves] = [dot(sum, sum), descriptionWeight ** 2 + tasks.length]
  // The mean similarity of its texts to each other, which unlike the sum's length does not depend on their number.
  const coherence = (squared - selves) / ((descriptionWeight + tasks.length) ** 2 - selves)
  const length = Math.sqrt(squared) || 1
  return { described, learned: { centre: sum.map((value) => value / length), breadth: breadthOf(coherence) } }
}

export const similaritiesTo = (query: Float32Array, profiles: ReadonlyArray<Profile>): Array<number> => {
  const similarities = profiles.map(({ described }) => dot(query, described))
  const usual = mean(similarities)
  const experienced = profiles.flatMap(({ learned }, position) =>
    learned ? { position, near: dot(query, learned.centre), breadth: learned.breadth } : [],
  )
  // Any task is more like other tasks than like descriptions. That much says nothing about which skill fits.
  const advantage =
    experienced.reduce((sum, { position, near }) => sum + near - (similarities[position] ?? 0), 0) /
    (experienced.length + unseenSkills)
  const usualBreadth = mean(experienced.map(({ breadth }) => breadth))
  // The tasks of a broad skill lie further from its centre, so less nearness is asked of a new one.
  for (const { position, near, breadth } of experienced)
    similarities[position] = usual + (learnedShare * (near - advantage - usual) * breadth) / usualBreadth
  return similarities
}
