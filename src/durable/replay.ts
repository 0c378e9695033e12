/** Keeps the calls of resumed code in their recorded order, for as long as the code follows it. */
import * as Effect from "effect/Effect"

export class Replay {
  /** The recorded calls that have not been answered yet. */
  readonly #expected: Set<string>
  /** Those of them that ended, in order. */
  readonly #queue: Set<string>
  readonly #turns = new Map<string, () => void>()
  readonly #held = new Set<() => void>()
  readonly #patienceMillis: number
  #busy = 0
  #timer: NodeJS.Timeout | undefined
  #givenUp = false

  constructor(expected: Iterable<string>, inOrder: Iterable<string>, patienceMillis: number) {
    this.#expected = new Set(expected)
    this.#queue = new Set(inOrder)
    this.#patienceMillis = patienceMillis
  }

  get isOver(): boolean {
    return this.#expected.size === 0
  }

  #advance(): void {
    this.close()
    const [next = ""] = this.#queue
    const due = this.#turns.get(next)
    if (due) return due()
    if (this.isOver) return this.#held.forEach((release) => release())
    if (this.#busy > 0 || this.#turns.size + this.#held.size === 0) return
    this.#timer = setTimeout(() => {
      // First the order is given up, since that may be all that is in the way.
      this.#queue.clear()
      this.#givenUp = this.#turns.size === 0
      const waiting = Array.from(this.#givenUp ? this.#held : this.#turns.values())
      for (const release of waiting) release()
    }, this.#patienceMillis)
  }

  /** The code gets to act on the answer before the next one comes: so a race has the same winner. */
  #wait(register: (release: () => void) => () => unknown): Effect.Effect<void> {
    return Effect.callback<void>((resume) => {
      const leave = register(() => {
        leave()
        resume(Effect.yieldNow)
      })
      this.#advance()
      return Effect.sync(() => void leave())
    })
  }

  /** Time does not count against the code while `effect` answers the call. */
  during<A, E, R>(key: string, effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return Effect.suspend(() => {
      this.#busy++
      this.close()
      return Effect.ensuring(
        effect,
        Effect.sync(() => {
          this.#busy--
          this.#expected.delete(key)
          this.#queue.delete(key)
          this.#advance()
        }),
      )
    })
  }

  inTurn<A, E, R>(key: string, answer: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    const [next] = this.#queue
    if (next === key || !this.#queue.has(key)) return this.during(key, answer)
    const turn = this.#wait((release) => {
      this.#turns.set(key, release)
      return () => this.#turns.delete(key)
    })
    return Effect.andThen(turn, this.during(key, answer))
  }

  /** Waits until the other recorded calls have been made. Gives those that have not, if the code stands still. */
  caughtUp(key: string): Effect.Effect<Array<string>> {
    this.#expected.delete(key)
    if (this.#givenUp || (this.isOver && this.#held.size === 0)) return Effect.succeed([...this.#expected])
    const released = this.#wait((release) => {
      this.#held.add(release)
      return () => this.#held.delete(release)
    })
    return Effect.map(released, () => [...this.#expected])
  }

  close(): void {
    clearTimeout(this.#timer)
  }
}
