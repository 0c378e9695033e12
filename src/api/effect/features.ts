/** The `Features` service: what every binding needs, and the way to features that are known only at run time. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Stream from "effect/Stream"
import type { FeatureError } from "../../core/errors.ts"
import type { Finished, RunEvent } from "../../core/events.ts"
import type { Diagnostic } from "../../core/finding.ts"
import type { Kind } from "../../core/kinds.ts"
import type { Feature } from "../../definition/feature.ts"
import type { ConfigError } from "../../discovery/config.ts"
import { indexPath } from "../../discovery/index/database.ts"
import { Project } from "../../discovery/project.ts"
import {
  type DurableError,
  type Origin,
  type ResumeOptions,
  Runs,
  type RunsShape,
} from "../../durable/runs.ts"
import { Executors, type RunServices } from "../../execution/call.ts"
import type { RunOptions } from "../../execution/options.ts"
import { McpClients, Spares } from "../../execution/services.ts"
import { DefaultTracer, runnerOn, type Target, within } from "../../execution/start.ts"
import { eventsOf } from "../../execution/stream.ts"
import { Threads } from "../../execution/threads.ts"
import { Model } from "../../model/model.ts"
import { lazyImport } from "../../platform/lazy.ts"
import { Processes } from "../../platform/processes.ts"
import { Skills } from "../../skills/service.ts"
import type { Asking } from "./ask.ts"
import { type LayerOptions, openLayer } from "./open.ts"
import { withRecordedTasks } from "./recorded-task.ts"
import { lazyRuns } from "./services.ts"

const asking = lazyImport(() => import("./ask.ts"))
const checking = lazyImport(() => import("../../discovery/diagnostics.ts"))

export interface FeatureSummary {
  readonly kind: Kind
  readonly name: string
  readonly path: string
  readonly builtin: boolean
}

export const summaryOf = ({ kind, name, path, builtin }: Feature): FeatureSummary => ({
  kind,
  name,
  path,
  builtin,
})

export interface FeaturesShape {
  /** Runs `name` or `kind/name`. The input is an object of named arguments, or an array. */
  readonly run: (
    feature: string | Target,
    input?: unknown,
    options?: RunOptions,
  ) => Effect.Effect<unknown, FeatureError>
  readonly ask: <A, Encoded>(asking: Asking<A, Encoded>) => Effect.Effect<A, FeatureError>
  readonly record: RunsShape["record"]
  /** The usable features. */
  readonly list: (kind?: Kind) => Effect.Effect<Array<FeatureSummary>>
  readonly diagnostics: Effect.Effect<Array<Diagnostic>>
  /** The feature roots, in order of precedence. */
  readonly roots: ReadonlyArray<string>
  /** The path of the SQLite index. */
  readonly index: string
}

/** All that `Features.layer()` provides. */
export type ProjectServices = Features | Runs | RunServices

/** The Effects that are one call of a feature and nothing more, so that a run of one can be resumed by its id. */
const soleCalls = new WeakMap<object, Origin>()

export const asSoleCall = <E extends object>(effect: E, origin: Origin): E => {
  soleCalls.set(effect, origin)
  return effect
}

export class Features extends Context.Service<Features, FeaturesShape>()("featuresmith/Features") {
  /** Reads the config, brings the index up to date, and owns every process and connection that runs open. */
  static layer<R = never>(
    options: LayerOptions<R> = {},
  ): Layer.Layer<ProjectServices, ConfigError, Exclude<R, RunServices>> {
    return Layer.provideMerge(Layer.fresh(featuresLayer), openLayer(options))
  }

  /** Runs a feature by a name that is known only at run time. */
  static run(
    name: string,
    input?: unknown,
    options: RunOptions = {},
  ): Effect.Effect<unknown, FeatureError, Features> {
    return asSoleCall(
      Features.use((features) => features.run(name, input, options)),
      { feature: name, input, options },
    )
  }

  /** Asks a person for a value. With no `Answers` to ask, a recorded run waits. */
  static ask<A, Encoded>(this: void, asking: Asking<A, Encoded>): Effect.Effect<A, FeatureError, Features> {
    return Features.use((features) => features.ask(asking))
  }

  /** The events of an Effect made of bindings, ending with its result. */
  static events<A, E, R>(
    this: void,
    effect: Effect.Effect<A, E, R>,
  ): Stream.Stream<RunEvent | Finished<A>, E, R> {
    return eventsOf(effect)
  }

  /** Records an Effect made of bindings. Run again under the same id, it keeps what has finished. */
  static durable(
    runId: string,
    { redo }: ResumeOptions = {},
  ): <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E | DurableError, R | Features> {
    return (effect) =>
      Features.use(({ record }) => record(runId, effect, { redo, origin: soleCalls.get(effect) }))
  }
}

const pickServices = Context.pick(
  Project,
  Executors,
  Model,
  Skills,
  Processes,
  Spares,
  McpClients,
  Threads,
  DefaultTracer,
)

/** `Features` and `Runs`, over the services that their runs use, and `Skills` that can read those runs. */
export const featuresLayer: Layer.Layer<Features | Runs | Skills, never, RunServices> = Layer.effectContext(
  Effect.gen(function* () {
    const given = pickServices(yield* Effect.context<RunServices>())
    const { catalog } = Context.get(given, Project)
    const { config } = catalog()
    const runs = yield* lazyRuns(() => all)
    const skills = Context.make(Skills, withRecordedTasks(Context.get(given, Skills), runs))
    const own: Context.Context<Features | Runs | Skills> = Context.add(
      Context.add(skills, Runs, runs),
      Features,
      {
        run: runnerOn(() => all),
        ask: (given) =>
          within(
            all,
            Effect.flatMap(asking, ({ askInCode }) => askInCode(given)),
          ),
        record: runs.record,
        roots: config.roots.map(({ path }) => path),
        index: indexPath(config),
        list: (kind) => Effect.sync(() => catalog().features(kind).map(summaryOf)),
        diagnostics: Effect.map(checking, ({ diagnosticsOf }) => diagnosticsOf(catalog())),
      },
    )
    const all = Context.merge(given, own)
    return own
  }),
)
