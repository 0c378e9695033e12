/** A model of an AI SDK provider that the application has made, as a backend. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { defaultLimits } from "../../core/limits.ts"
import { Project } from "../../discovery/project.ts"
import { withoutCredentials } from "../../discovery/secrets.ts"
import { type AiSdkModel, completeWith } from "../../model/ai-sdk/adapter.ts"
import { makerOf } from "../../model/ai-sdk/call.ts"
import { failureOf } from "../../model/failure.ts"
import type { ModelShape } from "../../model/model.ts"
import { listedWindow, withCost } from "../../model/prices.ts"
import type { Patience } from "../../model/retry.ts"

/** For the `backends` option of `Features.layer`. It is always this model, whichever an agent names. */
export const aiSdkModel = (
  model: AiSdkModel,
  patience: Pick<Patience, "retries"> = {},
): Effect.Effect<ModelShape> => {
  const backendOf = (name: string) => ({ name, url: "", provider: makerOf(model) })
  return Effect.succeed({
    complete: Effect.fnUntraced(function* (request, onDelta) {
      const config = Option.getOrUndefined(yield* Effect.serviceOption(Project))?.catalog().config
      const backend = backendOf(request.backend)
      const fail = failureOf(backend, config?.secrets.redact ?? withoutCredentials)
      const around = { fail, limits: config?.limits ?? defaultLimits, patience }
      const reply = yield* completeWith(model, around, request, onDelta)
      return { ...reply, usage: yield* withCost(backend, model.modelId, reply.usage) }
    }),
    windowOf: ({ backend }) => listedWindow(backendOf(backend), model.modelId),
  })
}
