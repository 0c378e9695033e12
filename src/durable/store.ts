/** What a store does for one run, and how a recorded run can end other than by its own result. */
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type { ApprovalRequest } from "../execution/call.ts"
import type { StorageError } from "../platform/files.ts"

/** One line of a run's timeline. */
export interface Trace {
  /** A feature's kind, `model` or `tool`. */
  readonly kind: string
  readonly name: string
  /** The workflow step that it ran as. */
  readonly label: string | undefined
  readonly depth: number
  /** `unrecorded` has finished, but could not be stored faithfully, and runs again on a resume. */
  readonly status: "done" | "failed" | "unrecorded"
  readonly startedAt: number
  readonly millis: number
  readonly tokens?: { readonly inputTokens: number; readonly outputTokens: number } | undefined
  readonly error?: string | undefined
}

export interface Store {
  readonly get: (key: string) => Effect.Effect<string | undefined, StorageError>
  /** Durable when it returns. Without a `value`, only the trace is kept. */
  readonly put: (key: string, value: string | undefined, trace?: Trace) => Effect.Effect<void, StorageError>
}

export interface PendingApproval extends ApprovalRequest {
  /** Unique to this request: its place in the run, its input, and the files that will run. */
  readonly id: string
}

/** The run waits for approval. Approve it, and run it again under the same id. */
export class RunSuspended extends Data.TaggedError("RunSuspended")<{
  readonly message: string
  readonly runId: string
  readonly approvals: ReadonlyArray<PendingApproval>
}> {}

export const suspended = (runId: string, approvals: ReadonlyArray<PendingApproval>): RunSuspended =>
  new RunSuspended({
    runId,
    approvals,
    message: `Run ${runId} is waiting for approval of ${approvals.map(({ name }) => name).join(", ")}`,
  })

/** The run cannot be started, continued or answered. */
export class RunError extends Data.TaggedError("RunError")<{
  readonly message: string
  readonly runId: string
  readonly reason: "NotFound" | "Owned" | "Ended" | "NotWaiting" | "Mismatch" | "Failed"
}> {}

export const runError = (runId: string, reason: RunError["reason"], why: string): RunError =>
  new RunError({ runId, reason, message: `Run ${runId} ${why}` })

/** What a store holds under an approval's id. */
export const approved = "approved"
