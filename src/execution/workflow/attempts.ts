/** A step's `retry` and `timeout`. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schedule from "effect/Schedule"
import {
  BudgetExceeded,
  chainOf,
  ContextOverflow,
  LimitExceeded,
  Refused,
  RoundsExceeded,
  TimedOut,
} from "../../core/errors.ts"
import type { Step } from "../../definition/feature.ts"
import { type Call, emit, type Running } from "../call.ts"
import { describeFailure } from "../observe.ts"

const backOff = Schedule.min([Schedule.exponential("250 millis"), Schedule.spaced("30 seconds")]).pipe(
  Schedule.jittered,
)

/** Trying again cannot mend an input or a limit, and must not wear down a refusal. */
const worthRetrying = (error: unknown): boolean =>
  !Predicate.isTagged(error, "InvalidInput") &&
  !chainOf(error).some((link) =>
    [Refused, LimitExceeded, BudgetExceeded, ContextOverflow, RoundsExceeded].some(
      (kind) => link instanceof kind,
    ),
  )

const timeLimited = <A>(millis: number, label: string, attempt: Running<A>): Running<A> => {
  const message = `${label} timed out after ${Duration.format(Duration.millis(millis))}`
  return Effect.timeoutOrElse(attempt, {
    duration: millis,
    orElse: () => Effect.fail(new TimedOut({ millis, message })),
  })
}

export const withAttempts = <A>(
  { label, timeout, retry }: Step,
  attempt: Running<A>,
  call: Call,
): Running<A> => {
  const timed = timeout === undefined ? attempt : timeLimited(timeout, label, attempt)
  if (retry === 0) return timed
  return Effect.suspend(() => {
    let number = 0
    const announced = Effect.suspend(() => {
      const started = performance.now()
      return Effect.tapError(timed, (failure) =>
        Effect.sync(() => {
          if (++number > retry || !worthRetrying(failure)) return
          const error = describeFailure(failure, call)
          emit(call, { _tag: "Retry", attempt: number, millis: performance.now() - started, error })
        }),
      )
    })
    return Effect.retry(announced, { times: retry, schedule: backOff, while: worthRetrying })
  })
}
