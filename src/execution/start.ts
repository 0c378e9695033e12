/** Where a call from outside becomes an execution: a new run, or part of the run of the script that made it. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as References from "effect/References"
import * as Tracer from "effect/Tracer"
import { Aborted, type FeatureError, type FeatureNotFound } from "../core/errors.ts"
import type { FeatureId } from "../core/kinds.ts"
import type { Feature } from "../definition/feature.ts"
import { type Catalog, notFound } from "../discovery/catalog.ts"
import type { Checking, Input } from "./arguments.ts"
import type { Call, Host, Journal, Options, RunOptions } from "./call.ts"
import { CurrentListener } from "./events.ts"
import { CurrentInvocation, type Invocation } from "./invocation.ts"

/** A recorded run, and the script that began it, if one did. */
const CurrentRecording = Context.Reference<
  { readonly journal: Journal; readonly within: Invocation | undefined } | undefined
>("featuresmith/Recording", {
  defaultValue: () => undefined,
})

export const withJournal = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  journal: Journal,
): Effect.Effect<A, E, R> =>
  Effect.withFiber((fiber) =>
    Effect.provideService(effect, CurrentRecording, { journal, within: fiber.getRef(CurrentInvocation) }),
  )

export interface Project {
  readonly host: Host
  /** The newest catalog, which each new run keeps to its end. */
  readonly catalog: () => Catalog
}

export interface Terms {
  readonly checking: Checking
  /** The caller is a model or an MCP client. */
  readonly untrusted?: boolean
}

const abortion = (signal: AbortSignal): Effect.Effect<never, Aborted> =>
  Effect.callback((resume) => {
    const abort = (): void =>
      resume(Effect.fail(new Aborted({ message: "The run was aborted", cause: signal.reason })))
    if (signal.aborted) return abort()
    signal.addEventListener("abort", abort, { once: true })
    return Effect.sync(() => signal.removeEventListener("abort", abort))
  })

const optionsOf = (
  { variables, params, ...others }: Omit<RunOptions, "signal">,
  inherited: Options | undefined,
): Options => ({
  ...inherited,
  history: undefined,
  ...Object.fromEntries(Object.entries(others).filter(([, value]) => value !== undefined)),
  variables: { ...inherited?.variables, ...variables },
  params: { ...inherited?.params, ...params },
})

export const start = <A, E, R>(
  { host, catalog }: Project,
  { signal: given, ...options }: RunOptions,
  terms: Terms,
  run: (call: Call) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E | Aborted, R> =>
  Effect.withFiber((fiber): Effect.Effect<A, E | Aborted, R> => {
    const invocation = fiber.getRef(CurrentInvocation)
    const outer = invocation?.call.host === host ? invocation.call : undefined
    const recording = fiber.getRef(CurrentRecording)
    const signal = Predicate.hasProperty(given, "abort") ? given.signal : given
    if (signal?.aborted) return abortion(signal)
    const running = run({
      host,
      catalog: outer?.catalog ?? catalog(),
      options: optionsOf(options, outer?.options),
      depth: outer?.depth ?? 0,
      checking: terms.checking,
      untrusted: terms.untrusted || (outer?.untrusted ?? false),
      run: outer?.run ?? { modelSpoke: false },
      listener: fiber.getRef(CurrentListener),
      traced: fiber.getRef(Tracer.Tracer) !== Tracer.nativeTracer && fiber.getRef(References.TracerEnabled),
      journal: recording?.within === invocation ? recording?.journal : invocation?.call.journal,
    })
    return signal ? Effect.raceFirst(running, abortion(signal)) : running
  })

/** `reference` is an id, or `name` or `kind/name` as text. */
export const lookUp = (
  catalog: Catalog,
  reference: FeatureId | string,
): Effect.Effect<Feature, FeatureNotFound> => {
  const id = Predicate.isString(reference) ? catalog.identify(reference)[0] : reference
  const feature = id && catalog.usable(id)
  return feature ? Effect.succeed(feature) : Effect.fail(notFound(catalog, id ?? reference))
}

export const startFeature = (
  project: Project,
  reference: FeatureId | string,
  input: Input,
  options: RunOptions,
  terms: Terms,
): Effect.Effect<unknown, FeatureError> =>
  start(project, options, terms, (call) =>
    Effect.flatMap(lookUp(call.catalog, reference), (feature) => call.host.execute(feature, input, call)),
  )
