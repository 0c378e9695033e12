/** Relevance search over short documents: BM25 over weighted fields, with partial credit for similar words. */
import { addTo, type Earnings, postingOf, type Postings, postingsOf, Tally } from "./postings.ts"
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
const leastSharedTriples = 3
const likenessCredit = 0.7

const triplesOf = (stem: string): Set<string> =>
  new Set(
    /\d/.test(stem) ? [] : Array.from({ length: stem.length - 1 }, (_, i) => `^${stem}`.slice(i, i + 3)),
  )

export interface TextIndex {
  readonly size: number
  /** For each stem: its weight in each document that has it. */
  readonly stems: Postings
  /** For each triple of letters: the places of the stems that have it. */
  readonly triples: Postings
}

export const indexTexts = (described: ReadonlyArray<Document>): TextIndex => {
  const known = new Map<string, Array<Term>>()
  const documents = described.map((document) => fields.map((field) => termsOf(document[field] ?? "", known)))
  const averages = fields.map((_, f) => {
    const lengths = documents.map((document) => document[f]?.length ?? 0).filter(Boolean)
    return lengths.reduce((sum, length) => sum + length, 0) / lengths.length
  })
  const stems = postingsOf(
    documents.map((document) => {
      const row = new Map<string, number>()
      for (const [f, field] of fields.entries()) {
        const terms = document[f] ?? []
        const weight =
          fieldWeights[field] / (1 - lengthPenalty + (lengthPenalty * terms.length) / (averages[f] ?? 1))
        for (const { stem } of terms) row.set(stem, (row.get(stem) ?? 0) + weight)
      }
      row.forEach((frequency, stem) =>
        row.set(stem, (frequency * (saturation + 1)) / (frequency + saturation)),
      )
      return row
    }),
  )
  const triples = stems.keys.map((stem) => new Map(Array.from(triplesOf(stem), (triple) => [triple, 1])))
  return { size: described.length, stems, triples: postingsOf(triples) }
}

/** 1 for a word that at most one of `size` documents has, falling towards 0 for one that they all have. */
export const rarityOf = (holders: number, size: number): number => {
  const idf = (count: number): number => Math.log(1 + (size - count + 0.5) / (count + 0.5))
  return idf(Math.max(holders, 1)) / idf(1)
}

/** The stem, and the indexed stems that look like it, such as "photograph" for "photo", each with its credit. */
const formsOf = (index: TextIndex, stem: string): Array<readonly [form: string, credit: number]> => {
  const triples = triplesOf(stem)
  const shared = new Uint16Array(index.stems.keys.length)
  const candidates: Array<number> = []
  for (const triple of triples) {
    for (const place of postingOf(index.triples, triple).holders) {
      shared[place] = (shared[place] ?? 0) + 1
      if (shared[place] === leastSharedTriples) candidates.push(place)
    }
  }
  const similar = candidates.flatMap((place) => {
    const other = index.stems.keys[place] ?? stem
    const likeness = (2 * (shared[place] ?? 0)) / (triples.size + other.length - 1)
    return other !== stem && likeness >= leastLikeness ? [[other, likeness * likenessCredit] as const] : []
  })
  return [[stem, 1], ...similar]
}

/** One word of a query. It earns in units of one rare word found once in a description, whatever the collection's size. */
export interface Hit extends Term {
  readonly weight: number
  readonly rarity: number
  readonly earned: Earnings
}

export const hitsIn = (index: TextIndex, query: string): Array<Hit> => {
  const tally = new Tally(index.size)
  const terms = Map.groupBy(termsOf(query), ({ stem }) => stem)
  return Array.from(terms, ([stem, { 0: first, length: count }]) => {
    // A word that the query repeats counts for more, up to twice.
    const weight = (isLight(stem) ? lightWeight : 1) * (2 - 1 / count)
    const rarity = rarityOf(postingOf(index.stems, stem).holders.length, index.size)
    // Of several forms of one word, a document earns the best.
    for (const [form, credit] of formsOf(index, stem)) {
      const { holders, weights } = postingOf(index.stems, form)
      const worth = weight * credit * Math.min(rarity, rarityOf(holders.length, index.size))
      for (let i = 0; i < holders.length; i++) tally.offer(holders[i] ?? 0, worth * (weights[i] ?? 0))
    }
    return { stem, word: first?.word ?? stem, weight, rarity, earned: tally.take() }
  })
}

/** Each document's score. */
export const relevanceIn = (index: TextIndex, query: string): Float64Array => {
  const relevance = new Float64Array(index.size)
  for (const { earned } of hitsIn(index, query)) addTo(relevance, earned)
  return relevance
}

/** The positions of the highest positive scores, best first; ties keep their order. */
export const topOf = (scores: Float64Array, limit: number): Array<number> => {
  const least = Math.max(scores.toSorted().at(-Math.max(limit, 1)) ?? 0, Number.MIN_VALUE)
  const positions: Array<number> = []
  scores.forEach((score, position) => score >= least && positions.push(position))
  return positions.sort((a, b) => (scores[b] ?? 0) - (scores[a] ?? 0)).slice(0, Math.max(limit, 0))
}
