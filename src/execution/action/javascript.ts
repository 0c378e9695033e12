/** Runs JavaScript and TypeScript actions, adaptaters and cmds, in this process. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { type FeatureError, JsError } from "../../core/errors.ts"
import { formatOf } from "../../core/source.ts"
import { asText, messageOf } from "../../core/text.ts"
import type { Feature, JavaScript } from "../../definition/feature.ts"
import type { HistoryTurn } from "../../model/model.ts"
import { scriptArguments } from "../arguments.ts"
import type { Call, FeatureExecutor, Options } from "../call.ts"
import { CurrentInvocation, Invocation } from "../invocation.ts"
import { importScript } from "./loader.ts"

/** The first parameter of a script's function: its arguments by name, which can also be destructured in order. */
export type ActionArgs<Named extends object = Record<string, unknown>> = Readonly<Named> & Iterable<unknown>

/** The second parameter of a script's function. What it puts in `variables` and `params` reaches later steps. */
export interface ActionOptions extends Options {
  /** Fires when the run is interrupted, aborted or timed out. */
  readonly signal: AbortSignal
  /** Whether a model made the call. */
  readonly isToolCall: boolean
  /** For a tool: the agent that called it, and its conversation so far. */
  readonly caller: { readonly agent: string; readonly history: ReadonlyArray<HistoryTurn> } | undefined
  /** In a recorded run: the same for this step after every retry and resume. */
  readonly idempotencyKey: string | undefined
  readonly runId: string | undefined
}

/** Its own keys are the run's options, and are copied back. What belongs to this one call is on the prototype. */
class ScriptOptions {
  readonly #invocation: Invocation

  constructor(invocation: Invocation) {
    this.#invocation = invocation
    Object.assign(this, invocation.call.options)
  }

  static {
    const views: Record<string, (invocation: Invocation) => unknown> = {
      signal: ({ signal }) => signal,
      isToolCall: ({ call }) => call.caller !== undefined,
      caller: ({ call }) => call.caller,
      idempotencyKey: ({ call }) => call.journal?.idempotencyKey(),
      runId: ({ call }) => call.journal?.runId,
    }
    for (const [name, view] of Object.entries(views)) {
      Object.defineProperty(this.prototype, name, {
        get(this: ScriptOptions) {
          return view(this.#invocation)
        },
        set(this: ScriptOptions, value: unknown) {
          Object.defineProperty(this, name, { value, writable: true })
        },
      })
    }
  }
}

type Script = (args: unknown, options: unknown) => unknown

const scripts = new WeakMap<Feature, Script>()

const entryOf = (feature: Feature<JavaScript>, exported: unknown): Script => {
  const run = feature.entry === "cmd" ? Predicate.hasProperty(exported, "run") && exported.run : exported
  if (!Predicate.isFunction(run))
    throw new Error(
      `"${feature.entry === "cmd" ? "cmd.run" : feature.entry}" in ${feature.path} is not a function`,
    )
  return (args, options) => run.call(exported, args, options)
}

const jsError = ({ kind, name }: Feature, cause: unknown, { host }: Call): JsError => {
  const message = `${kind} ${name} failed: ${messageOf(cause)}`
  const masked = host.redact(message)
  return new JsError({
    feature: name,
    message: masked,
    cause: masked === message ? cause : new Error(masked),
  })
}

/** The binding's type demands that a script's Effect needs only our services, and lists what it fails with. */
const isScriptEffect = (value: unknown): value is Effect.Effect<unknown, FeatureError> =>
  Effect.isEffect(value)

const invoke = (
  script: Script,
  feature: Feature<JavaScript>,
  args: unknown,
  call: Call,
): Effect.Effect<unknown, FeatureError> =>
  Effect.withFiber((fiber) => {
    const invocation = new Invocation(call, fiber)
    const options = new ScriptOptions(invocation)
    const fail = (cause: unknown): Effect.Effect<never, JsError> => Effect.fail(jsError(feature, cause, call))

    const settle = (value: unknown): Effect.Effect<unknown, FeatureError> => {
      if (isScriptEffect(value)) {
        // Only TypeScript can tell the binding what the Effect fails with.
        const typed = formatOf(feature.path) === "typescript" ? value : Effect.catch(value, fail)
        return Effect.provideService(typed, CurrentInvocation, invocation).pipe(
          Effect.catchDefect(fail),
          Effect.onInterrupt(() => invocation.interrupt()),
          Effect.flatMap(settle),
        )
      }
      if (Predicate.isPromiseLike(value)) {
        return Effect.callback<unknown, FeatureError>((resume) => {
          value.then(
            (result) => resume(settle(result)),
            (cause) => resume(fail(cause)),
          )
          return Effect.suspend(() => invocation.interrupt())
        })
      }
      Object.assign(call.options, options)
      const reported = feature.kind === "adaptater" && Predicate.isObject(value) && value.error
      if (!reported) return Effect.succeed(value)
      return fail(Predicate.isError(reported) ? reported : Result.merge(Result.try(() => asText(reported))))
    }

    try {
      return settle(invocation.enter(() => script(args, options)))
    } catch (cause) {
      return fail(cause)
    }
  })

export const runJavaScript: FeatureExecutor<JavaScript> = (feature, args, call) => {
  const run = (script: Script): Effect.Effect<unknown, FeatureError> =>
    invoke(script, feature, scriptArguments(args), call)
  const loaded = scripts.get(feature)
  if (loaded) return run(loaded)
  return Effect.tryPromise({
    try: async () =>
      entryOf(feature, (await importScript(feature.path, call.catalog.sources))[feature.entry]),
    catch: (cause) => jsError(feature, cause, call),
  }).pipe(
    Effect.flatMap((script) => {
      scripts.set(feature, script)
      return run(script)
    }),
  )
}
