/** Runs JavaScript and TypeScript actions, adaptaters and cmds, in this process. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { type FeatureError, JsError } from "../../core/errors.ts"
import type { Named } from "../../core/plain.ts"
import { formatOf } from "../../core/source.ts"
import { messageOf, showValue } from "../../core/text.ts"
import type { Feature, JavaScript } from "../../definition/feature.ts"
import type { Call, Executor, Outcome, Running, RunServices } from "../call.ts"
import { scriptArguments } from "../edge/script-arguments.ts"
import type { JournalShape } from "../journal.ts"
import { Invocation } from "./invocation.ts"
import { importScript } from "./loader.ts"
import { afterStraggler, leaveStraggler, OnStraggler } from "./stragglers.ts"

type Script = (args: unknown, options: unknown) => unknown

const scripts = new WeakMap<Feature, Script>()

const entryOf = (feature: Feature<JavaScript>, module: Named): Script => {
  const exported = module[feature.entry]
  const unseen = (["input", "output"] as const).find(
    (part) =>
      !feature.code?.[part] &&
      (Schema.isSchema(module[part]) || Predicate.hasProperty(module[part], "~standard")),
  )
  if (unseen)
    throw new Error(
      `"${unseen}" comes from an "export *", which discovery does not follow; export it by name`,
    )
  const run = feature.entry === "cmd" ? Predicate.hasProperty(exported, "run") && exported.run : exported
  if (!Predicate.isFunction(run))
    throw new Error(
      `"${feature.entry === "cmd" ? "cmd.run" : feature.entry}" in ${feature.path} is not a function`,
    )
  return (args, options) => run.call(exported, args, options)
}

const jsError = ({ kind, name }: Feature, cause: unknown, { catalog }: Call): JsError => {
  const message = `${kind} ${name} failed: ${messageOf(cause)}`
  const masked = catalog.config.secrets.redact(message)
  return new JsError({
    feature: name,
    message: masked,
    cause: masked === message ? cause : new Error(masked),
  })
}

/** For Agent Smith's wording of an error, which quotes them. They are no field, since errors are stored and logged. */
export const argumentsOfFailed: WeakMap<JsError, unknown> = new WeakMap()

const calledWith = (args: unknown, error: JsError): JsError => {
  argumentsOfFailed.set(error, args)
  return error
}

/** The binding's type lists what a script's Effect needs, and what it fails with. */
const isScriptEffect = (value: unknown): value is Effect.Effect<unknown, FeatureError> =>
  Effect.isEffect(value)

const invoke = (
  script: Script,
  feature: Feature<JavaScript>,
  args: unknown,
  call: Call,
  journal?: JournalShape,
): Running =>
  Effect.withFiber((fiber) => {
    const invocation = new Invocation(call, journal, fiber)
    const fail = (cause: unknown): Effect.Effect<never, JsError> =>
      invocation.defect ?? Effect.fail(calledWith(args, jsError(feature, cause, call)))

    const settle = (value: unknown): Running => {
      if (isScriptEffect(value)) {
        // Only TypeScript can tell the binding what the Effect fails with.
        const typed = formatOf(feature.path) === "typescript" ? value : Effect.catch(value, fail)
        return invocation.adopt(Effect.scoped(typed)).pipe(
          Effect.onInterrupt(() => invocation.interrupt()),
          Effect.flatMap(settle),
        )
      }
      if (Predicate.isPromiseLike(value)) {
        const promise = Promise.resolve(value)
        const late = (result: unknown): Running | undefined =>
          invocation.mayKnowOfInterruption || Effect.isEffect(result) ? undefined : settle(result)
        return Effect.callback<Outcome, FeatureError, RunServices>((resume) => {
          promise.then(
            (result) => resume(Effect.suspend(() => settle(result))),
            (cause) => resume(fail(cause)),
          )
          return Effect.suspend(() => {
            const ending = promise.then(late).catch(() => undefined)
            fiber.getRef(OnStraggler)(ending)
            if (call.place) leaveStraggler(call.place.key(), ending)
            return invocation.interrupt()
          })
        })
      }
      if (invocation.defect) return invocation.defect
      const reported = feature.kind === "adaptater" && Predicate.isObject(value) && value.error
      if (!reported) return Effect.succeed(invocation.outcome(value))
      return fail(Predicate.isError(reported) ? reported : showValue(reported))
    }

    try {
      return settle(invocation.enter(() => script(args, invocation.scriptOptions)))
    } catch (cause) {
      return fail(cause)
    }
  })

export const runJavaScript: Executor<JavaScript> = (feature, args, call) => {
  const run = (script: Script): Running => {
    const given = feature.loaded?.input ? args.decoded : scriptArguments(args)
    return call.place
      ? afterStraggler(
          call,
          call.place.script((journal) => invoke(script, feature, given, call, journal)),
        )
      : invoke(script, feature, given, call)
  }
  const loaded = scripts.get(feature)
  if (loaded) return run(loaded)
  return Effect.tryPromise({
    try: async () => entryOf(feature, await importScript(feature.path, call.catalog.sources)),
    catch: (cause) => jsError(feature, cause, call),
  }).pipe(
    Effect.flatMap((script) => {
      scripts.set(feature, script)
      return run(script)
    }),
  )
}
