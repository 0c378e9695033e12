/** A store, opened and migrated; and `runs.db`, with this process as an owner of runs in it. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import { mkdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import { statOf } from "../../platform/files.ts"
import { onDemand } from "../../platform/lazy.ts"
import { formatVersion, type Migrations, openStore } from "../../platform/sqlite.ts"
import { RunTables } from "../tables.ts"
import { Logs } from "./log.ts"
import { runsMigrations } from "./migrations.ts"
import { leftBehind } from "./owner.ts"
import { startStoreProcess, type StoreProcess } from "./store-process.ts"

export const openThroughProcess: (
  path: string,
  migrations: Migrations,
  sync: boolean,
) => Effect.Effect<StoreProcess, unknown, Scope.Scope> = Effect.fnUntraced(
  function* (path, migrations, sync) {
    const store = yield* startStoreProcess(path, sync)
    if (!statOf(path) || (yield* formatVersion(store.sql)) !== migrations.length)
      yield* Effect.scoped(openStore(path, migrations))
    // Renews its view of the tables. An older Node gives a statement the columns that it had when it was prepared.
    yield* store.sql`SELECT 1 FROM sqlite_schema LIMIT 1`
    return store
  },
)

/** Opens on first use. A failed attempt leaves no process behind, and one whose process has died is replaced. */
export const keptOpen: <Store extends Pick<StoreProcess, "isAlive">>(
  open: Effect.Effect<Store, unknown, Scope.Scope>,
) => Effect.Effect<Effect.Effect<Store, unknown>, never, Scope.Scope> = Effect.fnUntraced(function* (open) {
  const scope = yield* Effect.scope
  const [opened, discard] = yield* Effect.cachedInvalidateWithTTL(
    Effect.flatMap(Scope.fork(scope), (own) =>
      Effect.onError(Scope.provide(open, own), () => Scope.close(own, Exit.void)),
    ),
    (exit) => (Exit.isSuccess(exit) ? Infinity : 0),
  )
  return Effect.flatMap(opened, (found) =>
    found.isAlive() ? Effect.succeed(found) : Effect.andThen(discard, opened),
  )
})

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
  const { sql, hold, isAlive } = yield* openThroughProcess(path, runsMigrations, sync)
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
