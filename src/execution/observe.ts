/** Telling whoever listens that a call has begun, and how it ended. */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { tagOf } from "../core/errors.ts"
import type { EventOf, Happening, Listener } from "../core/events.ts"
import { messageOf } from "../core/text.ts"
import { type Call, emit } from "./call.ts"

export const CurrentListener: Context.Reference<Listener | undefined> = Context.Reference<
  Listener | undefined
>("featuresmith/Listener", { defaultValue: () => undefined })

export const bothListeners = (
  first: Listener | undefined,
  second: Listener | undefined,
): Listener | undefined =>
  first && second
    ? (event, content) => {
        first(event, content)
        second(event, content)
      }
    : (first ?? second)

/** Adds a listener for the runs inside `effect`; those further out still hear them. */
export const listen =
  (listener: Listener) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.updateService(effect, CurrentListener, (outer) => bothListeners(outer, listener))

// Unique among the processes that take turns at one recorded run.
const idPrefix = Math.random().toString(36).slice(2, 8)
let calls = 0

/** The frame of a call that `outer` makes. */
export const subcall = (outer: Call): Call => ({ ...outer, id: `${idPrefix}-${++calls}`, parentId: outer.id })

export const describeFailure = (error: unknown, { catalog }: Call): EventOf<"Retry">["error"] => ({
  tag: tagOf(error),
  message: catalog.config.secrets.redact(messageOf(error)),
})

type Opening = Happening<"CallStart" | "StepStart" | "TurnStart" | "ToolCall">

/** `given` is the call's content. With nobody listening, this costs nothing. */
export const observed = <A, E, R>(
  outer: Call,
  describe: () => Opening,
  given: unknown,
  run: (call: Call) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E, R> => {
  if (outer.listener === undefined) return run(outer)
  return Effect.suspend(() => {
    const call = subcall(outer)
    const opening = describe()
    const started = performance.now()
    emit(call, opening, given)
    const span = call.spanOf?.(call.id ?? "")
    const close = (exit: Exit.Exit<A, E>): void => {
      const cause = Exit.isFailure(exit) ? exit.cause : undefined
      const error =
        cause && !Cause.hasInterruptsOnly(cause) ? describeFailure(Cause.squash(cause), call) : undefined
      const status = error ? "failed" : cause ? "interrupted" : "done"
      const millis = performance.now() - started
      const closing: Happening =
        opening._tag === "StepStart"
          ? { _tag: "StepEnd", step: opening.step, status, millis, error }
          : { _tag: "CallEnd", status, millis, error }
      emit(call, closing, Exit.isSuccess(exit) ? exit.value : undefined)
    }
    const running = Effect.suspend(() => run(call))
    return Effect.onExit(
      span ? Effect.withParentSpan(running, span, { captureStackTrace: false }) : running,
      (exit) => Effect.sync(() => close(exit)),
    )
  })
}
