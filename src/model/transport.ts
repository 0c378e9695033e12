/** What every protocol of a backend shares: its credentials, its failures and its connections. */
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import type { HttpError } from "../core/errors.ts"
import type { Named } from "../core/plain.ts"
import { messageOf, parseJson } from "../core/text.ts"
import { expandEnvironment } from "../definition/environment.ts"
import type { Backend } from "../discovery/backends.ts"
import { onFirstUse } from "../platform/libraries.ts"
import { type Connections, makeConnections } from "./connections.ts"
import { type Fail, failureOf } from "./failure.ts"
import { type Appetite, makeSender } from "./wire.ts"

export interface Credentials {
  readonly apiKey: string | undefined
  readonly headers: Readonly<Record<string, string>>
}

export interface Transport {
  readonly backend: Backend
  readonly fail: Fail
  readonly connections: Connections
  /** As the environment has them now. */
  readonly credentials: (model: unknown) => Result.Result<Credentials, HttpError>
  /** Hands each piece of a 2xx response's body to `read`. Without a body, it is a GET. */
  readonly send: (
    path: string,
    body: Named | undefined,
    read: (text: string) => Appetite,
  ) => Effect.Effect<void, HttpError>
  /** What the server says of itself there, or `undefined` if it does not say so at once. */
  readonly probe: (path: string) => Effect.Effect<unknown>
}

/** Throws what is wrong with the setting. */
const headerValue = (setting: string, written: Redacted.Redacted): string => {
  const value = Result.getOrThrowWith(
    expandEnvironment(Redacted.value(written)),
    (unset) => new Error(`its ${setting} names $${unset}, which is not set`),
  )
  if (/[^ -~]/.test(value)) throw new Error(`its ${setting} holds characters that no header can`)
  return value
}

const credentialsOf = ({ apiKey, headers = {} }: Backend, model: unknown): Credentials => {
  const unset = Result.getOrUndefined(Result.flip(expandEnvironment(String(model))))
  if (unset) throw new Error(`the model names $${unset}, which is not set`)
  return {
    apiKey: (apiKey && headerValue("apiKey", apiKey)) || undefined,
    headers: Record.mapEntries(headers, (value, name) => [
      name.toLowerCase(),
      headerValue(`header ${name}`, value),
    ]),
  }
}

export const makeTransport = (
  backend: Backend,
  redact: (text: string) => string,
): Effect.Effect<Transport, never, Scope.Scope> =>
  Effect.map(makeConnections(backend), (connections) => {
    const fail = failureOf(backend, redact)
    const sender = onFirstUse(() => makeSender(backend, connections, fail))
    const credentials: Transport["credentials"] = (model) =>
      Result.try({
        try: () => credentialsOf(backend, model),
        catch: (cause) => fail("Misconfigured", { said: messageOf(cause) }),
      })

    const send: Transport["send"] = (path, body, read) =>
      Effect.suspend(() => {
        const given = credentials(body?.model)
        if (Result.isFailure(given)) return Effect.fail(given.failure)
        const { apiKey, headers } = given.success
        const json = Result.try(() => body && JSON.stringify(body))
        return Result.isSuccess(json)
          ? sender()(
              {
                path,
                json: json.success,
                headers: apiKey ? { authorization: `Bearer ${apiKey}`, ...headers } : headers,
              },
              read,
            )
          : Effect.fail(
              fail("BadRequest", { said: `it cannot be written as JSON: ${messageOf(json.failure)}` }),
            )
      })

    const probe: Transport["probe"] = (path) =>
      Effect.suspend(() => {
        let text = ""
        return send(path, undefined, (piece) => ((text += piece).length < 2 ** 24 ? "more" : "stop")).pipe(
          Effect.timeout("2 seconds"),
          Effect.match({
            onFailure: () => undefined,
            onSuccess: () => Result.getOrUndefined(parseJson(text)),
          }),
        )
      })

    return { backend, fail, connections, credentials, send, probe }
  })
