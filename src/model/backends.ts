/** The configured backends by name. The HTTP client loads with the first request, and closes with the scope. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { HttpError } from "../core/errors.ts"
import { suggestOrList } from "../core/suggest.ts"
import type { Config } from "../discovery/config.ts"
import { lazyImport, onDemand } from "../platform/lazy.ts"
import type { Model } from "./model.ts"
import type { Transport } from "./transport.ts"

const transports = lazyImport(() => import("./transport.ts"))
const chat = lazyImport(() => import("./chat.ts"))

export interface Backends {
  readonly transport: (name: string) => Effect.Effect<Transport, HttpError>
  readonly model: (name: string) => Effect.Effect<Model, HttpError>
}

/** `given` take precedence over the config. One that is named `*` stands in for them all. */
export const makeBackends = (
  config: Config,
  given: ReadonlyMap<string, Model>,
  redact: (text: string) => string,
): Effect.Effect<Backends, never, Scope.Scope> =>
  Effect.map(onDemand(Effect.flatMap(transports, ({ makeHttpClient }) => makeHttpClient)), (client) => {
    const transport: Backends["transport"] = Effect.fnUntraced(function* (name) {
      const backend = config.backends.get(name)
      if (backend) return (yield* transports).makeTransport(backend, yield* client, redact)
      const hint = suggestOrList(name, [...new Set([...config.backends.keys(), ...given.keys()])])
      return yield* new HttpError({
        reason: "Misconfigured",
        message: `No backend is named "${name}" in featuresmith.yml (${hint})`,
      })
    })
    const model: Backends["model"] = Effect.fnUntraced(function* (name) {
      const chosen =
        given.get(name) ??
        (name === config.defaultBackend ? given.get("default") : undefined) ??
        given.get("*")
      return chosen ?? (yield* chat).chatModel(yield* transport(name))
    })
    return { transport, model }
  })
