/** How well a task's words fit each skill: what it says of itself, and the tasks that it was right for. */
import { addTo, type Earnings, postingOf, Tally } from "./postings.ts"
import type { SkillSet } from "./set.ts"
import type { ConfirmedTasks } from "./task-index.ts"
import { hitsIn, rarityOf } from "./text-index.ts"

/** A skill with tasks has more chances to match, so its own words then count for half. It never gets less than they alone give. */
const ownShare = 0.5
const taskWeight = 1.5
/** The tasks of a few skills say little about which words are common: as if this many more had been seen without them. */
const unseenSkills = 20

export interface Explanation {
  /** The query's words that the skill has, and those that its tasks have. */
  readonly words: Array<string>
  readonly taskWords: Array<string>
  /** The share of the query's weight that they make up. */
  coverage: number
}

export interface Relevance {
  /** By position, in units of one rare word. */
  readonly scores: Float64Array
  readonly explain: (positions: ReadonlyArray<number>) => ReadonlyMap<number, Explanation>
}

export const relevanceOf = (set: SkillSet, confirmed: ConfirmedTasks, query: string): Relevance => {
  const size = set.cards.length
  const sources = set.taskSources(confirmed)
  const tally = new Tally(size)
  for (const { positions } of sources) for (const position of positions) tally.offer(position, 1)
  const sampling = Math.max(size / (tally.take().positions.length + unseenSkills), 1)

  const inTasks = (stem: string): Earnings => {
    for (const { stems, positions } of sources) {
      const { holders, weights } = postingOf(stems, stem)
      for (let i = 0; i < holders.length; i++) tally.offer(positions[holders[i] ?? 0] ?? -1, weights[i] ?? 0)
    }
    return tally.take()
  }

  const [own, learned] = [new Float64Array(size), new Float64Array(size)]
  const terms = hitsIn(set.words.text, query).map(({ stem, word, weight, rarity: described, earned }) => {
    const used = inTasks(stem)
    // A word that the tasks of many skills have tells little, however few descriptions have it.
    const rarity = Math.min(described, rarityOf(1 + (used.positions.length - 1) * sampling, size))
    const [ownFactor, taskFactor] = [rarity / described, taskWeight * weight * rarity ** 1.5]
    addTo(own, earned, ownFactor)
    addTo(learned, used, taskFactor)
    const parts = [
      ["words", earned, ownFactor],
      ["taskWords", used, taskFactor],
    ] as const
    return { word, worth: weight * rarity, parts }
  })

  const explain: Relevance["explain"] = (wanted) => {
    const total = terms.reduce((sum, { worth }) => sum + worth, 0)
    const found = new Map<number, Explanation>(
      wanted.map((position) => [position, { words: [], taskWords: [], coverage: 0 }]),
    )
    for (const { word, worth, parts } of terms) {
      for (const [list, { positions, values }, factor] of parts) {
        for (let i = 0; i < positions.length; i++) {
          const explanation = found.get(positions[i] ?? -1)
          if (explanation === undefined) continue
          explanation[list].push(word)
          tally.offer(positions[i] ?? -1, Math.min(worth, factor * (values[i] ?? 0)))
        }
      }
      const { positions, values } = tally.take()
      for (const [i, position] of positions.entries()) {
        const explanation = found.get(position)
        if (explanation) explanation.coverage += (values[i] ?? 0) / total
      }
    }
    return found
  }
  return { scores: own.map((alone, i) => Math.max(alone, ownShare * alone + (learned[i] ?? 0))), explain }
}
