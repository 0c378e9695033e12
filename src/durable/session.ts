/**
 * One process's turn at a recorded run. A call that cannot go on simply waits; once nothing else is at work, the
 * session ends the turn. So branches, retries and scripts need know nothing of suspension.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { mapPlain } from "../core/plain.ts"
import type { Catalog } from "../discovery/catalog.ts"
import type { Unpacking } from "./codec.ts"
import { namedBy, type Redo } from "./entries.ts"
import { type PendingApproval, type RunError, type RunSuspended, stopped, suspended } from "./errors.ts"
import { InputDigests } from "./fingerprint.ts"
import type { Format1Rows } from "./format-1/rows.ts"
import type { History } from "./history.ts"
import { Ledger } from "./ledger.ts"
import { standInFor } from "./lost.ts"
import { Stalls } from "./stalls.ts"
import type { Store, StoreFailure } from "./store.ts"
import { Timeline } from "./timeline.ts"

/** Something that calls are made from: the run itself, or a piece of work within it. */
export interface Caller {
  /** Calls and waits under way. */
  open: number
}

export interface Sitting {
  readonly runId: string
  /** Tells this run from an earlier one that had its id. */
  readonly salt: string
  readonly store: Store
  readonly catalog: Catalog
  readonly redo?: Redo | undefined
  /** The input of the first call is to be stored, as the run's row does not hold it. */
  readonly keepsInput?: boolean
  /** Nobody has asked for the record, so nobody would come back to a run that waited. */
  readonly isIncidental?: boolean
  /** What was stored of this run in format 1. */
  readonly format1?: Format1Rows | undefined
  /** Once it is done, the work in flight is finished and no more begins: the turn ends with this error. */
  readonly handOver?: Deferred.Deferred<RunError> | undefined
}

/** Long enough for the next step to start after the last has ended. */
const settleMillis = 25

export class Session {
  readonly sitting: Sitting
  readonly ledger: Ledger
  readonly digests: InputDigests
  readonly timeline: Timeline
  readonly stalls: Stalls = new Stalls()
  readonly #halted = Deferred.makeUnsafe<never, RunSuspended | StoreFailure>()
  readonly #approvals = new Set<PendingApproval>()
  /** Why no more work may begin. */
  #closing: RunError | undefined
  /** Pieces of work under way that are not themselves waiting for a call. */
  #working = 0
  #heldBack = 0
  #timer: NodeJS.Timeout | undefined
  #standsIn = false
  #paused = false

  constructor(sitting: Sitting, history: History) {
    const { secrets } = sitting.catalog.config
    this.sitting = sitting
    this.ledger = new Ledger(history, sitting.store, secrets, (failure) => this.halt(failure))
    this.digests = new InputDigests(secrets)
    this.timeline = new Timeline(this.ledger)
  }

  /** The turn has ended where the run stood still, with nothing cut short. */
  get paused(): boolean {
    return this.#paused
  }

  get isHalted(): boolean {
    return Deferred.isDoneUnsafe(this.#halted)
  }

  get halted(): Effect.Effect<never, RunSuspended | StoreFailure> {
    return Deferred.await(this.#halted)
  }

  halt(reason: RunSuspended | StoreFailure): void {
    clearTimeout(this.#timer)
    Deferred.doneUnsafe(this.#halted, Effect.fail(reason))
  }

  /** A store that fails ends the run, not the step: going on unrecorded would break the promise of a resume. */
  orHalt<A>(operation: Effect.Effect<A, StoreFailure>): Effect.Effect<A> {
    return Effect.catch(this.stalls.during(operation), (failure) => {
      this.halt(failure)
      return Effect.interrupt
    })
  }

  /** Whether `redo` names one of these. */
  redoes(...names: ReadonlyArray<string | undefined>): boolean {
    return namedBy(this.sitting.redo, ...names)
  }

  /** `change` is 1 as a call from `caller` starts, and -1 as it ends. */
  count(caller: Caller, change: 1 | -1, working: boolean): void {
    const wasWorking = caller.open === 0
    caller.open += change
    this.#working += (working ? change : 0) + Number(caller.open === 0) - Number(wasWorking)
    clearTimeout(this.#timer)
    if (this.#working > 0 || this.#approvals.size + this.#heldBack === 0) return
    this.#timer = setTimeout(() => {
      this.#paused = true
      this.halt((this.#heldBack > 0 && this.#closing) || suspended(this.sitting.runId, [...this.#approvals]))
    }, settleMillis)
  }

  #wait(caller: Caller, note: (change: 1 | -1) => unknown): Effect.Effect<never> {
    const count = (change: 1 | -1): void => {
      note(change)
      this.count(caller, change, false)
    }
    return Effect.callback(() => {
      count(1)
      return Effect.sync(() => count(-1))
    })
  }

  awaitApproval(caller: Caller, approval: PendingApproval): Effect.Effect<never> {
    return this.#wait(caller, (change) => this.#approvals[change > 0 ? "add" : "delete"](approval))
  }

  /** Ends the turn with `why`, once the work in flight has finished. */
  stop(caller: Caller, why: RunError): Effect.Effect<never> {
    this.#closing ??= why
    return this.#wait(caller, (change) => (this.#heldBack += change))
  }

  /** All that came before is on disk, and the run is still ours. A script in flight may go on to its end. */
  ready(caller: Caller, inScript: boolean): Effect.Effect<void> {
    const { store, handOver } = this.sitting
    return Effect.flatMap(this.orHalt(Effect.andThen(this.ledger.synced, store.confirm)), () => {
      if (this.isHalted) return Effect.interrupt
      if (inScript) return Effect.void
      if (this.#closing) return this.stop(caller, this.#closing)
      return handOver && Deferred.isDoneUnsafe(handOver)
        ? Effect.flatMap(Deferred.await(handOver), (why) => this.stop(caller, why))
        : Effect.void
    })
  }

  /** What stands in for the parts of `step`'s result that cannot be rebuilt. */
  standInsOf(step: string): Unpacking["standIn"] {
    return (lost) => {
      this.#standsIn = true
      return standInFor(lost, () => {
        const why = `it has finished, but its result held ${lost.what}, which cannot be rebuilt and is now needed`
        const error = stopped(this.sitting.runId, "ResultLost", step, why)
        this.halt(error)
        throw error
      })
    }
  }

  /** Halts if `value` holds a stand-in: none may reach new work, or the run's caller. */
  requireWhole(value: unknown): void {
    const probe = (member: unknown): unknown =>
      member instanceof Map || member instanceof Set ? mapPlain([...member], probe) : member
    if (this.#standsIn) Result.try(() => mapPlain(value, probe))
  }
}
