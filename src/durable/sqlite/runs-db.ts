/** `runs.db`: the recorded runs of one machine. It is the user's data. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { join } from "node:path"
import type { Config } from "../../discovery/config.ts"
import type { StorageError } from "../../platform/files.ts"
import { inFile, type Migrations, openStore, type Sql } from "../../platform/sqlite.ts"
import type { Store } from "../store.ts"

const migrations: Migrations = [
  [
    `CREATE TABLE run (
      number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, name TEXT, status TEXT NOT NULL,
      owner TEXT, origin TEXT, approvals TEXT, error TEXT, started INTEGER NOT NULL, updated INTEGER NOT NULL)`,
    "CREATE INDEX run_by_age ON run (updated)",
    `CREATE TABLE step (
      run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, key TEXT NOT NULL, value TEXT, trace TEXT,
      PRIMARY KEY (run, key)) WITHOUT ROWID`,
  ],
]

export type RunStatus = "running" | "interrupted" | "waiting" | "failed" | "done" | "rejected" | "cancelled"

export interface RunRow {
  readonly number: number
  readonly id: string
  readonly name: string | null
  readonly status: RunStatus
  readonly owner: string | null
  readonly origin: string | null
  readonly approvals: string | null
  readonly error: string | null
  readonly started: number
  readonly updated: number
}

export const runsPath = (config: Config): string => join(config.stateDirectory, "runs.db")

export const openRuns = (config: Config): Effect.Effect<Sql, StorageError, Scope.Scope> =>
  openStore(runsPath(config), migrations)

/** Runs that can still be continued, failed ones among them, are never pruned. */
export const prune = (sql: Sql, { runs: { keep, keepDays } }: Config): Effect.Effect<unknown, unknown> =>
  sql`DELETE FROM run WHERE updated < ${Date.now() - keepDays * 86_400_000} AND status IN ('done', 'rejected', 'cancelled')
    AND number NOT IN (SELECT number FROM run ORDER BY updated DESC LIMIT ${keep})`

/** The keys are read once: only the owner writes to a run. */
export const storeOf = (sql: Sql, run: number, config: Config): Effect.Effect<Store, StorageError> => {
  const guarded = inFile(runsPath(config))
  return Effect.map(
    guarded(sql<{ key: string }>`SELECT key FROM step WHERE run = ${run} AND value IS NOT NULL`),
    (rows) => {
      const keys = new Set(rows.map(({ key }) => key))
      return {
        get: (key) =>
          keys.has(key)
            ? guarded(
                Effect.map(
                  sql<{ value: string }>`SELECT value FROM step WHERE run = ${run} AND key = ${key}`,
                  ([row]) => row?.value,
                ),
              )
            : Effect.undefined,
        put: (key, value, trace) =>
          guarded(
            Effect.asVoid(
              sql.unsafe("REPLACE INTO step VALUES (?, ?, ?, ?)", [
                run,
                key,
                value ?? null,
                trace ? JSON.stringify(trace) : null,
              ]),
            ),
          ),
      }
    },
  )
}
