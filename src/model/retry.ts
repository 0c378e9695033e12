/** Trying a model again after a passing failure. */
import * as Effect from "effect/Effect"
import { HttpError } from "../core/errors.ts"
import type { Completion, OnDelta } from "./model.ts"

const passing = new Set(["RateLimited", "BadGateway", "ServerError", "Unreachable", "CutStream"])
const longestWaitMillis = 120_000

export interface Patience {
  readonly retries?: number | undefined
  readonly fallback?: ReadonlyArray<string> | undefined
}

/** `undefined` where there is to be no further attempt. Limits are by the minute, so a 429 is waited out that long. */
const pauseAfter = (error: unknown, failed: number, { retries, fallback }: Patience): number | undefined => {
  if (!(error instanceof HttpError) || !passing.has(error.reason)) return undefined
  const isLimit = error.reason === "RateLimited"
  const hasFallback = Boolean(fallback?.length)
  if (failed > (retries ?? (hasFallback ? 1 : isLimit ? 6 : 3))) return undefined
  const backOff = (isLimit ? 1000 : 250) * 2 ** (failed - 1) * (0.8 + 0.4 * Math.random())
  const millis = error.retryAfter ?? Math.min(backOff, longestWaitMillis)
  return millis > (hasFallback ? 5000 : longestWaitMillis) ? undefined : millis
}

export const retrying = <A, E>(
  attempt: Effect.Effect<A, E>,
  patience: Patience,
  mayRetry: () => boolean = () => true,
): Effect.Effect<A, E> => {
  const from = (number: number): Effect.Effect<A, E> =>
    Effect.catch(attempt, (error) => {
      const millis = mayRetry() ? pauseAfter(error, number, patience) : undefined
      return millis === undefined ? Effect.fail(error) : Effect.delay(from(number + 1), millis)
    })
  return from(1)
}

/** Gives `use` a listener, and whether the caller has had no output yet, which a second reply would repeat. */
export const whileUnseen = (
  onDelta: OnDelta,
  use: (onDelta: OnDelta, unseen: () => boolean) => Completion,
): Completion =>
  Effect.suspend(() => {
    let unseen = true
    const pass: OnDelta =
      onDelta &&
      ((delta) => {
        unseen &&= delta._tag === "PromptProgress"
        onDelta(delta)
      })
    return use(pass, () => unseen)
  })

export const retryingReply = (
  patience: Patience,
  onDelta: OnDelta,
  attempt: (onDelta: OnDelta) => Completion,
): Completion =>
  whileUnseen(onDelta, (pass, unseen) =>
    retrying(
      Effect.suspend(() => attempt(pass)),
      patience,
      unseen,
    ),
  )
