/** Evals as a page: the baseline beside the new results, and first the cases that need a look. */
import * as Arr from "effect/Array"
import type { CaseReport, EvalReport, Summary, Trial } from "../../evals/report.ts"
import { percent, plural, showDuration, showReadably, showUsage } from "../output.ts"
import { type Html, html } from "./html.ts"
import { badge, costOf, page, passage, tokensOf } from "./page.ts"

const style = `
section + section { margin-top: 48px }
table { width: 100%; border-collapse: collapse; table-layout: fixed }
th, td { padding: 7px 16px; text-align: left; vertical-align: top; border-top: 1px solid var(--line) }
th { font-weight: 400; color: var(--dim) }
thead th, .columns { border: 0; font-size: 12px; font-weight: 600; color: var(--dim) }
thead th:first-child { width: 22% }
td .dim { white-space: nowrap }
td strong { font-size: 22px; margin-right: 4px }
.interval { display: block; width: 100%; height: 14px; margin-top: 2px; fill: var(--tone); overflow: visible }
.interval .track { fill: var(--line) } .interval .range { opacity: .35 }
td.now { --tone: var(--blue) }
.columns, .case > summary { display: grid; grid-template-columns: minmax(0, 1fr) 22% 22%; gap: 12px; padding: 8px 16px }
.case { border-top: 1px solid var(--line) }
.case > summary > :first-child::before { content: "▸"; display: inline-block; width: 16px; color: var(--dim) }
.case[open] > summary > :first-child::before { content: "▾" }
.marks b { color: var(--tone); margin-right: 3px }
.inside { display: grid; grid-template-columns: 1fr 1fr; gap: 12px; padding: 4px 16px 16px 32px }
.inside > .passage { grid-column: 1 / -1 }
.side { display: grid; gap: 12px; align-content: start; min-width: 0; padding: 12px; border-radius: 8px; background: var(--well) }
.side h2 { margin: 0; font-size: 12px; color: var(--dim) }
.trial { display: grid; gap: 4px }
.trial > p { padding-left: 13px; font-size: 12px }
.problem { color: var(--tone); white-space: pre-wrap }
@media (max-width: 640px) {
  th, td, .columns, .case > summary { padding-inline: 8px }
  .inside { grid-template-columns: 1fr; padding-inline: 8px }
}
`

const tones = {
  passed: "good",
  failed: "bad",
  errored: "warn",
  better: "good",
  worse: "bad",
  unclear: "plain",
} as const
const marks = { passed: "✓", failed: "✗", errored: "!" } as const

/** Past this many, the cases that need a look start closed too. */
const mostOpen = 10

const rateOf = ({ rate, interval: [low, high] }: Summary): Html =>
  html`<strong>${percent(rate)}</strong> <span class="dim">${percent(low)} to ${percent(high)}</span>
    <svg class="interval" aria-hidden="true">
      <rect class="track" y="6" width="100%" height="2" />
      <rect class="range" x="${percent(low)}" y="3" width="${percent(high - low)}" height="8" rx="4" />
      <circle cx="${percent(rate)}" cy="7" r="5" />
    </svg>`

const figures: ReadonlyArray<readonly [name: string, of: (summary: Summary) => Html | string]> = [
  ["Pass rate, 95% interval", rateOf],
  [
    "pass^k",
    ({ passK, k }) => (passK === undefined ? "unknown" : `${percent(passK)} for ${plural(k, "trial")}`),
  ],
  [
    "Trials",
    ({ trials }) =>
      Object.entries(trials)
        .flatMap(([status, count]) => (count > 0 ? `${count} ${status}` : []))
        .join(", "),
  ],
  ["Tokens in + out", ({ usage }) => tokensOf(usage)],
  ["Cost", ({ usage }) => costOf(usage)],
  ["Model time", ({ millis }) => showDuration(millis)],
]

const summaryTable = (report: EvalReport): Html =>
  html`<table>
    <thead>
      <tr>
        <th></th>
        <th>Baseline</th>
        <th>Now</th>
      </tr>
    </thead>
    ${figures.map(
      ([name, of]) =>
        html`<tr>
          <th>${name}</th>
          <td class="plain">${report.baseline ? of(report.baseline) : "–"}</td>
          <td class="now">${of(report)}</td>
        </tr>`,
    )}
  </table>`

const marksOf = (trials: ReadonlyArray<Trial> | undefined): Html =>
  html`<span class="marks"
    >${trials?.map(({ status }) => html`<b class="${tones[status]}" title="${status}">${marks[status]}</b>`) ?? "–"}</span
  >`

/** Trials that went the same way are shown once. */
const trialsOf = (trials: ReadonlyArray<Trial>): Array<Html> =>
  Object.values(
    Arr.groupBy(trials, ({ status, problems, said, calls }) =>
      JSON.stringify([status, problems, said, calls]),
    ),
  ).map((alike) => {
    const [{ status, problems, said, calls, usage, millis }] = alike
    const numbers = alike.map((trial) => trials.indexOf(trial) + 1).join(", ")
    const facts = [
      ...(calls.length > 0 ? [`Called ${calls.join(", ")}`] : []),
      ...(usage.inputTokens + usage.outputTokens > 0
        ? [`${alike.length > 1 ? "The first: " : ""}${showUsage(usage)}`, showDuration(millis)]
        : []),
    ]
    return html`<div class="trial ${tones[status]}">
      ${passage(`${alike.length > 1 ? "Trials" : "Trial"} ${numbers} ${status}`, said, tones[status])}
      ${problems.map((problem) => html`<p class="problem">${problem}</p>`)}
      <p class="dim">${facts.join(" · ")}</p>
    </div>`
  })

const needsLook = ({ flipped, passed }: CaseReport): boolean => flipped !== undefined || !passed

const rankOf = ({ flipped, passed }: CaseReport): number =>
  flipped ? Number(flipped === "better") : 2 + Number(passed)

const caseOf = (each: CaseReport, index: number): Html => {
  const { name, input, trials, baseline, flipped } = each
  return html`<details class="case" ${index < mostOpen && needsLook(each) && "open"}>
    <summary>
      <span>${name} ${flipped && badge(flipped, tones[flipped])}</span>${marksOf(baseline)}${marksOf(trials)}
    </summary>
    <div class="inside">
      ${input !== undefined && passage("Input", showReadably(input), "plain")}
      <div class="side">
        <h2>Baseline</h2>
        ${baseline ? trialsOf(baseline) : html`<p class="dim">Nothing is recorded for this case as it is now.</p>`}
      </div>
      <div class="side">
        <h2>Now</h2>
        ${trialsOf(trials)}
      </div>
    </div>
  </details>`
}

const comparisonOf = ({ baseline, cases, verdict, p }: EvalReport): string => {
  if (baseline === undefined) return "There is no baseline to compare with."
  const count = (way: CaseReport["flipped"]): number => cases.filter(({ flipped }) => flipped === way).length
  const meaning = verdict === "unclear" ? "which chance could explain" : "more than chance explains"
  return count(undefined) === cases.length && verdict === "unclear"
    ? "No case has flipped."
    : `${count("better")} got better and ${count("worse")} worse, ${meaning} (p = ${Number(p.toPrecision(2))}).`
}

const sectionOf = (report: EvalReport): Html => {
  const { name, passed, total, verdict, threshold, ok, baseline, cases } = report
  return html`<section>
    <p class="dim">Eval</p>
    <h1>
      ${name} ${baseline && badge(verdict, tones[verdict])}
      ${badge(`${ok ? "meets" : "misses"} its threshold of ${percent(threshold)}`, ok ? "good" : "bad")}
    </h1>
    <p class="dim">${passed} of ${plural(total, "case")} passed. ${comparisonOf(report)}</p>
    <div class="card">${summaryTable(report)}</div>
    <div class="card">
      <div class="columns"><span>Case</span><span>Baseline</span><span>Now</span></div>
      ${cases.toSorted((a, b) => rankOf(a) - rankOf(b)).map(caseOf)}
    </div>
  </section>`
}

export const evalPage = (reports: ReadonlyArray<EvalReport>): string =>
  page(`Eval ${reports.map(({ name }) => name).join(", ")}`, style, html`${reports.map(sectionOf)}`)
