/** An eval's progress and results, for people. */
import type { CaseReport, EvalReport, Summary, Trial } from "../evals/report.ts"
import {
  clip,
  inert,
  paint,
  paintOut,
  percent,
  plural,
  shortPath,
  showDuration,
  showUsage,
  table,
} from "./output.ts"

const barWidth = 24
const mostCases = 20

/** On a terminal only. It is gone once the last trial has ended. */
export const progressBar = (name: string): ((trial: Trial, total: number) => void) => {
  const counts = { passed: 0, failed: 0, errored: 0 }
  let shownAt = -Infinity
  return ({ status }, total) => {
    counts[status]++
    const done = counts.passed + counts.failed + counts.errored
    if (!process.stderr.isTTY || (done < total && performance.now() - shownAt < 50)) return
    shownAt = performance.now()
    const bar = "█".repeat(Math.floor((barWidth * done) / total)).padEnd(barWidth, "░")
    const line = clip(
      `${bar} ${done}/${total} ${name}: ${showCounts(counts)}`,
      (process.stderr.columns || 80) - 1,
    )
    process.stderr.write(`\r\x1b[K${done < total ? paint("dim", line) : ""}`)
  }
}

const showCounts = ({ passed, failed, errored }: Summary["trials"]): string =>
  `${passed} passed, ${failed} failed${errored > 0 ? `, ${errored} errored` : ""}`

const figuresOf = (
  { rate, interval: [low, high], passK, k, trials, usage, millis }: Summary,
  withK: boolean,
): Array<string> => [
  trials.passed + trials.failed > 0
    ? `${percent(rate)} (${Math.round(low * 100)}–${percent(high)})`
    : "none judged",
  ...(withK ? [passK === undefined ? "unknown" : `${percent(passK)} at k=${k}`] : []),
  showCounts(trials),
  showUsage(usage),
  showDuration(millis),
]

const passesIn = (trials: ReadonlyArray<Trial>): string =>
  `${trials.filter(({ status }) => status === "passed").length}/${trials.filter(({ status }) => status !== "errored").length}`

const describeCase = ({ name, trials, baseline, flipped }: CaseReport): string => {
  const failed = trials.filter(({ status }) => status === "failed")
  const mark = failed.length > 0 ? paintOut("red", "✗") : paintOut("green", "✓")
  const was =
    flipped && baseline
      ? paintOut(flipped === "better" ? "green" : "red", `, ${flipped} than ${passesIn(baseline)}`)
      : ""
  const problems = [...new Set(failed.flatMap((trial) => trial.problems))].slice(0, 4)
  return [
    `${mark} ${inert(name)}  ${paintOut("dim", passesIn(trials))}${was}`,
    ...problems.map((problem) => `    ${clip(problem, 300)}`),
  ].join("\n")
}

const describeVerdict = ({ verdict, p, cases, baseline, removed }: EvalReport): string => {
  if (baseline === undefined) return "There was no baseline to compare with."
  const count = (way: CaseReport["flipped"]): number => cases.filter(({ flipped }) => flipped === way).length
  const unpaired = cases.filter((each) => each.baseline === undefined).length
  const colour = ({ better: "green", worse: "red", unclear: "yellow" } as const)[verdict]
  return `${paintOut(["bold", colour], verdict)}: ${plural(count("better"), "case")} better, ${count("worse")} worse (p = ${Number(p.toPrecision(2))})${unpaired > 0 ? `; ${unpaired} new or changed` : ""}${removed > 0 ? `; ${removed} removed` : ""}`
}

export const describeEval = (report: EvalReport, isRecording: boolean): string => {
  const { name, passed, total, ok, threshold, baseline, cases, bought, recorded } = report
  const withK = Math.max(report.k, baseline?.k ?? 1) > 1
  const columns = [report, ...(baseline ? [baseline] : [])].map((summary) => figuresOf(summary, withK))
  const rows = ["pass rate", ...(withK ? ["pass^k"] : []), "trials", "usage", "model time"].map(
    (label, i) => [paintOut("dim", label), ...columns.map((column) => column[i] ?? "")],
  )
  const notable = cases
    .filter(({ flipped, trials }) => flipped ?? trials.some(({ status }) => status === "failed"))
    .sort((a, b) => Number(b.flipped !== undefined) - Number(a.flipped !== undefined))
  const errors = Map.groupBy(
    cases.flatMap(({ name, trials }) =>
      trials.filter(({ status }) => status === "errored").map(({ problems }) => ({ name, problems })),
    ),
    ({ problems }) => problems.join(),
  )
  const replies = `${bought} new ${bought === 1 ? "reply" : "replies"}`
  return [
    `${paintOut("bold", inert(name))}  ${paintOut(ok ? "green" : "red", `${passed} of ${plural(total, "case")} passed`)}${threshold < 1 ? paintOut("dim", `  (threshold ${percent(threshold)})`) : ""}`,
    [
      ...notable.slice(0, mostCases).map(describeCase),
      ...(notable.length > mostCases
        ? [`…and ${notable.length - mostCases} more; --html and --json have all`]
        : []),
    ].join("\n"),
    [...errors]
      .slice(0, 5)
      .map(
        ([why, trials]) =>
          `${paintOut("yellow", `! ${plural(trials.length, "trial")} errored`)}, first in "${inert(trials[0]?.name ?? "")}": ${inert(why)}`,
      )
      .concat(errors.size > 5 ? `…and ${errors.size - 5} more; --html and --json have all` : [])
      .join("\n"),
    table([...(baseline ? [["", "now", "baseline"]] : []), ...rows]),
    [
      describeVerdict(report),
      ...(isRecording
        ? [
            recorded
              ? `Recorded in ${inert(shortPath(recorded))}, with ${replies}.`
              : `The recording is unchanged, since trials errored. The next --record keeps the ${replies}.`,
          ]
        : []),
    ].join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n")
}
