/**
 * The project behind the Promise API, whose functions take no handle: the one piece of state that a program
 * shares. A script that calls back uses the project of its own run instead.
 */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import type { Catalog } from "../../discovery/catalog.ts"
import { type Config, loadConfig } from "../../discovery/config.ts"
import { discover } from "../../discovery/discover.ts"
import { Invocation } from "../../execution/invocation.ts"
import type { Project } from "../../execution/start.ts"
import { makeEngine } from "../effect/engine.ts"
import { Features, servicesOf } from "../effect/features.ts"
import { isExporting, telemetry } from "../effect/telemetry.ts"

interface Session {
  catalog: Catalog
  readonly runtime: ManagedRuntime.ManagedRuntime<Features, never>
  calls: number
}

let session: Session | undefined

// Nothing tells us that a program is done, so an MCP server may not stay up for long and hold it open.
const mcpIdle = "300 millis"

const closeIfDone = (old: Session | undefined): void => {
  if (old && old !== session && old.calls === 0) void old.runtime.dispose()
}

export const openSession = (config: Config): Session => {
  const rediscover = Effect.tap(discover(config), (found) => Effect.sync(() => (opened.catalog = found)))
  const catalog = Effect.runSync(discover(config))
  const layer = Layer.effectContext(Effect.map(makeEngine({ catalog, rediscover, mcpIdle }), servicesOf))
  const opened: Session = { catalog, runtime: ManagedRuntime.make(layer), calls: 0 }
  const previous = session
  session = opened
  closeIfDone(previous)
  return opened
}

const currentSession = (): Session => session ?? openSession(Effect.runSync(loadConfig()))

export const currentCatalog = (): Catalog => Invocation.current()?.call.catalog ?? currentSession().catalog

const settle = <A, E>(exit: Exit.Exit<A, E>): A => {
  if (Exit.isSuccess(exit)) return exit.value
  throw Cause.hasInterruptsOnly(exit.cause)
    ? new Error("The calling run was interrupted")
    : Cause.squash(exit.cause)
}

export const runInProject = async <A, E>(use: (project: Project) => Effect.Effect<A, E>): Promise<A> => {
  const invocation = Invocation.current()
  if (invocation)
    return settle(
      await invocation.join(use({ host: invocation.call.host, catalog: () => invocation.call.catalog })),
    )
  const own = currentSession()
  const run = Features.use(({ engine }) => use(engine))
  own.calls++
  // An exporter that outlived the call would keep the program from ending.
  const exit = await own.runtime.runPromiseExit(isExporting() ? Effect.provide(run, telemetry) : run)
  own.calls--
  closeIfDone(own)
  return settle(exit)
}
