/** Wires a project's services together. Each is loaded on first use and ends with the scope. */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { keyOf } from "../../core/kinds.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import { redactor } from "../../discovery/secrets.ts"
import type { RunsShape } from "../../durable/runs.ts"
import type { Host } from "../../execution/call.ts"
import { execute } from "../../execution/execute.ts"
import type { Project } from "../../execution/start.ts"
import { makeBackends } from "../../model/backends.ts"
import type { Model } from "../../model/model.ts"
import { lazyImport, onDemand } from "../../platform/lazy.ts"
import { makeProcesses } from "../../platform/processes.ts"
import type { Library } from "../../skills/library.ts"

const interpreters = lazyImport(() => import("../../execution/action/interpreters.ts"))
const mcpClient = lazyImport(() => import("../../execution/mcp/client.ts"))
const skillLibrary = lazyImport(() => import("../../skills/library.ts"))
const recordedRuns = lazyImport(() => import("../../durable/runs.ts"))

export interface Engine extends Project {
  /** Looks for changed files. Runs under way keep the catalog that they have. */
  readonly refresh: Effect.Effect<Catalog>
  readonly skills: Effect.Effect<Library>
  readonly runs: Effect.Effect<RunsShape>
}

export interface EngineOptions {
  readonly catalog: Catalog
  readonly rediscover: Effect.Effect<Catalog>
  readonly models?: ReadonlyMap<string, Model>
  /** By `kind/name`. */
  readonly doubles?: ReadonlyMap<string, NonNullable<ReturnType<Host["double"]>>> | undefined
  /** How long an MCP server that no run is using stays up. Default: until the scope closes. */
  readonly mcpIdle?: Duration.Input
}

export const makeEngine: (options: EngineOptions) => Effect.Effect<Engine, never, Scope.Scope> =
  Effect.fnUntraced(function* (options) {
    const { rediscover, models = new Map(), doubles, mcpIdle: idle = Infinity } = options
    let current = options.catalog
    const { config } = current
    const catalog = (): Catalog => current
    const refresh = Effect.map(rediscover, (found) => (current = found))
    const redact = redactor([...config.backends.values()])

    const processes = yield* makeProcesses
    const backends = yield* makeBackends(config, models, redact)
    const python = yield* onDemand(
      Effect.flatMap(interpreters, ({ makeInterpreters }) => makeInterpreters(config, processes)),
    )
    const mcp = yield* onDemand(
      Effect.flatMap(mcpClient, ({ makeMcpClients }) =>
        makeMcpClients({ processes, limits: config.limits, redact, idle }),
      ),
    )
    const skills = yield* onDemand(
      Effect.map(skillLibrary, ({ makeLibrary }) => makeLibrary({ catalog, refresh, backends, redact })),
    )
    const runs = yield* onDemand(Effect.flatMap(recordedRuns, ({ makeRuns }) => makeRuns(config, redact)))

    const host: Host = {
      execute,
      processes,
      python,
      redact,
      model: backends.model,
      mcp: (server) => Effect.flatMap(mcp, (toolsOf) => toolsOf(server)),
      fittingSkills: (...query) => Effect.flatMap(skills, ({ offerFrom }) => offerFrom(...query)),
      double: (id) => doubles?.get(keyOf(id)),
    }
    return { host, catalog, refresh, skills, runs }
  })
