/** A run as an Effect Workflow, and what its client and its worker share. */
import * as NodeClusterSocket from "@effect/platform-node/NodeClusterSocket"
import * as PgClient from "@effect/sql-pg/PgClient"
import * as Cause from "effect/Cause"
import * as ClusterWorkflowEngine from "effect/cluster/ClusterWorkflowEngine"
import type * as RunnerAddress from "effect/cluster/RunnerAddress"
import * as Data from "effect/Data"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { SqlClient } from "effect/sql/SqlClient"
import * as DurableDeferred from "effect/workflow/DurableDeferred"
import * as Workflow from "effect/workflow/Workflow"
import { type WorkflowEngine, WorkflowInstance } from "effect/workflow/WorkflowEngine"
import { keyOf } from "../../core/kinds.ts"
import { messageOf } from "../../core/text.ts"
import type { Feature } from "../../definition/feature.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import { filesDigest } from "../../durable/fingerprint.ts"
import { rootCause } from "../../platform/files.ts"

/** The database cannot be reached, or the worker cannot listen. */
export class ClusterError extends Data.TaggedError("ClusterError")<{ readonly message: string }> {}

export const clusterError = (cause: unknown): ClusterError =>
  new ClusterError({ message: `The cluster is not available: ${messageOf(rootCause(cause))}` })

const Payload = Schema.Struct({
  id: Schema.String,
  /** `kind/name` */
  feature: Schema.String,
  /** The encoded input and options. */
  call: Schema.String,
  files: Schema.Record(Schema.String, Schema.String),
})
export type Payload = typeof Payload.Type

export const Ending = Schema.Struct({
  status: Schema.Literals(["failed", "rejected", "cancelled"]),
  message: Schema.String,
})
export type Ending = typeof Ending.Type

/** One generic workflow: what runs is in its payload. It succeeds with the encoded result. */
export const Job: Workflow.Workflow<"featuresmith", typeof Payload, typeof Schema.String, typeof Ending> =
  Workflow.make("featuresmith", {
    payload: Payload,
    success: Schema.String,
    error: Ending,
    idempotencyKey: ({ id }) => id,
  })

export const cell = (name: string): DurableDeferred.DurableDeferred<typeof Schema.String> =>
  DurableDeferred.make(name, { success: Schema.String })

/** A run's write-once values, kept by the engine as durable deferreds, which any process can read and set. */
export interface Cells {
  readonly get: (name: string) => Effect.Effect<string | undefined>
  readonly put: (name: string, value: string) => Effect.Effect<void>
}

export const cellsOf = (engine: WorkflowEngine["Service"], instance: WorkflowInstance["Service"]): Cells => ({
  get: (name) =>
    engine.deferredResult(cell(name)).pipe(
      Effect.map((exit) => Option.getOrUndefined(Option.flatMap(exit, Exit.getSuccess))),
      Effect.provideService(WorkflowInstance, instance),
    ),
  put: (name, value) =>
    engine.deferredDone(cell(name), {
      workflowName: Job._tag,
      executionId: instance.executionId,
      deferredName: name,
      exit: Exit.succeed(value),
    }),
})

/** Each time that a run waits, its requests go in one cell and the answer in another. */
export const cellNames = {
  requests: (round: number): string => `requests/${round}`,
  answer: (round: number): string => `answer/${round}`,
  cancel: "cancel",
}

/** Digests of the features that a run may use: all of them, once a script can call any by name. */
export const filesOf = (feature: Feature, catalog: Catalog): Record<string, string> => {
  const callsBack = (each: Feature): boolean =>
    each.form === "javascript" &&
    catalog.sources
      .modules(each.path)
      .some((path) =>
        /["'](featuresmith|@agent-smith\/)/.test(Result.getOrElse(catalog.sources.text(path), () => "")),
      )
  const reachable = [...catalog.reachableFrom(feature)]
  return Object.fromEntries(
    (reachable.some(callsBack) ? catalog.features() : reachable).map((each) => [
      keyOf(each),
      filesDigest(each, catalog),
    ]),
  )
}

export interface ClusterOptions {
  /** A PostgreSQL URL. */
  readonly url: string | Redacted.Redacted
}

// Effect's defaults take 35 s to notice a dead worker. The price of these is a few more queries a second.
const quickFailover = {
  shardLockExpiration: Duration.seconds(4),
  shardLockRefreshInterval: Duration.millis(500),
  refreshAssignmentsInterval: Duration.millis(250),
  entityMessagePollInterval: Duration.millis(250),
  entityReplyPollInterval: Duration.millis(50),
  entityTerminationTimeout: Duration.seconds(2),
}

/** Without an address, a client that runs nothing. */
export const engineLayer = (
  { url }: ClusterOptions,
  addresses?: {
    readonly advertised: RunnerAddress.RunnerAddress
    readonly listening: RunnerAddress.RunnerAddress
  },
): Layer.Layer<WorkflowEngine | SqlClient, ClusterError> => {
  const shardingConfig = {
    ...quickFailover,
    runnerAddress: Option.fromUndefinedOr(addresses?.advertised),
    runnerListenAddress: Option.fromUndefinedOr(addresses?.listening),
  }
  return ClusterWorkflowEngine.layer.pipe(
    Layer.provide(NodeClusterSocket.layer({ clientOnly: addresses === undefined, shardingConfig })),
    Layer.provideMerge(PgClient.layer({ url: typeof url === "string" ? Redacted.make(url) : url })),
    Layer.catchCause((cause) =>
      Layer.effectContext<WorkflowEngine | SqlClient, ClusterError, never>(
        Effect.fail(clusterError(Cause.squash(cause))),
      ),
    ),
  )
}
