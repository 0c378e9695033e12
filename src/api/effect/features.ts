/** The `Features` service: what every binding needs, and the way to features that are known only at run time. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import type { FeatureError } from "../../core/errors.ts"
import { type Diagnostic, isError, summarize } from "../../core/finding.ts"
import type { Kind } from "../../core/kinds.ts"
import type { Feature } from "../../definition/feature.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import { type ConfigError, type ConfigOptions, loadConfig } from "../../discovery/config.ts"
import { discover } from "../../discovery/discover.ts"
import { indexPath } from "../../discovery/index/database.ts"
import type { RunError, RunSuspended } from "../../durable/store.ts"
import type { RunOptions } from "../../execution/call.ts"
import type { Finished, RunEvent } from "../../execution/events.ts"
import { startFeature } from "../../execution/start.ts"
import { events } from "../../execution/stream.ts"
import type { Model } from "../../model/model.ts"
import type { StorageError } from "../../platform/files.ts"
import { lazyImport } from "../../platform/lazy.ts"
import { Skills } from "../../skills/service.ts"
import { type Engine, type EngineOptions, makeEngine } from "./engine.ts"
import { telemetry } from "./telemetry.ts"

const watching = lazyImport(() => import("../../discovery/watch.ts"))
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

export interface LayerOptions<R = never> extends ConfigOptions {
  /** Picks up added, edited and deleted features for as long as the layer lives. Broken edits are logged. */
  readonly watch?: boolean | undefined
  /** Models by backend name, over those of the config. `default` stands for the default backend. */
  readonly backends?: Readonly<Record<string, Effect.Effect<Model, never, R>>> | undefined
}

export interface FeaturesShape {
  /** Runs `name` or `kind/name`. The input is an object of named arguments, or an array. */
  readonly run: (name: string, input?: unknown, options?: RunOptions) => Effect.Effect<unknown, FeatureError>
  /** The usable features. */
  readonly list: (kind?: Kind) => Effect.Effect<Array<FeatureSummary>>
  readonly diagnostics: Effect.Effect<Array<Diagnostic>>
  /** The feature roots, in order of precedence. */
  readonly roots: ReadonlyArray<string>
  /** The path of the SQLite index. */
  readonly index: string
  /** Not for applications: what bindings and the other entry points are built on. */
  readonly engine: Engine
}

export class Features extends Context.Service<Features, FeaturesShape>()("featuresmith/Features") {
  /** Reads the config, brings the index up to date, and owns every process and connection that runs open. */
  static layer<R = never>(options: LayerOptions<R> = {}): Layer.Layer<Features | Skills, ConfigError, R> {
    return projectLayer(options)
  }

  /** Runs a feature by a name that is known only at run time. */
  static run(
    name: string,
    input?: unknown,
    options?: RunOptions,
  ): Effect.Effect<unknown, FeatureError, Features> {
    return Features.use((features) => features.run(name, input, options))
  }

  /** The events of an Effect made of bindings, ending with its result. */
  static events<A, E, R>(
    this: void,
    effect: Effect.Effect<A, E, R>,
  ): Stream.Stream<RunEvent | Finished<A>, E, R> {
    return events(effect)
  }

  /** Records an Effect made of bindings. Run again under the same id, it reuses what has finished. */
  static durable(
    runId: string,
  ): <A, E, R>(
    effect: Effect.Effect<A, E, R>,
  ) => Effect.Effect<A, E | RunSuspended | RunError | StorageError, R | Features> {
    return (effect) =>
      Features.use(({ engine }) => Effect.flatMap(engine.runs, (runs) => runs.record(runId, effect)))
  }
}

export const servicesOf = (engine: Engine): Context.Context<Features | Skills> =>
  Context.make(Features, {
    engine,
    roots: engine.catalog().config.roots.map(({ path }) => path),
    index: indexPath(engine.catalog().config),
    run: (name, input, options = {}) => startFeature(engine, name, input, options, { checking: "mend" }),
    list: (kind) => Effect.sync(() => engine.catalog().features(kind).map(summaryOf)),
    diagnostics: Effect.map(checking, ({ diagnosticsOf }) => diagnosticsOf(engine.catalog())),
  }).pipe(
    Context.add(Skills, {
      match: (...args) => Effect.flatMap(engine.skills, (skills) => skills.match(...args)),
      search: (...args) => Effect.flatMap(engine.skills, (skills) => skills.search(...args)),
      offer: (...args) => Effect.flatMap(engine.skills, (skills) => skills.offer(...args)),
      read: (...args) => Effect.flatMap(engine.skills, (skills) => skills.read(...args)),
      learn: (...args) => Effect.flatMap(engine.skills, (skills) => skills.learn(...args)),
      confirm: (...args) => Effect.flatMap(engine.skills, (skills) => skills.confirm(...args)),
      promote: (...args) => Effect.flatMap(engine.skills, (skills) => skills.promote(...args)),
    }),
  )

/** Logs each error once, when it appears. */
const errorLogger = (): ((catalog: Catalog) => Effect.Effect<void>) => {
  let known = new Set<string>()
  return Effect.fnUntraced(function* (catalog) {
    const errors = new Set((yield* checking).diagnosticsOf(catalog).filter(isError).map(summarize))
    for (const error of errors.difference(known)) yield* Effect.logWarning(error)
    known = errors
  })
}

export interface Internals {
  readonly doubles?: EngineOptions["doubles"]
  /** With `watch`, hears of each new catalog. */
  readonly onChange?: (catalog: Catalog) => Effect.Effect<unknown>
}

const open: <R>(
  options: LayerOptions<R>,
  internals: Internals,
) => Effect.Effect<Engine, ConfigError, R | Scope.Scope> = Effect.fnUntraced(function* (
  options,
  { doubles, onChange = errorLogger() },
) {
  const config = yield* loadConfig(options)
  const watcher = options.watch ? yield* (yield* watching).makeWatcher : undefined
  const rediscover = discover(config, { onRead: watcher?.follow })
  const models = new Map(Object.entries(yield* Effect.all(options.backends ?? {})))
  const engine = yield* makeEngine({ catalog: yield* rediscover, rediscover, models, doubles })
  if (watcher)
    yield* Effect.forkScoped(watcher.run(engine.catalog(), Effect.tap(engine.refresh, onChange)), {
      startImmediately: true,
    })
  return engine
})

export const projectLayer = <R>(
  options: LayerOptions<R>,
  internals: Internals = {},
): Layer.Layer<Features | Skills, ConfigError, R> =>
  Layer.merge(Layer.effectContext(Effect.map(open(options, internals), servicesOf)), telemetry)
