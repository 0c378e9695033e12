/** Recorded runs on one machine, in `runs.db`. It is the user's data. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as Scope from "effect/Scope"
import { join } from "node:path"
import { messageOf } from "../../core/text.ts"
import { Project } from "../../discovery/project.ts"
import type { RunServices } from "../../execution/call.ts"
import { runnerOn } from "../../execution/start.ts"
import { rootCause, statOf, StorageError } from "../../platform/files.ts"
import { onDemand } from "../../platform/lazy.ts"
import { formatVersion, inFile, isDamage, type Migrations, openStore } from "../../platform/sqlite.ts"
import { type RunError, runError } from "../errors.ts"
import { journaled } from "../journaled.ts"
import {
  checkId,
  historyAt,
  isSameOrigin,
  type Keeping,
  makeRecords,
  originOf,
  rowOf,
  storedOrigin,
  storeOf,
} from "../records.ts"
import type { DurableError, Origin, RecordOptions, RunsShape } from "../runs.ts"
import type { Sitting } from "../session.ts"
import { endingOf, type RunRow, RunTables } from "../tables.ts"
import { isAlive, newOwner } from "./owner.ts"
import { startStoreProcess } from "./store-process.ts"

const migrations: Migrations = [
  [
    `CREATE TABLE IF NOT EXISTS run (
      number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, name TEXT, status TEXT NOT NULL,
      owner TEXT, origin TEXT, approvals TEXT, error TEXT, started INTEGER NOT NULL, updated INTEGER NOT NULL)`,
    "CREATE INDEX IF NOT EXISTS run_by_age ON run (updated)",
    `CREATE TABLE IF NOT EXISTS step (
      run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, key TEXT NOT NULL, value TEXT, trace TEXT,
      PRIMARY KEY (run, key)) WITHOUT ROWID`,
  ],
  [
    "ALTER TABLE run ADD COLUMN claims INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE run ADD COLUMN format1 TEXT",
    "UPDATE run SET format1 = json_object('status', status, 'approvals', json(coalesce(approvals, '[]')))",
    `CREATE TABLE entry (
      run INTEGER NOT NULL REFERENCES run ON DELETE CASCADE, key TEXT NOT NULL, value TEXT,
      PRIMARY KEY (run, key)) WITHOUT ROWID`,
  ],
]

const cancelPollMillis = 250
const pruneEveryMillis = 3_600_000

interface Opened {
  readonly tables: RunTables
  readonly isAlive: () => boolean
  /** This process's name as an owner, which it takes when it first runs something. */
  readonly owner: Effect.Effect<string, unknown>
}

export const makeLocalRuns: (
  services: Context.Context<RunServices>,
) => Effect.Effect<RunsShape, never, Scope.Scope> = Effect.fnUntraced(function* (services) {
  const project = Context.get(services, Project)
  const { stateDirectory, secrets, runs: settings } = project.catalog().config
  const path = join(stateDirectory, "runs.db")
  const owners = join(stateDirectory, "owners")
  const scope = yield* Effect.scope
  let prunedAt = 0

  const open = Effect.gen(function* () {
    const { sql, hold, isAlive } = yield* startStoreProcess(path, settings.sync)
    if (!statOf(path) || (yield* formatVersion(sql)) !== migrations.length)
      yield* Effect.scoped(openStore(path, migrations))
    const owner = yield* onDemand(
      Effect.tap(
        Effect.sync(() => newOwner(owners)),
        (name) => hold(join(owners, name)),
      ),
    )
    return { tables: new RunTables(sql, ""), isAlive, owner } satisfies Opened
  })
  // A failed attempt leaves no process behind, and one whose process has died is replaced.
  const [opened, discard] = yield* Effect.cachedInvalidateWithTTL(
    Effect.flatMap(Scope.fork(scope), (own) =>
      Effect.onError(Scope.provide(open, own), () => Scope.close(own, Exit.void)),
    ),
    (exit) => (Exit.isSuccess(exit) ? Infinity : 0),
  )
  const current = Effect.flatMap(opened, (found) =>
    found.isAlive() ? Effect.succeed(found) : Effect.andThen(discard, opened),
  )

  const damaged = (what: string): StorageError =>
    new StorageError({
      path,
      message: `${path} is damaged (${what}), and has been left as it is.
To go on without the recorded runs, move it aside, with runs.db-wal and runs.db-shm if they are there.
To keep those that can be read: sqlite3 MOVED-FILE .recover | sqlite3 runs.db`,
    })
  const worded = <A, E>(effect: Effect.Effect<A, E>): Effect.Effect<A, StorageError> =>
    Effect.mapError(inFile(path)(effect), (error) =>
      isDamage(error) || Schema.isSchemaError(error.cause) ? damaged(messageOf(rootCause(error))) : error,
    )
  const keepingOn = (store: Effect.Effect<Opened, unknown>): Keeping<StorageError> => ({
    project,
    query: (use) => worded(Effect.flatMap(store, ({ tables }) => use(tables))),
    exists: () => statOf(path) !== undefined,
    statusOf: ({ status, owner }) =>
      status === "running" && !isAlive(owners, owner ?? "") ? "interrupted" : status,
    damaged: (id, what) =>
      new StorageError({
        path,
        message: `${path}: run ${id} is damaged (${what}). Cancel it, and start it under another id.`,
      }),
  })
  const keeping = keepingOn(current)

  const objectionTo = (row: RunRow, origin: Origin | undefined): RunError | undefined => {
    if (keeping.statusOf(row) === "running")
      return runError(row.id, "Owned", "is being run by another live process")
    if (row.status === "rejected" || row.status === "cancelled")
      return runError(row.id, "Ended", `was ${row.status}`)
    const why =
      'was started with another feature or input. Resume it, choose another id, or run what differs with --redo-changed (redo: "changed")'
    return origin && !isSameOrigin(row, origin, project.catalog())
      ? runError(row.id, "Mismatch", why)
      : undefined
  }

  const claim = Effect.fnUntraced(function* (id: string, { redo, origin }: RecordOptions) {
    yield* checkId(id)
    const store = yield* worded(current)
    // A run stays with the store process that holds its owner's lock.
    const mine = keepingOn(Effect.succeed(store))
    const owned = { status: "running", owner: yield* worded(store.owner) }
    const told = origin && storedOrigin(origin, project.catalog())
    if (Date.now() - prunedAt > pruneEveryMillis) {
      prunedAt = Date.now()
      yield* mine.query((tables) => tables.prune(settings))
    }
    const added = yield* mine.query((tables) => tables.add({ id, ...owned, ...told }))
    if (added) return { mine, row: added, isNew: true, store }
    const row = yield* rowOf(mine, id)
    const objection = objectionTo(row, redo ? undefined : origin)
    if (objection) return yield* objection
    if (redo) yield* historyAt(mine, row, redo)
    const claims = row.claims + 1
    const columns = { ...owned, claims, approvals: null, error: null, ...(redo && told) }
    if (yield* mine.query((tables) => tables.change(row, columns)))
      return { mine, row: { ...row, claims }, isNew: false, store }
    return yield* runError(id, "Owned", "is being run by another live process")
  })

  const sittingFor = Effect.fnUntraced(function* (
    { mine, row, isNew, store }: Effect.Success<ReturnType<typeof claim>>,
    redo: Sitting["redo"],
  ) {
    const rows = isNew ? [] : yield* mine.query((tables) => tables.entries(row))
    const probe = Effect.asVoid(mine.query((tables) => tables.isRunning(row)))
    return {
      runId: row.id,
      salt: String(row.started),
      store: {
        ...storeOf(mine, row, rows),
        // While the store process lives it holds the owner's lock, so the run is still ours.
        confirm: Effect.suspend(() => (store.isAlive() ? Effect.void : probe)),
      },
      catalog: project.catalog(),
      redo,
      keepsInput: row.origin === null,
      format1: isNew ? undefined : yield* mine.query((tables) => tables.format1(row)),
    } satisfies Sitting
  })

  const record = <A, E, R>(
    id: string,
    effect: Effect.Effect<A, E, R>,
    options: RecordOptions = {},
  ): Effect.Effect<A, E | DurableError, R> =>
    Effect.acquireUseRelease(
      claim(id, options),
      (claimed) => {
        const isRunning = claimed.mine.query((tables) => tables.isRunning(claimed.row))
        const cancellation = Effect.andThen(
          Effect.repeat(Effect.delay(isRunning, cancelPollMillis), { while: (running) => running }),
          Effect.failSync(() => runError(id, "Ended", "was cancelled")),
        )
        return Effect.flatMap(sittingFor(claimed, options.redo), (sitting) =>
          Effect.raceFirst(journaled(effect, sitting), cancellation),
        )
      },
      ({ mine, row }, exit) =>
        Effect.asVoid(mine.query((tables) => tables.release(row, endingOf(exit, secrets)))),
    )

  return {
    ...makeRecords(keeping),
    record,
    origin: (id) => Effect.map(rowOf(keeping, id), (row) => Result.getOrUndefined(originOf(row, secrets))),
    resume: Effect.fnUntraced(function* (id, options) {
      const origin = originOf(yield* rowOf(keeping, id), secrets)
      if (Result.isFailure(origin))
        return yield* runError(
          id,
          "NotResumable",
          `cannot be resumed from here: ${origin.failure}. Run that program again under the same id.`,
        )
      const { feature, input, options: given } = origin.success
      return yield* record(id, runnerOn(() => services)(feature, input, given), options)
    }),
  }
})
