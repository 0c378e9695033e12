/** A run's events as the lines of its recorded timeline, with what each call was given and gave. */
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import type { EventOf, Listener, RunEvent } from "../core/events.ts"
import { isPlainObject } from "../core/plain.ts"
import { Usage } from "../core/result.ts"
import { type ModelRequest, withoutWindow } from "../model/model.ts"
import { entryKeys } from "./entries.ts"
import type { Ledger } from "./ledger.ts"
import { Repeated } from "./parts.ts"

export const Trace = Schema.Struct({
  /** A feature's kind, `model`, `tool` or `ask`; or a block's: `parallel`, `steps`, `switch` or `repeat`. */
  kind: Schema.String,
  name: Schema.String,
  /** The workflow step that it ran as. */
  label: Schema.optional(Schema.String),
  depth: Schema.Int,
  /** `unfinished` is still running, or was cut short by a wait, an interruption or a crash. */
  status: Schema.Literals(["done", "failed", "reused", "unfinished"]),
  startedAt: Schema.Number,
  millis: Schema.Number,
  tokens: Schema.optional(Usage),
  error: Schema.optional(Schema.String),
  errorTag: Schema.optional(Schema.String),
  /** Set on a failed attempt at its parent's work, after which came another. */
  attempt: Schema.optional(Schema.Int),
  /** Its own, as in the events, and that of the line that it is under. Format 1 has neither. */
  callId: Schema.optional(Schema.String),
  parentId: Schema.optional(Schema.String),
  /** The call whose result it was given. */
  reuses: Schema.optional(Schema.String),
  /** The MCP server of a tool. */
  server: Schema.optional(Schema.String),
})
export type Trace = typeof Trace.Type

/** With the texts that stand for its values in the ledger. A model's `given` is its request. */
export const StoredTrace = Schema.Struct({
  ...Trace.fields,
  given: Schema.optional(Schema.String),
  gave: Schema.optional(Schema.String),
})
export type StoredTrace = typeof StoredTrace.Type

type Line = { -readonly [Key in keyof StoredTrace]: StoredTrace[Key] }

interface Open {
  /** Absent for a step that only names the call that it makes. */
  readonly line: Line | undefined
  readonly label?: string
  /** The nearest that has a line: itself, or one around it. */
  readonly shown: Line | undefined
  /** Of an agent: the messages of its latest request. */
  turns?: Repeated
}

export const longestError = 4000

const now = (): number => performance.timeOrigin + performance.now()

const failureOf = ({ error }: Pick<EventOf<"CallEnd">, "error">): Partial<Line> | undefined =>
  error && { status: "failed", error: error.message.slice(0, longestError), errorTag: error.tag }

export class Timeline {
  readonly #ledger: Ledger
  readonly #calls = new Map<string | undefined, Open>()
  /** Open calls that have a row already, so that after a crash no call lacks its caller. */
  readonly #announced = new Set<Line>()

  constructor(ledger: Ledger) {
    this.#ledger = ledger
  }

  /** `repeated` is for a call whose input is largely that of the call before. */
  noteInput(callId: string | undefined, input: unknown, repeated: Repeated | undefined): void {
    const line = this.#calls.get(callId)?.line
    if (line === undefined) return
    line.given = this.#ledger.save(
      repeated && isPlainObject(input) ? Record.map(input, (member, key) => repeated.at(key, member)) : input,
    )
  }

  /** `text` is the result as the journal has saved it. `by` is another model than the one that was asked. */
  noteResult(callId: string | undefined, text: string, by: string | undefined): void {
    const line = this.#calls.get(callId)?.line
    if (line) Object.assign(line, { gave: text, name: by ?? line.name })
  }

  repeated(): Repeated {
    return new Repeated((value) => this.#ledger.save(value))
  }

  /** Only the latest reuse of a call is kept, or many resumes would list their first step as often. */
  #write(line: Line): void {
    const id = line.reuses ? `${line.reuses}.reused` : String(line.callId)
    this.#ledger.write(entryKeys.trace(id), JSON.stringify(line))
  }

  #announce(line: Line): void {
    this.#announced.add(line)
    this.#write(line)
  }

  #open({ callId, parentId }: RunEvent, kind: string, name: string, server?: string): void {
    const { label, shown: parent } = this.#calls.get(parentId) ?? {}
    if (parent && !this.#announced.has(parent) && this.#calls.has(parent.callId)) this.#announce(parent)
    const line: Line = {
      kind,
      name,
      label,
      depth: (parent?.depth ?? 0) + 1,
      status: "unfinished",
      startedAt: now(),
      millis: 0,
      callId,
      parentId: parent?.callId,
      server,
    }
    this.#calls.set(callId, { line, shown: line })
  }

  #request(line: Line, request: ModelRequest): void {
    const agent = this.#calls.get(line.parentId)
    const repeated = agent ? (agent.turns ??= this.repeated()) : this.repeated()
    line.given = this.#ledger.save({
      ...withoutWindow(request),
      system: repeated.at("system", request.system),
      tools: repeated.at("tools", request.tools),
      turns: request.turns.map((message, i) => repeated.at(i, message)),
    })
    this.#announce(line)
  }

  #retry(line: Line, event: EventOf<"Retry">): void {
    const { attempt, millis } = event
    const isRequest = line.kind === "model"
    this.#write({
      ...line,
      ...failureOf(event),
      attempt,
      depth: line.depth + 1,
      startedAt: now() - millis,
      millis,
      callId: `${line.callId}.${attempt}`,
      parentId: line.callId,
      given: isRequest ? line.given : undefined,
    })
    if (isRequest) line.given = undefined
    this.#announce(line)
  }

  #close(line: Line, event: EventOf<"CallEnd" | "StepEnd">): void {
    this.#announced.delete(line)
    line.millis = event.millis
    if (line.status === "unfinished" && event.status === "done") line.status = "done"
    this.#write(Object.assign(line, failureOf(event)))
  }

  #hear(event: RunEvent, content: unknown): unknown {
    const line = this.#calls.get(event.callId)?.line
    switch (event._tag) {
      case "CallStart":
        return this.#open(event, event.kind, event.from)
      case "TurnStart":
        return this.#open(event, "model", event.model ?? event.backend)
      case "ToolCall":
        return this.#open(event, "tool", event.origin?.tool ?? event.call.name, event.origin?.server)
      case "StepStart":
        return event.block
          ? this.#open(event, event.block, event.step.label)
          : this.#calls.set(event.callId, {
              line: undefined,
              label: event.step.label,
              shown: this.#calls.get(event.parentId)?.shown,
            })
      case "Request":
        return line && this.#request(line, content as ModelRequest)
      case "Reused":
        return line && Object.assign(line, { status: "reused", reuses: event.callOf })
      case "Usage":
        return line && line.status !== "reused" && (line.tokens = event.usage)
      case "ToolResult": {
        if (line === undefined || line.status === "reused" || !event.failed) return undefined
        const error = { tag: event.errorTag ?? "Error", message: String(event.result) }
        return Object.assign(line, failureOf({ error }))
      }
      case "Retry":
        return line && this.#retry(line, event)
      case "CallEnd":
      case "StepEnd":
        if (line) this.#close(line, event)
        return this.#calls.delete(event.callId)
      default:
        return undefined
    }
  }

  readonly listener: Listener = Object.assign(
    (event: RunEvent, content?: unknown) => void this.#hear(event, content),
    { ignoresDeltas: true },
  )
}
