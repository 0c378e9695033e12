/** A worker: takes queued runs while it has room, and keeps each until it ends or waits. */
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Queue from "effect/Queue"
import type { SqlError } from "effect/sql/SqlError"
import { hostname } from "node:os"
import type { StorageError } from "../../core/errors.ts"
import { Project } from "../../discovery/project.ts"
import type { RunServices } from "../../execution/call.ts"
import { Threads } from "../../execution/threads.ts"
import { storageError } from "../../platform/files.ts"
import { type RunError, runError } from "../errors.ts"
import type { Keeping } from "../records.ts"
import type { RunTables } from "../tables.ts"
import { makeThreads } from "../threads.ts"
import { type ClusterError, type ClusterOptions, clusterTables, databaseLayer } from "./database.ts"
import { filesOfWorker, type Job, runJob } from "./job.ts"
import { membershipLayer } from "./membership.ts"
import { Outages } from "./outages.ts"

export interface WorkerOptions extends ClusterOptions {
  /** Runs at once. Default 32. */
  readonly concurrency?: number | undefined
  /** How long a worker may be silent before others take its runs. Default 60 seconds. Give all workers the same. */
  readonly takeoverAfter?: Duration.Input | undefined
  /** These only name the worker. Default: the machine's name. */
  readonly host?: string | undefined
  readonly port?: number | undefined
}

export const workerName = ({ host = hostname(), port }: Pick<WorkerOptions, "host" | "port">): string =>
  port === undefined ? host : `${host}:${port}`

const pollMillis = 250

/** A run that has outlived two workers runs beside no other such, so that one which ends them takes none along. */
const take = (
  { sql, run }: RunTables,
  name: string,
  room: number,
  files: string,
): Effect.Effect<unknown, SqlError> => sql`
  UPDATE ${run} SET status = 'running', owner = ${name}, claims = claims + 1, error = NULL, updated = ${Date.now()}
  WHERE number = ANY (ARRAY(
    SELECT number FROM ${run}
    WHERE status = 'queued' AND position(${files} IN unfit) = 0 AND (takeovers <= 1 OR number = (
      SELECT min(number) FROM ${run} WHERE status = 'queued' AND takeovers > 1 AND position(${files} IN unfit) = 0
        AND NOT EXISTS (SELECT FROM ${run} WHERE status = 'running' AND owner = ${name} AND takeovers > 1)))
    ORDER BY number LIMIT ${room} FOR UPDATE SKIP LOCKED))`

const work = Effect.fnUntraced(function* (
  name: string,
  concurrency: number,
  outages: Outages,
  services: Context.Context<RunServices>,
) {
  const tables = yield* clusterTables
  const project = Context.get(services, Project)
  const keeping: Keeping<StorageError> = {
    project,
    query: (use) =>
      Effect.mapError(outages.outlast(Effect.suspend(() => use(tables))), (cause) =>
        storageError("the cluster's database", cause),
      ),
    exists: () => true,
    statusOf: ({ status }) => status,
    damaged: (id, what) => storageError("the cluster's database", `run ${id} is damaged (${what})`),
  }
  const threads = makeThreads((use) => keeping.query(({ sql }) => use(sql, sql("featuresmith_exchange"))))
  const fork = Effect.runForkWith(Context.add(services, Threads, threads))
  const active = new Map<string, Fiber.Fiber<unknown, unknown>>()
  const roomMade = yield* Queue.sliding<void>(1)
  const handOver = yield* Deferred.make<RunError>()

  // The table says which runs are this worker's, so an answer that was lost on the way loses no run.
  const reconcile = keeping.query(({ sql, run }) =>
    Effect.map(
      sql<Job>`SELECT number, id, claims, files, unfit FROM ${run} WHERE status = 'running' AND owner = ${name}`,
      (jobs) => {
        const mine = new Map(jobs.map((job) => [`${job.number} ${job.claims}`, job]))
        for (const [key, fiber] of active) if (!mine.has(key)) fiber.interruptUnsafe()
        for (const [key, job] of mine) {
          if (active.has(key)) continue
          const fiber = fork(runJob(job, keeping, handOver))
          active.set(key, fiber)
          fiber.addObserver(() => {
            active.delete(key)
            Queue.offerUnsafe(roomMade, undefined)
          })
        }
      },
    ),
  )
  const round = Effect.gen(function* () {
    const room = Deferred.isDoneUnsafe(handOver) ? 0 : concurrency - active.size
    // One try: a second might take as many again.
    if (room > 0)
      yield* Effect.ignore(
        Effect.withTracerEnabled(take(tables, name, room, filesOfWorker(project.catalog())), false),
      )
    yield* reconcile
    yield* Effect.timeoutOption(Queue.take(roomMade), pollMillis)
  })
  const isWanted = (): boolean => active.size > 0 || !Deferred.isDoneUnsafe(handOver)
  const loop = fork(Effect.repeat(round, { while: isWanted }))

  // Only steps in flight are worth waiting for a database that is away.
  const nothingToSave = Effect.repeat(Effect.sleep("2 seconds"), { while: () => active.size > 0 })
  yield* Effect.addFinalizer(() =>
    Deferred.succeed(handOver, runError("", "Owned", "is handed over")).pipe(
      Effect.andThen(Effect.raceFirst(Fiber.await(loop), nothingToSave)),
      Effect.andThen(Fiber.interrupt(loop)),
    ),
  )
})

/** Runs jobs for as long as the layer lives. Closing it waits for the steps in flight, and hands their runs over. */
export const workerLayer = (options: WorkerOptions): Layer.Layer<never, ClusterError, RunServices> =>
  Layer.unwrap(
    // Taken before our database is provided, so that an action which needs a SqlClient gets the application's.
    Effect.map(Effect.context<RunServices>(), (services) => {
      const { runs } = Context.get(services, Project).catalog().config
      const outages = new Outages()
      const { concurrency = 32, takeoverAfter = "60 seconds" } = options
      // No two processes have one name, not even one after the other.
      const name = `${workerName(options).slice(0, 200)} ${crypto.randomUUID()}`
      return Layer.effectDiscard(work(name, concurrency, outages, services)).pipe(
        Layer.provide(membershipLayer(name, Duration.fromInputUnsafe(takeoverAfter), runs, outages)),
        Layer.provide(databaseLayer(options)),
      )
    }),
  )
