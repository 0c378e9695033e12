/** The `Runs` service, which `Features.layer()` provides: the runs that are recorded on this machine. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { FeatureError, StorageError } from "../core/errors.ts"
import type { Usage } from "../core/result.ts"
import type { RunOptions } from "../execution/options.ts"
import type { Redo } from "./entries.ts"
import type { PendingApproval, RunError, RunSuspended } from "./errors.ts"
import type { PlanLine } from "./plan.ts"
import type { RunStep } from "./steps.ts"

export const runStatuses = [
  "queued",
  "running",
  "interrupted",
  "waiting",
  "failed",
  "done",
  "rejected",
  "cancelled",
] as const
export type RunStatus = (typeof runStatuses)[number]

/** Not even a redo takes such a run up again. */
export const isCalledOff = (status: RunStatus): boolean => status === "rejected" || status === "cancelled"

export interface RunSummary {
  readonly id: string
  /** `kind/name`, for a run that is one call of a feature. */
  readonly name: string | undefined
  readonly status: RunStatus
  readonly startedAt: number
  readonly updatedAt: number
  readonly error: string | undefined
  readonly approvals: ReadonlyArray<PendingApproval>
}

export interface RunDetail extends RunSummary {
  /** What the run's first call was given. */
  readonly input: unknown
  /** The finished steps whose files have changed since they ran. */
  readonly changed: ReadonlyArray<string>
  /** Each call comes before those that it made. */
  readonly steps: ReadonlyArray<RunStep>
  /** Of all its models' replies, if there were any. */
  readonly usage: Usage | undefined
}

export interface ShowOptions {
  /** Also gives each step's input and result, and each request and reply. */
  readonly messages?: boolean | undefined
}

export interface ResumeOptions {
  /** Finished steps to run again: by name, or all whose files or input have changed. */
  readonly redo?: Redo | undefined
}

/** The one call that a run consists of, so that any process can start it again. */
export interface Origin {
  /** `kind/name` */
  readonly feature: string
  readonly input: unknown
  readonly options: Omit<RunOptions, "signal">
  /** Where the command line started it, and with which roots: relative to the project, which may then move. */
  readonly cwd?: string | undefined
  readonly features?: ReadonlyArray<string> | undefined
}

export interface RecordOptions extends ResumeOptions {
  readonly origin?: Origin | undefined
  /** For lists, where there is no origin to name it. */
  readonly name?: string | undefined
  /** The id is new, and nobody has asked for the record: the run goes as it would without one. */
  readonly isIncidental?: boolean | undefined
}

export interface Refusing {
  /** What the model is told. */
  readonly feedback: string
  /** The ids of the requests. Default: all. */
  readonly only?: ReadonlyArray<string> | undefined
}

/** What is the same on one machine and on a cluster. `E` is how the store can fail. */
export interface RunRecords<E> {
  /** The newest first; 50 unless told otherwise. */
  readonly list: (limit?: number) => Effect.Effect<Array<RunSummary>, E>
  readonly show: (id: string, options?: ShowOptions) => Effect.Effect<RunDetail, RunError | E>
  /** What a resume would keep and run, and why. */
  readonly plan: (id: string, options?: ResumeOptions) => Effect.Effect<Array<PlanLine>, RunError | E>
  /** Approves what the run waits for, or `only` those ids. */
  readonly approve: (
    id: string,
    only?: ReadonlyArray<string>,
  ) => Effect.Effect<ReadonlyArray<PendingApproval>, RunError | E>
  /** Answers a question, or approves a call with this input in place of its own. `only` picks one of several. */
  readonly answer: (id: string, value: unknown, only?: string) => Effect.Effect<PendingApproval, RunError | E>
  /** Ends a run that waits for approval. With `feedback`, it only refuses what the run waits for, and the run can go on. */
  readonly reject: (id: string, refusal?: Refusing) => Effect.Effect<void, RunError | E>
  /** Ends an unfinished run, and interrupts its owner if it has one. */
  readonly cancel: (id: string) => Effect.Effect<void, RunError | E>
}

export type DurableError = RunSuspended | RunError | StorageError

export interface RunsShape extends RunRecords<StorageError> {
  /** Goes on with a run that is one call of a feature, and gives its result. */
  readonly resume: (
    id: string,
    options?: ResumeOptions,
  ) => Effect.Effect<unknown, FeatureError | DurableError>
  readonly origin: (id: string) => Effect.Effect<Origin | undefined, RunError | StorageError>
  /** What `Features.durable` is made of. */
  readonly record: <A, E, R>(
    id: string,
    effect: Effect.Effect<A, E, R>,
    options?: RecordOptions,
  ) => Effect.Effect<A, E | DurableError, R>
}

type Accessor<Name extends keyof RunsShape> = (
  ...args: Parameters<RunsShape[Name]>
) => Effect.Effect<
  Effect.Success<ReturnType<RunsShape[Name]>>,
  Effect.Error<ReturnType<RunsShape[Name]>>,
  Runs
>

export class Runs extends Context.Service<Runs, RunsShape>()("featuresmith/Runs") {
  static readonly list: Accessor<"list"> = (...args) => Runs.use((runs) => runs.list(...args))
  static readonly show: Accessor<"show"> = (...args) => Runs.use((runs) => runs.show(...args))
  static readonly plan: Accessor<"plan"> = (...args) => Runs.use((runs) => runs.plan(...args))
  static readonly resume: Accessor<"resume"> = (...args) => Runs.use((runs) => runs.resume(...args))
  static readonly approve: Accessor<"approve"> = (...args) => Runs.use((runs) => runs.approve(...args))
  static readonly answer: Accessor<"answer"> = (...args) => Runs.use((runs) => runs.answer(...args))
  static readonly reject: Accessor<"reject"> = (...args) => Runs.use((runs) => runs.reject(...args))
  static readonly cancel: Accessor<"cancel"> = (...args) => Runs.use((runs) => runs.cancel(...args))
}
