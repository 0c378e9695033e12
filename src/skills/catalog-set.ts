/** A catalog's skills as a set to search. Its indexes are cached in `index.db`, so that a new process parses few skills. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Struct from "effect/Struct"
import type { Feature, Skill } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { isRegistered } from "../discovery/entry.ts"
import { withIndex } from "../discovery/index/database.ts"
import { digest } from "../platform/digest.ts"
import { readSkillBody } from "./body.ts"
import { pack, unpack } from "./packing.ts"
import { isSkill } from "./reach.ts"
import { type Card, indexWords, type Outlined, SkillSet, type WordIndexes } from "./set.ts"
import { describeSkill, type SkillDefinition } from "./skill.ts"
import { indexTriggers, type TriggerIndex } from "./triggers.ts"

interface Indexed extends WordIndexes {
  readonly triggers: TriggerIndex
  /** Of what the indexes were made from. */
  readonly digest: string
  /** As JSON, which is the quickest to read. */
  readonly cards: string
}

export const definitionOf = (catalog: Catalog, skill: Feature<Skill>): SkillDefinition => ({
  ...describeSkill(skill.name, skill),
  get content() {
    return Result.getOrElse(readSkillBody(catalog, skill), () => "")
  },
})

/** In the order of the set. */
export const outlinedSkills = (catalog: Catalog): Array<Outlined> =>
  catalog
    .features("skill")
    .filter(isSkill)
    .map((skill) => ({ ...describeSkill(skill.name, skill), outline: skill.outline }))

/** Of each skill's name and parse, which begins with its checksum and ends with its text's digest. */
const fingerprintOf = ({ election }: Catalog): string => {
  const marks: Array<string> = []
  election.winners.skill.forEach((entry, name) => {
    if (isRegistered(election, entry)) marks.push(name, entry.json.slice(0, 8), entry.json.slice(-12))
  })
  return digest(marks.join("\n"))
}

/** The `last` indexes still serve after a promotion, or an edit deep in a body. */
const index = (catalog: Catalog, last?: Indexed): Indexed => {
  const skills = outlinedSkills(catalog)
  const cards = skills.map((skill): Card =>
    Struct.pick(skill, ["id", "confidence", "disableModelInvocation"]),
  )
  const source = digest(JSON.stringify(skills.map((skill) => ({ ...skill, confidence: undefined }))))
  const indexes = last?.digest === source ? last : { ...indexWords(skills), triggers: indexTriggers(skills) }
  return { ...indexes, digest: source, cards: JSON.stringify(cards) }
}

const cachedIndex = Effect.fnUntraced(function* (catalog: Catalog) {
  const key = fingerprintOf(catalog)
  const rows = yield* Effect.orElseSucceed(
    withIndex(catalog.config, (sql) => sql`SELECT key, packed FROM search`),
    () => [],
  )
  const stored = unpack<Indexed>(rows[0]?.packed)
  if (stored && rows[0]?.key === key) return stored
  const fresh = index(catalog, stored)
  // It only saves the next process some work, which is not worth a wait.
  yield* withIndex(catalog.config, (sql) =>
    Effect.andThen(
      sql`PRAGMA busy_timeout = 0`,
      sql.withTransaction(
        Effect.andThen(sql`DELETE FROM search`, sql`INSERT INTO search VALUES (${key}, ${pack(fresh)})`),
      ),
    ),
  ).pipe(Effect.ignore)
  return fresh
})

export const setOf: (catalog: Catalog) => Effect.Effect<SkillSet> = Effect.fnUntraced(function* (catalog) {
  // An embedded catalog has no index.
  const indexed = catalog.sources.bundle ? index(catalog) : yield* cachedIndex(catalog)
  const cards: Array<Card> = JSON.parse(indexed.cards)
  const definitions = new Map<number, SkillDefinition>()
  const skillAt = (position: number): SkillDefinition | undefined => {
    if (!definitions.has(position)) {
      const skill = catalog.usable({ kind: "skill", name: cards[position]?.id ?? "" })
      if (isSkill(skill)) definitions.set(position, definitionOf(catalog, skill))
    }
    return definitions.get(position)
  }
  return new SkillSet(cards, skillAt, indexed.triggers, () => indexed)
})
