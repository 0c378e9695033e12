/** SQLite files in the state directory. */
import type * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import * as Effect from "effect/Effect"
import * as Reactivity from "effect/reactivity/Reactivity"
import * as Scheduler from "effect/Scheduler"
import type * as Scope from "effect/Scope"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import { StorageError } from "../core/errors.ts"
import { makeStateFile, storageError } from "./files.ts"
import { lazyImport } from "./lazy.ts"
import { sqliteLibrary } from "./libraries.ts"
import { nodeTooOld } from "./node-version.ts"

// An import of node:sqlite would fail on an older Node before any line of ours could say why.
if (nodeTooOld) throw new Error(nodeTooOld)

export type Sql = SqlClient

export const connect = (config: SqliteClient.SqliteClientConfig): Effect.Effect<Sql, SqlError, Scope.Scope> =>
  Effect.provideServiceEffect(sqliteLibrary().make(config), Reactivity.Reactivity, Reactivity.make)

/** Words any failure as one of the file at `path`, and keeps its statements out of the user's traces. */
export const inFile =
  (path: string) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, StorageError, R> =>
    effect.pipe(
      Effect.catchDefect(Effect.fail),
      Effect.mapError((cause) => storageError(path, cause)),
      Effect.withTracerEnabled(false),
    )

/** For a transaction on a connection of its own. Another fiber's wait for the lock would block the thread that holds it. */
export const withoutYielding = <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.provideService(effect, Scheduler.PreventSchedulerYield, true)

export const formatVersion = (sql: Sql): Effect.Effect<number, SqlError> =>
  Effect.map(sql<{ user_version: number }>`PRAGMA user_version`, ([row]) => row?.user_version ?? 0)

export const isDamage = ({ message }: StorageError): boolean =>
  /malformed|not a database|file format/i.test(message)

/** The statements that take a store from each format version to the next. Append; never edit. */
export type Migrations = ReadonlyArray<ReadonlyArray<string>>

const migrator = lazyImport(() => import("effect/sql/Migrator"))

/** Runs, in one transaction, the migrations that `table` does not list yet. */
export const migrate = (sql: Sql, table: string, migrations: Migrations): Effect.Effect<unknown, unknown> => {
  const loader = Effect.succeed(
    migrations.map((statements, i) => {
      const run = Effect.forEach(statements, (statement) => sql.unsafe(statement))
      return [i + 1, `format ${i + 1}`, Effect.succeed(run)] as const
    }),
  )
  return Effect.flatMap(migrator, ({ make }) =>
    Effect.provideService(make({})({ loader, table }), SqlClient, sql),
  )
}

/** Opens a store of the user's data, migrated. One from a later release is left alone. */
export const openStore = (
  path: string,
  migrations: Migrations,
): Effect.Effect<Sql, StorageError, Scope.Scope> =>
  Effect.gen(function* () {
    makeStateFile(path)
    const sql = yield* connect({ filename: path, busyTimeout: "30 seconds" })
    const found = yield* formatVersion(sql)
    if (found > migrations.length) {
      const message = `${path} has format ${found}, and this featuresmith reads up to ${migrations.length}: upgrade it`
      return yield* new StorageError({ path, message })
    }
    // The version in the file's header is what an earlier release looks at.
    const stamped = migrations.map((statements, i) => [...statements, `PRAGMA user_version = ${i + 1}`])
    if (found < migrations.length) yield* migrate(sql, "migration", stamped)
    return sql
  }).pipe(inFile(path))
