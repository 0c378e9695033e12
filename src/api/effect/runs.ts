/** Reading and answering the runs that `Features.durable` and the CLI have recorded on this machine. */
import * as Effect from "effect/Effect"
import type { RunDetail, RunsShape, RunSummary } from "../../durable/runs.ts"
import type { PendingApproval, RunError } from "../../durable/store.ts"
import type { StorageError } from "../../platform/files.ts"
import { Features } from "./features.ts"

export const withRuns = <A, E, R>(
  use: (runs: RunsShape) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E, R | Features> => Features.use(({ engine }) => Effect.flatMap(engine.runs, use))

type Answer<A> = Effect.Effect<A, RunError | StorageError, Features>

export const Runs: {
  /** The newest first; 50 unless told otherwise. */
  readonly list: (limit?: number) => Effect.Effect<Array<RunSummary>, StorageError, Features>
  readonly show: (id: string) => Answer<RunDetail>
  /** Approves what the run waits for, or `only` those ids. Run it again to go on. */
  readonly approve: (id: string, only?: ReadonlyArray<string>) => Answer<ReadonlyArray<PendingApproval>>
  /** Ends a run that waits for approval. */
  readonly reject: (id: string) => Answer<void>
  /** Ends an unfinished run, and interrupts its owner if it has one. */
  readonly cancel: (id: string) => Answer<void>
} = {
  list: (limit) => withRuns((runs) => runs.list(limit)),
  show: (id) => withRuns((runs) => runs.show(id)),
  approve: (id, only) => withRuns((runs) => runs.approve(id, only)),
  reject: (id) => withRuns((runs) => runs.reject(id)),
  cancel: (id) => withRuns((runs) => runs.cancel(id)),
}
