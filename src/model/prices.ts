/** What a reply cost, and what else a catalogue of hosted models knows. */
import type { PriceCalculation } from "@pydantic/genai-prices"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { Usage } from "../core/result.ts"
import type { Backend } from "../discovery/backends.ts"
import { lazyImport } from "../platform/lazy.ts"
import { flavourOf, isLocal } from "./flavour.ts"

const catalogue = lazyImport(() => import("@pydantic/genai-prices"))

/** Nobody runs these on a machine of their own, so behind any address they are the hosted ones. */
const closedModels = /^(gpt-\d|o\d|claude-|gemini-)/

/** The catalogue takes 50 ms to load, which a local model must not pay. */
const mayBeListed = (backend: Backend, model: string | undefined): model is string =>
  model !== undefined &&
  (backend.provider !== undefined ||
    (!isLocal(flavourOf(backend)) && (backend.url.startsWith("https:") || closedModels.test(model))))

const listing = (
  backend: Backend,
  model: string | undefined,
  usage: Usage,
): Effect.Effect<PriceCalculation | undefined> => {
  if (!mayBeListed(backend, model)) return Effect.undefined
  const counted = {
    input_tokens: usage.inputTokens,
    output_tokens: usage.outputTokens,
    cache_read_tokens: usage.cachedTokens,
    cache_write_tokens: usage.cacheWriteTokens,
  }
  const providerId = backend.provider?.replace(/^@(ai-sdk\/)?|\/.*|^amazon-/g, "")
  const ways = [
    { providerApiUrl: backend.url },
    ...(providerId ? [{ providerId }] : []),
    ...(closedModels.test(model) ? [{}] : []),
  ]
  return Effect.map(catalogue, ({ calcPrice }) =>
    ways
      .values()
      .map((way) => Result.getOrUndefined(Result.try(() => calcPrice(counted, model, way))) ?? undefined)
      .find(Boolean),
  )
}

export const listedWindow = (
  backend: Backend,
  model: string | undefined,
): Effect.Effect<number | undefined> =>
  Effect.map(
    listing(backend, model, { inputTokens: 0, outputTokens: 0 }),
    (found) => found?.model.context_window,
  )

/** The server's own figure, else the config's price, else the catalogue's. */
export const withCost = (backend: Backend, model: string | undefined, usage: Usage): Effect.Effect<Usage> => {
  const { inputTokens, outputTokens, cachedTokens = 0, cacheWriteTokens = 0 } = usage
  // A server that counts no tokens has not given them away.
  if (usage.cost !== undefined || inputTokens + outputTokens === 0) return Effect.succeed(usage)
  if (backend.price === undefined)
    return Effect.map(listing(backend, model, usage), (found) =>
      found ? { ...usage, cost: found.total_price } : usage,
    )
  const { input, output, cached = input, cacheWrite = 1.25 * input } = backend.price
  const fresh = inputTokens - cachedTokens - cacheWriteTokens
  return Effect.succeed({
    ...usage,
    cost:
      (fresh * input + cachedTokens * cached + cacheWriteTokens * cacheWrite + outputTokens * output) / 1e6,
  })
}
