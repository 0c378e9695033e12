/** Relevance search over short documents: BM25 over weighted fields, with partial credit for similar words. */
import { isLight, type Term, termsOf } from "./words.ts"

export interface Document {
  readonly name: string
  readonly description?: string | undefined
  readonly keywords?: string | undefined
  readonly body?: string | undefined
}

const fieldWeights = { name: 2, description: 1, keywords: 1.5, body: 0.25 } as const
const fields = ["name", "description", "keywords", "body"] as const
// BM25's k1 and b.
const saturation = 1.2
const lengthPenalty = 0.5
/** What a query's "find" or "good" is worth beside its other words, however few documents have it. */
const lightWeight = 0.3
/** The share of letter triples from which two words count as forms, or slips, of each other. */
const leastLikeness = 0.4
const likenessCredit = 0.7

const triplesOf = (stem: string): Set<string> =>
  new Set(
    /\d/.test(stem) ? [] : Array.from({ length: stem.length - 1 }, (_, i) => `^${stem}`.slice(i, i + 3)),
  )

/** Scores by position, in units of one rare word found once in a description, whatever the collection's size. */
export interface Scores {
  readonly relevance: Float64Array
  /** The query's words that a document has, and the share of the query's weight that they make up. */
  readonly explain: (position: number) => { readonly words: Array<string>; readonly coverage: number }
}

export class TextIndex {
  readonly #size: number
  /** For each stem: its weight in each document that has it. */
  readonly #postings = new Map<string, Map<number, number>>()
  readonly #stemsByTriple = new Map<string, Array<string>>()

  constructor(described: ReadonlyArray<Document>) {
    this.#size = described.length
    const known = new Map<string, Array<Term>>()
    const documents = described.map((document) =>
      fields.map((field) => termsOf(document[field] ?? "", known)),
    )
    const averages = fields.map((_, f) => {
      const lengths = documents.map((document) => document[f]?.length ?? 0).filter(Boolean)
      return lengths.reduce((sum, length) => sum + length, 0) / lengths.length
    })
    for (const [position, document] of documents.entries()) {
      const frequencies = new Map<string, number>()
      for (const [f, field] of fields.entries()) {
        const terms = document[f] ?? []
        const weight =
          fieldWeights[field] / (1 - lengthPenalty + (lengthPenalty * terms.length) / (averages[f] ?? 1))
        for (const { stem } of terms) frequencies.set(stem, (frequencies.get(stem) ?? 0) + weight)
      }
      for (const [stem, frequency] of frequencies) {
        this.#postingOf(stem).set(position, (frequency * (saturation + 1)) / (frequency + saturation))
      }
    }
  }

  #postingOf(stem: string): Map<number, number> {
    const known = this.#postings.get(stem)
    if (known) return known
    const posting = new Map<number, number>()
    this.#postings.set(stem, posting)
    for (const triple of triplesOf(stem)) {
      const stems = this.#stemsByTriple.get(triple) ?? []
      this.#stemsByTriple.set(triple, stems)
      stems.push(stem)
    }
    return posting
  }

  /** 1 for a word that at most one document has, falling towards 0 for one that they all have. */
  #rarity(stem: string): number {
    const idf = (holders: number): number => Math.log(1 + (this.#size - holders + 0.5) / (holders + 0.5))
    return idf(this.#postings.get(stem)?.size ?? 1) / idf(1)
  }

  /** The stem, and the indexed stems that look like it, such as "photograph" for "photo", each with its credit. */
  #formsOf(stem: string): Array<readonly [form: string, credit: number]> {
    const triples = triplesOf(stem)
    const shared = new Map<string, number>()
    for (const triple of triples)
      for (const other of this.#stemsByTriple.get(triple) ?? [])
        shared.set(other, (shared.get(other) ?? 0) + 1)
    const similar = [...shared].flatMap(([other, count]) => {
      const likeness = (2 * count) / (triples.size + other.length - 1)
      return other !== stem && count >= 3 && likeness >= leastLikeness
        ? [[other, likeness * likenessCredit] as const]
        : []
    })
    return [[stem, 1], ...similar]
  }

  score(query: string): Scores {
    const relevance = new Float64Array(this.#size)
    const terms = Map.groupBy(termsOf(query), ({ stem }) => stem)
    const matched = Array.from(terms, ([stem, { 0: first, length: count }]) => {
      // A word that the query repeats counts for more, up to twice.
      const weight = (isLight(stem) ? lightWeight : 1) * (2 - 1 / count)
      const rarity = this.#rarity(stem)
      const forms = this.#formsOf(stem)
      // Of several forms of one word, a document earns the best.
      const earned = new Map<number, number>()
      for (const [form, credit] of forms) {
        const worth = weight * credit * Math.min(rarity, this.#rarity(form))
        for (const [position, strength] of this.#postings.get(form) ?? []) {
          earned.set(position, Math.max(worth * strength, earned.get(position) ?? 0))
        }
      }
      for (const [position, value] of earned) relevance[position] = (relevance[position] ?? 0) + value
      return { word: first?.word ?? stem, worth: weight * rarity, earned }
    })
    const total = matched.reduce((sum, { worth }) => sum + worth, 0)
    return {
      relevance,
      explain: (position) => {
        const own = matched.filter(({ earned }) => earned.has(position))
        const covered = own.reduce(
          (sum, { worth, earned }) => sum + Math.min(worth, earned.get(position) ?? 0),
          0,
        )
        return { words: own.map(({ word }) => word), coverage: covered / (total || 1) }
      },
    }
  }
}

/** The positions of the highest positive scores, best first; ties keep their order. */
export const topOf = (scores: Float64Array, limit: number): Array<number> => {
  const least = Math.max(scores.toSorted().at(-Math.max(limit, 1)) ?? 0, Number.MIN_VALUE)
  const positions: Array<number> = []
  scores.forEach((score, position) => score >= least && positions.push(position))
  return positions.sort((a, b) => (scores[b] ?? 0) - (scores[a] ?? 0)).slice(0, Math.max(limit, 0))
}
