/** The configured backends by name, with their fallbacks and prices. Each loads with its first request. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Scope from "effect/Scope"
import { HttpError } from "../core/errors.ts"
import { suggestOrList } from "../core/suggest.ts"
import { isHttpUrl } from "../definition/config-file.ts"
import { expandEnvironment, fromEnvironment } from "../definition/environment.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { lazyImport } from "../platform/lazy.ts"
import { type Completion, type ModelRequest, type ModelShape, type OnDelta, smallestWindow } from "./model.ts"
import { overflowIn } from "./overflow.ts"
import { listedWindow, withCost } from "./prices.ts"
import { whileUnseen } from "./retry.ts"
import { bytesOfRequest, usualTokensPerByte } from "./size.ts"
import type { Transport } from "./transport.ts"

const transports = lazyImport(() => import("./transport.ts"))
const chat = lazyImport(() => import("./chat.ts"))
const providers = lazyImport(() => import("./ai-sdk/provider.ts"))

export interface Backends {
  readonly transport: (name: string) => Effect.Effect<Transport, HttpError>
  /** Sends each request to the backend that it names. */
  readonly model: ModelShape
}

/** A failure is not remembered. Of two that are made at once, the first is kept. */
const byName = <A, E>(
  make: (name: string) => Effect.Effect<A, E>,
): ((name: string) => Effect.Effect<A, E>) => {
  const made = new Map<string, Effect.Effect<A>>()
  const keep = (name: string, value: A): Effect.Effect<A> =>
    made.get(name) ?? made.set(name, Effect.succeed(value)).get(name) ?? Effect.succeed(value)
  return (name) => made.get(name) ?? Effect.flatMap(make(name), (value) => keep(name, value))
}

/** Another backend would refuse a faulty request too, and a faulty config must be seen. */
const isUnavailable = (error: unknown): error is HttpError =>
  error instanceof HttpError && error.reason !== "BadRequest" && error.reason !== "Misconfigured"

/**
 * A request was fitted to the first backend's window, and a server may cut what is too long without a word. So it is
 * refused here as a server would, and its agent sends a shorter one.
 */
const refusalOf = (request: ModelRequest, fittedTo = Infinity): HttpError | undefined => {
  const { backend, window = Infinity } = request
  const tokens = window < fittedTo ? Math.ceil(bytesOfRequest(request) * usualTokensPerByte) : 0
  if (tokens <= window) return undefined
  const message = `The request has ${tokens} tokens or so, and the fallback "${backend}" has a context window of ${window}`
  return new HttpError({ reason: "BadRequest", message })
}

/** A server that could not tell its window may since have loaded its model. */
const askAgainMillis = 30_000

/** `given` take precedence over the config. */
export const makeBackends = (
  catalog: Catalog,
  given: ReadonlyMap<string, ModelShape>,
): Effect.Effect<Backends, never, Scope.Scope> =>
  Effect.map(Effect.scope, (scope) => {
    const { config } = catalog
    const misconfigured = (message: string): HttpError => new HttpError({ reason: "Misconfigured", message })

    const transport = byName(
      Effect.fnUntraced(function* (name: string) {
        const backend = config.backends.get(name)
        if (backend === undefined) {
          const hint = suggestOrList(name, [...new Set([...config.backends.keys(), ...given.keys()])])
          return yield* misconfigured(`No backend is named "${name}" in featuresmith.yml (${hint})`)
        }
        const read = Effect.fnUntraced(function* (key: "url" | "proxy", mayBeEmpty: boolean) {
          const expanded = expandEnvironment(backend[key] ?? "")
          const url = Result.getOrUndefined(expanded)
          if (url !== undefined && (isHttpUrl(url) || (mayBeEmpty && url === ""))) return url
          const why = Result.isFailure(expanded)
            ? `names $${expanded.failure}, which is not set`
            : "is not an http or https URL once the environment is read"
          return yield* misconfigured(`The ${key} of the backend "${name}" ${why}`)
        })
        const addressed = {
          ...backend,
          url: yield* read("url", backend.provider !== undefined),
          proxy: yield* read("proxy", true),
        }
        // An older Node would go round the proxy without a word.
        if (addressed.proxy && !process.allowedNodeEnvironmentFlags.has("--use-env-proxy"))
          return yield* misconfigured(`The proxy of the backend "${name}" needs Node 22.21, or 24.5 or later`)
        return yield* Scope.provide(
          (yield* transports).makeTransport(addressed, config.secrets.redact),
          scope,
        )
      }),
    )

    const modelOf = byName(
      Effect.fnUntraced(function* (name: string) {
        const chosen = given.get(name) ?? (name === config.defaultBackend ? given.get("default") : undefined)
        if (chosen) return { model: chosen, backend: config.backends.get(name) }
        const opened = yield* transport(name)
        const { backend } = opened
        const model = backend.provider
          ? yield* (yield* providers).providerModel(opened, backend.provider, catalog)
          : (yield* chat).chatModel(opened, config.limits)
        return { model, backend }
      }),
    )

    const windows = new Map<string, { readonly tokens: number | undefined; readonly at: number }>()
    const noteWindow = (
      { backend, model }: Pick<ModelRequest, "backend" | "model">,
      tokens: number | undefined,
    ): number | undefined => {
      windows.set(`${backend}/${model}`, { tokens, at: performance.now() })
      return tokens
    }

    const windowOf: ModelShape["windowOf"] = Effect.fnUntraced(
      function* (request) {
        const known = windows.get(`${request.backend}/${request.model}`)
        if (known && (known.tokens !== undefined || performance.now() - known.at < askAgainMillis))
          return known.tokens
        const { model, backend } = yield* modelOf(request.backend)
        const served = model.windowOf && (yield* model.windowOf(request))
        return noteWindow(request, served ?? (backend && (yield* listedWindow(backend, request.model))))
      },
      Effect.orElseSucceed(() => undefined),
    )

    const completeOn = (request: ModelRequest, onDelta: OnDelta): Completion =>
      Effect.flatMap(modelOf(request.backend), ({ model, backend }) =>
        Effect.matchEffect(model.complete(request, onDelta), {
          onSuccess: (reply) =>
            backend
              ? Effect.map(withCost(backend, request.model, reply.usage), (usage) =>
                  usage === reply.usage ? reply : { ...reply, usage },
                )
              : Effect.succeed(reply),
          onFailure: (error) => {
            const stated =
              error._tag === "HttpError" ? overflowIn(error.serverMessage ?? "")?.window : undefined
            // Ollama states the window that the request itself asked for.
            if (stated && request.window === undefined) noteWindow(request, stated)
            return Effect.fail(error)
          },
        }),
      )

    const withFallbacks = (
      request: ModelRequest,
      fallback: ReadonlyArray<string>,
      onDelta: OnDelta,
    ): Completion =>
      whileUnseen(onDelta, (pass, unseen) =>
        fallback.reduce(
          (earlier: Completion, backend) =>
            Effect.catch(earlier, (error) => {
              if (!isUnavailable(error) || !unseen()) return Effect.fail(error)
              const { model, contextWindow } = config.backends.get(backend) ?? {}
              const warned = Effect.logWarning(
                `Asking "${backend}" instead. ${error.message.split("\n", 1)[0]}`,
              )
              const window = smallestWindow(request.ctx, contextWindow)
              const passed = { ...request, backend, model: fromEnvironment(model), window }
              const refusal = refusalOf(passed, request.window)
              if (refusal) return Effect.fail(refusal)
              const instead = Effect.map(completeOn(passed, pass), (reply) => ({
                ...reply,
                fallback: backend,
              }))
              return Effect.mapError(Effect.andThen(warned, instead), (next) =>
                next._tag === "HttpError" && next.reason === "Misconfigured"
                  ? misconfigured(`${next.message}\nIt was the fallback after: ${error.message}`)
                  : next,
              )
            }),
          completeOn(request, pass),
        ),
      )

    const complete: ModelShape["complete"] = (request, onDelta) => {
      const fallback = config.backends.get(request.backend)?.fallback
      return fallback?.length ? withFallbacks(request, fallback, onDelta) : completeOn(request, onDelta)
    }
    return { transport, model: { complete, windowOf } }
  })
