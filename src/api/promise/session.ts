/**
 * The project behind the Promise API, whose functions take no handle: the one piece of state that a program
 * shares. A script that calls back uses the project of its own run instead.
 */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as RcRef from "effect/RcRef"
import type { Catalog } from "../../discovery/catalog.ts"
import type { Config, ConfigError } from "../../discovery/config.ts"
import { catalogOf } from "../../discovery/discover.ts"
import { makeProject, Project, type ProjectShape } from "../../discovery/project.ts"
import { Invocation } from "../../execution/action/invocation.ts"
import type { Running, RunServices } from "../../execution/call.ts"
import { buildApplication } from "../effect/application.ts"
import { featuresLayer, type ProjectServices } from "../effect/features.ts"
import { runServicesLayer } from "../effect/services.ts"
import { isExporting, telemetry } from "../effect/telemetry.ts"
import { registeredConfig } from "./registered.ts"

/** The config's `layer`, built while calls need it. */
class Application extends Context.Service<Application, RcRef.RcRef<Context.Context<never>, ConfigError>>()(
  "featuresmith/Application",
) {}

interface OpenProject {
  readonly project: ProjectShape
  readonly runtime: ManagedRuntime.ManagedRuntime<ProjectServices | Application, never>
  calls: number
}

let session: OpenProject | undefined

// Nothing tells us that a program is done, so neither an MCP server nor a layer may stay up for long and hold it open.
const idle = "300 millis"

const closeIfDone = (old: OpenProject | undefined): void => {
  if (old && old !== session && old.calls === 0) void old.runtime.dispose()
}

export const openSession = (config: Config): OpenProject => {
  const project = makeProject(Effect.runSync(catalogOf(config)), catalogOf(config))
  const layer = Layer.effect(
    Application,
    RcRef.make({ acquire: buildApplication, idleTimeToLive: idle }),
  ).pipe(
    Layer.provideMerge(featuresLayer),
    Layer.provideMerge(runServicesLayer(new Map(), idle)),
    Layer.provideMerge(Layer.succeed(Project, project)),
  )
  const opened: OpenProject = { project, runtime: ManagedRuntime.make(layer), calls: 0 }
  const previous = session
  session = opened
  closeIfDone(previous)
  return opened
}

const currentSession = (): OpenProject => session ?? openSession(registeredConfig())

export const sessionCatalog = (): Catalog =>
  Invocation.current()?.call.catalog ?? currentSession().project.catalog()

const settle = <A, E>(exit: Exit.Exit<A, E>): A => {
  if (Exit.isSuccess(exit)) return exit.value
  throw Cause.hasInterruptsOnly(exit.cause)
    ? new Error("The calling run was interrupted")
    : Cause.squash(exit.cause)
}

const inApplication = <A, E>(
  run: Running<A, E>,
): Effect.Effect<A, E | ConfigError, RunServices | Application> =>
  Effect.scoped(
    Effect.flatMap(Application.use(RcRef.get), (services) => Effect.provideContext(run, services)),
  )

export const runInProject = async <A, E>(run: Running<A, E>): Promise<A> => {
  const invocation = Invocation.current()
  if (invocation) return settle(await invocation.join(run))
  const own = currentSession()
  own.calls++
  const served = own.project.catalog().config.layer ? inApplication(run) : run
  // An exporter that outlived the call would keep the program from ending.
  const exit = await own.runtime.runPromiseExit(isExporting() ? Effect.provide(served, telemetry) : served)
  own.calls--
  closeIfDone(own)
  return settle(exit)
}
