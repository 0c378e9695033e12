/** Recorded runs on one machine, in `runs.db`. It is the user's data. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Result from "effect/Result"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { existsSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { StorageError } from "../../core/errors.ts"
import { messageOf } from "../../core/text.ts"
import { Project } from "../../discovery/project.ts"
import type { RunServices } from "../../execution/call.ts"
import { runnerOn } from "../../execution/start.ts"
import { rootCause, statOf, storageError } from "../../platform/files.ts"
import { inFile, isDamage } from "../../platform/sqlite.ts"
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
import { type DurableError, isCalledOff, type Origin, type RecordOptions, type RunsShape } from "../runs.ts"
import type { Sitting } from "../session.ts"
import type { StoreFailure } from "../store.ts"
import { endingOf, type RunRow, type SummaryRow } from "../tables.ts"
import { type Endable, whileOpening } from "./incidental.ts"
import { loggedBy } from "./log.ts"
import { loggedStore } from "./logged-store.ts"
import { keptOpen, openRunsFile, type RunsFile } from "./open.ts"
import { cancelNotice, isAlive } from "./owner.ts"

/** How far behind `runs.db` may be, and how soon a cancel is noticed. */
const pollMillis = 250
const pruneEveryMillis = 3_600_000

export const makeLocalRuns: (
  services: Context.Context<RunServices>,
) => Effect.Effect<RunsShape, never, Scope.Scope> = Effect.fnUntraced(function* (services) {
  const project = Context.get(services, Project)
  const { stateDirectory, secrets, runs: settings } = project.catalog().config
  const path = join(stateDirectory, "runs.db")
  const owners = join(stateDirectory, "owners")
  const scope = yield* Effect.scope
  let prunedAt = 0

  const current = yield* keptOpen(openRunsFile(path, owners, settings.sync))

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
  const isOrphan = ({ status, owner }: SummaryRow): boolean =>
    status === "running" && !isAlive(owners, owner ?? "")
  const recover = Effect.fnUntraced(function* ({ tables }: RunsFile, row: RunRow) {
    const writes = yield* Effect.tryPromise(() => loggedBy(owners, row.owner ?? "", row))
    // As one write, since another process may be at the same, and must never leave an earlier state.
    yield* tables.write(
      row,
      writes.reduce((all, rows) => Object.assign(all, rows), {}),
    )
    yield* tables.release(row, { status: "interrupted" })
    return true
  })
  const keepingOn = (file: Effect.Effect<RunsFile, unknown>): Keeping<StorageError> => ({
    project,
    query: (use) => worded(Effect.flatMap(file, ({ tables }) => use(tables))),
    exists: () => statOf(path) !== undefined,
    statusOf: (row) => (isOrphan(row) ? "interrupted" : row.status),
    recover: (row) =>
      isOrphan(row) ? worded(Effect.flatMap(file, (found) => recover(found, row))) : Effect.succeed(false),
    damaged: (id, what) =>
      new StorageError({
        path,
        message: `${path}: run ${id} is damaged (${what}). Cancel it, and start it under another id.`,
      }),
  })
  const keeping = keepingOn(current)

  const objectionTo = (row: RunRow, origin: Origin | undefined): RunError | undefined => {
    if (row.status === "running")
      return runError(row.id, "Owned", "is being run already, by this or another live process")
    if (isCalledOff(row.status)) return runError(row.id, "Ended", `was ${row.status}`)
    const why =
      'was started with another feature or input. Resume it, choose another id, or run what differs with --redo-changed (redo: "changed")'
    return origin && !isSameOrigin(row, origin, project.catalog())
      ? runError(row.id, "Mismatch", why)
      : undefined
  }

  const claim = Effect.fnUntraced(function* (
    id: string,
    { redo, origin, name }: RecordOptions,
    started: number,
  ) {
    yield* checkId(id)
    const store = yield* worded(current)
    // A run stays with the store process that holds its owner's lock.
    const mine = keepingOn(Effect.succeed(store))
    const { name: owner, logs } = yield* worded(store.owner)
    const owned = { status: "running", owner }
    const told = origin && storedOrigin(origin, project.catalog())
    if (Date.now() - prunedAt > pruneEveryMillis) {
      prunedAt = Date.now()
      yield* mine.query((tables) => tables.prune(settings))
    }
    const added = yield* mine.query((tables) =>
      tables.add({ id, name: name ?? null, started, ...owned, ...told }),
    )
    if (added) return { mine, row: added, isNew: true, store, logs }
    const row = yield* rowOf(mine, id)
    const objection = objectionTo(row, redo ? undefined : origin)
    if (objection) return yield* objection
    if (redo) yield* historyAt(mine, row, redo)
    const claims = row.claims + 1
    const columns = { ...owned, claims, approvals: null, error: null, ...(redo && told) }
    if (yield* mine.query((tables) => tables.change(row, columns)))
      return { mine, row: { ...row, claims, owner }, isNew: false, store, logs }
    return yield* runError(id, "Owned", "is being run already, by this or another live process")
  })

  /** Claims the run for as long as `use` takes. `started` is for a run that is new. */
  const owning = <A, E, R>(
    id: string,
    options: RecordOptions,
    started: number,
    use: (sitting: Sitting, endable: Endable) => Effect.Effect<A, E, R>,
  ): Effect.Effect<A, E | DurableError, R> =>
    Effect.uninterruptibleMask((restore) =>
      Effect.gen(function* () {
        const { mine, row, isNew, store: file, logs } = yield* claim(id, options, started)
        const isRunning = mine.query((tables) => tables.isRunning(row))
        const release = (exit: Exit.Exit<unknown, unknown>) =>
          mine.query((tables) => tables.release(row, endingOf(exit, secrets)))
        const [rows, format1, log] = yield* Effect.all([
          isNew ? Effect.succeed([]) : mine.query((tables) => tables.entries(row)),
          isNew ? Effect.undefined : mine.query((tables) => tables.format1(row)),
          worded(Effect.sync(() => logs.take())),
        ]).pipe(Effect.onError((cause) => Effect.ignore(release(Exit.failCause(cause)))))
        const cancelled = Effect.failSync(() => runError(id, "Ended", "was cancelled"))
        const notice = cancelNotice(owners, row)
        const confirm = Effect.suspend((): Effect.Effect<void, StoreFailure> => {
          if (existsSync(notice)) return cancelled
          return file.isAlive() ? Effect.void : Effect.asVoid(isRunning)
        })
        const store = loggedStore({ ...storeOf(mine, row, rows), confirm }, (batch) =>
          Effect.mapError(log.append(row, batch), (cause) => storageError(path, cause)),
        )
        const cancellation = Effect.andThen(
          Effect.repeat(Effect.delay(Effect.andThen(store.copy, isRunning), pollMillis), {
            while: (running) => running,
          }),
          cancelled,
        )
        const sitting: Sitting = {
          runId: id,
          salt: String(row.started),
          store,
          catalog: project.catalog(),
          redo: options.redo,
          keepsInput: row.origin === null,
          format1,
        }
        const exit = yield* Effect.exit(
          use(sitting, (effect) => restore(Effect.raceFirst(effect, cancellation))),
        )
        const finish = Effect.andThen(
          store.copy,
          Effect.map(release(exit), () => logs.giveBack(log)),
        )
        // While the disk is full, the run stays ours, and its log is there for whoever comes after.
        const later = Effect.retry(finish, { schedule: Schedule.spaced("1 second"), while: file.isAlive })
        yield* Effect.tapError(finish, () => Effect.forkIn(Effect.interruptible(later), scope))
        return yield* exit
      }),
    )

  const record: RunsShape["record"] = (id, effect, options = {}) =>
    Effect.suspend(() => {
      const started = Date.now()
      if (!options.isIncidental)
        return owning(id, options, started, (sitting, endable) => endable(journaled(effect, sitting)))
      const sitting = {
        runId: id,
        salt: String(started),
        catalog: project.catalog(),
        keepsInput: options.origin === undefined,
        isIncidental: true,
      }
      return whileOpening(
        (store) => journaled(effect, { ...sitting, store }),
        (use) => owning(id, options, started, ({ store }, endable) => use(store, endable)),
        (what) => keeping.damaged(id, what),
      )
    })

  const records = makeRecords(keeping)
  return {
    ...records,
    cancel: Effect.fnUntraced(function* (id) {
      const row = yield* rowOf(keeping, id)
      yield* records.cancel(id)
      if (row.status === "running") Result.try(() => writeFileSync(cancelNotice(owners, row), ""))
    }),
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
