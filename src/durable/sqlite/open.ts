/** `runs.db`, opened and migrated, and this process as an owner of runs in it. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { mkdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import { statOf } from "../../platform/files.ts"
import { onDemand } from "../../platform/lazy.ts"
import { formatVersion, openStore } from "../../platform/sqlite.ts"
import { RunTables } from "../tables.ts"
import { Logs } from "./log.ts"
import { runsMigrations } from "./migrations.ts"
import { leftBehind } from "./owner.ts"
import { startStoreProcess } from "./store-process.ts"

export interface RunsFile {
  readonly tables: RunTables
  /** Whether its store process lives, which holds the owner's lock. */
  readonly isAlive: () => boolean
  /** This process becomes one when it first runs something. */
  readonly owner: Effect.Effect<{ readonly name: string; readonly logs: Logs }, unknown>
}

export const openRunsFile: (
  path: string,
  owners: string,
  sync: boolean,
) => Effect.Effect<RunsFile, unknown, Scope.Scope> = Effect.fnUntraced(function* (path, owners, sync) {
  const { sql, hold, isAlive } = yield* startStoreProcess(path, sync)
  if (!statOf(path) || (yield* formatVersion(sql)) !== runsMigrations.length)
    yield* Effect.scoped(openStore(path, runsMigrations))
  const tables = new RunTables(sql, "")
  const becomeOwner = Effect.gen(function* () {
    mkdirSync(owners, { recursive: true, mode: 0o700 })
    const stale = leftBehind(owners)
    const needed = stale.length > 0 ? yield* tables.owners() : undefined
    for (const file of stale) if (!needed?.has(file.owner)) rmSync(file.path, { force: true })
    const name = crypto.randomUUID()
    yield* hold(join(owners, name))
    const logs = new Logs(join(owners, name), sync)
    yield* Effect.addFinalizer(() => Effect.sync(() => logs.close()))
    return { name, logs }
  })
  return { tables, isAlive, owner: yield* onDemand(becomeOwner) }
})
