/** Outside a recorded run, a step that is retried keeps what its earlier attempts finished in here. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { isDeepStrictEqual } from "node:util"
import { chainOf } from "../../core/errors.ts"
import { keyOf } from "../../core/kinds.ts"

import { isYes, type Verdict } from "../approval.ts"
import { type Call, emit, type Running } from "../call.ts"
import type { Caught, CodeCall, JournalShape, Kept, Place, PlaceOf, Work } from "../journal.ts"

export class MemoryPlace implements Place {
  readonly runId = undefined
  readonly ready: Effect.Effect<void> = Effect.void
  readonly #children = new Map<unknown, MemoryPlace>()
  /** The calls that a script has made, by feature. */
  readonly #calls = new Map<string, Array<{ readonly call: CodeCall; readonly place: MemoryPlace }>>()
  #key: string | undefined
  #finished: Effect.Effect<unknown> | undefined
  #approval: Verdict | undefined
  #text: string | undefined
  /** The script called more after the failure that ended it, which may have undone what is kept here. */
  #cleanedUpAfter: Running | undefined

  key(): string {
    return (this.#key ??= crypto.randomUUID())
  }

  hasHistory(): boolean {
    return this.#finished !== undefined
  }

  child(name: unknown): MemoryPlace {
    const child = this.#children.get(name) ?? new MemoryPlace()
    this.#children.set(name, child)
    return child
  }

  kept(name: string): Kept {
    const place = this.child(name)
    return { text: place.#text, write: (text) => void (place.#text = text) }
  }

  steps(): PlaceOf {
    return (step, rounds) => this.child(step).child(rounds.join())
  }

  caught(name: string): Caught {
    const place = this.child(name)
    const keep = (error: unknown): void =>
      void (place.#finished = error === undefined ? undefined : Effect.succeed(error))
    return { known: place.#finished, isRedone: false, keep }
  }

  deeds(): ReadonlyArray<never> {
    return []
  }

  items(): (index: number) => Place {
    return (index) => this.child(index)
  }

  script(run: (journal: JournalShape) => Running): Running {
    if (this.#cleanedUpAfter) return this.#cleanedUpAfter
    const earlier = new Map(Array.from(this.#calls, ([name, calls]) => [name, [...calls]]))
    /** By error: whether a call that began after it has finished. */
    const failures = new Map<unknown, boolean>()
    const enter: JournalShape["enter"] = (call, proceed) => {
      const name = keyOf(call.feature)
      const candidates = earlier.get(name) ?? []
      const index = candidates.findIndex((made) => isDeepStrictEqual(made.call.input, call.input))
      const [made = { call, place: new MemoryPlace() }] = index < 0 ? [] : candidates.splice(index, 1)
      if (index < 0)
        this.#calls
          .set(name, this.#calls.get(name) ?? [])
          .get(name)
          ?.push(made)
      const before = [...failures.keys()]
      return Effect.onExit(proceed(made.place), (exit) =>
        Effect.sync(() => {
          if (Exit.isSuccess(exit)) return before.forEach((error) => failures.set(error, true))
          candidates.unshift(made)
          failures.set(Cause.squash(exit.cause), false)
        }),
      )
    }
    return Effect.tapError(run({ enter }), (error) =>
      Effect.sync(() => {
        if (chainOf(error).some((link) => failures.get(link))) this.#cleanedUpAfter = Effect.fail(error)
      }),
    )
  }

  once<A, E, R>(_work: Work, call: Call, run: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    if (this.#finished === undefined)
      return Effect.flatMap(run, (result) => (this.#finished = Effect.succeed(result)))
    emit(call, { _tag: "Reused", changed: false })
    // The same place is given the same work in each attempt.
    return this.#finished as Effect.Effect<A>
  }

  forget(): void {
    this.#finished = undefined
  }

  decide(...[, , , ask]: Parameters<Place["decide"]>): Effect.Effect<Verdict> | undefined {
    if (this.#approval) return Effect.succeed(this.#approval)
    return (
      ask && Effect.tap(ask, (verdict) => Effect.sync(() => isYes(verdict) && (this.#approval = verdict)))
    )
  }
}
