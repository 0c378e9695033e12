/**
 * One process's turn at a recorded run. A call that needs approval simply waits; once nothing else is at
 * work, the session ends the turn. So branches, retries and scripts need know nothing of suspension.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type { StorageError } from "../platform/files.ts"
import { type PendingApproval, type RunSuspended, type Store, suspended } from "./store.ts"

/** Something that calls are made from: the run itself, or a piece of work within it. */
export interface Caller {
  /** Calls and approvals under way. */
  open: number
}

/** Long enough for the next step to start after the last has ended. */
const settleMillis = 25

export class Session {
  readonly runId: string
  readonly #store: Store
  readonly #halted = Deferred.makeUnsafe<never, RunSuspended | StorageError>()
  readonly #waiting = new Set<PendingApproval>()
  /** Pieces of work under way that are not themselves waiting for a call. */
  #working = 0
  #timer: NodeJS.Timeout | undefined

  constructor(runId: string, store: Store) {
    this.runId = runId
    this.#store = store
  }

  /** A store that fails ends the run, not the step: going on unrecorded would break the promise of a resume. */
  #orHalt<A>(operation: Effect.Effect<A, StorageError>): Effect.Effect<A> {
    return Effect.catch(operation, (error) =>
      Effect.andThen(Deferred.fail(this.#halted, error), Effect.interruptible(Effect.never)),
    )
  }

  get(key: string): Effect.Effect<string | undefined> {
    return this.#orHalt(this.#store.get(key))
  }

  put(...entry: Parameters<Store["put"]>): Effect.Effect<void> {
    return this.#orHalt(this.#store.put(...entry))
  }

  /** `change` is 1 as a call from `caller` starts, and -1 as it ends. */
  count(caller: Caller, change: 1 | -1, working: boolean): void {
    const wasWorking = caller.open === 0
    caller.open += change
    this.#working += (working ? change : 0) + Number(caller.open === 0) - Number(wasWorking)
    clearTimeout(this.#timer)
    if (this.#working > 0 || this.#waiting.size === 0) return
    this.#timer = setTimeout(
      () => Deferred.doneUnsafe(this.#halted, Effect.fail(suspended(this.runId, [...this.#waiting]))),
      settleMillis,
    )
  }

  wait(caller: Caller, approval: PendingApproval): Effect.Effect<never> {
    return Effect.callback(() => {
      this.#waiting.add(approval)
      this.count(caller, 1, false)
      return Effect.sync(() => {
        this.#waiting.delete(approval)
        this.count(caller, -1, false)
      })
    })
  }

  get halted(): Effect.Effect<never, RunSuspended | StorageError> {
    return Deferred.await(this.#halted)
  }
}
