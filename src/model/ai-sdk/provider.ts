/** A backend with `provider:`, whose package is the project's own. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import { pathToFileURL } from "node:url"
import type { HttpError } from "../../core/errors.ts"
import { messageOf } from "../../core/text.ts"
import { fromEnvironment } from "../../definition/environment.ts"
import { packageOf } from "../../discovery/backends.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import { withRequire } from "../../platform/lazy.ts"
import type { ModelShape } from "../model.ts"
import type { Transport } from "../transport.ts"
import { type AiSdkModel, completeWith } from "./adapter.ts"
import { fetchOver } from "./fetch.ts"

type Factory = (settings: object) => { readonly languageModel: (id: string) => AiSdkModel }

const factoryIn = async (name: string, { sources, config }: Catalog): Promise<Factory> => {
  const path = Result.getOrThrowWith(
    sources.resolve(name, config.file),
    () => new Error(`it needs its package: npm install ${name}`),
  )
  const exported: Readonly<Record<string, unknown>> = await (sources.bundle
    ? withRequire(async () => sources.bundle?.importModule(path))
    : import(pathToFileURL(path).href))
  const factories = Object.keys(exported).filter(
    (key) => /^create[A-Z]/.test(key) && Predicate.isFunction(exported[key]),
  )
  const letters = name.toLowerCase().replace(/[^a-z]/g, "")
  const chosen =
    factories.find((key) => letters.endsWith(key.slice("create".length).toLowerCase())) ?? factories[0]
  if (chosen === undefined) throw new Error(`${name} is not an AI SDK provider`)
  return exported[chosen] as Factory
}

export const providerModel = (
  transport: Transport,
  provider: string,
  catalog: Catalog,
): Effect.Effect<ModelShape, HttpError> => {
  const { backend, fail, credentials } = transport
  const misconfigured = (cause: unknown): HttpError => fail("Misconfigured", { said: messageOf(cause) })
  const around = { fail, limits: catalog.config.limits, patience: backend }
  const fetch = fetchOver(transport)
  return Effect.map(
    Effect.tryPromise({ try: () => factoryIn(packageOf(provider), catalog), catch: misconfigured }),
    (create) => ({
      complete: Effect.fnUntraced(function* (request, onDelta) {
        const id = request.model
        if (id === undefined)
          return yield* misconfigured('no model is named: give the backend or the agent a "model"')
        const settings = {
          ...(yield* Effect.fromResult(credentials(id))),
          baseURL: backend.url || undefined,
          fetch,
          ...Record.map(backend.options ?? {}, (value) =>
            Predicate.isString(value) ? fromEnvironment(value) : value,
          ),
        }
        const model = yield* Effect.try({
          try: () => create(settings).languageModel(id),
          catch: misconfigured,
        })
        return yield* completeWith(model, around, request, onDelta)
      }),
    }),
  )
}
