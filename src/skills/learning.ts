/** New skills, and the evidence that raises their confidence. Evidence is the user's data, in `evidence.db`. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { lstatSync, readFileSync } from "node:fs"
import { join, sep } from "node:path"
import { type InvalidInput, invalidInput, type StorageError } from "../core/errors.ts"
import { cleanText } from "../core/source.ts"
import { type Confidence, confidences, type Feature, type Skill } from "../definition/feature.ts"
import { isStandardName, readSkill } from "../definition/skill.ts"
import type { Catalog } from "../discovery/catalog.ts"
import type { Config } from "../discovery/config.ts"
import { errorCode, realPath, statOf, storageError, writeAtomically } from "../platform/files.ts"
import { inFile, type Migrations, openStore, type Sql } from "../platform/sqlite.ts"
import { type NewSkill, skillText, withConfidence } from "./edit.ts"
import { SkillExists, type Standing } from "./service.ts"

const migrations: Migrations = [
  [
    "CREATE TABLE IF NOT EXISTS evidence (skill TEXT NOT NULL, run TEXT NOT NULL, note TEXT, at INTEGER NOT NULL, PRIMARY KEY (skill, run))",
    // For skills whose files are not ours to write.
    "CREATE TABLE IF NOT EXISTS promotion (skill TEXT PRIMARY KEY, confidence TEXT NOT NULL)",
  ],
]

const evidencePath = (config: Config): string => join(config.stateDirectory, "evidence.db")

/** One write transaction, which also keeps two processes from editing a skill's file at once. */
const withEvidence = <A, E>(
  config: Config,
  use: (sql: Sql) => Effect.Effect<A, E>,
): Effect.Effect<A, StorageError> =>
  Effect.flatMap(openStore(evidencePath(config), migrations), (sql) => sql.withTransaction(use(sql))).pipe(
    Effect.scoped,
    inFile(evidencePath(config)),
  )

const ifAny = <A, E>(
  config: Config,
  none: A,
  use: (sql: Sql) => Effect.Effect<A, E>,
): Effect.Effect<A, StorageError> =>
  statOf(evidencePath(config)) ? withEvidence(config, use) : Effect.succeed(none)

export const highest = (...levels: ReadonlyArray<Confidence | undefined>): Confidence =>
  confidences.findLast((level) => levels.includes(level)) ?? "low"

const decodePromotions = Schema.decodeUnknownEffect(
  Schema.Array(Schema.Struct({ skill: Schema.String, confidence: Schema.Literals(confidences) })),
)

const promotionsIn = (sql: Sql) =>
  Effect.map(
    Effect.flatMap(sql`SELECT skill, confidence FROM promotion`, decodePromotions),
    (rows) => new Map(rows.map((row) => [row.skill, row.confidence])),
  )

export const promotions = (config: Config): Effect.Effect<ReadonlyMap<string, Confidence>, StorageError> =>
  ifAny(config, new Map<string, Confidence>(), promotionsIn)

/** Returns the new skill's key. */
export const learn: (
  catalog: Catalog,
  skill: NewSkill,
) => Effect.Effect<string, InvalidInput | SkillExists | StorageError> = Effect.fnUntraced(function* (
  { config, election },
  skill,
) {
  const id = skill.name
    .normalize("NFKC")
    .trim()
    .toLowerCase()
    .replace(/[\s_]+/g, "-")
  const roots = config.roots.filter(({ origin, listed }) => origin === "project" && !listed)
  const root = roots.find(({ path }) => statOf(path)) ?? roots[0]
  if (root === undefined)
    return yield* invalidInput({ kind: "skill", name: skill.name }, "the project has no root to write it in")
  const text = skillText(id, skill)
  const rules: Array<readonly [holds: boolean, demand: string]> = [
    [isStandardName(id), "the name must be 1 to 64 letters, digits, spaces and hyphens"],
    [
      Buffer.byteLength(text) <= config.limits.fileSize,
      `the file would be larger than ${config.limits.fileSize} bytes`,
    ],
  ]
  const broken = rules.filter(([holds]) => !holds).map(([, demand]) => demand)
  if (broken.length > 0) return yield* invalidInput({ kind: "skill", name: skill.name }, broken.join("; "))

  const exists = (path: string): SkillExists =>
    new SkillExists({ path, message: `The skill "${id}" already exists: ${path}` })
  const known = election.winners.skill.get(id)
  const folder = join(root.path, root.skillsOnly ? "" : "skills", id)
  const path = join(folder, "SKILL.md")
  if (known) return yield* exists(known.file.path)
  // A SKILL.md in a group's folder would hide the group, and a linked folder leads out of ours.
  const isGroup = election.entries.some(({ file }) => file.path.startsWith(folder + sep))
  if (isGroup || lstatSync(folder, { throwIfNoEntry: false })?.isSymbolicLink()) return yield* exists(folder)
  yield* Effect.try({
    try: () => writeAtomically(path, text, { exclusive: true }),
    catch: (cause) => (errorCode(cause) === "EEXIST" ? exists(path) : storageError(path, cause)),
  })
  // What was said of a deleted skill of this name says nothing of this one.
  yield* ifAny(config, [], (sql) =>
    Effect.andThen(
      sql`DELETE FROM evidence WHERE skill = ${id}`,
      sql`DELETE FROM promotion WHERE skill = ${id}`,
    ),
  )
  return id
})

export type Grounds =
  | { readonly runId: string; readonly note?: string | undefined }
  | { readonly to: Confidence }

export const raise = (
  { config, election, sources }: Catalog,
  { name, path, confidence: embedded }: Feature<Skill>,
  grounds: Grounds,
): Effect.Effect<Standing, StorageError> =>
  withEvidence(config, (sql) =>
    Effect.gen(function* () {
      if ("runId" in grounds)
        yield* sql`INSERT OR IGNORE INTO evidence VALUES (${name}, ${grounds.runId}, ${grounds.note ?? null}, ${Date.now()})`
      const runs = (yield* sql`SELECT run FROM evidence WHERE skill = ${name}`).length
      const earned =
        runs >= config.confidence.high ? "high" : runs >= config.confidence.medium ? "medium" : "low"
      const inFileNow = (text: string): Confidence | undefined =>
        readSkill(name, cleanText(text), config.limits, [])?.skill.confidence
      const text = sources.bundle
        ? undefined
        : yield* inFile(path)(Effect.sync(() => readFileSync(path, "utf8")))
      const before = highest(
        text === undefined ? embedded : inFileNow(text),
        (yield* promotionsIn(sql)).get(name),
      )
      const confidence = highest(before, earned, "to" in grounds ? grounds.to : undefined)
      if (confidence !== before) {
        const edited = text && withConfidence(text, confidence)
        const ours =
          election.winners.skill.get(name)?.file.root.origin === "project" &&
          !realPath(path).includes(`${sep}node_modules${sep}`)
        if (edited && ours && inFileNow(edited) === confidence)
          yield* inFile(path)(Effect.sync(() => writeAtomically(path, edited)))
        else yield* sql`REPLACE INTO promotion VALUES (${name}, ${confidence})`
      }
      return { name, confidence, runs, promoted: confidence !== before }
    }),
  )
