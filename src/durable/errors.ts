/** How a recorded run can end other than by its own result. */
import * as Schema from "effect/Schema"
import { ApprovalRequest } from "../execution/approval.ts"

export const PendingApproval = Schema.Struct({
  ...ApprovalRequest.fields,
  /** Unique to this request: its place in the run, its input, and the files that will run. */
  id: Schema.String,
})
export type PendingApproval = typeof PendingApproval.Type

/** The run waits for approval or an answer. Give that, and resume it. */
export class RunSuspended extends Schema.TaggedError<RunSuspended>()("RunSuspended", {
  message: Schema.String,
  runId: Schema.String,
  approvals: Schema.Array(PendingApproval),
}) {}

export const suspended = (runId: string, approvals: ReadonlyArray<PendingApproval>): RunSuspended =>
  new RunSuspended({
    runId,
    approvals,
    message: `Run ${runId} is waiting for ${approvals.some(({ question }) => question) ? "an answer to" : "approval of"} ${approvals.map(({ name }) => name).join(", ")}`,
  })

/** The run cannot be started, continued or answered. */
export class RunError extends Schema.TaggedError<RunError>()("RunError", {
  message: Schema.String,
  runId: Schema.String,
  reason: Schema.Literals([
    "NotFound",
    "BadId",
    "Owned",
    "Ended",
    "NotWaiting",
    "BadAnswer",
    "NotResumable",
    "Mismatch",
    "ResultLost",
    "Failed",
  ]),
  /** Where a resume stopped: what to name in `redo` to go on. */
  step: Schema.optional(Schema.String),
}) {}

export const runError = (runId: string, reason: RunError["reason"], why: string): RunError =>
  new RunError({ runId, reason, message: `Run ${runId} ${why}` })

/** A resume that goes no further, with the way on. With `changed`, that is `redo: "changed"`. */
export const stopped = (
  runId: string,
  reason: "Mismatch" | "ResultLost",
  step: string,
  why: string,
  changed = false,
): RunError => {
  const redo = changed
    ? '--redo-changed (redo: "changed")'
    : `--redo ${/^[\w.-]+$/.test(step) ? step : `"${step}"`} (redo: ["${step}"])`
  const undo = reason === "Mismatch" ? "Undo any change, use another run id, or run" : "Run"
  return new RunError({
    runId,
    reason,
    step,
    message: `Run ${runId} stops at "${step}": ${why}.\n${undo} it on purpose with ${redo}.`,
  })
}
