/** A run's progress on a terminal: steps with their times, tool calls, and an agent's reply as it comes. */
import * as Effect from "effect/Effect"
import { callTracker, type Listener } from "../core/events.ts"
import { showValue } from "../core/text.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { clip, inert, paint, showDuration, writeResult } from "./output.ts"

export interface Display {
  readonly listener: Listener
  /** Holds other output back while `effect` has the terminal. */
  readonly pause: <A>(effect: Effect.Effect<A>) => Effect.Effect<A>
  /** Clears what is transient, and returns the text of the last reply if that was shown as it came. */
  readonly finish: () => string | undefined
}

const marks = {
  done: ["green", "✓"],
  failed: ["red", "✗"],
  skipped: ["dim", "-"],
  interrupted: ["yellow", "·"],
} as const

/** With `streams`, the called agent's text goes to stdout as it arrives. */
export const makeDisplay = (catalog: Catalog, { streams }: { readonly streams: boolean }): Display => {
  /** A script in this process may be asking a question, so the terminal is its own while it runs. */
  const scripts = new Set<string>()
  const running = new Map<string, { readonly label: string; readonly since: number }>()
  /** The steps whose latest call was answered from the record. */
  const reused = new Set<string | undefined>()
  const callOf = callTracker()
  const width = (): number => (process.stderr.columns || 80) - 1
  let held: Array<string> | undefined
  let statusShown = false
  let openLine: "Text" | "Thinking" | undefined
  let streamed: string | undefined

  const clearLine = (): void => {
    if (statusShown || openLine) process.stderr.write(statusShown ? "\x1b[K" : "\n")
    statusShown = false
    openLine = undefined
  }
  const showStatus = (): void => {
    if (held || openLine || running.size === 0 || scripts.size > 0) return
    const since = running.values().reduce((latest, step) => Math.max(latest, step.since), 0)
    const labels = [...new Set(Array.from(running.values(), ({ label }) => label))].join(", ")
    const status = paint("dim", clip(`… ${labels} ${showDuration(performance.now() - since)}`, width()))
    // Unwrapped, and with the cursor left before it: so clearing it erases nothing that was there first.
    process.stderr.write(`\x1b[K\x1b7\x1b[?7l${status}\x1b[?7h\x1b8`)
    statusShown = true
  }
  const line = (depth: number, text: string): void => {
    const indented = `${"  ".repeat(depth - 1)}${text}\n`
    if (held) return void held.push(indented)
    clearLine()
    process.stderr.write(indented)
  }
  const ticker = setInterval(showStatus, 200).unref()

  return {
    listener: (event) => {
      const { depth } = event
      const call = callOf(event)
      // Calls within the one that was asked for may run at once, so each line says whose it is.
      const whose = depth > 1 ? `${call?.label() ?? event.from} ` : ""
      if (event._tag === "StepStart")
        running.set(event.callId, { label: event.step.label, since: performance.now() })
      if (
        event._tag === "CallStart" &&
        event.kind !== "ask" &&
        catalog.registered({ kind: event.kind, name: event.from })?.form === "javascript"
      ) {
        if (statusShown) clearLine()
        scripts.add(event.callId)
      }
      if (event._tag === "CallEnd") scripts.delete(event.callId)
      if (event._tag === "Reused") reused.add(event.parentId)
      if (event._tag === "CallStart") reused.delete(event.parentId)
      if (event._tag === "StepEnd") {
        const { step, status, millis } = event
        const [colour, mark] = marks[status]
        running.delete(event.callId)
        const how = reused.delete(event.callId)
          ? "kept"
          : status === "done" || status === "failed"
            ? showDuration(millis)
            : status
        line(
          depth,
          `${paint("dim", inert(whose))}${paint(colour, mark)} ${inert(step.label)} ${paint("dim", how)}`,
        )
      }
      const brief = (text: string): string => clip(whose + text, width() - 2 * depth)
      if (event._tag === "ToolCall")
        line(depth, paint("dim", brief(`→ ${event.call.name} ${showValue(event.call.arguments)}`)))
      if (event._tag === "ToolResult" && event.failed)
        line(depth, paint("yellow", brief(showValue(event.result))))
      if (event._tag === "Retry") line(depth, paint("yellow", brief(`tries again: ${event.error.message}`)))
      if (depth > 1 || !streams) return
      if (event._tag === "TurnStart") streamed = undefined
      if (event._tag !== "Text" && event._tag !== "Thinking") return
      if (openLine !== event._tag) clearLine()
      openLine = event._tag
      if (event._tag === "Thinking") return void process.stderr.write(paint("dim", inert(event.text)))
      streamed = (streamed ?? "") + event.text
      writeResult(inert(event.text))
    },
    pause: (effect) =>
      Effect.acquireUseRelease(
        Effect.sync(() => {
          clearLine()
          return (held = [])
        }),
        () => effect,
        (lines) =>
          Effect.sync(() => {
            held = undefined
            process.stderr.write(lines.join(""))
          }),
      ),
    finish: () => {
      clearInterval(ticker)
      clearLine()
      return streamed
    },
  }
}
