/** The `Cluster` service: the client, with the types that bindings give it. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import type { FeatureId } from "../../core/kinds.ts"
import type { Project } from "../../discovery/project.ts"
import {
  type AwaitOptions,
  type ClusterClient,
  makeClusterClient,
  type SubmitError,
  type SubmitOptions,
} from "../../durable/cluster/client.ts"
import { type ClusterError, type ClusterOptions, databaseLayer } from "../../durable/cluster/database.ts"
import type { RunError, RunSuspended } from "../../durable/errors.ts"
import type { Binding } from "../effect/binding.ts"

/** A submitted run. It carries the type of its result, where a binding told it. */
export interface Submitted<Result = unknown> {
  readonly id: string
  readonly "~result"?: Result
}

export interface ClusterShape extends Omit<ClusterClient, "submit" | "await"> {
  readonly submit: {
    <Input, Result, Error, Needs, Returned>(
      feature: Binding<Input, Result, Error, Needs, Returned>,
      input: NoInfer<Input>,
      options?: SubmitOptions,
    ): Effect.Effect<Submitted<Result>, SubmitError>
    (feature: string, input?: unknown, options?: SubmitOptions): Effect.Effect<Submitted, SubmitError>
  }
  /** Waits for the result. A run that comes to wait for approval fails this with `RunSuspended`. */
  readonly await: <Result = unknown>(
    run: Submitted<Result> | string,
    options?: AwaitOptions,
  ) => Effect.Effect<Result, RunSuspended | RunError | ClusterError>
}

export class Cluster extends Context.Service<Cluster, ClusterShape>()("featuresmith/Cluster") {
  /** A client. It runs nothing itself, and reads the local feature files to validate what it submits. */
  static layer(options: ClusterOptions): Layer.Layer<Cluster, ClusterError, Project> {
    const make = Effect.map(makeClusterClient, (client) =>
      Cluster.of({
        ...client,
        submit: (target: string | { readonly feature: FeatureId }, input?: unknown, given?: SubmitOptions) =>
          client.submit(Predicate.isString(target) ? target : target.feature, input, given),
        await: <Result>(run: Submitted<Result> | string, options?: AwaitOptions) =>
          Effect.map(
            client.await(Predicate.isString(run) ? run : run.id, options),
            (result) => result as Result,
          ),
      }),
    )
    return Layer.provide(Layer.effect(Cluster, make), databaseLayer(options))
  }
}
