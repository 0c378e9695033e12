/**
 * The migration of runs from format 1. Its keys are digests of inputs, so they cannot be converted beforehand:
 * as a resumed run reaches each piece of work, the key that format 1 gave it is worked out, and what is found
 * there is copied. The part of a key that stood for the definition is ignored.
 */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schedule from "effect/Schedule"
import { isDeepStrictEqual } from "node:util"
import type { FeatureError } from "../../core/errors.ts"
import { showJson } from "../../core/text.ts"
import type { Feature, Step, StepList } from "../../definition/feature.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import type { ApprovalRequest } from "../../execution/approval.ts"
import type { Call } from "../../execution/call.ts"
import type { Work } from "../../execution/journal.ts"
import { digest } from "../../platform/digest.ts"
import { unpack, type Unpacking } from "../codec.ts"
import { entryKeys, flag } from "../entries.ts"
import type { Session } from "../session.ts"
import type { Trace } from "../timeline.ts"
import { caughtUp, claimKey, type Format1Rows, Format1Run } from "./rows.ts"
import { encode1, failure1, result1, subject1 } from "./values.ts"

const patienceMillis = 1000

const callsBack = (work: Work, { sources }: Catalog): boolean =>
  work._tag === "Feature" &&
  work.feature.form === "javascript" &&
  // A bundled script cannot be read, so it may.
  (sources.bundle !== undefined ||
    sources
      .modules(work.feature.path)
      .some((path) => /["'](featuresmith|@agent-smith\/)/.test(sources.textOrNothing(path))))

interface Position1 {
  readonly path: string
  /** The path without attempts, of which the idempotency key was made. */
  readonly stablePath: string
  readonly depth: number
  /** How often each call has been made by the work around this place. */
  readonly counts: Map<string, number>
  readonly label?: string | undefined
  /** For the place of one piece of work. */
  readonly own?: Pick<Trace, "kind" | "name" | "label"> & { readonly position: string }
}

const labelsTo = (steps: ReadonlyArray<Step>, wanted: Step): Array<string> =>
  steps.flatMap((step) => {
    const inner = step._tag === "Parallel" ? labelsTo(step.parallel, wanted) : []
    return step === wanted || inner.length > 0 ? [step.label, ...inner] : []
  })

export class Format1Place {
  readonly #run: Format1Run
  readonly #at: Position1

  constructor(run: Format1Run, at: Position1) {
    this.#run = run
    this.#at = at
  }

  key(): string {
    return digest(this.#at.stablePath)
  }

  #extended(segment: string, label = this.#at.label): Format1Place {
    const { path, stablePath, depth, counts } = this.#at
    return new Format1Place(this.#run, {
      path: path + segment,
      stablePath: stablePath + segment,
      depth,
      counts,
      label,
    })
  }

  step(steps: ReadonlyArray<Step>, list: StepList, step: Step): Format1Place {
    return this.#extended(
      `${list === "steps" ? "" : `/${list}`}/${labelsTo(steps, step).join("/")}`,
      step.label,
    )
  }

  item(value: unknown): Format1Place {
    return this.#extended(`[${digest(encode1(value) ?? "")}]`)
  }

  enter(newPath: string, work: Work, call: Call): Format1Place | undefined {
    const known = this.#run.places.get(newPath)
    if (known || work._tag === "Note" || work._tag === "Question") return known
    const { path, stablePath, depth, counts, label } = this.#at
    const { kind, name, given } = subject1(work, call, label !== undefined)
    const identity = `/${digest(`${kind}/${name}${given}`)}`
    const nth = counts.get(path + identity) ?? 0
    counts.set(path + identity, nth + 1)
    const position = digest(`${path}${identity}#${nth}`)
    let attempt = 0
    while (this.#run.keys.has(`${position}@${attempt + 1}`)) attempt++
    const place = new Format1Place(this.#run, {
      path: `${position}@${attempt}`,
      stablePath: `${stablePath}${identity}#${nth}`,
      depth: depth + 1,
      counts: new Map(),
      own: { kind, name, label, position },
    })
    this.#run.places.set(newPath, place)
    return place
  }

  /** The work's result, or the failure that a program went past. */
  claim(work: Work, call: Call, standIn: Unpacking["standIn"]): Exit.Exit<unknown, FeatureError> | undefined {
    const run = this.#run
    const { position = "", label } = this.#at.own ?? {}
    if (run.has(claimKey(position))) return undefined
    const [finished, failed] = [run.finished.get(position), run.failed.get(position)]
    if (finished) {
      run.claim(finished)
      const recorded =
        finished.value === null
          ? { result: standIn({ what: "what format 1 could not store" }) }
          : unpack(JSON.parse(finished.value), { keys: [], standIn })
      return Exit.succeed(result1(work, recorded, call))
    }
    if (!failed?.trace || work._tag !== "Feature" || label !== undefined || call.caller) return undefined
    const { startedAt, millis, depth, error = "" } = failed.trace
    const wentOn =
      run.state?.status === "waiting" ||
      run.state?.status === "done" ||
      [...run.finished.values()].some(
        ({ trace }) => trace?.depth === depth && trace.startedAt > startedAt + millis,
      )
    const failure = wentOn ? failure1(work.feature, error) : undefined
    if (failure) run.claim(failed)
    return failure && Exit.fail(failure)
  }

  /** Why work that has no record may have finished all the same, as after an edit of its input. */
  doubt(work: Work, { catalog }: Call): Effect.Effect<string | undefined> {
    const run = this.#run
    const { own, depth } = this.#at
    if (own === undefined || run.session.sitting.redo) return Effect.undefined
    // A run that waited or was done had nothing else left to do.
    const isEarly = (): boolean =>
      (run.pending.length > 0 || run.state?.status === "done") && !callsBack(work, catalog)
    const isInDoubt = (): boolean => isEarly() || run.hasUnclaimed({ ...own, depth })
    const since = performance.now()
    const why = "it may have finished before the upgrade, with an input that has been edited since"
    return Effect.map(
      Effect.repeat(Effect.sync(isInDoubt), {
        schedule: Schedule.spaced(10),
        while: (inDoubt) => inDoubt && performance.now() - Math.max(since, run.lastClaim) < patienceMillis,
      }),
      (inDoubt) => (inDoubt ? why : undefined),
    )
  }

  /** Whether the request was approved under the id that format 1 gave it. */
  approves(request: ApprovalRequest, feature: Feature | undefined, catalog: Catalog): boolean {
    const run = this.#run
    const { pending } = run
    const shown = (asked: object): unknown => JSON.parse(catalog.config.secrets.redact(showJson(asked)))
    const index = pending.findIndex(({ id: _, ...waiting }) =>
      isDeepStrictEqual(shown(waiting), shown(request)),
    )
    if (index < 0) {
      // The run cannot have come to wait within this step unless the step was approved.
      const within = new Set(Array.from(feature ? catalog.reachableFrom(feature) : [], ({ name }) => name))
      return pending.length === run.state?.approvals.length && pending.some(({ from }) => within.has(from))
    }
    const [{ id } = { id: "" }] = pending.splice(index, 1)
    if (pending.length === 0) run.session.ledger.put(caughtUp, flag)
    return run.keys.has(id) || run.has(entryKeys.approved(id))
  }
}

export const format1Root = (rows: Format1Rows, session: Session): Format1Place => {
  const { runId, salt } = session.sitting
  return new Format1Place(new Format1Run(rows, session), {
    path: "",
    stablePath: `${runId} ${salt}`,
    depth: 0,
    counts: new Map(),
  })
}
