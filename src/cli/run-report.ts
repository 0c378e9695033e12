/** Recorded runs, their timelines and plans, for people. */
import * as Effect from "effect/Effect"
import { changedIn, type PlanLine } from "../durable/plan.ts"
import type { RunDetail } from "../durable/runs.ts"
import type { Trace } from "../durable/timeline.ts"
import { describeWaiting } from "./approvals.ts"
import { inert, note, paint, paintOut, print, printJson, showDuration, showUsage, table } from "./output.ts"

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
} as const
export const showStatus = (status: keyof typeof colours): string => paintOut(colours[status], status)
// Swedish writes local time as ISO 8601 does.
export const showTime = (millis: number): string => new Date(millis).toLocaleString("sv-SE")

const timelineRow = ({ kind, name, label, depth, status, millis, tokens, error }: Trace): Array<string> => [
  inert(`${"  ".repeat(depth - 1)}${label && label !== name ? `${label}: ` : ""}${kind} ${name}`),
  showStatus(status),
  showDuration(millis).padStart(7),
  error?.split("\n", 1)[0] ?? (tokens ? showUsage(tokens) : ""),
]

export const describeRun = ({
  id,
  name,
  status,
  startedAt,
  error,
  approvals,
  steps,
  changed,
  usage,
}: RunDetail): string =>
  [
    [paintOut("bold", inert(id)), showStatus(status), showTime(startedAt), inert(name ?? "")].join("  "),
    steps.length > 0 ? table(steps.map(timelineRow)) : [],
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
