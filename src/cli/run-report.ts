/** Recorded runs, their timelines and plans, for people. */
import * as Effect from "effect/Effect"
import { changedIn, type PlanLine } from "../durable/plan.ts"
import type { RunDetail, RunSummary } from "../durable/runs.ts"
import type { Trace } from "../durable/timeline.ts"
import { describeWaiting } from "./approvals.ts"
import {
  clip,
  inert,
  note,
  type Paint,
  paint,
  paintOut,
  print,
  printJson,
  showDuration,
  showUsage,
  table,
} from "./output.ts"
import type { Passage, TranscriptEntry, Voice } from "./transcript.ts"

const colours = {
  done: "green",
  failed: "red",
  running: "cyan",
  waiting: "yellow",
  interrupted: "yellow",
  queued: "cyan",
  keep: "green",
  check: "green",
  redo: "yellow",
  run: "cyan",
  stop: "red",
  rejected: "dim",
  cancelled: "dim",
  reused: "dim",
  unfinished: "yellow",
} as const
export const showStatus = (status: keyof typeof colours): string => paintOut(colours[status], status)
// Swedish writes local time as ISO 8601 does.
export const showTime = (millis: number): string => new Date(millis).toLocaleString("sv-SE")

/** A chat is many calls of its agent, and so is named apart from a run of one. */
export const chatName = (agent: string): string => `chat/${agent}`
export const isChat = ({ name }: RunSummary): boolean => name?.startsWith(chatName("")) ?? false

export const nameOfStep = ({ name, server }: Trace): string => (server ? `${server}/${name}` : name)

const titleOf = (step: Trace): string => {
  const { kind, name, label, attempt } = step
  if (attempt) return `attempt ${attempt}`
  return inert(
    `${label && label !== name ? `${label}: ` : ""}${kind}${name === kind ? "" : ` ${nameOfStep(step)}`}`,
  )
}

const timelineRow = (step: Trace): Array<string> => [
  "  ".repeat(step.depth - 1) + titleOf(step),
  showStatus(step.status),
  showDuration(step.millis).padStart(7),
  step.error?.split("\n", 1)[0] ?? (step.tokens ? showUsage(step.tokens) : ""),
]

const voiceColours: Record<Voice, Parameters<Paint>[0]> = {
  user: "blue",
  assistant: "magenta",
  tool: "cyan",
  setting: "dim",
  failure: "red",
}

/** Every line of a text stands behind a bar, so that none can pass for a label. */
export const describePassages = (passages: ReadonlyArray<Passage>, indent: string): string =>
  passages
    .flatMap((passage) => {
      if ("asIn" in passage) return paintOut("dim", clip(`${passage.label}: as in ${passage.asIn}`, Infinity))
      const inColour = (text: string): string => paintOut(voiceColours[passage.voice], text)
      const bar = inColour("│")
      const lines = inert(passage.text).split("\n")
      return [inColour(clip(passage.label, Infinity)), ...lines.map((line) => `${bar} ${line}`)]
    })
    .map((line) => indent + line)
    .join("\n")

export const describeEntry = ({ step, depth, request, passages }: TranscriptEntry): string => {
  const indent = "  ".repeat(depth - 1)
  const heading = [
    paintOut("bold", titleOf(step) + (request ? `, request ${request}` : "")),
    showStatus(step.status),
    showDuration(step.millis),
    ...(step.tokens ? [showUsage(step.tokens)] : []),
  ]
  return [indent + heading.join("  "), describePassages(passages, `${indent}  `)].filter(Boolean).join("\n")
}

/** `calls` stand in place of its timeline. */
export const describeRun = (
  { id, name, status, startedAt, error, approvals, steps, changed, usage }: RunDetail,
  calls: ReadonlyArray<string> = steps.length > 0 ? [table(steps.map(timelineRow))] : [],
): string =>
  [
    [paintOut("bold", inert(id)), showStatus(status), showTime(startedAt), inert(name ?? "")].join("  "),
    calls,
    usage ? `In all: ${showUsage(usage)}` : [],
    changed.length > 0 ? `Changed since they ran: ${inert(changed.join(", "))}` : [],
    error ? inert(error) : [],
    describeWaiting(approvals),
  ]
    .flat()
    .join("\n\n")

const planRow = ({ step, verdict, why, count }: PlanLine): Array<string> => [
  showStatus(verdict),
  inert(`${step.join(" > ")}${count > 1 ? ` (${count} times)` : ""}`),
  why,
]

export const showPlan = (plan: ReadonlyArray<PlanLine>, json: boolean): Effect.Effect<void> => {
  if (json) return printJson(plan)
  return plan.length > 0 ? print(table(plan.map(planRow))) : note("Nothing has run yet.")
}

export const noteChanged = (id: string, plan: ReadonlyArray<PlanLine>, flags = ""): Effect.Effect<void> => {
  const changed = inert(changedIn(plan).join(", "))
  const hint = `To run what has finished of them again: featuresmith runs resume ${id} --redo-changed${flags}`
  return changed
    ? note(`${paint("yellow", "Changed since they ran, and kept")}: ${changed}\n${paint("dim", hint)}`)
    : Effect.void
}
