/** Stand-ins for features, held to the types of their bindings. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { CallError, FeatureError } from "../../core/errors.ts"
import { type FeatureId, keyOf } from "../../core/kinds.ts"
import { type InferenceResult, replyOf, type TypedResult } from "../../core/result.ts"
import type { ConfigError } from "../../discovery/config.ts"
import { replayLayer } from "../../evals/replay.ts"
import { type Executor, Executors, plainOf } from "../../execution/call.ts"
import { Model, type ModelShape } from "../../model/model.ts"
import type { Binding, NeedsOf } from "../effect/binding.ts"
import { featuresLayer, type ProjectServices } from "../effect/features.ts"
import { type LayerOptions, openLayer } from "../effect/open.ts"
import { scriptedModel } from "./scripted-model.ts"

export interface Double<Input = unknown, Needs = never> {
  readonly "~types"?: { readonly needs: Needs }
  readonly feature: FeatureId
  /** The validated input of each call so far. */
  readonly calls: ReadonlyArray<Input>
  readonly run: (input: unknown) => Effect.Effect<unknown, FeatureError>
}

/** Replaces a feature wherever it is called: from code, as a step and as a tool. */
export const double = <Input, Result, Error, Needs, Returned>(
  { feature }: Binding<Input, Result, Error, Needs, Returned>,
  implementation: (
    input: NoInfer<Input>,
  ) => NoInfer<Returned> | Effect.Effect<NoInfer<Returned>, NoInfer<Error> | CallError>,
): Double<Input, Needs> => {
  const calls: Array<Input> = []
  const run = (input: Input): Effect.Effect<unknown, unknown> =>
    Effect.suspend(() => {
      calls.push(input)
      const result = implementation(input)
      return Effect.isEffect(result) ? (result as Effect.Effect<unknown, unknown>) : Effect.succeed(result)
    })
  // The executor validates the input against the declaration that `Input` was generated from.
  return { feature, calls, run: run as Double["run"] }
}

/** An agent's result, for a double: from its text, or from its typed output. */
export function reply(text: string): InferenceResult
export function reply<const Output>(typed: { readonly output: Output }): TypedResult<Output>
export function reply(said: string | { readonly output: unknown }): InferenceResult {
  return replyOf(said)
}

type AnyDouble = Double<unknown, unknown>

export interface TestOptions<Doubles extends AnyDouble = Double> extends Omit<
  LayerOptions,
  "backends" | "model"
> {
  /** Answers for every backend. Without it an agent fails the test, and never reaches a server. */
  readonly model?: ModelShape
  /** The name of an eval, whose recording answers in place of `model`, and of MCP servers. */
  readonly recording?: string
  readonly doubles?: ReadonlyArray<Doubles>
}

const doublesLayer = (doubles: ReadonlyArray<AnyDouble>): Layer.Layer<Executors, never, Executors> =>
  Layer.effect(
    Executors,
    Executors.useSync((real): Executor => (feature, args, call) => {
      const { run } = doubles.findLast((each) => keyOf(each.feature) === keyOf(feature)) ?? {}
      const modelSpoke = feature.form === "agent"
      return run
        ? Effect.map(run(plainOf(args)), (value) => ({ value, modelSpoke, double: "code" }))
        : real(feature, args, call)
    }),
  )

/** `Features.layer()`, with a scripted model and doubles. It stands in for the services that the doubled features need. */
export const testLayer = <Doubles extends AnyDouble = never>({
  model = scriptedModel([]),
  doubles = [],
  recording,
  ...options
}: TestOptions<Doubles> = {}): Layer.Layer<ProjectServices | NeedsOf<Doubles>, ConfigError> =>
  Layer.fresh(featuresLayer).pipe(
    Layer.provideMerge(doublesLayer(doubles)),
    Layer.provideMerge(recording === undefined ? Layer.empty : Layer.orDie(replayLayer(recording))),
    Layer.provideMerge(openLayer<never>({ ...options, model: Layer.succeed(Model, model) })),
  ) as Layer.Layer<ProjectServices | NeedsOf<Doubles>, ConfigError>
