/** Posting JSON to a backend: the key, the failures and the retries that chat and embeddings share. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schedule from "effect/Schedule"
import type * as Scope from "effect/Scope"
import { HttpError } from "../core/errors.ts"
import type { Named } from "../core/plain.ts"
import { messageOf } from "../core/text.ts"
import { expandEnvironment } from "../definition/environment.ts"
import type { Backend } from "../discovery/backends.ts"
import { apiKeyOf } from "../discovery/secrets.ts"
import { type Fail, failureOf } from "./failure.ts"
import { type Appetite, makeSender } from "./wire.ts"

export interface Transport {
  readonly backend: Backend
  readonly fail: Fail
  /** Hands each piece of a 2xx response's body to `read`. */
  readonly post: (
    path: string,
    body: Named,
    read: (text: string) => Appetite,
  ) => Effect.Effect<void, HttpError>
  /** Tries again after a passing failure, for as long as `unseen` says that the caller has had no output. */
  readonly retrying: <A, E>(attempt: Effect.Effect<A, E>, unseen?: () => boolean) => Effect.Effect<A, E>
}

const passing = new Set(["RateLimited", "BadGateway", "ServerError", "Unreachable"])
const longestWaitMillis = 120_000

const backOff = Schedule.min([Schedule.exponential("250 millis"), Schedule.spaced(longestWaitMillis)]).pipe(
  Schedule.jittered,
  Schedule.modifyDelay(({ input, duration }) =>
    Effect.succeed((input instanceof HttpError ? input.retryAfter : undefined) ?? duration),
  ),
)

export const makeTransport: (
  backend: Backend,
  redact: (text: string) => string,
) => Effect.Effect<Transport, never, Scope.Scope> = Effect.fnUntraced(function* (backend, redact) {
  const fail = failureOf(backend, redact)
  const send = yield* makeSender(backend, fail)

  const post: Transport["post"] = (path, body, read) =>
    Effect.suspend(() => {
      const misconfigured = (said: string) => Effect.fail(fail("Misconfigured", { said }))
      const key = apiKeyOf(backend.apiKey)
      if (Result.isFailure(key)) return misconfigured(`its apiKey names $${key.failure}, which is not set`)
      if (/[^ -~]/.test(key.success ?? ""))
        return misconfigured("its apiKey holds characters that no header can")
      const unset = Result.getOrUndefined(Result.flip(expandEnvironment(String(body.model))))
      if (unset) return misconfigured(`the model names $${unset}, which is not set`)
      const json = Result.try(() => Buffer.from(JSON.stringify(body)))
      return Result.isSuccess(json)
        ? send(path, json.success, key.success, read)
        : Effect.fail(
            fail("BadRequest", { said: `it cannot be written as JSON: ${messageOf(json.failure)}` }),
          )
    })

  const retrying: Transport["retrying"] = (attempt, unseen = () => true) => {
    const mayPass = (error: unknown): boolean =>
      error instanceof HttpError &&
      passing.has(error.reason) &&
      (error.retryAfter ?? 0) <= longestWaitMillis &&
      unseen()
    // The schedule is set up only once there is a failure.
    return Effect.catchIf(attempt, mayPass, (first) => {
      const outcomes = [Effect.fail(first)]
      const next = Effect.suspend(() => outcomes.pop() ?? attempt)
      return Effect.retry(next, { schedule: backOff, times: backend.retries ?? 3, while: mayPass })
    })
  }

  return { backend, fail, post, retrying }
})
