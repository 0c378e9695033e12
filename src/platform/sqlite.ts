/** SQLite files in the state directory. */
import type * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import * as Effect from "effect/Effect"
import * as Reactivity from "effect/reactivity/Reactivity"
import type * as Scope from "effect/Scope"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import { createRequire } from "node:module"
import { dirname } from "node:path"
import { makeStateDirectory, StorageError, storageError } from "./files.ts"
import { nodeTooOld } from "./node-version.ts"

// An import of node:sqlite would fail on an older Node before any line of ours could say why.
if (nodeTooOld) throw new Error(nodeTooOld)
const sqlite: typeof SqliteClient = createRequire(import.meta.url)("@effect/sql-sqlite-node/SqliteClient")

export type Sql = SqlClient

export const connect = (config: SqliteClient.SqliteClientConfig): Effect.Effect<Sql, SqlError, Scope.Scope> =>
  Effect.provideServiceEffect(sqlite.make(config), Reactivity.Reactivity, Reactivity.make)

/** Words any failure as one of the file at `path`, and keeps its statements out of the user's traces. */
export const inFile =
  (path: string) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, StorageError, R> =>
    effect.pipe(
      Effect.catchDefect(Effect.fail),
      Effect.mapError((cause) => storageError(path, cause)),
      Effect.withTracerEnabled(false),
    )

export const formatVersion = (sql: Sql): Effect.Effect<number, SqlError> =>
  Effect.map(sql<{ user_version: number }>`PRAGMA user_version`, ([row]) => row?.user_version ?? 0)

/** The statements that take a store from each format version to the next. Append; never edit. */
export type Migrations = ReadonlyArray<ReadonlyArray<string>>

/** Opens a store of the user's data, migrated in one transaction. One from a later release is left alone. */
export const openStore = (
  path: string,
  migrations: Migrations,
): Effect.Effect<Sql, StorageError, Scope.Scope> =>
  Effect.gen(function* () {
    makeStateDirectory(dirname(path))
    const sql = yield* connect({ filename: path, busyTimeout: "30 seconds" })
    yield* sql`PRAGMA synchronous = NORMAL`
    yield* sql`PRAGMA foreign_keys = ON`
    const migrate = Effect.gen(function* () {
      const found = yield* formatVersion(sql)
      if (found > migrations.length) {
        const message = `${path} has format ${found}, and this featuresmith reads up to ${migrations.length}: upgrade it`
        return yield* new StorageError({ path, message })
      }
      for (const statement of migrations.slice(found).flat()) yield* sql.unsafe(statement)
      return yield* sql.unsafe(`PRAGMA user_version = ${migrations.length}`)
    })
    if ((yield* formatVersion(sql)) !== migrations.length) yield* sql.withTransaction(migrate)
    return sql
  }).pipe(inFile(path))
