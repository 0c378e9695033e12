/** The services of a project, as layers. The larger ones load their code on first use. */
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import { newestCatalog, Project } from "../../discovery/project.ts"
import type { RunsShape } from "../../durable/runs.ts"
import { makeSpares } from "../../execution/action/spares.ts"
import { Executors, type RunServices } from "../../execution/call.ts"
import { runByForm } from "../../execution/executors.ts"
import { McpClients, Spares } from "../../execution/services.ts"
import { makeBackends } from "../../model/backends.ts"
import { Model, type ModelShape } from "../../model/model.ts"
import { lazyImport, onDemand, withRequire } from "../../platform/lazy.ts"
import { makeProcesses, Processes } from "../../platform/processes.ts"
import { Skills } from "../../skills/service.ts"

const mcpClients = lazyImport(() => withRequire(() => import("../../execution/mcp/client.ts")))
const skillLibrary = lazyImport(() => import("../../skills/library.ts"))
const localRuns = lazyImport(() => import("../../durable/sqlite/runs.ts"))

const configOf = Effect.map(newestCatalog, ({ config }) => config)

const processesLayer = Layer.effect(Processes, makeProcesses)

const sparesLayer = Layer.effect(
  Spares,
  Effect.gen(function* () {
    return yield* makeSpares((yield* configOf).limits.pythonSpares, yield* Processes)
  }),
)

const mcpLayer = (idle: Duration.Input): Layer.Layer<McpClients, never, Project | Processes> =>
  Layer.effect(
    McpClients,
    Effect.gen(function* () {
      const { limits, secrets } = yield* configOf
      const setting = { processes: yield* Processes, limits, redact: secrets.redact, idle }
      const clients = yield* onDemand(
        Effect.flatMap(mcpClients, ({ makeMcpClients }) => makeMcpClients(setting)),
      )
      return { toolsOf: (server) => Effect.flatMap(clients, (toolsOf) => toolsOf(server)) }
    }),
  )

/** Skill search shares the model's connections. */
const modelLayer = (given: ReadonlyMap<string, ModelShape>): Layer.Layer<Model | Skills, never, Project> =>
  Layer.effectContext(
    Effect.gen(function* () {
      const project = yield* Project
      const backends = yield* makeBackends(project.catalog().config, given)
      const library = yield* Effect.cached(
        Effect.map(skillLibrary, ({ makeLibrary }) => makeLibrary(project, backends)),
      )
      return Context.add(Context.make(Model, backends.model), Skills, {
        match: (...args) => Effect.flatMap(library, (skills) => skills.match(...args)),
        search: (...args) => Effect.flatMap(library, (skills) => skills.search(...args)),
        offer: (...args) => Effect.flatMap(library, (skills) => skills.offer(...args)),
        read: (...args) => Effect.flatMap(library, (skills) => skills.read(...args)),
        learn: (...args) => Effect.flatMap(library, (skills) => skills.learn(...args)),
        confirm: (...args) => Effect.flatMap(library, (skills) => skills.confirm(...args)),
        promote: (...args) => Effect.flatMap(library, (skills) => skills.promote(...args)),
      })
    }),
  )

/** `mcpIdle` is how long an MCP server that no run is using stays up. */
export const runServicesLayer = (
  backends: ReadonlyMap<string, ModelShape> = new Map(),
  mcpIdle: Duration.Input = Infinity,
): Layer.Layer<Exclude<RunServices, Project>, never, Project> =>
  Layer.mergeAll(
    Layer.succeed(Executors, runByForm),
    modelLayer(backends),
    sparesLayer,
    mcpLayer(mcpIdle),
  ).pipe(Layer.provideMerge(processesLayer), Layer.fresh)

/** `services` gives all that a resumed run may need, these runs among it. */
export const lazyRuns = (
  services: () => Context.Context<RunServices>,
): Effect.Effect<RunsShape, never, Scope.Scope> =>
  Effect.map(
    onDemand(Effect.flatMap(localRuns, ({ makeLocalRuns }) => makeLocalRuns(services()))),
    (local) => ({
      list: (...args) => Effect.flatMap(local, (runs) => runs.list(...args)),
      show: (...args) => Effect.flatMap(local, (runs) => runs.show(...args)),
      plan: (...args) => Effect.flatMap(local, (runs) => runs.plan(...args)),
      origin: (...args) => Effect.flatMap(local, (runs) => runs.origin(...args)),
      record: (...args) => Effect.flatMap(local, (runs) => runs.record(...args)),
      resume: (...args) => Effect.flatMap(local, (runs) => runs.resume(...args)),
      approve: (...args) => Effect.flatMap(local, (runs) => runs.approve(...args)),
      reject: (...args) => Effect.flatMap(local, (runs) => runs.reject(...args)),
      cancel: (...args) => Effect.flatMap(local, (runs) => runs.cancel(...args)),
    }),
  )
