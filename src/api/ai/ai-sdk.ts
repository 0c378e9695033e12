/** A model of an AI SDK provider that the application has made, as a backend. */
import * as Effect from "effect/Effect"
import { defaultLimits } from "../../core/limits.ts"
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
    complete: (request, onDelta) => {
      const backend = backendOf(request.backend)
      const around = { fail: failureOf(backend, withoutCredentials), limits: defaultLimits, patience }
      return Effect.flatMap(completeWith(model, around, request, onDelta), (reply) =>
        Effect.map(withCost(backend, model.modelId, reply.usage), (usage) => ({ ...reply, usage })),
      )
    },
    windowOf: ({ backend }) => listedWindow(backendOf(backend), model.modelId),
  })
}
