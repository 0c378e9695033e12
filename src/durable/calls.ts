/**
 * The calls that one piece of code makes. The code itself runs again on a resume, so its calls are answered as
 * they were, failures included, and in the order in which they ended. Nothing new begins until that is over.
 */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { Aborted, chainOf, type FeatureError } from "../core/errors.ts"
import { messageOf } from "../core/text.ts"
import { exportsAround } from "../execution/action/loader.ts"
import type { Running } from "../execution/call.ts"
import type { CodeCall, JournalShape, Place } from "../execution/journal.ts"
import type { CallEntry } from "./entries.ts"
import { learnErrorClasses } from "./error-codec.ts"
import { stopped } from "./errors.ts"
import { Replay } from "./replay.ts"
import type { Caller, Session } from "./session.ts"

/** One of the identical calls. One that fails gives its turn back, for its retry to take. */
interface Turn {
  readonly nth: number
  readonly attempt: number
}

type Recorded = readonly [key: string, entry: CallEntry]

const isSettled = ({ state, passed }: CallEntry): boolean => state === "returned" || passed === true

/** How long the code may do nothing that we can see, before it is taken to have left its earlier path. */
const patienceFor = (millis: number): number => 1000 + 2 * millis
const longestGapMillis = 15_000

export class CodeCalls implements JournalShape {
  readonly #session: Session
  readonly #path: string
  readonly #caller: Caller
  readonly #placeAt: (path: string, caller: Caller) => Place
  readonly #began = performance.now()
  readonly #turns = new Map<string, { next: number; readonly free: Array<Turn> }>()
  readonly #replay: Replay
  /** By name: the recorded work that a redo has freed, and that no call has come for. */
  readonly #spare = new Map<string, Set<string>>()
  /** By path: the call whose work is there. */
  readonly #taken = new Map<string, string>()
  /** Failed or dropped calls, until it is known whether the code goes on without them. */
  readonly #undecided = new Set<string>()
  readonly #failures = new Map<unknown, string>()

  constructor(
    session: Session,
    path: string,
    caller: Caller,
    placeAt: (path: string, caller: Caller) => Place,
  ) {
    this.#session = session
    this.#path = path
    this.#caller = caller
    this.#placeAt = placeAt
    const { history } = session.ledger
    const recorded = this.#recorded()
    const expected = recorded.filter(([, { optional }]) => !optional)
    const ended = expected.filter(([, entry]) => isSettled(entry) && entry.state !== "dropped")
    const lasted = expected.reduce((most, [, { at }]) => Math.max(most, at), 0)
    this.#replay = new Replay(
      expected.map(([key]) => key),
      ended.sort(([, a], [, b]) => (a.ended ?? 0) - (b.ended ?? 0)).map(([key]) => key),
      patienceFor(Math.min(lasted, longestGapMillis)),
    )
    for (const [, { name, work, optional }] of recorded)
      if (optional && history.get(work, "Work")?.redo)
        this.#spare.set(name, (this.#spare.get(name) ?? new Set()).add(work))
  }

  #recorded(): Array<Recorded> {
    const { history } = this.#session.ledger
    return [...history.childrenOf(this.#path)].flatMap((key): Array<Recorded> => {
      const entry = history.get(key, "Call")
      return entry ? [[key, entry]] : []
    })
  }

  enter(call: CodeCall, run: (place: Place) => Running): Running {
    return Effect.suspend(() => {
      const session = this.#session
      const { name } = call.feature
      const identity = session.digests.ofCall(call)
      const turns = this.#turns.get(identity) ?? { next: 0, free: [] }
      this.#turns.set(identity, turns)
      const { nth, attempt } = turns.free.shift() ?? { nth: turns.next++, attempt: 0 }
      const own = `${this.#path}/${identity}.${nth}`
      const key = `${own}@${attempt}`
      const known = session.ledger.history.get(key, "Call")
      const work = session.ledger.history.get(`${own}@0`, "Call")?.work ?? this.#inheritedWork(name) ?? own
      const rival = this.#taken.get(work) ?? own
      this.#taken.set(work, rival)
      this.#spare.get(name)?.delete(work)

      const caller: Caller = { open: 0 }
      const proceed = Effect.suspend(() => run(this.#placeAt(work, caller)))
      const answered =
        rival !== own
          ? this.#stop(
              caller,
              name,
              "its record has gone to an earlier call, which was taken for a correction of it",
            )
          : known && isSettled(known) && !(known.optional && known.state === "returned")
            ? this.#again(key, known, call, proceed, caller)
            : Effect.andThen(
                this.#whenCaughtUp(key, name, known, caller),
                this.#anew(key, name, work, proceed),
              )
      session.count(this.#caller, 1, true)
      return Effect.onExit(answered, (exit) =>
        Effect.sync(() => {
          if (Exit.isFailure(exit)) {
            turns.free.push({ nth, attempt: attempt + 1 })
            if (Cause.hasFails(exit.cause)) this.#failures.set(Cause.squash(exit.cause), key)
          }
          session.count(this.#caller, -1, true)
        }),
      )
    })
  }

  /** In a redo, a call with a corrected input goes on from the one earlier call that it can be a correction of. */
  #inheritedWork(name: string): string | undefined {
    const [only, other] = this.#spare.get(name) ?? []
    const holdsSteps = only !== undefined && !this.#session.ledger.history.within(only).next().done
    return holdsSteps && other === undefined ? only : undefined
  }

  #stop(caller: Caller, name: string, why: string, changed = false): Effect.Effect<never> {
    return this.#session.stop(caller, stopped(this.#session.sitting.runId, "Mismatch", name, why, changed))
  }

  #again(
    key: string,
    { name, state, error, at }: CallEntry,
    call: CodeCall,
    proceed: Running,
    caller: Caller,
  ): Running {
    const session = this.#session
    if (state === "dropped") {
      const why =
        "the run went on without waiting for this call, which may have done its work, and now waits for it"
      return this.#replay.during(
        key,
        Effect.andThen(Effect.sleep(patienceFor(at)), () => this.#stop(caller, name, why)),
      )
    }
    const answer: Running =
      error === undefined
        ? Effect.catchIf(
            proceed,
            (failure) => !(failure instanceof Aborted),
            (failure) => this.#stop(caller, name, `it had finished, and now fails: ${messageOf(failure)}`),
          )
        : Effect.andThen(
            this.#learnErrorsOf(call),
            session.orHalt(Effect.suspend(() => session.ledger.load(error, session.standInsOf(name)))),
          ).pipe(
            // The binding's type covers it, since this same call failed with it.
            Effect.flatMap((failure) => Effect.fail(failure as FeatureError)),
          )
    return this.#replay.inTurn(key, answer)
  }

  /** So that `instanceof` says of a replayed error what it said of the first. */
  #learnErrorsOf({ feature: id }: CodeCall): Effect.Effect<void> {
    const { catalog } = this.#session.sitting
    const feature = catalog.usable(id)
    const scripts = [...(feature ? catalog.reachableFrom(feature) : [])].filter(
      ({ form }) => form === "javascript",
    )
    return Effect.map(
      Effect.promise(() =>
        exportsAround(
          scripts.map(({ path }) => path),
          catalog.sources,
        ),
      ),
      learnErrorClasses,
    )
  }

  /** A call that was not made before may be a finished one in another form, unless all of those are made too. */
  #whenCaughtUp(
    key: string,
    name: string,
    known: CallEntry | undefined,
    caller: Caller,
  ): Effect.Effect<void> {
    const { history } = this.#session.ledger
    if (this.#session.redoes(name)) return this.#replay.during(key, Effect.void)
    if (known?.followedBy !== undefined)
      return this.#stop(
        caller,
        name,
        `after it failed the run called "${known.followedBy}", which may have undone earlier steps`,
      )
    return Effect.flatMap(this.#replay.caughtUp(key), (absent) => {
      const missed = absent
        .flatMap((other) => history.get(other, "Call") ?? [])
        .find(({ state, work }) => state === "started" || history.hasFinished(work))
      if (missed === undefined || (known && !known.optional)) return Effect.void
      return missed.name === name
        ? this.#stop(
            caller,
            name,
            "it was called with another input before, and that call is not made now",
            true,
          )
        : this.#stop(
            caller,
            name,
            `it was not called before, and "${missed.name}", which was, is not called first`,
          )
    })
  }

  #anew(key: string, name: string, work: string, proceed: Running): Running {
    const session = this.#session
    const { ledger } = session
    const now = (): number => Math.round(performance.now() - this.#began)
    return Effect.suspend(() => {
      this.#goPast()
      const entry: CallEntry = {
        _tag: "Call",
        name,
        work,
        state: "started",
        started: ledger.nextOrder(),
        at: now(),
      }
      ledger.put(key, entry)
      const end = (state: CallEntry["state"], error?: string): void =>
        ledger.put(key, { ...entry, state, error, ended: ledger.nextOrder(), at: now() })
      const returned = Effect.tap(proceed, () => {
        end("returned")
        return session.orHalt(ledger.synced)
      })
      return Effect.onError(returned, (cause) =>
        Effect.sync(() => {
          const failed = Cause.hasFails(cause)
          end(failed ? "failed" : "dropped", failed ? ledger.save(Cause.squash(cause)) : undefined)
          if (!session.paused && !Cause.hasDies(cause)) this.#undecided.add(key)
        }),
      )
    })
  }

  #amend(key: string, changes: Partial<CallEntry>): void {
    const entry = this.#session.ledger.history.get(key, "Call")
    if (entry) this.#session.ledger.put(key, { ...entry, ...changes })
  }

  #goPast(): void {
    for (const key of this.#undecided) this.#amend(key, { passed: true })
    this.#undecided.clear()
  }

  /** The code has ended. A call whose failure ended it is tried again by a resume, from its first attempt. */
  close(exit: Exit.Exit<unknown, unknown>): void {
    this.#replay.close()
    if (Exit.isSuccess(exit) || this.#session.paused) return this.#goPast()
    if (Cause.hasInterruptsOnly(exit.cause) || !this.#replay.isOver) return
    const fatal = [
      ...this.#undecided,
      ...chainOf(Cause.squash(exit.cause)).flatMap((error) => this.#failures.get(error) ?? []),
    ]
    const works = new Set(fatal.map((key) => this.#session.ledger.history.get(key, "Call")?.work))
    const recorded = works.size > 0 ? this.#recorded() : []
    const since = recorded.reduce(
      (first, [, { work, ended = Infinity }]) => (works.has(work) ? Math.min(first, ended) : first),
      Infinity,
    )
    const [, cleanUp] =
      recorded.find(
        ([, { work, started }]) =>
          !works.has(work) && started > since && this.#session.ledger.history.hasFinished(work),
      ) ?? []
    for (const [key, { work, started }] of recorded) {
      if (!works.has(work)) {
        if (started > since) this.#amend(key, { optional: true })
      } else if (key.endsWith("@0")) this.#amend(key, { passed: undefined, followedBy: cleanUp?.name })
      else this.#session.ledger.put(key, undefined)
    }
  }
}
