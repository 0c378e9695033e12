/** A worker: runs submitted jobs against the same journal as on one machine, with the engine as its store. */
import * as RunnerAddress from "effect/cluster/RunnerAddress"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Result from "effect/Result"
import * as Semaphore from "effect/Semaphore"
import * as DurableDeferred from "effect/workflow/DurableDeferred"
import { WorkflowEngine, WorkflowInstance } from "effect/workflow/WorkflowEngine"
import { messageOf } from "../../core/text.ts"
import { decode, encode } from "../../durable/codec.ts"
import { journaled } from "../../durable/journal.ts"
import { approved, type PendingApproval, RunSuspended, type Store } from "../../durable/store.ts"
import type { RunOptions } from "../../execution/call.ts"
import { lookUp, startFeature } from "../../execution/start.ts"
import type { Engine } from "../effect/engine.ts"
import { Features } from "../effect/features.ts"
import {
  cell,
  cellNames,
  type Cells,
  cellsOf,
  type ClusterError,
  type ClusterOptions,
  type Ending,
  engineLayer,
  filesOf,
  Job,
  type Payload,
} from "./job.ts"

export interface WorkerOptions extends ClusterOptions {
  /** The address by which other workers and clients reach this one. Default 127.0.0.1. */
  readonly host?: string | undefined
  /** Each worker on a host needs its own. Default 34431. */
  readonly port?: number | undefined
  /** The address to listen on, where that is not `host`. */
  readonly listen?: string | undefined
  /** Runs at once. Default 32. */
  readonly concurrency?: number | undefined
}

const failed = (message: string): Effect.Effect<never, Ending> => Effect.fail({ status: "failed", message })

const checkFiles = Effect.fnUntraced(function* ({ feature: name, files }: Payload, engine: Engine) {
  const catalog = engine.catalog()
  const feature = yield* Effect.catch(lookUp(catalog, name), ({ message }) =>
    failed(`The worker's feature files differ from the submitter's: ${message}`),
  )
  const own = filesOf(feature, catalog)
  const differing = Object.keys(files).filter((key) => own[key] !== files[key])
  if (differing.length > 0)
    yield* failed(`The worker's feature files differ from the submitter's: ${differing.join(", ")}`)
})

const cancellation = Effect.fnUntraced(function* (cells: Cells) {
  while ((yield* cells.get(cellNames.cancel)) === undefined) yield* Effect.sleep("500 millis")
  return yield* Effect.fail<Ending>({ status: "cancelled", message: "was cancelled" })
})

const runJob = Effect.fnUntraced(function* (job: Payload, engine: Engine, slots: Semaphore.Semaphore) {
  const cells = cellsOf(yield* WorkflowEngine, yield* WorkflowInstance)
  const granted = new Set<string>()
  const store: Store = {
    get: (key) => (granted.has(key) ? Effect.succeed(approved) : cells.get(key)),
    put: (key, value) => (value === undefined ? Effect.void : cells.put(key, value)),
  }
  const { input, options } = decode<{ input: unknown; options: RunOptions }>(job.call)
  const run = journaled(
    startFeature(engine, job.feature, input, options, { checking: "mend" }),
    { id: job.id, salt: "" },
    store,
  )

  // The engine starts this from the top after a suspension or a fail-over, and the cells bring it back to its place.
  for (let round = 0; ; round++) {
    const requests = yield* cells.get(cellNames.requests(round))
    if (requests !== undefined) {
      const answer = yield* DurableDeferred.await(cell(cellNames.answer(round)))
      if (answer === "rejected" || answer === "cancelled")
        return yield* Effect.fail<Ending>({ status: answer, message: `was ${answer}` })
      for (const { id } of decode<Array<PendingApproval>>(requests)) granted.add(id)
      continue
    }
    if ((yield* cells.get(cellNames.cancel)) !== undefined) return yield* cancellation(cells)
    yield* checkFiles(job, engine)
    const outcome = yield* Effect.raceFirst(Effect.result(slots.withPermit(run)), cancellation(cells))
    if (Result.isSuccess(outcome)) {
      const result = encode(outcome.success)
      return result !== undefined && engine.host.redact(result) === result
        ? result
        : yield* failed("Its result is not plain data, or holds an API key, so it was not stored")
    }
    if (!(outcome.failure instanceof RunSuspended))
      return yield* failed(engine.host.redact(messageOf(outcome.failure)))
    yield* cells.put(cellNames.requests(round--), encode(outcome.failure.approvals) ?? "[]")
  }
})

/** Runs jobs for as long as the layer lives. */
export const workerLayer = (options: WorkerOptions): Layer.Layer<never, ClusterError, Features> => {
  const { host = "127.0.0.1", port = 34431, listen = host, concurrency = 32 } = options
  const slots = Semaphore.makeUnsafe(concurrency)
  const addresses = {
    advertised: RunnerAddress.make(host, port),
    listening: RunnerAddress.make(listen, port),
  }
  return Job.toLayer((job) => Features.use(({ engine }) => runJob(job, engine, slots))).pipe(
    Layer.provide(engineLayer(options, addresses)),
  )
}
