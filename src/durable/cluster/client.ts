/** Submitting, awaiting and answering runs, from any process that can reach the database. */
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import type { SqlClient } from "effect/sql/SqlClient"
import { type FeatureNotFound, type InvalidInput, invalidInput } from "../../core/errors.ts"
import { type FeatureId, keyOf } from "../../core/kinds.ts"
import { lookUp } from "../../discovery/catalog.ts"
import { Project } from "../../discovery/project.ts"
import { decodeResult, loadFeature } from "../../execution/declared.ts"
import { checkInput, decodeInput } from "../../execution/execute.ts"
import type { RunOptions } from "../../execution/options.ts"
import { idOf } from "../../execution/start.ts"
import type { ThreadsShape } from "../../execution/threads.ts"
import { storageError } from "../../platform/files.ts"
import type { Settled } from "../../schema/codec.ts"
import { decode } from "../codec.ts"
import { entryKeys, type RunEntry } from "../entries.ts"
import { type RunError, runError, type RunSuspended, suspended } from "../errors.ts"
import { withResultsIn } from "../format-1/values.ts"
import {
  checkId,
  historyAt,
  isSameOrigin,
  type Keeping,
  makeRecords,
  rowOf,
  storedOrigin,
} from "../records.ts"
import { isCalledOff, type Origin, type ResumeOptions, type RunRecords } from "../runs.ts"
import type { RunRow, RunTables } from "../tables.ts"
import { makeThreads } from "../threads.ts"
import { ClusterError, clusterError, clusterTables, filesOfRun } from "./database.ts"

export interface SubmitOptions extends Omit<RunOptions, "signal"> {
  /** Submitting an id again does not start a second run. Default: a new one. */
  readonly runId?: string | undefined
}

export interface AwaitOptions {
  /** Gives the result as it is stored, where a schema in code would decode it. */
  readonly encoded?: boolean | undefined
}

export type SubmitError = FeatureNotFound | InvalidInput | RunError | ClusterError

export interface ClusterClient extends RunRecords<ClusterError> {
  /** The threads that its workers keep. Provide it as `Threads` for agents that run here to share them. */
  readonly threads: ThreadsShape
  readonly submit: (
    feature: FeatureId | string,
    input?: unknown,
    options?: SubmitOptions,
  ) => Effect.Effect<{ readonly id: string }, SubmitError>
  readonly await: (
    id: string,
    options?: AwaitOptions,
  ) => Effect.Effect<unknown, RunSuspended | RunError | ClusterError>
  /** Queues a run again that has failed or that no worker's files fit, or with `redo` any that is not running. */
  readonly resume: (id: string, options?: ResumeOptions) => Effect.Effect<void, RunError | ClusterError>
}

/** How long a run that one worker could not take is left for another to, before its awaiter is told. */
const heldMillis = 2000

/** Gives a way to wait until a run has stopped. One query asks after all that are awaited. */
const makeWatch = Effect.fnUntraced(function* ({ sql, run }: RunTables) {
  const awaited = new Map<string, Set<() => void>>()
  const asked = yield* Queue.sliding<void>(1)
  let pause = 0
  const look = Effect.gen(function* () {
    if (awaited.size === 0) yield* Queue.take(asked)
    const stopped = yield* sql<{ id: string }>`
      SELECT id FROM json_array_elements_text(${JSON.stringify([...awaited.keys()])}::text::json) AS awaited (id)
      LEFT JOIN ${run} USING (id)
      WHERE number IS NULL OR status NOT IN ('queued', 'running') OR (error IS NOT NULL AND updated < ${Date.now() - heldMillis})`
    for (const { id } of stopped) awaited.get(id)?.forEach((wake) => wake())
  })
  const rest = Effect.suspend(() =>
    Effect.sleep((pause = Math.min(pause * 1.5 + 10, 500)) + awaited.size / 20),
  )
  yield* Effect.forkScoped(
    Effect.forever(Effect.andThen(Effect.ignore(Effect.withTracerEnabled(look, false)), rest)),
  )

  return (id: string): Effect.Effect<void> =>
    Effect.callback((resume) => {
      const leave = (): unknown => wakers.delete(wake) && wakers.size === 0 && awaited.delete(id)
      const wake = (): void => {
        leave()
        resume(Effect.void)
      }
      const wakers = (awaited.get(id) ?? new Set()).add(wake)
      awaited.set(id, wakers)
      pause = 0
      Queue.offerUnsafe(asked, undefined)
      return Effect.sync(leave)
    })
})

export const makeClusterClient: Effect.Effect<ClusterClient, never, Project | SqlClient | Scope.Scope> =
  Effect.gen(function* () {
    const project = yield* Project
    const tables = yield* clusterTables
    const { secrets } = project.catalog().config
    const keeping: Keeping<ClusterError> = {
      project,
      query: (use) =>
        Effect.mapError(
          Effect.withTracerEnabled(
            Effect.suspend(() => use(tables)),
            false,
          ),
          clusterError,
        ),
      exists: () => true,
      statusOf: ({ status }) => status,
      damaged: (id, what) => new ClusterError({ message: `Run ${id} is damaged (${what})` }),
    }
    const { query } = keeping
    const records = makeRecords(keeping)
    const stopOf = yield* makeWatch(tables)

    /** From here on, the run is for workers that have this process's files. */
    const queue = (row: RunRow): Effect.Effect<boolean, ClusterError> => {
      const catalog = project.catalog()
      const feature = catalog.usable(idOf(row.name ?? "", catalog))
      const files = feature && { files: JSON.stringify(filesOfRun(feature, catalog)) }
      return query(() =>
        tables.change(row, {
          status: "queued",
          approvals: null,
          error: null,
          unfit: "",
          takeovers: 0,
          ...files,
        }),
      )
    }

    const thenQueued = Effect.fnUntraced(function* <A, E>(id: string, answering: Effect.Effect<A, E>) {
      const row = yield* rowOf(keeping, id)
      const answered = yield* answering
      if (yield* queue({ ...row, status: "waiting" })) return answered
      const { status } = yield* rowOf(keeping, id)
      return isCalledOff(status) ? yield* runError(id, "NotWaiting", `has just been ${status}`) : answered
    })

    const resultOf = Effect.fnUntraced(function* (
      { id, name, number, format1 }: RunRow,
      { encoded }: AwaitOptions,
    ) {
      const [stored] = yield* query(
        ({ sql, run }) =>
          sql<{
            result: string
            decoded: string | null
          }>`SELECT result, decoded FROM ${run} WHERE number = ${number}`,
      )
      const result = decode(stored?.result ?? "", secrets)
      if (Result.isFailure(result))
        return yield* runError(
          id,
          "ResultLost",
          `is done, but its result cannot be rebuilt: ${result.failure}`,
        )
      const value = format1 ? withResultsIn(result.success) : result.success
      const decoded = Result.getOrUndefined(decode(stored?.decoded ?? "", secrets)) as Settled["decoded"]
      const catalog = project.catalog()
      const feature = encoded ? undefined : catalog.usable(idOf(name ?? "", catalog))
      return yield* Effect.mapError(decodeResult(feature, { value, decoded }, catalog), ({ message }) =>
        runError(id, "ResultLost", `is done, but its result cannot be decoded: ${message}`),
      )
    })

    return {
      ...records,
      threads: makeThreads((use) =>
        Effect.mapError(
          query(({ sql }) => use(sql, sql("featuresmith_exchange"))),
          (cause) => storageError("the cluster's database", cause),
        ),
      ),
      submit: Effect.fnUntraced(function* (
        target,
        input,
        { runId: id = crypto.randomUUID(), ...options } = {},
      ) {
        yield* checkId(id)
        const catalog = project.catalog()
        const feature = yield* loadFeature(yield* lookUp(catalog, target), catalog)
        const origin: Origin = { feature: keyOf(feature), input, options }
        const stored = storedOrigin(origin, catalog)
        const checked = checkInput(feature, { input, checking: "mend" }, catalog)
        if (Result.isFailure(checked)) return yield* invalidInput(feature, secrets.redact(checked.failure))
        // A schema may need services that only the workers have.
        yield* Effect.catchDefect(decodeInput(feature, checked.success, catalog), () => Effect.void)
        const kept = decode(stored.origin, secrets)
        if (Result.isFailure(kept))
          return yield* invalidInput(
            feature,
            secrets.redact(`a submitted input must be plain data, but ${kept.failure}`),
          )
        const files = JSON.stringify(filesOfRun(feature, catalog))
        const added = yield* query(() => tables.add({ id, status: "queued", ...stored, files }))
        if (added || isSameOrigin(yield* rowOf(keeping, id), origin, catalog)) return { id }
        return yield* runError(id, "Mismatch", "was submitted with another feature or input")
      }),
      await: Effect.fnUntraced(function* (id, options = {}) {
        let row = yield* rowOf(keeping, id)
        while (row.status === "running" || row.status === "queued") {
          if (row.error !== null && row.updated < Date.now() - heldMillis)
            return yield* runError(
              id,
              "Mismatch",
              `stays queued until a worker's files fit it, or it is resumed. ${row.error}`,
            )
          yield* stopOf(id)
          row = yield* rowOf(keeping, id)
        }
        if (row.status === "done") return yield* resultOf(row, options)
        if (row.status === "waiting") return yield* suspended(id, row.approvals ?? [])
        return yield* row.status === "failed"
          ? runError(id, "Failed", `failed: ${row.error}`)
          : runError(id, "Ended", `was ${row.status}`)
      }),
      approve: (id, only) => thenQueued(id, records.approve(id, only)),
      answer: (id, value, only) => thenQueued(id, records.answer(id, value, only)),
      reject: (id, refusal) => (refusal ? thenQueued(id, records.reject(id, refusal)) : records.reject(id)),
      resume: Effect.fnUntraced(function* (id, { redo } = {}) {
        const row = yield* rowOf(keeping, id)
        if (isCalledOff(row.status)) return yield* runError(id, "Ended", `was ${row.status}`)
        if (redo === undefined) {
          if (row.status === "failed" || row.status === "queued") yield* queue(row)
          return undefined
        }
        yield* historyAt(keeping, row, redo)
        const asked = { [entryKeys.redo]: JSON.stringify({ _tag: "Redo", redo } satisfies RunEntry) }
        if (row.status === "running" || !(yield* query(() => tables.write(row, asked))))
          return yield* runError(id, "Owned", "is being run by a worker")
        return yield* Effect.asVoid(queue(row))
      }),
    } satisfies ClusterClient
  })
