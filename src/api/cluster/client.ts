/** Submitting, awaiting and answering runs, from any process that can reach the database. */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { SqlClient } from "effect/sql/SqlClient"
import { WorkflowEngine, WorkflowInstance } from "effect/workflow/WorkflowEngine"
import { type FeatureNotFound, type InvalidInput, invalidInput } from "../../core/errors.ts"
import { type FeatureId, keyOf } from "../../core/kinds.ts"
import { messageOf } from "../../core/text.ts"
import { decode, encode } from "../../durable/codec.ts"
import type { RunSummary } from "../../durable/runs.ts"
import {
  type PendingApproval,
  type RunError,
  runError,
  type RunSuspended,
  suspended,
} from "../../durable/store.ts"
import { checkInput } from "../../execution/bind.ts"
import type { RunOptions } from "../../execution/call.ts"
import { lookUp, start } from "../../execution/start.ts"
import type { Binding } from "../effect/binding.ts"
import { Features } from "../effect/features.ts"
import {
  cellNames,
  cellsOf,
  type ClusterError,
  clusterError,
  type ClusterOptions,
  Ending,
  engineLayer,
  filesOf,
  Job,
} from "./job.ts"

/** A submitted run. It carries the type of its result, where a binding told it. */
export interface Submitted<Result = unknown> {
  readonly id: string
  readonly "~result"?: Result
}

export interface SubmitOptions extends Omit<RunOptions, "signal"> {
  /** Submitting an id again does not start a second run. Default: a new one. */
  readonly runId?: string | undefined
}

type Submitting<Result> = Effect.Effect<
  Submitted<Result>,
  FeatureNotFound | InvalidInput | RunError | ClusterError
>
type Answer<A> = Effect.Effect<A, RunError | ClusterError>

export interface ClusterShape {
  readonly submit: {
    <Input, Result, Error>(
      feature: Binding<Input, Result, Error>,
      input: NoInfer<Input>,
      options?: SubmitOptions,
    ): Submitting<Result>
    (feature: string, input?: unknown, options?: SubmitOptions): Submitting<unknown>
  }
  /** Waits for the result. A run that comes to wait for approval fails this with `RunSuspended`. */
  readonly await: <Result = unknown>(
    run: Submitted<Result> | string,
  ) => Effect.Effect<Result, RunSuspended | RunError | ClusterError>
  readonly list: (limit?: number) => Effect.Effect<Array<RunSummary>, ClusterError>
  readonly show: (id: string) => Answer<RunSummary>
  readonly approve: (id: string) => Answer<ReadonlyArray<PendingApproval>>
  readonly reject: (id: string) => Answer<void>
  readonly cancel: (id: string) => Answer<void>
}

interface Row {
  readonly id: string
  readonly feature: string
  readonly call: string
  readonly submitted: number
}

const make = Effect.gen(function* () {
  const { engine: project } = yield* Features
  const engine = yield* WorkflowEngine
  const sql = yield* SqlClient
  const query = <A, E>(statement: Effect.Effect<A, E>): Effect.Effect<A, ClusterError> =>
    Effect.mapError(statement, clusterError)
  // The engine cannot list its runs, or tell one that is queued from one that never was.
  const createTable = sql`CREATE TABLE IF NOT EXISTS featuresmith_runs (id TEXT PRIMARY KEY, feature TEXT NOT NULL, call TEXT NOT NULL, submitted DOUBLE PRECISION NOT NULL)`
  yield* query(Effect.retry(createTable, { times: 2 }))

  const cellsFor = (id: string) => cellsOf(engine, WorkflowInstance.initial(Job, id))

  const rowOf = Effect.fnUntraced(function* (id: string) {
    const [row] = yield* query(sql<Row>`SELECT * FROM featuresmith_runs WHERE id = ${id}`)
    return row ?? (yield* runError(id, "NotFound", "was never submitted to this cluster"))
  })

  const inspect = Effect.fnUntraced(function* ({ id, feature, submitted }: Row) {
    const cells = cellsFor(id)
    const base = {
      id,
      name: feature,
      startedAt: submitted,
      updatedAt: submitted,
      error: undefined,
      approvals: [],
    }
    const state = Option.getOrUndefined(yield* engine.poll(Job, id))
    if (state?._tag === "Complete") {
      if (Exit.isSuccess(state.exit))
        return { summary: { ...base, status: "done" } satisfies RunSummary, result: state.exit.value }
      const error = Cause.squash(state.exit.cause)
      return {
        summary: {
          ...base,
          status: Schema.is(Ending)(error) ? error.status : "failed",
          error: messageOf(error),
        } satisfies RunSummary,
      }
    }
    let round = 0
    while ((yield* cells.get(cellNames.answer(round))) !== undefined) round++
    const requests = yield* cells.get(cellNames.requests(round))
    const approvals = requests === undefined ? [] : decode<Array<PendingApproval>>(requests)
    return {
      summary: {
        ...base,
        status: requests === undefined ? "running" : "waiting",
        approvals,
      } satisfies RunSummary,
      round,
    }
  })

  const answer = Effect.fnUntraced(function* (id: string, decision: "approved" | "rejected") {
    const { summary, round = 0 } = yield* inspect(yield* rowOf(id))
    if (summary.status !== "waiting")
      return yield* runError(id, "NotWaiting", `is ${summary.status}, not waiting for approval`)
    yield* cellsFor(id).put(cellNames.answer(round), decision)
    const winner = yield* cellsFor(id).get(cellNames.answer(round))
    return winner === decision
      ? summary.approvals
      : yield* runError(id, "NotWaiting", `has just been ${winner}`)
  })

  const submit = Effect.fnUntraced(function* (
    target: string | { readonly feature: FeatureId },
    input?: unknown,
    submitOptions: SubmitOptions = {},
  ) {
    const { runId: id = crypto.randomUUID(), ...options } = submitOptions
    const catalog = project.catalog()
    const feature = yield* lookUp(catalog, Predicate.isString(target) ? target : target.feature)
    yield* start(project, {}, { checking: "mend" }, (call) => checkInput(feature, input, call)).pipe(
      Effect.catchTag("Aborted", Effect.die),
    )
    const call = encode({ input, options })
    if (call === undefined || project.host.redact(call) !== call)
      return yield* invalidInput(feature, "a submitted input must be plain data, without an API key")
    yield* query(
      sql`INSERT INTO featuresmith_runs VALUES (${id}, ${keyOf(feature)}, ${call}, ${Date.now()}) ON CONFLICT DO NOTHING`,
    )
    const row = yield* rowOf(id)
    if (row.feature !== keyOf(feature) || row.call !== call)
      return yield* runError(id, "Mismatch", "was submitted with another feature or input")
    yield* Effect.orDie(
      engine.execute(Job, {
        executionId: id,
        payload: { id, feature: row.feature, call, files: filesOf(feature, catalog) },
        discard: true,
      }),
    )
    return { id }
  })

  return Cluster.of({
    submit,
    await: Effect.fnUntraced(function* <Result>(run: Submitted<Result> | string) {
      const row = yield* rowOf(Predicate.isString(run) ? run : run.id)
      for (let pause = 20; ; pause = Math.min(pause * 1.5, 500)) {
        const { summary, result } = yield* inspect(row)
        if (result !== undefined) return decode<Result>(result)
        if (summary.status === "waiting") return yield* suspended(row.id, summary.approvals)
        if (summary.status === "failed") return yield* runError(row.id, "Failed", `failed: ${summary.error}`)
        if (summary.status !== "running") return yield* runError(row.id, "Ended", `was ${summary.status}`)
        yield* Effect.sleep(pause)
      }
    }),
    list: (limit = 50) =>
      Effect.flatMap(
        query(sql<Row>`SELECT * FROM featuresmith_runs ORDER BY submitted DESC LIMIT ${limit}`),
        (rows) =>
          Effect.forEach(rows, (row) => Effect.map(inspect(row), ({ summary }) => summary), {
            concurrency: 4,
          }),
      ),
    show: (id) => Effect.map(Effect.flatMap(rowOf(id), inspect), ({ summary }) => summary),
    approve: (id) => answer(id, "approved"),
    reject: (id) => Effect.asVoid(answer(id, "rejected")),
    cancel: Effect.fnUntraced(function* (id) {
      const { summary, round } = yield* inspect(yield* rowOf(id))
      if (round === undefined)
        return yield* runError(id, "Ended", `is ${summary.status}, so it cannot be cancelled`)
      yield* cellsFor(id).put(cellNames.cancel, "")
      return yield* cellsFor(id).put(cellNames.answer(round), "cancelled")
    }),
  })
})

export class Cluster extends Context.Service<Cluster, ClusterShape>()("featuresmith/Cluster") {
  /** A client. It runs nothing itself, and reads the local feature files to validate what it submits. */
  static layer(options: ClusterOptions): Layer.Layer<Cluster, ClusterError, Features> {
    return Layer.provide(Layer.effect(Cluster, make), engineLayer(options))
  }
}
