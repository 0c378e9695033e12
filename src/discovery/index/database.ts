/** `index.db`: its tables, and opening it so that a corrupt or outdated one is replaced. */
import * as Effect from "effect/Effect"
import type { SqlError } from "effect/sql/SqlError"
import { rmSync } from "node:fs"
import { join } from "node:path"
import { crc32 } from "node:zlib"
import type { StorageError } from "../../core/errors.ts"
import { kinds } from "../../core/kinds.ts"
import { makeStateFile } from "../../platform/files.ts"
import { connect, formatVersion, inFile, isDamage, type Sql, withoutYielding } from "../../platform/sqlite.ts"
import type { Config } from "../config.ts"
import { parsedFormat } from "../entry.ts"
import { columnsOf, type Row } from "./rows.ts"

const named = (columns: ReadonlyArray<string>): string =>
  [
    "id INTEGER PRIMARY KEY AUTOINCREMENT",
    "name TEXT NOT NULL UNIQUE",
    ...columns.slice(1).map((name) => `${name} TEXT`),
  ].join(", ")

const tables: ReadonlyArray<readonly [string, string]> = [
  ...kinds.map((kind) => [kind, named(columnsOf(kind))] as const),
  ["tool", named(["name", "spec", "type"])],
  ["aliases", named(["name", "type"])],
  [
    "file",
    "path TEXT PRIMARY KEY, stamp TEXT, state TEXT, registered INTEGER, parsed TEXT, kind TEXT, name TEXT",
  ],
  ["embedding", "key TEXT PRIMARY KEY, vector BLOB"],
  ["search", "key TEXT PRIMARY KEY, packed BLOB"],
]

export const indexPath = (config: Config): string => join(config.stateDirectory, "index.db")

const ensureTables = Effect.fnUntraced(function* (sql: Sql, { limits }: Config) {
  const format = crc32(`${parsedFormat} ${limits.fileSize} ${limits.yamlNodes} ${limits.yamlDepth}`) >>> 1
  const isCurrent = Effect.gen(function* () {
    const present =
      yield* sql`SELECT name FROM sqlite_schema WHERE name IN ${sql.in(tables.map(([name]) => name))}`
    return present.length === tables.length && (yield* formatVersion(sql)) === format
  })
  const create = Effect.gen(function* () {
    for (const [name, columns] of tables) {
      yield* sql.unsafe(`DROP TABLE IF EXISTS "${name}"`)
      yield* sql.unsafe(`CREATE TABLE "${name}" (${columns})`)
    }
    yield* sql.unsafe(`PRAGMA user_version = ${format}`)
  })
  if (yield* isCurrent) return
  yield* sql.withTransaction(Effect.flatMap(isCurrent, (already) => (already ? Effect.void : create)))
})

/** Synchronous, and holds no handle afterwards. Only a transaction of `use`'s own waits for readers. */
export const withIndex = <A>(
  config: Config,
  use: (sql: Sql) => Effect.Effect<A, SqlError>,
): Effect.Effect<A, StorageError> => {
  const filename = indexPath(config)
  const attempt = Effect.gen(function* () {
    makeStateFile(filename)
    // A rollback journal leaves one plain file, which any SQLite tool can read from a read-only place.
    const sql = yield* connect({ filename, disableWAL: true, busyTimeout: "30 seconds" })
    yield* ensureTables(sql, config)
    return yield* use(sql)
  }).pipe(Effect.scoped, withoutYielding, inFile(filename))
  const discard = Effect.sync(() =>
    ["-journal", ""].forEach((suffix) => rmSync(filename + suffix, { force: true })),
  )
  return Effect.catchIf(
    attempt,
    (error) => isDamage(error) || /no such (table|column)|no column/i.test(error.message),
    () => Effect.andThen(inFile(filename)(discard), attempt),
  )
}

/** Many rows to a statement: per-statement cost would otherwise outweigh the parsing. */
export const putRows: (
  sql: Sql,
  table: string,
  columns: ReadonlyArray<string>,
  rows: ReadonlyArray<Row>,
) => Effect.Effect<void, SqlError> = Effect.fnUntraced(function* (sql, table, columns, rows) {
  const tuple = `(${columns.map(() => "?").join()})`
  for (let start = 0; start < rows.length; start += 250) {
    const batch = rows.slice(start, start + 250)
    yield* sql.unsafe(
      `REPLACE INTO "${table}" (${columns.join()}) VALUES ${batch.map(() => tuple).join()}`,
      batch.flat(),
    )
  }
})
