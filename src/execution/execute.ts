/** The one way to run a feature: limits, validation, approval, recording and events, around its executor. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import { type InvalidInput, invalidInput, invalidOutput, limitExceeded } from "../core/errors.ts"
import { isPlainObject } from "../core/plain.ts"
import { substanceOf } from "../core/result.ts"
import { changesWorkspace, type Feature } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { noUseForThread } from "../discovery/signature.ts"
import { lazyImport } from "../platform/lazy.ts"
import { conform, conformArguments, conformText } from "../schema/validate.ts"
import { requestFor, requireApproval } from "./approval.ts"
import { type Arguments, type Call, Executors, plainOf, type Running } from "./call.ts"
import { faultOf, settleOutcome, whenLoaded } from "./declared.ts"
import { guessArguments } from "./edge/arguments.ts"
import { remembered, whenReady } from "./journal.ts"
import { observed } from "./observe.ts"

const consent = lazyImport(() => import("./workspace/consent.ts"))

/**
 * `exact` is for typed callers. `mend` also accepts slips such as `"3"` for 3. `open` also lets undeclared
 * names through, as Agent Smith's scripts and bare steps expect.
 */
export type Checking = "exact" | "mend" | "open"

export interface Order {
  readonly input: unknown
  readonly checking: Checking
  /** A person must say yes first. */
  readonly approval?: boolean | undefined
  /** The model's call, for a request of approval to name. */
  readonly toolCallId?: string | undefined
  /** Retries and time-outs, which leave out the wait for approval. */
  readonly attempts?: ((attempt: Running, call: Call) => Running) | undefined
}

export const checkInput = (
  feature: Feature,
  { input, checking }: Order,
  catalog: Catalog,
): Result.Result<Arguments, string> => {
  const parameters = catalog.inputParameters(feature)
  return checking === "exact" && parameters && (input === undefined || isPlainObject(input))
    ? Result.map(conformArguments(parameters, input ?? {}), (bound) => ({
        shape: input ? "named" : "list",
        ...bound,
      }))
    : guessArguments(feature, parameters, input, checking)
}

/** The value as the feature's `output` wants it. An agent checks its own, since it can ask the model again. */
export const checkOutput = (
  { form, output, loaded }: Feature,
  value: unknown,
): Result.Result<unknown, string> => {
  if (output === undefined || form === "agent") return Result.succeed(value)
  const printed = (form === "command" || form === "python") && Predicate.isString(value)
  // A schema in code judges for itself, and needs only a process's text read.
  if (loaded?.output && !printed) return Result.succeed(value)
  return printed ? conformText(output, value) : conform(output, substanceOf(value), { nulls: true })
}

const attempt = (feature: Feature, args: Arguments, call: Call): Running => {
  const run = Effect.withFiber((fiber): Running =>
    Context.getUnsafe(fiber.context, Executors)(feature, args, call),
  )
  const guarded = feature.form === "workflow" || feature.form === "agent" ? run : whenReady(call, run)
  if (feature.output === undefined) return guarded
  return Effect.flatMap(guarded, (outcome) => {
    const checked = checkOutput(feature, outcome.value)
    if (Result.isFailure(checked))
      return Effect.fail(
        invalidOutput(feature, call.catalog.config.secrets.redact(checked.failure), outcome.value),
      )
    return settleOutcome(feature, { ...outcome, value: checked.success }, call.catalog)
  })
}

/** The arguments with their decoded value, for a script whose `input` is a schema in code. */
export const decodeInput = (
  feature: Feature,
  args: Arguments,
  { config }: Catalog,
): Effect.Effect<Arguments, InvalidInput> => {
  const { loaded, parameters = [] } = feature
  if (loaded?.input === undefined) return Effect.succeed(args)
  const declared = Record.filter(args.named, (_, key) => parameters.some(({ name }) => name === key))
  return Effect.mapBoth(loaded.input.decode(declared), {
    onSuccess: (decoded): Arguments => ({ ...args, shape: "named", named: declared, decoded }),
    onFailure: (why) => invalidInput(feature, config.secrets.redact(why)),
  })
}

/** The arguments of an input that a person has edited. */
export const editedArguments = (
  feature: Feature,
  input: unknown,
  catalog: Catalog,
): Effect.Effect<Arguments, InvalidInput> =>
  Result.match(checkInput(feature, { input, checking: "mend" }, catalog), {
    onSuccess: (args) => decodeInput(feature, args, catalog),
    onFailure: (why) => Effect.fail(invalidInput(feature, catalog.config.secrets.redact(why))),
  })

const perform = (feature: Feature, args: Arguments, order: Order, from: string, call: Call): Running => {
  const { approval = false, toolCallId, attempts } = order
  const run = (given: Arguments, frame = call): Running => {
    const once = attempt(feature, given, frame)
    return attempts?.(once, frame) ?? once
  }
  if (!approval && !changesWorkspace(feature)) return run(args)
  const request = { ...requestFor(feature, args, from), ...(toolCallId !== undefined && { toolCallId }) }
  const edit = (input: unknown): Running<Arguments> => editedArguments(feature, input, call.catalog)
  if (changesWorkspace(feature))
    return Effect.flatMap(consent, ({ withConsent }) =>
      withConsent({ feature, args, request, alwaysAsks: approval, edit, run }, call),
    )
  return Effect.flatMap(requireApproval(request, feature, call), (verdict) =>
    verdict
      ? Effect.flatMap(edit(verdict.input), (given) =>
          Effect.map(run(given), (outcome) => ({ ...outcome, edited: plainOf(given) })),
        )
      : run(args),
  )
}

export const execute = (declared: Feature, order: Order, outer: Call): Running =>
  whenLoaded(declared, outer.catalog, (feature) => {
    const { catalog, depth, from } = outer
    const { limits, secrets } = catalog.config
    const { kind, name, description } = feature
    if (depth >= limits.depth)
      return Effect.fail(limitExceeded(limits, "depth", `${kind} ${name} is nested deeper than`))
    const checked = checkInput(feature, order, catalog)
    const args = Result.getOrUndefined(checked)
    const opening = () => ({ _tag: "CallStart", kind, description }) as const
    const work = (call: Call): Running => {
      const fault = faultOf(feature)
      if (fault) return Effect.fail(fault)
      // A run that has begun goes on under any edit.
      if (call.thread !== undefined && !catalog.signature(feature).takesThread && !call.place?.hasHistory())
        return Effect.fail(invalidInput(feature, `it ${noUseForThread}`))
      if (Result.isFailure(checked))
        return Effect.failSync(() => invalidInput(feature, secrets.redact(checked.failure)))
      return feature.loaded?.input
        ? Effect.flatMap(decodeInput(feature, checked.success, catalog), (given) =>
            perform(feature, given, order, from, call),
          )
        : perform(feature, checked.success, order, from, call)
    }
    return observed({ ...outer, from: name, depth: depth + 1 }, opening, args && plainOf(args), (call) =>
      // What has finished is kept, even where its input no longer fits the declaration.
      remembered({ _tag: "Feature", feature, input: order.input, args }, call, work(call)),
    )
  })
