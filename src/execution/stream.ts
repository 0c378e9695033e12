/** A run as a Stream. */
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"
import type { Finished, RunEvent } from "../core/events.ts"
import { listen } from "./observe.ts"

/** Runs an Effect made of bindings as a Stream of its events, which ends with its result. */
export const eventsOf = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
): Stream.Stream<RunEvent | Finished<A>, E, R> =>
  Stream.unwrap(
    Effect.map(Effect.context<R>(), (context) =>
      Stream.callback<RunEvent | Finished<A>, E>((queue) =>
        effect.pipe(
          listen((event) => void Queue.offerUnsafe(queue, event)),
          Effect.provideContext(context),
          Effect.flatMap((result) => Queue.offer(queue, { _tag: "Finished", result })),
          Effect.matchCauseEffect({
            onSuccess: () => Queue.end(queue),
            onFailure: (cause) => Queue.failCause(queue, cause),
          }),
        ),
      ),
    ),
  )
