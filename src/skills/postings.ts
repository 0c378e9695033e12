/** For each key, the numbers that hold it, each with a weight. Flat arrays, which are quick to store and to load. */
import { memoize } from "effect/Function"

export interface Postings {
  readonly keys: ReadonlyArray<string>
  /** Where each key's holders begin, and where the last one's end. */
  readonly starts: Uint32Array
  readonly holders: Uint32Array
  readonly weights: Float32Array
}

type Posting = Pick<Postings, "holders" | "weights">

/** A holder's keys, with their weights. */
export type Row = ReadonlyMap<string, number>

export const noPostings: Postings = {
  keys: [],
  starts: new Uint32Array(1),
  holders: new Uint32Array(),
  weights: new Float32Array(),
}

const placesOf = memoize(({ keys }: Postings) => {
  const places = new Map<string, number>()
  keys.forEach((key, place) => places.set(key, place))
  return places
})

export const postingOf = (postings: Postings, key: string): Posting => {
  const place = placesOf(postings).get(key)
  if (place === undefined) return noPostings
  const [start, end] = [postings.starts[place], postings.starts[place + 1]]
  return { holders: postings.holders.subarray(start, end), weights: postings.weights.subarray(start, end) }
}

/** Writes the holders of one key that are kept from `end` on, and gives the new end. */
const carry = (old: Postings, place: number, kept: Int32Array, to: Posting, end: number): number => {
  const { holders, weights } = old
  const last = old.starts[place + 1] ?? 0
  for (let i = old.starts[place] ?? 0; i < last; i++) {
    const holder = kept[holders[i] ?? 0] ?? -1
    if (holder < 0) continue
    to.holders[end] = holder
    to.weights[end++] = weights[i] ?? 0
  }
  return end
}

/**
 * `kept` has the new number of each old holder, or -1 for one that goes, and `rows` are numbered from `first`.
 * A key that nobody holds any more goes too.
 */
export const revised = (
  old: Postings,
  kept: Int32Array,
  first: number,
  rows: ReadonlyArray<Row>,
): Postings => {
  const added = new Map<string, Array<number>>()
  for (const [i, row] of rows.entries()) {
    row.forEach((weight, key) => {
      const pairs = added.get(key)
      if (pairs) pairs.push(first + i, weight)
      else added.set(key, [first + i, weight])
    })
  }
  const room = rows.reduce((sum, { size }) => sum + size, old.holders.length)
  const [holders, weights] = [new Uint32Array(room), new Float32Array(room)]
  const keys: Array<string> = []
  const starts = [0]
  let end = 0
  for (const [place, key] of [...new Set([...old.keys, ...added.keys()])].entries()) {
    end = carry(old, place, kept, { holders, weights }, end)
    const pairs = added.get(key) ?? []
    for (let i = 0; i < pairs.length; i += 2) {
      holders[end] = pairs[i] ?? 0
      weights[end++] = pairs[i + 1] ?? 0
    }
    if (end === starts.at(-1)) continue
    keys.push(key)
    starts.push(end)
  }
  return {
    keys,
    starts: Uint32Array.from(starts),
    holders: holders.subarray(0, end),
    weights: weights.subarray(0, end),
  }
}

export const postingsOf = (rows: ReadonlyArray<Row>): Postings =>
  revised(noPostings, new Int32Array(), 0, rows)

/** What one word of a query earns, for those positions that earn anything. */
export interface Earnings {
  readonly positions: ReadonlyArray<number>
  readonly values: ReadonlyArray<number>
}

/** Keeps the most that each position is offered. */
export class Tally {
  readonly #best: Float64Array
  #positions: Array<number> = []

  constructor(size: number) {
    this.#best = new Float64Array(size)
  }

  offer(position: number, value: number): void {
    const best = this.#best[position] ?? Infinity
    if (value <= best) return
    if (best === 0) this.#positions.push(position)
    this.#best[position] = value
  }

  /** Leaves the tally empty. */
  take(): Earnings {
    const positions = this.#positions
    const values = positions.map((position) => this.#best[position] ?? 0)
    for (const position of positions) this.#best[position] = 0
    this.#positions = []
    return { positions, values }
  }
}

export const addTo = (totals: Float64Array, { positions, values }: Earnings, factor = 1): void => {
  for (let i = 0; i < positions.length; i++) {
    const position = positions[i] ?? 0
    totals[position] = (totals[position] ?? 0) + factor * (values[i] ?? 0)
  }
}
