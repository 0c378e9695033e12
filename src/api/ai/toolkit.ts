/** Features as an Effect AI `Toolkit`. */
import * as Tool from "effect/ai/Tool"
import * as Toolkit from "effect/ai/Toolkit"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { FeatureNotFound } from "../../core/errors.ts"
import type { FeatureId } from "../../core/kinds.ts"
import { messageOf } from "../../core/text.ts"
import { lookUp } from "../../discovery/catalog.ts"
import { newestCatalog } from "../../discovery/project.ts"
import type { RunServices } from "../../execution/call.ts"
import { loadFeature } from "../../execution/declared.ts"
import type { RunOptions } from "../../execution/options.ts"
import { asTool, callAsTool, forModel, wireName } from "../../execution/tool.ts"
import type { ToolSpec } from "../../model/model.ts"
import type { NeedsOf } from "../effect/binding.ts"

export type FeatureTool = Tool.Tool<
  string,
  {
    readonly parameters: typeof Schema.Unknown
    readonly success: typeof Schema.Unknown
    readonly failure: typeof Schema.String
    readonly failureMode: "return"
  }
>

export const dynamicTool = ({ name, description, parameters }: ToolSpec): FeatureTool => {
  // Strict mode would demand that every argument be required.
  return Tool.dynamic(name, {
    description,
    parameters: { ...parameters },
    success: Schema.Unknown,
    failure: Schema.String,
    failureMode: "return",
  }).annotate(Tool.Strict, false)
}

/**
 * A toolkit with its handlers, for the `toolkit` option of a `LanguageModel` call. Arguments are validated
 * as a model's are, and a failure goes back to the model as the tool's result.
 */
export const toolkit: <Chosen extends string | { readonly feature: FeatureId }>(
  features: ReadonlyArray<Chosen>,
  options?: RunOptions,
) => Effect.Effect<
  Toolkit.WithHandler<Record<string, FeatureTool>>,
  FeatureNotFound,
  RunServices | NeedsOf<Chosen>
> = Effect.fnUntraced(function* (features, options) {
  const context = yield* Effect.context<RunServices>()
  const catalog = yield* newestCatalog
  const { secrets } = catalog.config
  const tools: Array<FeatureTool> = []
  const handlers = new Map<string, (args: unknown) => Effect.Effect<unknown, string>>()
  for (const chosen of features) {
    const found = yield* lookUp(catalog, Predicate.isString(chosen) ? chosen : chosen.feature)
    const feature = yield* loadFeature(found, catalog)
    const name = wireName(feature.name, handlers, feature.kind)
    tools.push(dynamicTool({ ...asTool(feature, catalog), name }))
    handlers.set(name, (args) =>
      callAsTool(feature, args, options).pipe(
        Effect.mapError((error) => secrets.redact(messageOf(error))),
        Effect.flatMap((result) => Effect.fromResult(forModel(result, secrets))),
        Effect.provideContext(context),
      ),
    )
  }
  const kit = Toolkit.make(...tools)
  return yield* Effect.provide(kit, kit.toLayer(Object.fromEntries(handlers)))
})
