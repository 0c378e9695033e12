/** What an eval has found. */
import * as Schema from "effect/Schema"
import { Usage } from "../core/result.ts"

export const Trial = Schema.Struct({
  /** `errored` is no verdict on the feature: a server or a judge has failed, or a reply is not recorded. */
  status: Schema.Literals(["passed", "failed", "errored"]),
  /** Each expectation that it missed, or what went wrong. */
  problems: Schema.Array(Schema.String),
  /** Its result, as text. */
  said: Schema.String,
  calls: Schema.Array(Schema.String),
  /** Without the judges'. */
  usage: Usage,
  /** What its replies took when they were bought. */
  millis: Schema.Number,
})
export type Trial = typeof Trial.Type

export interface CaseReport {
  readonly name: string
  /** Every trial has. */
  readonly passed: boolean
  readonly input: unknown
  readonly trials: ReadonlyArray<Trial>
  /** The recorded trials, unless the case, or its judge, has changed since. */
  readonly baseline: ReadonlyArray<Trial> | undefined
  readonly flipped: "better" | "worse" | undefined
}

export interface Summary {
  /** The mean of the cases' pass rates, with its 95% interval. Errored trials are left out. */
  readonly rate: number
  readonly interval: readonly [low: number, high: number]
  /** The chance that `k` trials of a case all pass. Absent if no case has had that many judged. */
  readonly passK: number | undefined
  readonly k: number
  readonly trials: Readonly<Record<Trial["status"], number>>
  readonly usage: Usage
  readonly millis: number
}

export interface EvalReport extends Summary {
  readonly name: string
  /** Counted in cases. */
  readonly passed: number
  readonly total: number
  readonly verdict: "better" | "worse" | "unclear"
  /** Of the paired test. */
  readonly p: number
  readonly threshold: number
  /** It reaches the threshold, even if each errored trial would have failed. A recording or a replay has none. */
  readonly ok: boolean
  /** Of the recording as it was before this run. */
  readonly baseline: Summary | undefined
  readonly cases: ReadonlyArray<CaseReport>
  /** How many of the baseline's cases the eval no longer has. */
  readonly removed: number
  /** How many replies came from a model, and not from the recording. */
  readonly bought: number
  /** The recording's path, if this run has written it. */
  readonly recorded: string | undefined
}
