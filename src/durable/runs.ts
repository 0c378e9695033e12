/** Recorded runs on one machine: owning one, reading them, and answering their approvals. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Scope from "effect/Scope"
import { join } from "node:path"
import { messageOf } from "../core/text.ts"
import type { Config } from "../discovery/config.ts"
import { statOf, type StorageError } from "../platform/files.ts"
import { onDemand } from "../platform/lazy.ts"
import { inFile, type Sql } from "../platform/sqlite.ts"
import { journaled } from "./journal.ts"
import { becomeOwner, isAlive } from "./sqlite/owner.ts"
import { openRuns, prune, type RunRow, runsPath, type RunStatus, storeOf } from "./sqlite/runs-db.ts"
import { approved, type PendingApproval, RunError, runError, RunSuspended, type Trace } from "./store.ts"

export interface RunSummary {
  readonly id: string
  /** The feature, for a run that the CLI started. */
  readonly name: string | undefined
  readonly status: RunStatus
  readonly startedAt: number
  readonly updatedAt: number
  readonly error: string | undefined
  readonly approvals: ReadonlyArray<PendingApproval>
}

export interface RunDetail extends RunSummary {
  readonly steps: ReadonlyArray<Trace>
}

/** How the CLI started a run, so that another process can start it again. */
export interface Origin {
  readonly name: string
  readonly text: string | undefined
}

type Answered<A> = Effect.Effect<A, RunError | StorageError>

export interface RunsShape {
  readonly record: <A, E, R>(
    id: string,
    effect: Effect.Effect<A, E, R>,
    origin?: Origin,
  ) => Effect.Effect<A, E | RunSuspended | RunError | StorageError, R>
  readonly list: (limit?: number) => Effect.Effect<Array<RunSummary>, StorageError>
  readonly show: (id: string) => Answered<RunDetail>
  readonly originOf: (id: string) => Answered<string | undefined>
  readonly approve: (id: string, only?: ReadonlyArray<string>) => Answered<ReadonlyArray<PendingApproval>>
  readonly reject: (id: string) => Answered<void>
  readonly cancel: (id: string) => Answered<void>
}

const cancelPollMillis = 250
const pruneEveryMillis = 3_600_000

const outcomeOf = (
  exit: Exit.Exit<unknown, unknown>,
): { status: RunStatus; error?: string; approvals?: string } => {
  if (Exit.isSuccess(exit)) return { status: "done" }
  if (Cause.hasInterruptsOnly(exit.cause)) return { status: "interrupted" }
  const error = Cause.squash(exit.cause)
  return error instanceof RunSuspended
    ? { status: "waiting", approvals: JSON.stringify(error.approvals) }
    : { status: "failed", error: messageOf(error) }
}

export const makeRuns: (
  config: Config,
  redact: (text: string) => string,
) => Effect.Effect<RunsShape, never, Scope.Scope> = Effect.fnUntraced(function* (config, redact) {
  const path = runsPath(config)
  const owners = join(config.stateDirectory, "owners")
  const database = yield* onDemand(openRuns(config))
  const self = yield* onDemand(inFile(path)(becomeOwner(owners)))
  let prunedAt = 0

  const query = <A, E>(use: (sql: Sql) => Effect.Effect<A, E>): Effect.Effect<A, StorageError> =>
    inFile(path)(Effect.flatMap(database, use))
  const rowOf = (sql: Sql, id: string) =>
    Effect.map(sql<RunRow>`SELECT * FROM run WHERE id = ${id}`, ([row]) => row)
  const statusOf = ({ status, owner }: RunRow): RunStatus =>
    status === "running" && !isAlive(owners, owner ?? "") ? "interrupted" : status

  const summaryOf = (row: RunRow): RunSummary => ({
    id: row.id,
    name: row.name ?? undefined,
    status: statusOf(row),
    startedAt: row.started,
    updatedAt: row.updated,
    error: row.error ?? undefined,
    approvals: JSON.parse(row.approvals ?? "[]"),
  })

  /** One write transaction on an existing run. `use` returns a refusal, to have it raised. */
  const withRun = <A, E>(
    id: string,
    use: (sql: Sql, row: RunRow) => Effect.Effect<A | RunError, E>,
  ): Answered<A> => {
    const missing = Effect.succeed(
      runError(id, "NotFound", "does not exist; `featuresmith runs list` shows those that do"),
    )
    const found = query((sql) =>
      sql.withTransaction(Effect.flatMap(rowOf(sql, id), (row) => (row ? use(sql, row) : missing))),
    )
    return Effect.flatMap(statOf(path) ? found : missing, (answer) =>
      answer instanceof RunError ? Effect.fail(answer) : Effect.succeed(answer),
    )
  }

  const objectionTo = (row: RunRow, origin: Origin | undefined): RunError | undefined => {
    if (statusOf(row) === "running") return runError(row.id, "Owned", "is being run by another live process")
    if (row.status === "rejected" || row.status === "cancelled")
      return runError(row.id, "Ended", `was ${row.status}`)
    const differs = origin && (row.name !== origin.name || row.origin !== (origin.text ?? null))
    return differs
      ? runError(
          row.id,
          "Mismatch",
          "was started with another feature or input; resume it, or choose another id",
        )
      : undefined
  }

  const claim = Effect.fnUntraced(function* (id: string, origin: Origin | undefined) {
    const owner = yield* self
    const now = Date.now()
    const claimed = yield* query((sql) =>
      Effect.gen(function* () {
        const row = yield* rowOf(sql, id)
        const objection = row && objectionTo(row, origin)
        if (objection) return [objection]
        const rows = yield* sql<RunRow>`
          INSERT INTO run (id, name, status, owner, origin, started, updated)
          VALUES (${id}, ${origin?.name ?? null}, 'running', ${owner}, ${origin?.text ?? null}, ${now}, ${now})
          ON CONFLICT (id) DO UPDATE SET status = 'running', owner = excluded.owner, approvals = NULL, error = NULL, updated = excluded.updated
          RETURNING *`
        if (now - prunedAt < pruneEveryMillis) return rows
        prunedAt = now
        yield* prune(sql, config)
        return rows
      }).pipe(sql.withTransaction),
    )
    const [row = runError(id, "NotFound", "could not be recorded")] = claimed
    return row instanceof RunError ? yield* row : row
  })

  const release = (
    { number }: RunRow,
    exit: Exit.Exit<unknown, unknown>,
  ): Effect.Effect<unknown, StorageError> => {
    const { status, error, approvals = null } = outcomeOf(exit)
    return query(
      (
        sql,
      ) => sql`UPDATE run SET status = ${status}, owner = NULL, error = ${error ? redact(error).slice(0, 4000) : null},
        approvals = ${approvals}, updated = ${Date.now()} WHERE number = ${number} AND status = 'running'`,
    )
  }

  const cancellation = Effect.fnUntraced(function* (id: string) {
    do yield* Effect.sleep(cancelPollMillis)
    while ((yield* query((sql) => rowOf(sql, id)))?.status === "running")
    return yield* runError(id, "Ended", "was cancelled")
  })

  const end = (
    id: string,
    status: "rejected" | "cancelled",
    from: ReadonlyArray<RunStatus>,
  ): Answered<void> =>
    withRun(id, (sql, row): Effect.Effect<void | RunError, unknown> =>
      from.includes(row.status)
        ? Effect.asVoid(
            sql`UPDATE run SET status = ${status}, approvals = NULL, updated = ${Date.now()} WHERE number = ${row.number}`,
          )
        : Effect.succeed(
            runError(
              id,
              status === "rejected" ? "NotWaiting" : "Ended",
              `is ${statusOf(row)}, so it cannot be ${status}`,
            ),
          ),
    )

  return {
    record: (id, effect, origin) =>
      Effect.acquireUseRelease(
        claim(id, origin),
        Effect.fnUntraced(function* (row) {
          const store = yield* storeOf(yield* database, row.number, config)
          return yield* Effect.raceFirst(
            journaled(effect, { id, salt: String(row.started) }, store),
            cancellation(id),
          )
        }),
        (row, exit) => Effect.asVoid(release(row, exit)),
      ),
    list: (limit = 50) =>
      Effect.suspend(() =>
        statOf(path)
          ? query((sql) =>
              Effect.map(sql<RunRow>`SELECT * FROM run ORDER BY number DESC LIMIT ${limit}`, (rows) =>
                rows.map(summaryOf),
              ),
            )
          : Effect.succeed([]),
      ),
    show: (id) =>
      withRun(id, (sql, row) =>
        Effect.map(
          sql<{ trace: string }>`SELECT trace FROM step WHERE run = ${row.number} AND trace IS NOT NULL`,
          (rows) => ({
            ...summaryOf(row),
            steps: rows
              .map(({ trace }): Trace => JSON.parse(trace))
              .sort((a, b) => a.startedAt - b.startedAt),
          }),
        ),
      ),
    originOf: (id) => withRun(id, (_, row) => Effect.succeed(row.origin ?? undefined)),
    approve: (id, only) =>
      withRun(id, (sql, row): Effect.Effect<ReadonlyArray<PendingApproval> | RunError, unknown> => {
        const chosen = summaryOf(row).approvals.filter((approval) => only?.includes(approval.id) ?? true)
        if (chosen.length === 0)
          return Effect.succeed(
            runError(
              id,
              "NotWaiting",
              row.status === "waiting"
                ? "waits for no such approval"
                : `is ${statusOf(row)}, not waiting for approval`,
            ),
          )
        return Effect.as(
          Effect.forEach(
            chosen,
            (approval) =>
              sql`REPLACE INTO step (run, key, value) VALUES (${row.number}, ${approval.id}, ${approved})`,
          ),
          chosen,
        )
      }),
    reject: (id) => end(id, "rejected", ["waiting"]),
    cancel: (id) => end(id, "cancelled", ["running", "interrupted", "waiting", "failed"]),
  }
})
