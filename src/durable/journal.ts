/**
 * Doing each piece of work once. A piece's key is made of its place in the run, its input and its definition.
 * Places are named by step label and by content, not by counting, so that neither timing nor an inserted step
 * moves them; identical calls at one place are numbered, and stay distinct.
 */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { type FeatureId, keyOf } from "../core/kinds.ts"
import { messageOf } from "../core/text.ts"
import type { Feature } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import type { ApprovalRequest, Call, Journal, Options, Work } from "../execution/call.ts"
import { withJournal } from "../execution/start.ts"
import type { ModelReply } from "../model/model.ts"
import { digest } from "../platform/digest.ts"
import type { StorageError } from "../platform/files.ts"
import { decode, encode } from "./codec.ts"
import { fingerprint, skillsIn } from "./fingerprint.ts"
import { type Caller, Session } from "./session.ts"
import { approved, type RunSuspended, type Store, type Trace } from "./store.ts"

type Use = FeatureId & { readonly fingerprint: string }

interface Recorded<A> {
  readonly result: A
  /** The options, if the work changed them. */
  readonly options?: Partial<Options>
  /** The features that it called, whose definitions its result also rests on. */
  readonly uses?: ReadonlyArray<Use>
  readonly modelSpoke?: true
}

/** One of the identical calls at a place. A failed call gives its turn back, for its retry to take. */
interface Turn {
  readonly nth: number
  readonly attempt: number
}

interface Frame extends Caller {
  readonly depth: number
  turns?: Map<string, { next: number; readonly free: Array<Turn> }>
  uses?: Map<string, Use>
}

const stateOf = (options: Options): Record<string, unknown> =>
  Record.filter(
    options,
    (value, key) =>
      value !== undefined && !Predicate.isFunction(value) && key !== "debug" && key !== "verbose",
  )

const stillHolds = (uses: ReadonlyArray<Use>, catalog: Catalog): boolean =>
  uses.every((use) => {
    const feature = catalog.usable(use)
    return feature !== undefined && fingerprint(feature, catalog) === use.fingerprint
  })

const isModelReply = (work: Work, _result: unknown): _result is ModelReply => work.kind === "model"

class Place implements Journal {
  readonly #session: Session
  readonly #frame: Frame
  readonly #path: string
  /** The path without attempts. */
  readonly #stablePath: string
  readonly #label: string | undefined

  constructor(session: Session, frame: Frame, path: string, stablePath: string, label?: string) {
    this.#session = session
    this.#frame = frame
    this.#path = path
    this.#stablePath = stablePath
    this.#label = label
  }

  get runId(): string {
    return this.#session.runId
  }

  idempotencyKey(): string {
    return digest(this.#stablePath)
  }

  step(label: string, item?: { readonly value: unknown }): Journal {
    const segment = `/${label}${item ? `[${digest(encode(item.value) ?? "")}]` : ""}`
    return new Place(this.#session, this.#frame, this.#path + segment, this.#stablePath + segment, label)
  }

  #turnsOf(identity: string): { next: number; readonly free: Array<Turn> } {
    const all = (this.#frame.turns ??= new Map())
    const turns = all.get(this.#path + identity) ?? { next: 0, free: [] }
    all.set(this.#path + identity, turns)
    return turns
  }

  #note(uses: Iterable<Use>): void {
    if (this.#frame.depth > 0) for (const use of uses) (this.#frame.uses ??= new Map()).set(keyOf(use), use)
  }

  /** A retry starts afresh, and a resume goes on with the last attempt: each one after the first leaves a mark. */
  #attemptOf(position: string, { attempt }: Turn): Effect.Effect<number> {
    if (attempt > 0) return Effect.as(this.#session.put(`${position}@${attempt}`, ""), attempt)
    const latest = (known: number): Effect.Effect<number> =>
      Effect.flatMap(this.#session.get(`${position}@${known + 1}`), (mark) =>
        mark === undefined ? Effect.succeed(known) : latest(known + 1),
      )
    return latest(0)
  }

  once<A, E, R>(work: Work, call: Call, run: (call: Call) => Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return Effect.uninterruptibleMask((restore) =>
      Effect.gen({ self: this }, function* () {
        const session = this.#session
        const { kind, name, feature } = work
        const { catalog, host } = call
        const state = feature ? encode(stateOf(call.options)) : ""
        const input = encode(work.input)
        // A workflow is only its steps, each of which answers for its own input.
        const isFlow = feature?.form === "workflow"
        const identity = `/${digest(`${kind}/${name}${isFlow && this.#label !== undefined ? "" : `${input}${state}`}`)}`
        const turns = this.#turnsOf(identity)
        const turn = turns.free.shift() ?? { nth: turns.next++, attempt: 0 }
        const position = digest(`${this.#path}${identity}#${turn.nth}`)
        const own = feature && { kind: feature.kind, name, fingerprint: fingerprint(feature, catalog) }
        const mentioned =
          feature?.form === "agent" ? catalog.sources.digest(skillsIn(input ?? "", catalog)) : ""
        const key = position + (isFlow ? "" : (own?.fingerprint ?? "") + mentioned)
        if (own) this.#note([own])

        const stored = yield* session.get(key)
        const recorded =
          stored && input !== undefined && state !== undefined ? decode<Recorded<A>>(stored) : undefined
        if (recorded && stillHolds(recorded.uses ?? [], catalog)) {
          this.#note(recorded.uses ?? [])
          call.run.modelSpoke ||= recorded.modelSpoke ?? false
          if (recorded.options)
            Object.assign(
              call.options,
              Record.map(stateOf(call.options), () => undefined),
              recorded.options,
            )
          return recorded.result
        }

        const attempt = yield* this.#attemptOf(position, turn)
        const frame: Frame = { open: 0, depth: this.#frame.depth + 1 }
        const journal = new Place(
          session,
          frame,
          `${position}@${attempt}`,
          `${this.#stablePath}${identity}#${turn.nth}`,
        )
        const started = performance.now()
        session.count(this.#frame, 1, true)
        const exit = yield* Effect.exit(restore(Effect.suspend(() => run({ ...call, journal }))))
        const uses = [...(frame.uses?.values() ?? [])]
        this.#note(uses)
        const trace = {
          kind,
          name,
          label: this.#label,
          depth: frame.depth,
          startedAt: performance.timeOrigin + started,
          millis: performance.now() - started,
        }

        if (Exit.isFailure(exit)) {
          turns.free.push({ nth: turn.nth, attempt: attempt + 1 })
          const error = Cause.hasInterruptsOnly(exit.cause) ? undefined : Cause.squash(exit.cause)
          // Replaying the replies that failed an agent's schema would fail it again.
          if (kind === "agent" && Predicate.isTagged(error, "InvalidOutput"))
            yield* session.put(`${position}@${attempt + 1}`, "")
          if (error !== undefined)
            yield* session.put(`${key}!${attempt}`, undefined, {
              ...trace,
              status: "failed",
              error: host.redact(messageOf(error)).slice(0, 4000),
            })
        } else if (isFlow) {
          if (stored === undefined) yield* session.put(key, "", { ...trace, status: "done" })
        } else {
          const options = feature && stateOf(call.options)
          const text = encode({
            result: exit.value,
            ...(options && encode(options) !== state && { options }),
            ...(uses.length > 0 && { uses }),
            ...(call.run.modelSpoke && { modelSpoke: true }),
          })
          const faithful =
            text !== undefined && input !== undefined && state !== undefined && host.redact(text) === text
          const tokens = isModelReply(work, exit.value) ? exit.value.usage : undefined
          yield* session.put(key, faithful ? text : undefined, {
            ...trace,
            status: faithful ? "done" : "unrecorded",
            tokens,
          } satisfies Trace)
        }
        session.count(this.#frame, -1, true)
        return yield* exit
      }),
    )
  }

  decide(
    request: ApprovalRequest,
    feature: Feature | undefined,
    { catalog, host, options }: Call,
    ask: Effect.Effect<boolean> | undefined,
  ): Effect.Effect<boolean> {
    return Effect.suspend(() => {
      const files =
        feature && Array.from(catalog.reachableFrom(feature), (each) => fingerprint(each, catalog))
      const identity = `?${digest(`${encode([request, files]) ?? JSON.stringify(request)}${encode(stateOf(options))}`)}`
      const id = digest(`${this.#path}${identity}#${this.#turnsOf(identity).next++}`)
      const shown: ApprovalRequest = JSON.parse(host.redact(JSON.stringify(request)))
      const asked = ask && Effect.tap(ask, (yes) => (yes ? this.#session.put(id, approved) : Effect.void))
      return Effect.flatMap(this.#session.get(id), (answer) =>
        answer === approved
          ? Effect.succeed(true)
          : (asked ?? this.#session.wait(this.#frame, { ...shown, id })),
      )
    })
  }
}

/** Runs an Effect made of bindings against a store. `salt` tells this run from an earlier one that had its id. */
export const journaled = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  run: { readonly id: string; readonly salt: string },
  store: Store,
): Effect.Effect<A, E | RunSuspended | StorageError, R> =>
  Effect.suspend(() => {
    const session = new Session(run.id, store)
    const root = new Place(session, { open: 1, depth: 0 }, "", `${run.id} ${run.salt}`)
    return Effect.raceFirst(withJournal(effect, root), session.halted)
  })
