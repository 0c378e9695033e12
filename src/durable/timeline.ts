/** A run's events as the lines of its recorded timeline. */
import * as Schema from "effect/Schema"
import type { EventOf, Listener, RunEvent } from "../core/events.ts"
import { Usage } from "../core/result.ts"

export const Trace = Schema.Struct({
  /** A feature's kind, `model` or `tool`. */
  kind: Schema.String,
  name: Schema.String,
  /** The workflow step that it ran as. */
  label: Schema.optional(Schema.String),
  depth: Schema.Int,
  status: Schema.Literals(["done", "failed"]),
  startedAt: Schema.Number,
  millis: Schema.Number,
  tokens: Schema.optional(Usage),
  error: Schema.optional(Schema.String),
  /** As in the events. Format 1 has neither. */
  callId: Schema.optional(Schema.String),
  parentId: Schema.optional(Schema.String),
})
export type Trace = typeof Trace.Type

interface Open {
  /** Absent for a step, which only names the call that it makes, and for what is reused. */
  subject: Pick<Trace, "kind" | "name" | "label"> | undefined
  readonly label?: string
  readonly depth: number
  tokens?: Usage
}

export const longestError = 4000

/** `keep` is given each line, under an id of its own, as its call ends. */
export const timelineOf = (keep: (id: string, trace: Trace) => void): Listener => {
  const calls = new Map<string | undefined, Open>()
  const open = ({ callId, parentId }: RunEvent, kind: string, name: string): unknown => {
    const { depth = 0, label } = calls.get(parentId) ?? {}
    return calls.set(callId, { subject: { kind, name, label }, depth: depth + 1 })
  }
  const close = (id: string, { callId, parentId, millis, error }: EventOf<"CallEnd" | "Retry">): void => {
    const { subject, depth = 0, tokens } = calls.get(callId) ?? {}
    if (subject === undefined) return
    const startedAt = performance.timeOrigin + performance.now() - millis
    const [status, message] = [error ? "failed" : "done", error?.message.slice(0, longestError)] as const
    keep(id, { ...subject, depth, status, startedAt, millis, tokens, error: message, callId, parentId })
  }
  return (event) => {
    const call = calls.get(event.callId)
    switch (event._tag) {
      case "CallStart":
        return open(event, event.kind, event.from)
      case "TurnStart":
        return open(event, "model", event.model ?? event.backend)
      case "ToolCall":
        return open(event, "tool", event.call.name)
      case "StepStart":
        return calls.set(event.callId, {
          subject: undefined,
          label: event.step.label,
          depth: calls.get(event.parentId)?.depth ?? 0,
        })
      case "Reused":
        return call && (call.subject = undefined)
      case "Usage":
        return call && (call.tokens = event.usage)
      case "Retry":
        return close(`${event.callId}.${event.attempt}`, event)
      case "CallEnd":
        if (event.status !== "interrupted") close(event.callId, event)
        return calls.delete(event.callId)
      case "StepEnd":
        return calls.delete(event.callId)
      default:
        return undefined
    }
  }
}
