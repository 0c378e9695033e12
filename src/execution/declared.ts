/**
 * What a feature declares in code is loaded when it first runs. A run carries encoded values, so they are
 * converted only where they meet code: a function's argument and result, and what a caller gets back.
 */
import * as Effect from "effect/Effect"
import { memoize } from "effect/Function"
import { FeatureNotFound, type InvalidOutput, invalidOutput } from "../core/errors.ts"
import { keyOf } from "../core/kinds.ts"
import { InferenceResult, isInferenceResult, substanceOf } from "../core/result.ts"
import { messageOf } from "../core/text.ts"
import { callSteps, type Export, type Feature } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import type { Codec } from "../schema/codec.ts"
import { importNamed } from "./action/loader.ts"
import type { Outcome } from "./call.ts"

const withCode = async (
  feature: Feature,
  targets: ReadonlyMap<string, Feature>,
  catalog: Catalog,
): Promise<Feature> => {
  const { code = {}, tool } = feature
  const [{ codecOf }, { parametersOf }] = await Promise.all([
    import("../schema/codec.ts"),
    import("../schema/published.ts"),
  ])
  const read = async <A>(
    named: Export | undefined,
    convert: (value: unknown) => A,
  ): Promise<A | undefined> => {
    if (named === undefined) return undefined
    const value = await importNamed(named, feature.path, catalog.sources)
    try {
      return convert(value)
    } catch (cause) {
      throw new Error(
        `"${named.name}" of ${named.module || feature.path} cannot be used: ${messageOf(cause)}`,
        { cause },
      )
    }
  }
  const input = await read(code.input, (schema) => {
    const codec = codecOf(schema)
    return { codec, parameters: parametersOf(codec.json) }
  })
  const output = await read(code.output, codecOf)
  const description = (await read(code.description, String)) ?? feature.description
  return {
    ...feature,
    description,
    tool: tool && { ...tool, description: tool.description || (description ?? "") },
    parameters: input?.parameters ?? feature.parameters,
    output: output?.json ?? feature.output,
    loaded: { input: input?.codec, output, targets },
  }
}

const loaderOf = memoize((catalog: Catalog) => {
  const stepsOf = (feature: Feature): Array<Feature> =>
    callSteps(feature).flatMap(({ target }) => catalog.usable(target) ?? [])
  // A workflow's inputs may be inferred from its steps', so it is loaded with them.
  const hasCode: (feature: Feature) => boolean = memoize(
    (feature: Feature) => !feature.loaded && (feature.code !== undefined || stepsOf(feature).some(hasCode)),
  )
  const done = new WeakMap<Feature, Feature>()
  const load: (feature: Feature) => Promise<Feature> = memoize(async (feature: Feature) => {
    const steps = await Promise.all(stepsOf(feature).filter(hasCode).map(load))
    const targets = new Map(steps.map((step) => [keyOf(step), step]))
    const loaded = await withCode(feature, targets, catalog).catch((cause): Feature => {
      const fault = catalog.config.secrets.redact(messageOf(cause))
      return { ...feature, loaded: { targets, fault } }
    })
    done.set(feature, loaded)
    return loaded
  })
  return { load, known: (feature: Feature) => (hasCode(feature) ? done.get(feature) : feature) }
})

/** Goes on with the feature as a run needs it. One whose code is faulty says so in `loaded.fault`. */
export const whenLoaded = <A, E, R>(
  feature: Feature,
  catalog: Catalog,
  use: (loaded: Feature) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E, R> =>
  Effect.suspend(() => {
    const { known, load } = loaderOf(catalog)
    const loaded = known(feature)
    return loaded
      ? use(loaded)
      : Effect.flatMap(
          Effect.promise(() => load(feature)),
          use,
        )
  })

/** Its own, or that of a step, which is known before any other step has run. */
export const faultOf: (feature: Feature) => FeatureNotFound | undefined = ({ kind, name, loaded }) => {
  if (loaded?.fault === undefined) return loaded?.targets.values().map(faultOf).find(Boolean)
  const message = `The ${kind} "${name}" cannot be loaded: ${loaded.fault}`
  return new FeatureNotFound({ feature: name, kind, message, diagnostics: [] })
}

export const loadFeature = (feature: Feature, catalog: Catalog): Effect.Effect<Feature, FeatureNotFound> =>
  whenLoaded(feature, catalog, (loaded) => faultOf(loaded) ?? Effect.succeed(loaded))

/** Puts `output` in a result: for an agent within its reply, else in its place. */
const withOutput = ({ form }: Feature, result: unknown, output: unknown): unknown =>
  form === "agent" && isInferenceResult(result)
    ? new InferenceResult(Object.assign({}, result, { output }))
    : output

/** An agent's `after` steps give a result of their own. */
const codecOfResult = (feature: Feature): Codec | undefined =>
  feature.form === "agent" && feature.after.length > 0 ? undefined : feature.loaded?.output

/** Puts a result through the feature's `output` in code. An agent has done so itself. */
export const settleOutcome = (
  feature: Feature,
  given: Outcome,
  { config }: Catalog,
): Effect.Effect<Outcome, InvalidOutput> => {
  const codec = codecOfResult(feature)
  if (codec === undefined && !given.double) return Effect.succeed(given)
  const { double, ...outcome } = given
  if (codec === undefined || (feature.form === "agent" && !double)) return Effect.succeed(outcome)
  const settle = (double ? double === "code" : feature.form === "javascript")
    ? codec.fromCode
    : codec.fromData
  return Effect.mapBoth(settle(substanceOf(outcome.value)), {
    onSuccess: ({ value, decoded }) => ({
      ...outcome,
      value: withOutput(feature, outcome.value, value),
      decoded,
    }),
    onFailure: (why) => invalidOutput(feature, config.secrets.redact(why), outcome.value),
  })
}

/** A result as code that called the feature gets it. */
export const decodeResult = (
  declared: Feature | undefined,
  { value, decoded }: Outcome,
  catalog: Catalog,
): Effect.Effect<unknown, FeatureNotFound | InvalidOutput> => {
  if (!declared?.code?.output) return Effect.succeed(value)
  return Effect.flatMap(loadFeature(declared, catalog), (feature) => {
    const codec = codecOfResult(feature)
    if (codec === undefined) return Effect.succeed(value)
    const output =
      decoded && "value" in decoded
        ? Effect.succeed(decoded.value)
        : codec.decode(decoded ? decoded.from : substanceOf(value))
    return Effect.mapBoth(output, {
      onSuccess: (settled) => withOutput(feature, value, settled),
      onFailure: (why) => invalidOutput(feature, catalog.config.secrets.redact(why), value),
    })
  })
}
