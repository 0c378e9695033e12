/** From a config on disk to the services that runs use. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { isError, summarize } from "../../core/finding.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import { type ConfigError, type ConfigOptions, loadConfig } from "../../discovery/config.ts"
import { catalogOf } from "../../discovery/discover.ts"
import type { EmbeddedCatalog } from "../../discovery/embedded.ts"
import { makeProject, Project } from "../../discovery/project.ts"
import type { RunServices } from "../../execution/call.ts"
import type { Model, ModelShape } from "../../model/model.ts"
import { lazyImport } from "../../platform/lazy.ts"
import { runServicesLayer } from "./services.ts"
import { telemetry } from "./telemetry.ts"

const watching = lazyImport(() => import("../../discovery/watch.ts"))
const checking = lazyImport(() => import("../../discovery/diagnostics.ts"))

export interface LayerOptions<R = never> extends ConfigOptions {
  /** The features of `features.embed.ts`, or of `discover`, in place of a config and its folders. */
  readonly catalog?: EmbeddedCatalog | Catalog | undefined
  /** Picks up added, edited and deleted features for as long as the layer lives. Broken edits are logged. */
  readonly watch?: boolean | undefined
  /** Models by backend name, over those of the config. `default` stands for the default backend. */
  readonly backends?: Readonly<Record<string, Effect.Effect<ModelShape, never, R>>> | undefined
  /** Replaces the model of every run. It is given the built-in one, to wrap. */
  readonly model?: Layer.Layer<Model, never, Model | R> | undefined
}

type OnChange = (catalog: Catalog) => Effect.Effect<unknown>

/** Logs each error once, when it appears. */
const errorLogger = (): OnChange => {
  let known = new Set<string>()
  return Effect.fnUntraced(function* (catalog) {
    const errors = new Set((yield* checking).diagnosticsOf(catalog).filter(isError).map(summarize))
    for (const error of errors.difference(known)) yield* Effect.logWarning(error)
    known = errors
  })
}

const openProject = Effect.fnUntraced(function* (options: LayerOptions<unknown>, onChange: OnChange) {
  if (options.catalog) {
    const catalog = "open" in options.catalog ? yield* options.catalog.open(options) : options.catalog
    return makeProject(catalog, Effect.succeed(catalog))
  }
  const config = yield* loadConfig(options)
  const watcher = options.watch ? yield* (yield* watching).makeWatcher : undefined
  const rediscover = catalogOf(config, { onRead: watcher?.follow })
  const project = makeProject(yield* rediscover, rediscover)
  if (watcher)
    yield* Effect.forkScoped(watcher.run(project.catalog(), Effect.tap(project.refresh, onChange)), {
      startImmediately: true,
    })
  return project
})

/** With `watch`, `onChange` hears of each new catalog. */
export const openLayer = <R>(
  options: LayerOptions<R>,
  onChange: OnChange = errorLogger(),
): Layer.Layer<RunServices, ConfigError, Exclude<R, RunServices>> => {
  const services = Layer.unwrap(
    Effect.map(Effect.all(options.backends ?? {}), (models) =>
      runServicesLayer(new Map(Object.entries(models))),
    ),
  ).pipe(Layer.provideMerge(Layer.effect(Project, openProject(options, onChange))), Layer.merge(telemetry))
  const wrapped = options.model ? Layer.provideMerge(Layer.fresh(options.model), services) : services
  return wrapped as Layer.Layer<RunServices, ConfigError, Exclude<R, RunServices>>
}
