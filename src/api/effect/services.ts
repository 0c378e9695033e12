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
import { Threads } from "../../execution/threads.ts"
import { makeBackends } from "../../model/backends.ts"
import { Model, type ModelShape } from "../../model/model.ts"
import { forwardingTo, lazyImport, onDemand, withRequire } from "../../platform/lazy.ts"
import { makeProcesses, Processes } from "../../platform/processes.ts"
import { Skills } from "../../skills/service.ts"

const mcpClients = lazyImport(() => withRequire(() => import("../../execution/mcp/client.ts")))
const skillLibrary = lazyImport(() => import("../../skills/library.ts"))
const localRuns = lazyImport(() => import("../../durable/sqlite/runs.ts"))

const localThreads = lazyImport(() => import("../../durable/sqlite/threads.ts"))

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

const threadsLayer = Layer.effect(
  Threads,
  Effect.gen(function* () {
    const config = yield* configOf
    const local = yield* onDemand(
      Effect.flatMap(localThreads, ({ makeLocalThreads }) => makeLocalThreads(config)),
    )
    return forwardingTo(local, ["list", "read", "delete", "position", "save", "rewind"])
  }),
)

/** Skill search shares the model's connections. */
const modelLayer = (given: ReadonlyMap<string, ModelShape>): Layer.Layer<Model | Skills, never, Project> =>
  Layer.effectContext(
    Effect.gen(function* () {
      const project = yield* Project
      const backends = yield* makeBackends(project.catalog(), given)
      const library = yield* Effect.cached(
        Effect.map(skillLibrary, ({ makeLibrary }) => makeLibrary(project, backends)),
      )
      return Context.add(
        Context.make(Model, backends.model),
        Skills,
        forwardingTo(library, [
          "match",
          "search",
          "offer",
          "find",
          "load",
          "read",
          "learn",
          "confirm",
          "tasks",
          "forget",
          "promote",
        ]),
      )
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
    threadsLayer,
    mcpLayer(mcpIdle),
  ).pipe(Layer.provideMerge(processesLayer), Layer.fresh)

/** `services` gives all that a resumed run may need, these runs among it. */
export const lazyRuns = (
  services: () => Context.Context<RunServices>,
): Effect.Effect<RunsShape, never, Scope.Scope> =>
  Effect.map(onDemand(Effect.flatMap(localRuns, ({ makeLocalRuns }) => makeLocalRuns(services()))), (local) =>
    forwardingTo(local, [
      "list",
      "show",
      "plan",
      "origin",
      "record",
      "resume",
      "approve",
      "answer",
      "reject",
      "cancel",
    ]),
  )
