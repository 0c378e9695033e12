/** Trials as figures, and against their baseline. */
import { addUsage, type Usage } from "../core/result.ts"
import type { CaseReport, EvalReport, Summary, Trial } from "./report.ts"
import { intervalOf, passK, passRate, signFlipP, type Tally } from "./statistics.ts"

type Trials = ReadonlyArray<Trial>

const judged = (trials: Trials): Trials => trials.filter(({ status }) => status !== "errored")
const countOf = (trials: Trials, wanted: Trial["status"]): number =>
  trials.filter(({ status }) => status === wanted).length

/** What has used no model adds nothing, and so does not make the cost unknown. */
export const totalUsage = (all: ReadonlyArray<Usage>): Usage =>
  all
    .filter((each) => each.cost !== undefined || each.inputTokens + each.outputTokens > 0)
    .reduce<Usage | undefined>(addUsage, undefined) ?? {
    inputTokens: 0,
    outputTokens: 0,
  }

export const summarise = (cases: ReadonlyArray<Trials>): Summary => {
  const all = cases.flat()
  const tallies = cases
    .map((trials): Tally => ({ passed: countOf(trials, "passed"), of: judged(trials).length }))
    .filter(({ of }) => of > 0)
  const rate = passRate(tallies)
  const k = cases[0]?.length ?? 1
  return {
    rate,
    interval: intervalOf(rate, tallies.length),
    passK: tallies.some(({ of }) => of >= k) ? passK(tallies, k) : undefined,
    k,
    trials: {
      passed: countOf(all, "passed"),
      failed: countOf(all, "failed"),
      errored: countOf(all, "errored"),
    },
    usage: totalUsage(all.map(({ usage }) => usage)),
    millis: all.reduce((sum, { millis }) => sum + millis, 0),
  }
}

/** Over as many trials of each, since only then is a gain as likely as a loss by chance. */
const gainOf = (trials: Trials, baseline: Trials = []): number => {
  const [now, before] = [judged(trials), judged(baseline)]
  return countOf(now.slice(0, before.length), "passed") - countOf(before.slice(0, now.length), "passed")
}

export const caseReport = (
  { name, input }: Pick<CaseReport, "name" | "input">,
  trials: Trials,
  baseline: Trials | undefined,
): CaseReport => {
  const gain = gainOf(trials, baseline)
  const flipped = gain === 0 ? undefined : gain > 0 ? "better" : "worse"
  return { name, passed: countOf(trials, "passed") === trials.length, input, trials, baseline, flipped }
}

export const verdictOn = (cases: ReadonlyArray<CaseReport>): Pick<EvalReport, "verdict" | "p"> => {
  const gains = cases.map(({ trials, baseline }) => gainOf(trials, baseline))
  const p = signFlipP(gains)
  return { verdict: p >= 0.05 ? "unclear" : gains.reduce((a, b) => a + b, 0) > 0 ? "better" : "worse", p }
}
