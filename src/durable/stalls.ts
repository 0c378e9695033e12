/** A run's time stands still while it waits long for its store, so that an outage times no call out. */
import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"

/** A shorter wait is part of what a call takes. */
const stallFrom = 250

export class Stalls {
  readonly #waits = new Set<{ readonly since: number; over?: Deferred.Deferred<void> }>()
  #real: Clock.Clock | undefined
  #lostMillis = 0
  #lastEnded = 0

  during<A, E>(operation: Effect.Effect<A, E>): Effect.Effect<A, E> {
    return Effect.suspend(() => {
      const wait: { readonly since: number; over?: Deferred.Deferred<void> } = { since: performance.now() }
      this.#waits.add(wait)
      return Effect.ensuring(
        // On the run's own clock, a pause between two tries of the store would wait for itself.
        this.#real ? Effect.provideService(operation, Clock.Clock, this.#real) : operation,
        Effect.sync(() => {
          const now = performance.now()
          if (now - wait.since >= stallFrom) {
            this.#lostMillis += now - Math.max(wait.since, this.#lastEnded)
            this.#lastEnded = now
          }
          this.#waits.delete(wait)
          if (wait.over) Deferred.doneUnsafe(wait.over, Effect.void)
        }),
      )
    })
  }

  clock(real: Clock.Clock): Clock.Clock {
    this.#real = real
    const waitsOver = Effect.suspend(() =>
      Effect.forEach([...this.#waits], (wait) =>
        this.#waits.has(wait) ? Deferred.await((wait.over ??= Deferred.makeUnsafe())) : Effect.void,
      ),
    )
    const sleep = (duration: Duration.Duration): Effect.Effect<void> =>
      Effect.suspend(() => {
        const before = this.#lostMillis
        return Effect.flatMap(Effect.andThen(real.sleep(duration), waitsOver), () =>
          this.#lostMillis > before
            ? sleep(Duration.min(duration, Duration.millis(this.#lostMillis - before)))
            : Effect.void,
        )
      })
    return new Proxy(real, {
      get: (_, key) => {
        const member: unknown = key === "sleep" ? sleep : Reflect.get(real, key)
        return typeof member === "function" ? member.bind(real) : member
      },
    })
  }
}
