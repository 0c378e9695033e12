/** The configured backends by name. The HTTP client loads with the first request, and closes with the scope. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Scope from "effect/Scope"
import { HttpError } from "../core/errors.ts"
import { suggestOrList } from "../core/suggest.ts"
import { isHttpUrl } from "../definition/config-file.ts"
import { expandEnvironment } from "../definition/environment.ts"
import type { Config } from "../discovery/config.ts"
import { lazyImport } from "../platform/lazy.ts"
import type { ModelShape } from "./model.ts"
import type { Transport } from "./transport.ts"

const transports = lazyImport(() => import("./transport.ts"))
const chat = lazyImport(() => import("./chat.ts"))

export interface Backends {
  readonly transport: (name: string) => Effect.Effect<Transport, HttpError>
  /** Sends each request to the backend that it names. */
  readonly model: ModelShape
}

/** `given` take precedence over the config. */
export const makeBackends = (
  config: Config,
  given: ReadonlyMap<string, ModelShape>,
): Effect.Effect<Backends, never, Scope.Scope> =>
  Effect.map(Effect.scope, (scope) => {
    const made = new Map<string, Transport>()
    const open = Effect.fnUntraced(function* (name: string) {
      const backend = config.backends.get(name)
      if (backend === undefined) {
        const hint = suggestOrList(name, [...new Set([...config.backends.keys(), ...given.keys()])])
        const message = `No backend is named "${name}" in featuresmith.yml (${hint})`
        return yield* new HttpError({ reason: "Misconfigured", message })
      }
      const expanded = expandEnvironment(backend.url)
      const url = Result.getOrElse(expanded, () => "")
      if (!isHttpUrl(url)) {
        const why = Result.isFailure(expanded)
          ? `names $${expanded.failure}, which is not set`
          : "is not an http or https URL once the environment is read"
        return yield* new HttpError({
          reason: "Misconfigured",
          message: `The url of the backend "${name}" ${why}`,
        })
      }
      const { makeTransport } = yield* transports
      const opened =
        made.get(name) ??
        (yield* Scope.provide(makeTransport({ ...backend, url }, config.secrets.redact), scope))
      made.set(name, opened)
      return opened
    })
    const transport: Backends["transport"] = (name) => {
      const known = made.get(name)
      return known ? Effect.succeed(known) : open(name)
    }
    const complete: ModelShape["complete"] = (request, onDelta) => {
      const { backend } = request
      const chosen =
        given.get(backend) ?? (backend === config.defaultBackend ? given.get("default") : undefined)
      return (
        chosen?.complete(request, onDelta) ??
        Effect.flatMap(transport(backend), (opened) =>
          Effect.flatMap(chat, ({ completeChat }) => completeChat(opened, config.limits, request, onDelta)),
        )
      )
    }
    return { transport, model: { complete } }
  })
