/** The rows that format 1 stored of a run, and which of them a resume has come for. */
import * as Schema from "effect/Schema"
import { flag, namedBy, type Redo } from "../entries.ts"
import { PendingApproval } from "../errors.ts"
import type { PlanLine } from "../plan.ts"
import type { Session } from "../session.ts"
import { StoredTrace, Trace } from "../timeline.ts"
import type { Format1Place } from "./place.ts"

export const Format1Trace = Schema.Struct({
  ...StoredTrace.fields,
  status: Schema.Literals([...Trace.fields.status.literals, "unrecorded"]),
})
export const Format1Step = Schema.Struct({
  key: Schema.String,
  value: Schema.NullOr(Schema.String),
  /** A cluster kept none. */
  trace: Schema.NullOr(Schema.fromJsonString(Format1Trace)),
})
/** As the run stood when it was migrated. */
export const Format1State = Schema.Struct({ status: Schema.String, approvals: Schema.Array(PendingApproval) })

export interface Format1Rows {
  readonly steps: ReadonlyArray<typeof Format1Step.Type>
  readonly state: typeof Format1State.Type | undefined
}

type Step1 = typeof Format1Step.Type

const positionOf = ({ key }: Step1): string => key.slice(0, 22)
export const claimKey = (position: string): string => `format-1:${position}`
export const caughtUp = claimKey("caught up")

export class Format1Run {
  readonly session: Session
  readonly keys: ReadonlySet<string>
  /** By position, the latest of each. */
  readonly finished = new Map<string, Step1>()
  readonly failed = new Map<string, Step1>()
  /** By their paths in format 2. */
  readonly places = new Map<string, Format1Place>()
  readonly state: Format1Rows["state"]
  /** The approvals that the run waited for, and that this session has not reached. */
  readonly pending: Array<PendingApproval>
  /** The calls within which nothing is looked for any more: those that were claimed or tried again. */
  readonly #closed: Array<Step1["trace"]> = []
  lastClaim = performance.now()

  constructor({ steps, state }: Format1Rows, session: Session) {
    this.session = session
    this.state = state
    this.keys = new Set(steps.map(({ key }) => key))
    this.pending = this.has(caughtUp) ? [] : [...(state?.approvals ?? [])]
    for (const step of steps.toSorted((a, b) => (a.trace?.startedAt ?? 0) - (b.trace?.startedAt ?? 0))) {
      const attempt = /!(\d+)$/.exec(step.key)?.[1]
      if (attempt !== undefined) this.failed.set(positionOf(step), step)
      else if (step.value?.startsWith("{") || step.trace?.status === "unrecorded")
        this.finished.set(positionOf(step), step)
      const isClosed =
        attempt === undefined
          ? this.has(claimKey(positionOf(step)))
          : this.keys.has(`${positionOf(step)}@${Number(attempt) + 1}`)
      if (isClosed) this.#closed.push(step.trace)
    }
  }

  has(key: string): boolean {
    return this.session.ledger.history.get(key, "Flag") !== undefined
  }

  claim(step: Step1): void {
    this.session.ledger.put(claimKey(positionOf(step)), flag)
    this.finished.delete(positionOf(step))
    if (step.trace?.kind !== "model") this.#closed.push(step.trace)
    this.lastClaim = performance.now()
  }

  /** Whether work like this has finished, under a key that no call has come for. */
  hasUnclaimed(like: Pick<Trace, "kind" | "name" | "label" | "depth">): boolean {
    for (const [position, { trace }] of this.finished) {
      if (trace?.kind !== like.kind || trace.depth !== like.depth || trace.label !== like.label) continue
      if (like.kind !== "model" && trace.name !== like.name) continue
      const isWithin = (outer: Step1["trace"]): boolean =>
        outer !== null &&
        outer.depth < trace.depth &&
        outer.startedAt <= trace.startedAt &&
        trace.startedAt <= outer.startedAt + outer.millis
      if (!this.has(claimKey(position)) && !this.#closed.some(isWithin)) return true
      this.finished.delete(position)
    }
    return false
  }
}

/** Until a run has been resumed, its timeline is all that can be read of it. */
export const format1Plan = (timeline: ReadonlyArray<Trace>, redo: Redo | undefined): Array<PlanLine> =>
  timeline
    .filter(({ kind, status }) => status === "done" && kind !== "model" && kind !== "tool")
    .map(({ label, name }) => {
      const [verdict, why] = namedBy(redo, label, name)
        ? (["redo", "it was named"] as const)
        : (["keep", "it has finished"] as const)
      return { step: [label ?? name], verdict, why, changed: false, count: 1 }
    })
