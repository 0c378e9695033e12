/** Text as search terms. */
import { stemmer } from "stemmer"
import { unspaced } from "./triggers.ts"

// English function words and the courtesies of a request: no word here names a subject.
const stopWords = new Set(
  `a about above after again against all also am an and any anything are as at be because been before being below
  between both but by can could d did do does doing don down during each either else even ever every few for from
  further get give had has have having he hello her here hers hi him his how however i if in into is it its itself
  just kindly let like ll m may me might more most much must my myself need no nor not now of off on once one only
  onto or other our ours out over own per please re really s same shall she should so some something such t tell
  than thank thanks that the their theirs them then there these they this those through to too under until up upon
  us ve very via want was we were what whatever when where whether which while who whom whose why will with within
  without would yet you your yours`.split(/\s+/),
)

// English verbs and adjectives that go with any subject.
const lightStems = new Set(
  `able ask become begin best better bring come consider different find first go going good great help include keep
  kind know last look lot make many mean new next often particular possible provide put say see seem several show
  specific start still sure take thing think try use useful various way well wonder work`
    .split(/\s+/)
    .map(stemmer),
)

export const isLight = (stem: string): boolean => lightStems.has(stem)

const word = /[\p{L}\p{N}\p{M}]+(?:\+\+|#(?![\p{L}\p{N}]))?/gu
const part = /\p{Lu}{2,}s?(?!\p{Ll})|\p{Lu}?\p{Ll}+|\p{Lu}|\p{N}+/gu
const unspacedRun = new RegExp(`(${unspaced.source}+)`, "u")

/** Scripts without spaces are indexed by overlapping pairs of characters. */
const pairsOf = (run: string): Array<string> => {
  const characters = Array.from(run)
  return characters.length === 1
    ? characters
    : characters.slice(1).map((character, i) => `${characters[i]}${character}`)
}

const split = (token: string): Array<string> => {
  if (unspaced.test(token))
    return token.split(unspacedRun).flatMap((run, i) => (i % 2 === 1 ? pairsOf(run) : run ? split(run) : []))
  const parts = token.match(part) ?? []
  // `GitHub` is found by "github" as well as by "git".
  return (parts.length > 1 ? [token, ...parts.filter((piece) => piece.length > 1)] : [token]).map((piece) =>
    piece.toLowerCase(),
  )
}

export interface Term {
  readonly stem: string
  /** As it was written, for reasons. */
  readonly word: string
}

const withoutAccents = (text: string): string =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize()

/** `known` saves the work on words that were met before. */
export const termsOf = (text: string, known: Map<string, Array<Term>> = new Map()): Array<Term> => {
  const terms: Array<Term> = []
  for (const token of withoutAccents(text).match(word) ?? []) {
    let found = known.get(token)
    if (found === undefined) {
      found = split(token).flatMap((piece) =>
        stopWords.has(piece) ? [] : { stem: stemmer(piece), word: piece },
      )
      known.set(token, found)
    }
    for (const term of found) terms.push(term)
  }
  return terms
}
