/** A run as a page: its call tree on a time axis, with rows that open to what each call was given and gave. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { stripVTControlCharacters } from "node:util"
import { partsTagged, textOf } from "../../core/message.ts"
import { addUsage, type Usage } from "../../core/result.ts"
import { parseJson, showValue } from "../../core/text.ts"
import type { RunDetail } from "../../durable/runs.ts"
import type { RunStep } from "../../durable/steps.ts"
import { describeRequest } from "../approvals.ts"
import { clip, showDuration, showUsage } from "../output.ts"
import { nameOfStep, showTime } from "../run-report.ts"
import { callAnchor, type Passage, requestAnchor, type TranscriptEntry, transcriptOf } from "../transcript.ts"
import { type Html, html } from "./html.ts"
import { badge, costOf, page, passage, showCount, tokensOf } from "./page.ts"

const deepestIndent = 12

const style = `
.facts { display: flex; flex-wrap: wrap; gap: 8px 36px; padding: 12px 16px }
.facts dt { font-size: 12px; color: var(--dim) } .facts dd { margin: 0; font-size: 17px; font-weight: 600 }
.notes { display: grid; gap: 12px; padding: 12px 16px }
.tree { padding-bottom: 6px }
.tree ol { margin: 0; padding: 0; list-style: none }
.tree li { position: relative }
${Array.from({ length: deepestIndent }, (_, i) => `.d${i + 1} { --depth: ${i} }`).join(" ")}
.tree li, .axis { --indent: calc(var(--depth, 0) * 16px + 28px) }
.axis, .tree summary { display: grid; grid-template-columns: minmax(0, 44%) minmax(0, 1fr) 64px 112px; gap: 0 14px; align-items: center; padding-right: 16px }
.axis { position: sticky; top: 0; z-index: 2; padding-block: 8px; margin-bottom: 4px; font-size: 12px; color: var(--dim);
  background: var(--card); border-bottom: 1px solid var(--line); border-radius: 10px 10px 0 0 }
.ticks { display: grid; grid-template-columns: repeat(4, 25%); white-space: nowrap }
.ticks > * { padding-left: 4px; border-left: 1px solid var(--line) }
.name { padding-left: var(--indent); overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
.name .badge { padding: 0 7px; font-size: 11px }
.gist { margin-left: 4px; font-size: 12px; color: var(--dim) }
.kind { font-size: 12px; font-weight: 600; color: var(--tone) }
.figure { text-align: right; font-size: 12px; color: var(--dim); white-space: nowrap }
.bar { display: block; width: 100%; height: 26px; overflow: visible; fill: var(--tone); stroke: var(--tone); stroke-width: 2;
  background: linear-gradient(90deg, var(--line) 1px, transparent 0) 0 0 / 25% }
.container rect { opacity: .45 } .unfinished .bar, .reused .bar { fill: none; stroke-width: 1.5 } .unfinished .bar { stroke-dasharray: 3 2 }
.reused .name { color: var(--dim) }
.model, .assistant { --tone: var(--violet) } .container, .user { --tone: var(--blue) } .leaf, .tool { --tone: var(--teal) }
.setting, summary.reused { --tone: var(--dim) } .failure, summary.failed { --tone: var(--bad) }
.fold { position: absolute; z-index: 1; top: 2px; left: calc(var(--indent) - 22px); width: 22px; height: 22px; margin: 0; appearance: none; cursor: pointer }
.fold::before { content: ""; position: absolute; top: 7px; left: 8px; padding: 2.5px; border: solid var(--dim); border-width: 0 1.5px 1.5px 0; rotate: 45deg }
.fold:checked::before { rotate: -45deg; top: 8px } .fold:checked ~ ol { display: none }
details[open] > summary { background: var(--well) }
.inside { display: grid; gap: 10px; padding: 8px 16px 14px var(--indent); margin-bottom: 4px; background: var(--well); scroll-margin-top: 72px }
.inside > p { font-size: 12px; color: var(--dim); scroll-margin-top: 80px } .inside > p + p { margin-top: -8px }
@media (max-width: 700px) {
  .tree li, .axis { --indent: calc(var(--depth, 0) * 9px + 24px) }
  .axis, .tree summary { grid-template-columns: minmax(0, 1fr) 20% 48px; gap: 0 8px; padding-right: 8px }
  .tokens, .gist, .ticks > :nth-child(even) { display: none }
  .ticks { grid-template-columns: 50% 50% }
  .inside { padding-inline: 12px }
}
`

interface Axis {
  readonly millis: number
  readonly offsetOf: ReadonlyMap<RunStep, number>
  readonly hasGaps: boolean
}

/** The time in which nothing ran, such as a day's wait for approval, is left out. */
const axisOf = (steps: ReadonlyArray<RunStep>): Axis => {
  const offsetOf = new Map<RunStep, number>()
  const inTime = steps.toSorted((a, b) => a.startedAt - b.startedAt)
  const start = inTime[0]?.startedAt ?? 0
  let [end, idle] = [start, 0]
  for (const step of inTime) {
    idle += Math.max(0, step.startedAt - end)
    offsetOf.set(step, step.startedAt - start - idle)
    end = Math.max(end, step.startedAt + step.millis)
  }
  return { millis: end - start - idle, offsetOf, hasGaps: idle > 100 }
}

const passageOf = (each: Passage): Html =>
  "asIn" in each
    ? html`<p>${each.label}: as in <a href="#${each.anchor}">${each.asIn}</a></p>`
    : passage(each.label, each.text, each.voice)

const statusTones = { failed: "bad", unfinished: "warn", reused: "plain" } as const

/** What tells a row from others of its name. */
const gistOf = ({ step: { reply, error, attempt }, passages }: TranscriptEntry): string => {
  if (reply)
    return (
      partsTagged(reply.message, "ToolCall")
        .map(({ name }) => `→ ${name}`)
        .join(" ") || textOf(reply.message)
    )
  if (attempt) return error ?? ""
  const [input] = passages.flatMap((each) => ("voice" in each && each.voice === "user" ? each.text : []))
  const given = Result.getOrUndefined(parseJson(input ?? ""))
  return Predicate.isObject(given) ? Object.values(given).map(showValue).join(", ") : (input ?? "")
}

interface Branch {
  readonly entry: TranscriptEntry
  readonly inner: Array<Branch>
  /** Its own, and that of all within it. */
  usage: Usage | undefined
}

const rowOf = ({ entry, inner, usage }: Branch, axis: Axis): Html => {
  const { step, request, passages } = entry
  const { kind, label, name, status, millis, attempt, callId, reuses, startedAt } = step
  const share = (part: number): string => `${((100 * part) / (axis.millis || 1)).toFixed(2)}%`
  const look =
    kind === "model" ? "model" : inner.some((each) => !each.entry.step.attempt) ? "container" : "leaf"
  const facts = [
    ...(request ? [`Request ${request}`] : []),
    showTime(startedAt),
    ...(usage ? [showUsage(usage)] : []),
  ]
  return html`<details>
    <summary class="${look} ${status}">
      <span class="name">
        <span class="kind">${attempt ? `attempt ${attempt}` : kind}</span>
        ${name !== kind && nameOfStep(step)} ${label && label !== name && html`<span class="dim">as ${label}</span>`}
        ${status !== "done" && badge(status, statusTones[status])}
        <span class="gist">${clip(gistOf(entry).slice(0, 400), 70)}</span>
      </span>
      <svg class="bar" aria-hidden="true"><rect x="${share(axis.offsetOf.get(step) ?? 0)}" y="9"
        width="${share(Math.max(millis, axis.millis / 1000))}" height="8" rx="2"/></svg>
      <span class="figure">${showDuration(millis)}</span>
      <span class="figure tokens">${usage && tokensOf(usage)}</span>
    </summary>
    <div class="inside" ${callId && html`id="${callAnchor(callId)}"`}>
      <p ${request && html`id="${requestAnchor(request)}"`}>${facts.join(" · ")}</p>
      ${reuses && html`<p>It had finished before: see <a href="#${callAnchor(reuses)}">that call</a>.</p>`}
      ${passages.map(passageOf)}
    </div>
  </details>`
}

const branchesOf = (entries: ReadonlyArray<TranscriptEntry>): Array<Branch> => {
  const roots: Array<Branch> = []
  let open: Array<Branch> = []
  for (const entry of entries) {
    const branch = { entry, inner: [], usage: undefined }
    open = open.filter((outer) => outer.entry.depth < entry.depth)
    ;(open.at(-1)?.inner ?? roots).push(branch)
    open.push(branch)
    const { tokens } = entry.step
    if (tokens) for (const each of open) each.usage = addUsage(each.usage, tokens)
  }
  return roots
}

const listOf = (branches: ReadonlyArray<Branch>, axis: Axis): Html => {
  const itemOf = (branch: Branch): Html => {
    const { entry, inner } = branch
    return html`<li class="d${Math.min(entry.depth, deepestIndent)}">
      ${inner.length > 0 && html`<input class="fold" type="checkbox" aria-label="Hide the calls of ${entry.step.name}">`}
      ${rowOf(branch, axis)}${inner.length > 0 && listOf(inner, axis)}
    </li>`
  }
  return html`<ol>${branches.map(itemOf)}</ol>`
}

const factsOf = ({ steps, usage }: RunDetail, axis: Axis): Html => {
  const count = (wanted: (step: RunStep) => boolean): string => showCount(steps.filter(wanted).length)
  const facts: ReadonlyArray<readonly [name: string, value: string | undefined]> = [
    [axis.hasGaps ? "Time, without waits" : "Time", showDuration(axis.millis)],
    ["Replies", usage && count(({ tokens }) => tokens !== undefined)],
    ["Tokens in + out", usage && tokensOf(usage)],
    ["Cost", usage?.cost === undefined ? undefined : costOf(usage)],
    ["Retries", count(({ attempt }) => attempt !== undefined)],
    ["Reused", count(({ status }) => status === "reused")],
  ]
  return html`<dl class="card facts">
    ${facts.map(([name, value]) => value && value !== "0" && html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}
  </dl>`
}

const notesOf = ({ error, approvals, changed }: RunDetail): Array<Html> => [
  ...(error ? [passage("error", error, "bad")] : []),
  ...approvals.map((each) => passage("waiting", stripVTControlCharacters(describeRequest(each)), "warn")),
  ...(changed.length > 0 ? [passage("changed since they ran", changed.join(", "), "warn")] : []),
]

const runTones: Partial<Record<RunDetail["status"], string>> = {
  done: "good",
  failed: "bad",
  waiting: "warn",
  interrupted: "warn",
}

/** `run` has its messages. */
export const runPage = (run: RunDetail): string => {
  const { id, name = "A program", status, startedAt, steps } = run
  const axis = axisOf(steps)
  const notes = notesOf(run)
  const ticks = [0.25, 0.5, 0.75].map((share) => html`<span>${showDuration(share * axis.millis)}</span>`)
  return page(
    `Run ${id}: ${name}`,
    style,
    html`<p class="dim">Run ${id} · ${showTime(startedAt)}</p>
      <h1>${name} ${badge(status, runTones[status] ?? "plain")}</h1>
      ${factsOf(run, axis)}
      ${notes.length > 0 && html`<div class="card notes">${notes}</div>`}
      <div class="card tree">
        <div class="axis">
          <span class="name">Call</span><span class="ticks"><span>0</span>${ticks}</span>
          <span class="figure">Time</span><span class="figure tokens">Tokens</span>
        </div>
        ${listOf(branchesOf(transcriptOf(steps)), axis)}
      </div>`,
  )
}
