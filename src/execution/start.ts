/** Where a call from outside becomes an execution: a new run, or part of the run of the script that made it. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as References from "effect/References"
import * as Schema from "effect/Schema"
import * as Tracer from "effect/Tracer"
import {
  Aborted,
  BudgetExceeded,
  chainOf,
  type FeatureError,
  type FeatureNotFound,
  invalidInput,
  StaleBinding,
} from "../core/errors.ts"
import type { FeatureId } from "../core/kinds.ts"
import { Message } from "../core/message.ts"
import type { Feature } from "../definition/feature.ts"
import { type Catalog, lookUp } from "../discovery/catalog.ts"
import { Project } from "../discovery/project.ts"
import { lazyImport } from "../platform/lazy.ts"
import { CurrentInvocation, type Invocation } from "./action/invocation.ts"
import type { Call, Outcome, Running, RunServices } from "./call.ts"
import { decodeResult } from "./declared.ts"
import { type Checking, execute } from "./execute.ts"
import { type CodeCall, Journal, type Place } from "./journal.ts"
import { type Budget, isBudget, Meter, SharedMeter } from "./meter.ts"
import { bothListeners, CurrentListener } from "./observe.ts"
import { optionsFor, type RunOptions } from "./options.ts"

/** The exporter that the `OTEL_*` variables ask for. An application's own tracer goes before it. */
export const DefaultTracer: Context.Reference<Tracer.Tracer | undefined> = Context.Reference<
  Tracer.Tracer | undefined
>("featuresmith/DefaultTracer", { defaultValue: () => undefined })

const spans = lazyImport(() => import("./spans.ts"))

export interface Target extends FeatureId {
  /** From a generated binding, which types its input. */
  readonly signature?: string
  /** One that is not in the catalog. */
  readonly loaded?: Feature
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

const abortable = (run: Running, given: RunOptions["signal"]): Running => {
  const signal = Predicate.hasProperty(given, "abort") ? given.signal : given
  if (signal === undefined) return run
  return Effect.suspend(() => (signal.aborted ? abortion(signal) : Effect.raceFirst(run, abortion(signal))))
}

/** Runs `run` in the frame of a call from code. */
export const start = <A, E>(
  options: Omit<RunOptions, "signal">,
  untrusted: boolean,
  run: (call: Call, script: Invocation | undefined) => Running<A, E>,
): Running<A, E> =>
  Effect.withFiber((fiber) => {
    const project = Context.getUnsafe(fiber.context, Project)
    const invocation = fiber.getRef(CurrentInvocation)
    const script = invocation?.project === project ? invocation : undefined
    const outer = script?.call
    const call: Call = {
      catalog: outer?.catalog ?? project.catalog(),
      options: optionsFor(options, script?.options()),
      from: outer?.from ?? "",
      depth: outer?.depth ?? 0,
      id: outer?.id,
      parentId: outer?.parentId,
      listener: bothListeners(fiber.getRef(CurrentListener), fiber.getRef(Journal)?.listener),
      spanOf: undefined,
      place: outer?.place,
      meter: outer?.meter ?? fiber.getRef(SharedMeter),
      thread: options.thread,
      untrusted: untrusted || (outer?.untrusted ?? false),
      modelSpoke: script?.modelSpoke ?? false,
      vouched: undefined,
      passesOn: false,
      hasAttachment: false,
      stated: options.variables,
      caller: undefined,
    }
    return run(call, script)
  })

const traced = (call: Call, run: (call: Call) => Running): Running =>
  Effect.withFiber((fiber) => {
    const own = fiber.getRef(Tracer.Tracer)
    const tracer = own === Tracer.nativeTracer ? fiber.getRef(DefaultTracer) : own
    if (tracer === undefined || !fiber.getRef(References.TracerEnabled)) return run(call)
    const context = Context.add(fiber.context, Tracer.Tracer, tracer)
    return Effect.flatMap(spans, ({ spansFor }) => {
      const { listener, spanOf } = spansFor(context, call.place?.runId, call.catalog.config.secrets)
      return Effect.withTracer(
        run({ ...call, listener: bothListeners(call.listener, listener), spanOf }),
        tracer,
      )
    })
  })

const find = (
  target: Target | string,
  catalog: Catalog,
): Effect.Effect<Feature, FeatureNotFound | StaleBinding> => {
  if (Predicate.isString(target)) return lookUp(catalog, target)
  const { kind, name, signature, loaded } = target
  if (loaded) return Effect.succeed(loaded)
  return Effect.flatMap(lookUp(catalog, target), (feature) => {
    if (signature === undefined || signature === catalog.signatureHash(feature))
      return Effect.succeed(feature)
    const message = `The ${kind} "${name}" has changed its signature since the bindings were generated; run \`featuresmith codegen\``
    return Effect.fail(new StaleBinding({ feature: name, message }))
  })
}

const isHistory = Schema.is(Schema.Array(Message))
const notHistory =
  '"history" must be a list of messages, as a result holds; toMessages of featuresmith/promise converts a list of turns'

/** What a name stands for, whether or not there is such a feature. */
export const idOf = (target: FeatureId | string, catalog: Catalog): FeatureId =>
  Predicate.isString(target) ? (catalog.identify(target)[0] ?? { kind: "action", name: target }) : target

const faultIn = ({ history, thread, budget }: RunOptions): string | undefined => {
  if (history !== undefined && !isHistory(history)) return notHistory
  if (history !== undefined && thread !== undefined) return 'a call has either "history" or a "thread"'
  if (budget !== undefined && !isBudget(budget))
    return '"budget" takes "tokens" and "cost", each a number that is not negative'
  return undefined
}

/** Whatever has wrapped it on its way out, the call that set the budget fails with it. */
const withBudget = (budget: Budget, call: Call, run: (call: Call) => Running): Running => {
  // A script that is redone begins its own budgets anew, but what the run has spent stays spent.
  const meter = new Meter(call.meter, call.place?.kept("budget", call.depth === 0), budget)
  return Effect.mapError(
    run({ ...call, meter }),
    (error) => chainOf(error).find((link) => link instanceof BudgetExceeded) ?? error,
  )
}

/** Gives a call that code makes its place in the recorded run, if there is one. */
export const enter = (
  made: CodeCall,
  script: Invocation | undefined,
  at: (place: Place | undefined) => Running,
): Running => {
  const entered = Effect.withFiber((fiber) => fiber.getRef(Journal)?.enter(made, at) ?? at(undefined))
  return script?.hearing(made.feature, entered) ?? entered
}

const started = <A>(
  target: Target | string,
  input: unknown,
  { signal, ...options }: RunOptions,
  { checking, untrusted = false }: Terms,
  finish: (outcome: Outcome, id: FeatureId, catalog: Catalog) => Running<A>,
): Running<A> =>
  start(options, untrusted, (outer, script) => {
    const id = idOf(target, outer.catalog)
    const fault = faultIn(options)
    if (fault) return Effect.fail(invalidInput(id, fault))
    const at = (place: Place | undefined): Running => {
      const run = Effect.flatMap(find(target, outer.catalog), (feature) => {
        const executed = (call: Call): Running => execute(feature, { input, checking }, call)
        return traced({ ...outer, place }, (call) =>
          options.budget ? withBudget(options.budget, call, executed) : executed(call),
        )
      })
      return abortable(run, signal)
    }
    return Effect.flatMap(enter({ feature: id, input, options }, script, at), (outcome) =>
      finish(outcome, id, outer.catalog),
    )
  })

type Start<A> = (target: Target | string, input: unknown, options: RunOptions, terms: Terms) => Running<A>

/** For code, which gets the result decoded. */
export const startFeature: Start<unknown> = (...args) =>
  started(...args, (outcome, id, catalog) => decodeResult(catalog.usable(id), outcome, catalog))

/** For a result that is to be printed, stored or shown to a model. */
export const startOutcome: Start<Outcome> = (...args) => started(...args, Effect.succeed)

/** `Features.run`. A caller that has only that service in its context gets the others from `services`. */
export const runnerOn =
  (services: () => Context.Context<RunServices>) =>
  (
    target: Target | string,
    input?: unknown,
    options: RunOptions = {},
  ): Effect.Effect<unknown, FeatureError> => {
    const typed = !Predicate.isString(target) && target.signature !== undefined
    return within(services(), startFeature(target, input, options, { checking: typed ? "exact" : "mend" }))
  }

/** The caller's own services, such as a wrapped `Model`, are kept if they are of the same project. */
export const within = <A, E, R, Services>(
  services: Context.Context<Services | Project>,
  effect: Effect.Effect<A, E, R>,
): Effect.Effect<A, E, Exclude<R, Services | Project>> =>
  Effect.withFiber((fiber) =>
    Context.getOrUndefined(fiber.context, Project) === Context.get(services, Project)
      ? (effect as Effect.Effect<A, E>)
      : Effect.provideContext(effect, services),
  )
