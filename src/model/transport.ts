/** Posting JSON to a backend: the key, the failures and the retries that chat and embeddings share. */
import * as NodeHttpClient from "@effect/platform-node/NodeHttpClient"
import * as Effect from "effect/Effect"
import * as HttpBody from "effect/http/HttpBody"
import * as HttpClient from "effect/http/HttpClient"
import * as HttpClientRequest from "effect/http/HttpClientRequest"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import { HttpError } from "../core/errors.ts"
import type { Named } from "../core/plain.ts"
import { messageOf } from "../core/text.ts"
import { variableIn } from "../definition/environment.ts"
import type { Backend } from "../discovery/config.ts"
import { apiKeyOf } from "../discovery/secrets.ts"
import { rootCause } from "../platform/files.ts"
import { millisOf } from "../schema/decode.ts"
import { type Fail, failureOf, reasonFor, serverMessageOf } from "./failure.ts"

/** On `node:http`, which has no time-outs of its own; `fetch` gives a slow model five minutes. */
export const makeHttpClient: Effect.Effect<HttpClient.HttpClient, never, Scope.Scope> =
  Effect.provideServiceEffect(
    NodeHttpClient.makeNodeHttp,
    NodeHttpClient.HttpAgent,
    NodeHttpClient.makeAgent({ keepAlive: true }),
  )

export interface Transport {
  readonly backend: Backend
  readonly fail: Fail
  /** A 2xx response, whose body can be read until the scope closes. */
  readonly post: (path: string, body: Named) => Effect.Effect<HttpClientResponse, HttpError, Scope.Scope>
  /** Fails once the backend's `timeout` has passed since `heard` was last called. */
  readonly patiently: <A, E, R>(
    exchange: (heard: () => void) => Effect.Effect<A, E, R>,
  ) => Effect.Effect<A, E | HttpError, R>
  /** Tries again after a passing failure, for as long as `unseen` says that the caller has had no output. */
  readonly retrying: <A, E>(attempt: Effect.Effect<A, E>, unseen?: () => boolean) => Effect.Effect<A, E>
}

const passing = new Set(["RateLimited", "BadGateway", "ServerError", "Unreachable"])
/** A local model on a processor can take many minutes over a long prompt. */
const defaultSilenceMillis = 30 * 60_000
const longestWaitMillis = 120_000
const longestErrorBody = 64 * 1024

const backOff = Schedule.min([Schedule.exponential("250 millis"), Schedule.spaced(longestWaitMillis)]).pipe(
  Schedule.jittered,
  Schedule.modifyDelay(({ input, duration }) =>
    Effect.succeed((input instanceof HttpError ? input.retryAfter : undefined) ?? duration),
  ),
)

const millisUntil = (retryAfter: string | undefined): number | undefined => {
  const millis = /^\d+(\.\d+)?$/.test(retryAfter ?? "")
    ? Number(retryAfter) * 1000
    : Date.parse(retryAfter ?? "") - Date.now()
  return Number.isNaN(millis) ? undefined : Math.max(0, millis)
}

export const causeText = (error: unknown): string => {
  const cause = rootCause(error)
  return Predicate.hasProperty(cause, "errors") && Array.isArray(cause.errors)
    ? cause.errors.map(messageOf).join("; ")
    : messageOf(cause)
}

export const makeTransport = (
  backend: Backend,
  client: HttpClient.HttpClient,
  redact: (text: string) => string,
): Transport => {
  const fail = failureOf(backend, redact)
  // Unscoped responses are tracked by a FinalizationRegistry, which keeps each alive until a full collection.
  const scoped = HttpClient.withScope(client)
  const timeout = millisOf(backend.timeout) ?? defaultSilenceMillis
  const [base = "", query] = backend.url.split("?")

  const patiently: Transport["patiently"] = (exchange) =>
    Effect.suspend(() => {
      let timer: NodeJS.Timeout | undefined
      const silence = Effect.callback<never, HttpError>((resume) => {
        timer = setTimeout(() => resume(Effect.fail(fail("Silent"))), Math.min(timeout, 2 ** 31 - 1))
        return Effect.sync(() => clearTimeout(timer))
      })
      return Effect.raceFirst(
        silence,
        exchange(() => timer?.refresh()),
      )
    })

  const refusal = Effect.fnUntraced(function* ({ status, headers, stream }: HttpClientResponse) {
    let body = ""
    const read = Stream.runForEachWhile(Stream.decodeText(stream), (text) =>
      Effect.succeed((body += text).length < longestErrorBody),
    )
    yield* Effect.ignore(Effect.timeout(read, "5 seconds"))
    // A redirect is not followed, since it would take the key along.
    const said = headers.location ? `it redirects to ${headers.location}` : serverMessageOf(body)
    return yield* fail(reasonFor(status), { status, said, retryAfter: millisUntil(headers["retry-after"]) })
  })

  const post: Transport["post"] = (path, body) =>
    Effect.suspend(() => {
      const key = apiKeyOf(backend.apiKey)
      if (Result.isFailure(key))
        return Effect.fail(
          fail("Misconfigured", { said: `its apiKey names $${key.failure}, which is not set` }),
        )
      const unset = variableIn(String(body.model))
      if (unset)
        return Effect.fail(fail("Misconfigured", { said: `the model is $${unset}, which is not set` }))
      if (/[^ -~]/.test(key.success ?? ""))
        return Effect.fail(fail("Misconfigured", { said: "its apiKey holds characters that no header can" }))
      const json = Result.try(() => Buffer.from(JSON.stringify(body)))
      if (Result.isFailure(json))
        return Effect.fail(
          fail("BadRequest", { said: `it cannot be written as JSON: ${messageOf(json.failure)}` }),
        )
      const request = HttpClientRequest.post(
        `${base.replace(/\/+$/, "")}${path}${query ? `?${query}` : ""}`,
        {
          headers: key.success ? { authorization: `Bearer ${key.success}` } : undefined,
          body: HttpBody.uint8Array(json.success, "application/json"),
        },
      )
      return Effect.withTracerEnabled(scoped.execute(request), false).pipe(
        Effect.mapError((error) => fail("Unreachable", { said: causeText(error) })),
        Effect.flatMap((response) => (response.status < 300 ? Effect.succeed(response) : refusal(response))),
      )
    })

  const retrying: Transport["retrying"] = (attempt, unseen = () => true) =>
    Effect.retry(attempt, {
      schedule: backOff,
      times: backend.retries ?? 3,
      while: (error) =>
        error instanceof HttpError &&
        passing.has(error.reason) &&
        (error.retryAfter ?? 0) <= longestWaitMillis &&
        unseen(),
    })

  return { backend, fail, post, patiently, retrying }
}
