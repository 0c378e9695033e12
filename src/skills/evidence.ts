/** `evidence.db`, which is the user's data: confirmations, their tasks, and all that is derived from those tasks. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { SqlError } from "effect/sql/SqlError"
import { join } from "node:path"
import type { StorageError } from "../core/errors.ts"
import { type Confidence, confidences } from "../definition/feature.ts"
import type { Config } from "../discovery/config.ts"
import { statOf } from "../platform/files.ts"
import { inFile, type Migrations, openStore, type Sql, withoutYielding } from "../platform/sqlite.ts"

const migrations: Migrations = [
  [
    "CREATE TABLE IF NOT EXISTS evidence (skill TEXT NOT NULL, run TEXT NOT NULL, note TEXT, at INTEGER NOT NULL, PRIMARY KEY (skill, run))",
    // For skills whose files are not ours to write.
    "CREATE TABLE IF NOT EXISTS promotion (skill TEXT PRIMARY KEY, confidence TEXT NOT NULL)",
  ],
  [
    "CREATE TABLE task (id INTEGER PRIMARY KEY AUTOINCREMENT, skill TEXT NOT NULL, task TEXT NOT NULL, run TEXT, at INTEGER NOT NULL, model TEXT, vector BLOB)",
    "CREATE INDEX task_of_skill ON task (skill)",
    // Which skills' tasks or promotions have changed lately. A token is random, so that another file never has it.
    "CREATE TABLE change (id INTEGER PRIMARY KEY, token TEXT NOT NULL, skill TEXT NOT NULL)",
    "INSERT INTO change VALUES (1, hex(randomblob(12)), '')",
    // The tasks' words, indexed as they were at one change.
    "CREATE TABLE search (id INTEGER PRIMARY KEY, packed BLOB NOT NULL)",
    // The skill that each name last stood for.
    "CREATE TABLE home (skill TEXT PRIMARY KEY, path TEXT NOT NULL, about TEXT NOT NULL)",
    // A digest of the skills' names and files that the homes were last compared with.
    "CREATE TABLE layout (id INTEGER PRIMARY KEY, digest TEXT NOT NULL)",
  ],
]

const changesKept = 1000

const evidencePath = (config: Config): string => join(config.stateDirectory, "evidence.db")

export const withEvidence = <A, E>(
  config: Config,
  use: (sql: Sql) => Effect.Effect<A, E>,
): Effect.Effect<A, StorageError> =>
  Effect.gen(function* () {
    const sql = yield* openStore(evidencePath(config), migrations)
    // What is deleted is overwritten, or a forgotten task could still be read from the file.
    yield* sql`PRAGMA secure_delete = ON`
    return yield* use(sql)
  }).pipe(Effect.scoped, withoutYielding, inFile(evidencePath(config)))

/** Makes no store where there is none. */
export const ifAny = <A, E>(
  config: Config,
  none: A,
  use: (sql: Sql) => Effect.Effect<A, E>,
): Effect.Effect<A, StorageError> =>
  Effect.suspend(() => (statOf(evidencePath(config)) ? withEvidence(config, use) : Effect.succeed(none)))

/** Tells every process that searches to read this skill's evidence again. */
export const logChange = (sql: Sql, skill: string): Effect.Effect<unknown, SqlError> =>
  Effect.andThen(
    sql`INSERT INTO change (token, skill) VALUES (hex(randomblob(12)), ${skill})`,
    sql`DELETE FROM change WHERE id <= last_insert_rowid() - ${changesKept}`,
  )

const decodePromotions = Schema.decodeUnknownEffect(
  Schema.Array(Schema.Struct({ skill: Schema.String, confidence: Schema.Literals(confidences) })),
)

export const promotionsIn = (
  sql: Sql,
): Effect.Effect<ReadonlyMap<string, Confidence>, SqlError | Schema.SchemaError> =>
  Effect.map(
    Effect.flatMap(sql`SELECT skill, confidence FROM promotion`, decodePromotions),
    (rows) => new Map(rows.map((row) => [row.skill, row.confidence])),
  )
