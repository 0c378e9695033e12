/** Relevance search over short documents: BM25 over weighted fields, with partial credit for related word forms. */
import { type Term, termsOf } from "./words.ts"

export interface Document {
  readonly name: string
  readonly description?: string | undefined
  readonly keywords?: string | undefined
  readonly body?: string | undefined
}

export interface Hit<Item> {
  readonly item: Item
  readonly position: number
  /** In units of one rare word found once in a description, whatever the size of the collection. */
  readonly relevance: number
  /** The share of the query's weight that the document accounts for. */
  readonly coverage: number
  readonly words: ReadonlyArray<string>
}

const fieldWeights = { name: 2, description: 1, keywords: 1.5, body: 0.25 } as const
const fields = ["name", "description", "keywords", "body"] as const
// BM25's customary constants.
const saturation = 1.2
const lengthPenalty = 0.75
/** What a word earns that only begins as the query's does, such as "photograph" for "photo". */
const relatedCredit = 0.5
const relatedPrefix = 4

export class TextIndex<Item> {
  readonly #items: ReadonlyArray<Item>
  readonly #postings = new Map<
    string,
    { readonly positions: Array<number>; readonly weights: Array<number> }
  >()
  readonly #byPrefix = new Map<string, Array<string>>()

  constructor(items: ReadonlyArray<Item>, describe: (item: Item) => Document) {
    this.#items = items
    const known = new Map<string, Array<Term>>()
    const documents = items
      .map(describe)
      .map((document) => fields.map((field) => termsOf(document[field] ?? "", known)))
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
      for (const [stem, frequency] of frequencies)
        this.#post(stem, position, (frequency * (saturation + 1)) / (frequency + saturation))
    }
  }

  #post(stem: string, position: number, weight: number): void {
    let posting = this.#postings.get(stem)
    if (posting === undefined) {
      this.#postings.set(stem, (posting = { positions: [], weights: [] }))
      const family = this.#byPrefix.get(stem.slice(0, relatedPrefix)) ?? []
      this.#byPrefix.set(stem.slice(0, relatedPrefix), family)
      family.push(stem)
    }
    posting.positions.push(position)
    posting.weights.push(weight)
  }

  /** 1 for a word that at most one document has, falling towards 0 for one that they all have. */
  #rarity(stem: string): number {
    const idf = (holders: number): number =>
      Math.log(1 + (this.#items.length - holders + 0.5) / (holders + 0.5))
    return idf(this.#postings.get(stem)?.positions.length ?? 1) / idf(1)
  }

  #formsOf(stem: string): Array<readonly [stem: string, credit: number]> {
    const family =
      stem.length < relatedPrefix || /\d/.test(stem)
        ? []
        : (this.#byPrefix.get(stem.slice(0, relatedPrefix)) ?? [])
    const related = family.filter(
      (other) => other !== stem && (other.startsWith(stem) || stem.startsWith(other)),
    )
    return [[stem, 1], ...related.map((other) => [other, relatedCredit] as const)]
  }

  /** Every document that shares a word with the query, best first. */
  search(query: string): Array<Hit<Item>> {
    const hits = new Map<number, { relevance: number; covered: number; words: Array<string>; last: number }>()
    let total = 0
    for (const [stem, word] of new Map(termsOf(query).map((term) => [term.stem, term.word]))) {
      const rarity = this.#rarity(stem)
      total += rarity
      for (const [form, credit] of this.#formsOf(stem)) {
        const { positions = [], weights = [] } = this.#postings.get(form) ?? {}
        const worth = credit * Math.min(rarity, this.#rarity(form))
        for (const [i, position] of positions.entries()) {
          const hit = hits.get(position) ?? { relevance: 0, covered: 0, words: [], last: 0 }
          hits.set(position, hit)
          // Of several forms of one word, the best counts.
          const again = hit.words.at(-1) === word
          const earned = Math.max(worth * (weights[i] ?? 0), again ? hit.last : 0)
          hit.relevance += earned - (again ? hit.last : 0)
          hit.last = earned
          if (again) continue
          hit.covered += worth
          hit.words.push(word)
        }
      }
    }
    return [...hits]
      .flatMap(([position, { relevance, covered, words }]) => {
        const item = this.#items[position]
        return item === undefined ? [] : { item, position, relevance, coverage: covered / total, words }
      })
      .sort((a, b) => b.relevance - a.relevance || a.position - b.position)
  }
}
