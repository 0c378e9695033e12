/** A place in a recorded run: its work is done once, and is history from then on. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import type { FeatureError } from "../core/errors.ts"
import { showJson } from "../core/text.ts"
import { fromEnvironment } from "../definition/environment.ts"
import { type Feature, type Step, type StepList, stepsOf } from "../definition/feature.ts"
import { type ApprovalRequest, isYes, type Verdict } from "../execution/approval.ts"
import { type Call, emit, type Outcome, type Running } from "../execution/call.ts"
import { checkOutput } from "../execution/execute.ts"
import type { Caught, Deed, JournalShape, Kept, Place, PlaceOf, Work } from "../execution/journal.ts"
import type { ModelReply } from "../model/model.ts"
import { digest } from "../platform/digest.ts"
import { CodeCalls } from "./calls.ts"
import { caughtAt, caughtIn, deedsAt } from "./caught.ts"
import { entryKeys, pathOfRound, pathTo, type WorkEntry } from "./entries.ts"
import { stopped } from "./errors.ts"
import { fingerprint } from "./fingerprint.ts"
import type { Format1Place } from "./format-1/place.ts"
import type { History } from "./history.ts"
import { inputOfWork } from "./inputs.ts"
import type { Repeated } from "./parts.ts"
import { restartAt, settleRedo } from "./redo.ts"
import type { Caller, Session } from "./session.ts"
import { align, type Alignment, doubtAbout } from "./slots.ts"
import { verdictEntry, verdictIn } from "./verdicts.ts"

/** What the places of one session share. */
export interface Recording {
  readonly session: Session
  readonly alignments: Map<ReadonlyArray<Step>, Alignment>
}

interface Position {
  readonly path: string
  readonly caller: Caller
  /** Changes when something around this place is redone afresh, and with it the idempotency keys. */
  readonly epoch: string
  readonly inScript: boolean
  readonly label?: string | undefined
  /** Why what runs here may have run under another name, and whether `redo: "changed"` is the way on. */
  readonly doubt?: readonly [why: string, changed: boolean] | undefined
  readonly hasMoved?: boolean | undefined
  /** For a step: how the paths begin that it has in a `repeat` further in. */
  readonly innerRounds?: string
  /** For an item: the caught failures of its whole step. */
  readonly caught?: ReadonlyArray<string>
  readonly format1: Format1Place | undefined
  /** For an item: what its input has in common with the other items'. */
  readonly repeated?: Repeated
}

const subjectOf = (work: Work): { readonly kind: string; readonly name: string } => {
  switch (work._tag) {
    case "Feature":
      return work.feature
    case "Turn":
      return { kind: "model", name: work.request.agent }
    case "Tool":
      return { kind: "tool", name: work.call.name }
    case "Question":
      return { kind: "ask", name: work.question.name }
    case "Note":
      return { kind: "note", name: "" }
  }
}

/** The model that gave a reply in place of the one that was asked. */
const fallbackIn = (reply: unknown, { catalog }: Call): string | undefined => {
  const { fallback } = reply as ModelReply
  return fallback && (fromEnvironment(catalog.config.backends.get(fallback)?.model) ?? fallback)
}

export class RecordedPlace implements Place {
  readonly #recording: Recording
  readonly #session: Session
  readonly #position: Position
  /** Set once work has begun here. */
  #begun:
    | {
        readonly work: Work
        readonly call: Call
        readonly entry: WorkEntry
        readonly caller: Caller
        readonly format1: Format1Place | undefined
      }
    | undefined

  constructor(recording: Recording, position: Position) {
    this.#recording = recording
    this.#session = recording.session
    this.#position = position
  }

  get runId(): string {
    return this.#session.sitting.runId
  }

  get #history(): History {
    return this.#session.ledger.history
  }

  get #caller(): Caller {
    return this.#begun?.caller ?? this.#position.caller
  }

  get #format1(): Format1Place | undefined {
    return this.#begun ? this.#begun.format1 : this.#position.format1
  }

  key(): string {
    const { epoch, path } = this.#position
    const redone = this.#begun?.entry.redone ?? 0
    const inherited = redone === 0 && this.#format1?.key()
    return inherited || digest(`${this.runId} ${this.#session.sitting.salt} ${epoch} ${path} ${redone}`)
  }

  hasHistory(): boolean {
    return this.#history.hasFinished(this.#position.path)
  }

  get stopAsMoved(): Place["stopAsMoved"] {
    const why =
      "it has finished, but is now in a branch that the run would not take, and that a redo passes by"
    return this.#position.hasMoved ? () => this.#stop("Mismatch", why) : undefined
  }

  restart(): void {
    restartAt(this.#session.ledger, this.#position.path, this.#position.innerRounds)
  }

  #inner(path: string, position?: Partial<Position>): RecordedPlace {
    const { epoch, inScript } = this.#position
    const restarted = this.#begun?.entry.restarted
    return new RecordedPlace(this.#recording, {
      path,
      caller: this.#caller,
      epoch: restarted ? `${epoch}/${restarted}` : epoch,
      inScript,
      format1: this.#format1,
      ...position,
    })
  }

  child(name: string): Place {
    return this.#inner(pathTo(this.#position.path, name))
  }

  kept(name: string, lasting?: boolean): Kept {
    const key = pathTo(this.#position.path, name)
    return {
      text: this.#history.get(key, "Value")?.value,
      write: (value) => this.#session.ledger.put(key, { _tag: "Value", value, lasting }),
    }
  }

  steps(owner: Feature, list: StepList): PlaceOf {
    const { path } = this.#position
    const steps = stepsOf(owner, list)
    const alignment =
      this.#recording.alignments.get(steps) ?? this.#align(steps, entryKeys.slots(owner, list))
    return (step, rounds) => {
      const slot = alignment.slotOf.get(step)
      const doubt = slot && doubtAbout(slot, alignment, path, this.#history)
      const first = pathTo(path, slot?.slot ?? step.label)
      return this.#inner(pathOfRound(first, rounds), {
        innerRounds: [first, ...rounds, ""].join("~"),
        label: step.label,
        hasMoved: alignment.moved.has(step),
        doubt: doubt === undefined ? undefined : [doubt, false],
        format1: rounds.some((round) => round > 1) ? undefined : this.#format1?.step(steps, list, step),
      })
    }
  }

  caught(name: string, basis: () => unknown): Caught {
    return caughtAt(this.#session, this.#position.path, name, basis, this.#stepName)
  }

  deeds(): Array<Deed> {
    const { path, label } = this.#position
    return deedsAt(this.#history, path, label).map((deed) => ({
      ...deed,
      stop: (why) => this.#session.stop(this.#caller, stopped(this.runId, "Mismatch", deed.name, why)),
    }))
  }

  #align(steps: ReadonlyArray<Step>, key: string): Alignment {
    const recorded = this.#history.get(key, "Slots")?.slots ?? []
    const alignment = align(steps, recorded, this.#session.sitting.catalog)
    this.#recording.alignments.set(steps, alignment)
    if (JSON.stringify(recorded) !== JSON.stringify(alignment.slots))
      this.#session.ledger.put(key, { _tag: "Slots", slots: alignment.slots })
    return alignment
  }

  /** An item is known by its value, so that one which is corrected or added moves no other. */
  items(values: ReadonlyArray<unknown>): (index: number) => Place {
    const { path, label, hasMoved, format1 } = this.#position
    const seen = new Map<string, number>()
    const paths = values.map((value) => {
      const name = this.#session.digests.of(value)
      const nth = seen.get(name) ?? 0
      seen.set(name, nth + 1)
      return `${path}/${name}.${nth}`
    })
    const listed = this.#history.knows(path) ? new Set(paths) : undefined
    const dropped = Iterator.from(this.#history.childrenOf(path)).some(
      (item) => !listed?.has(item) && this.#history.hasFinished(item),
    )
    const why = "its list has a new item, and one that has finished is gone from it"
    const doubt = dropped ? ([why, true] as const) : this.#position.doubt
    const repeated = this.#session.timeline.repeated()
    const caught = caughtIn(this.#history, path)
    return (i) =>
      this.#inner(paths[i] ?? path, {
        label,
        hasMoved,
        caught,
        doubt,
        repeated,
        format1: format1?.item(values[i]),
      })
  }

  /** For the code that runs here: a script, or at the root the program. */
  calls(inScript: boolean): CodeCalls {
    return new CodeCalls(this.#session, this.#position.path, this.#caller, (path, caller) =>
      this.#inner(path, { caller, inScript }),
    )
  }

  script(run: (journal: JournalShape) => Running): Running {
    let calls: CodeCalls | undefined
    const journal: JournalShape = {
      listener: this.#session.timeline.listener,
      enter: (call, proceed) => (calls ??= this.calls(true)).enter(call, proceed),
    }
    return Effect.onExit(run(journal), (exit) => Effect.sync(() => calls?.close(exit)))
  }

  once<A, E, R>(work: Work, call: Call, run: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return Effect.suspend((): Effect.Effect<A, E, R> => {
      const { path, label, caller, format1 } = this.#position
      const { kind, name } = subjectOf(work)
      const inputOf = (reads?: ReadonlyArray<string>): string | undefined =>
        this.#session.digests.ofInput(work, call, reads)
      // Format 1's work has no entry to mark, so one that says it was redone is made here.
      if (format1 && this.#session.redoes(label, name) && !this.#history.get(path, "Work"))
        this.#session.ledger.put(path, { _tag: "Work", kind, name, order: 0, redo: "afresh" })
      // An answer is to one question, as an approval is of one call.
      const asked = work._tag === "Question" && this.#history.get(path, "Work")
      if (asked) this.#session.ledger.put(path, { redo: "check", ...asked })
      const known = settleRedo(this.#session.ledger, path, work, inputOf)
      const files = work._tag === "Feature" ? fingerprint(work.feature, call.catalog) : undefined
      const entry: WorkEntry = {
        _tag: "Work",
        order: this.#session.ledger.nextOrder(),
        ...known,
        kind,
        name,
        label,
        files,
        callId: work._tag === "Note" ? undefined : call.id,
      }
      this.#begun = {
        work,
        call,
        entry,
        caller: { open: 0 },
        format1: known?.restarted ? undefined : format1?.enter(path, work, call),
      }

      const replaced = known && known.name !== name && known.result === undefined && this.hasHistory()
      const why = replaced
        ? `it ran ${known.name} before, of which a part has finished`
        : this.#hasLostItsCatch(known, name) && 'it failed, and the "catch" that the run went on with is gone'
      const doubt = why ? ([why, false] as const) : known ? undefined : this.#position.doubt
      // Only a place's own kind of work is recorded there, so its result has the type that `run` gives.
      const kept = (
        known?.result === undefined ? this.#inherit(inputOf) : this.#reuse(known, known.result)
      ) as Effect.Effect<A, E> | undefined
      const working =
        kept ??
        (doubt && !this.#session.redoes(label, name)
          ? this.#stop("Mismatch", ...doubt)
          : this.#perform(known, inputOf, run))
      this.#session.count(caller, 1, true)
      return Effect.ensuring(
        working,
        Effect.sync(() => this.#session.count(caller, -1, true)),
      )
    })
  }

  /** A `catch` that is still there would not have let its failed step come this far. */
  #hasLostItsCatch(known: WorkEntry | undefined, name: string): boolean {
    if (known === undefined || known.result !== undefined) return false
    const { path, label, caught = [] } = this.#position
    const keys = [...caught, ...caughtIn(this.#history, path)]
    if (this.#session.redoes(label, name)) for (const key of keys) this.#session.ledger.put(key, undefined)
    return keys.some((key) => (this.#history.get(key, "Work")?.order ?? 0) > known.order)
  }

  get #stepName(): string {
    return this.#position.label ?? this.#begun?.entry.name ?? ""
  }

  #stop(reason: "Mismatch" | "ResultLost", why: string, changed = false): Effect.Effect<never> {
    return this.#session.stop(this.#caller, stopped(this.runId, reason, this.#stepName, why, changed))
  }

  #reuse({ files, callId }: WorkEntry, result: string): Effect.Effect<unknown> {
    const loaded = this.#session.ledger.load(result, this.#session.standInsOf(this.#stepName))
    return Effect.flatMap(this.#session.orHalt(loaded), (value) => {
      if (this.#begun === undefined) return Effect.succeed(value)
      const { work, call, entry } = this.#begun
      const changed = files !== undefined && files !== entry.files
      emit(call, { _tag: "Reused", changed, callOf: callId })
      if (!changed || work._tag !== "Feature" || !Predicate.isObject(value)) return Effect.succeed(value)
      return Result.match(checkOutput(work.feature, value.value), {
        onSuccess: (checked) => Effect.succeed({ ...value, value: checked }),
        onFailure: (why) =>
          this.#stop("ResultLost", `it has finished, but its result does not fit its new output: ${why}`),
      })
    })
  }

  /** What format 1 recorded here is copied, and is an entry like any other from then on. */
  #inherit(inputOf: () => string | undefined): Effect.Effect<unknown, FeatureError> | undefined {
    const begun = this.#begun
    const exit = begun?.format1?.claim(begun.work, begun.call, this.#session.standInsOf(this.#stepName))
    if (begun === undefined || exit === undefined) return undefined
    emit(begun.call, { _tag: "Reused", changed: false })
    if (Exit.isSuccess(exit))
      this.#session.ledger.put(this.#position.path, {
        ...begun.entry,
        input: inputOf(),
        result: this.#session.ledger.save(exit.value),
      })
    return exit
  }

  #perform<A, E, R>(
    known: WorkEntry | undefined,
    inputOf: (reads?: ReadonlyArray<string>) => string | undefined,
    run: Effect.Effect<A, E, R>,
  ): Effect.Effect<A, E, R> {
    if (this.#begun === undefined) return run
    const { ledger, timeline } = this.#session
    const { path, doubt, repeated } = this.#position
    const { work, call, entry } = this.#begun
    const given = inputOfWork(work, call)
    if (given !== undefined) timeline.noteInput(entry.callId, given, repeated)
    const holdsOthers = entry.kind === "workflow" || entry.kind === "agent"
    const input = holdsOthers ? inputOf() : undefined
    if ((holdsOthers && known?.input === undefined) || doubt) ledger.put(path, { ...entry, input })
    return Effect.onExit(run, (exit) =>
      Effect.sync(() => {
        if (Exit.isFailure(exit)) {
          if (work._tag === "Feature" && !holdsOthers) ledger.put(path, { ...entry, input: inputOf() })
          return
        }
        const { reads, ...outcome } = work._tag === "Feature" ? (exit.value as Outcome) : { reads: undefined }
        const result = ledger.save(
          work._tag === "Feature"
            ? Record.filter<string, unknown>(outcome, (member, key) => key === "value" || Boolean(member))
            : exit.value,
        )
        if (entry.callId)
          timeline.noteResult(
            entry.callId,
            result,
            work._tag === "Turn" ? fallbackIn(exit.value, call) : undefined,
          )
        ledger.put(path, {
          ...entry,
          order: ledger.nextOrder(),
          result,
          reads,
          input: input ?? inputOf(reads),
        })
      }),
    )
  }

  readonly ready: Effect.Effect<void> = Effect.suspend(() => {
    const { work, call, format1 } = this.#begun ?? {}
    if (work?._tag === "Turn" && this.#session.sitting.store.isOpening?.()) return Effect.void
    if (work?._tag === "Feature") this.#session.requireWhole([work.args, call?.options])
    const ready = this.#session.ready(this.#caller, this.#position.inScript)
    if (format1 === undefined || work === undefined || call === undefined) return ready
    return Effect.flatMap(format1.doubt(work, call), (why) =>
      why === undefined ? ready : this.#stop("Mismatch", why),
    )
  })

  forget(): void {
    const { path } = this.#position
    if (this.#history.get(path, "Work")) this.#session.ledger.put(path, undefined)
  }

  decide(
    request: ApprovalRequest,
    feature: Feature | undefined,
    { catalog, options }: Call,
    ask: Effect.Effect<Verdict> | undefined,
  ): Effect.Effect<Verdict> | undefined {
    const { ledger, digests, sitting } = this.#session
    const files = feature && Array.from(catalog.reachableFrom(feature), (each) => fingerprint(each, catalog))
    const id = digests.of([
      this.key(),
      request,
      files?.sort(),
      feature && digests.ofWork(feature, undefined, options),
    ])
    const key = entryKeys.approved(id)
    const remember = (verdict: Verdict): void =>
      ledger.put(key, verdictEntry(verdict, catalog.config.secrets))
    if (this.#format1?.approves(request, feature, catalog)) remember(true)
    const known = verdictIn(this.#history, key, catalog.config.secrets)
    // A refusal is for this once: a step that is tried again asks again.
    if (known && !isYes(known)) ledger.put(key, undefined)
    if (known) return Effect.succeed(known)
    if (ask) return Effect.tap(ask, (verdict) => Effect.sync(() => isYes(verdict) && remember(verdict)))
    if (sitting.isIncidental) return undefined
    const shown: ApprovalRequest = JSON.parse(catalog.config.secrets.redact(showJson(request)))
    return this.#session.awaitApproval(this.#caller, { ...shown, id })
  }
}
