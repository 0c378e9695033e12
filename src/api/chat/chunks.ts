/** A run's events as the chunks of the AI SDK's UI message stream. */
import type { EventOf, RunEvent } from "../../core/events.ts"
import type { ToolCall } from "../../core/message.ts"
import type { Named } from "../../core/plain.ts"
import { isInferenceResult, substanceOf } from "../../core/result.ts"
import { showJson } from "../../core/text.ts"
import type { PendingApproval } from "../../durable/errors.ts"
import { digest } from "../../platform/digest.ts"
import type { UiPart } from "./request.ts"

export type Chunk = Named & { readonly type: string }

export interface Showing {
  /** Whether the user sees this agent at work. */
  readonly shows: (event: RunEvent) => boolean
  /** The parts that the client has, of a message that goes on after an approval. */
  readonly known: ReadonlyArray<UiPart> | undefined
}

export class Chunks {
  readonly #showing: Showing
  /** The open block of each turn. */
  readonly #blocks = new Map<string, "text" | "reasoning">()
  readonly #streamed = new Set<string>()
  readonly #reused = new Set<string>()
  readonly #steps = new Set<string>()
  /** By the id of its event. */
  readonly #calls = new Map<string, { readonly id: string; readonly call: ToolCall; readonly from: string }>()
  readonly #seen = new Map<string, number>()
  #lastSaid: string | undefined

  constructor(showing: Showing) {
    this.#showing = showing
  }

  #known(toolCallId: string): UiPart | undefined {
    return this.#showing.known?.find((part) => part.toolCallId === toolCallId)
  }

  #close(id: string): Array<Chunk> {
    const kind = this.#blocks.get(id)
    this.#blocks.delete(id)
    return kind ? [{ type: `${kind}-end`, id }] : []
  }

  #say(id: string, kind: "text" | "reasoning", delta: string): Array<Chunk> {
    if (delta === "") return []
    const step = this.#streamed.has(id) ? [] : this.#step(id)
    const opening = this.#blocks.get(id) === kind ? [] : [...this.#close(id), { type: `${kind}-start`, id }]
    this.#streamed.add(id)
    this.#blocks.set(id, kind)
    return [...step, ...opening, { type: `${kind}-delta`, id, delta }]
  }

  #step(id: string): Array<Chunk> {
    const ended = this.#steps.size > 0 ? [{ type: "finish-step" }] : []
    return this.#steps.has(id) ? [] : this.#steps.add(id) && [...ended, { type: "start-step" }]
  }

  #reply({ callId, text, thinkingText }: EventOf<"Reply">): Array<Chunk> {
    this.#lastSaid = text
    if (this.#showing.known && this.#reused.has(callId)) return []
    const whole = this.#streamed.has(callId)
      ? []
      : [...this.#say(callId, "reasoning", thinkingText), ...this.#say(callId, "text", text)]
    return [...this.#step(callId), ...whole, ...this.#close(callId)]
  }

  /** Models give the same id again and again, so a call is known by all that it is. That holds in a resume too. */
  #toolCall({ callId, call, from }: EventOf<"ToolCall">): Array<Chunk> {
    const identity = digest(showJson([from, call.id, call.name, call.arguments]))
    const nth = this.#seen.get(identity) ?? 0
    this.#seen.set(identity, nth + 1)
    const id = `${identity}${nth}`
    this.#calls.set(callId, { id, call, from })
    return this.#known(id)
      ? []
      : [{ type: "tool-input-available", toolCallId: id, toolName: call.name, input: call.arguments }]
  }

  #toolResult({ callId, result, failed, errorTag }: EventOf<"ToolResult">): Array<Chunk> {
    const toolCallId = this.#calls.get(callId)?.id ?? ""
    this.#calls.delete(callId)
    if (this.#known(toolCallId)?.state?.startsWith("output-")) return []
    if (!failed) return [{ type: "tool-output-available", toolCallId, output: result }]
    // An error's own words are for the model and the log.
    return [
      errorTag === "Refused"
        ? { type: "tool-output-denied", toolCallId }
        : { type: "tool-output-error", toolCallId, errorText: "The tool failed." },
    ]
  }

  of(event: RunEvent): Array<Chunk> {
    if (!this.#showing.shows(event)) return []
    switch (event._tag) {
      case "Text":
      case "Thinking":
        return this.#say(event.callId, event._tag === "Text" ? "text" : "reasoning", event.text)
      case "Reused":
        return this.#reused.add(event.callId) && []
      case "Reply":
        return this.#reply(event)
      case "ToolCall":
        return this.#toolCall(event)
      case "ToolResult":
        return this.#toolResult(event)
      case "CallEnd":
        return this.#close(event.callId)
      default:
        return []
    }
  }

  /** A request that is not of a call which the user sees gets a part of its own. */
  ofApprovals(approvals: ReadonlyArray<PendingApproval>): Array<Chunk> {
    return approvals.flatMap(({ id, name, input, from, toolCallId: given }) => {
      const [key, shown] =
        [...this.#calls].find(([, open]) => open.call.id === given && open.from === from) ?? []
      if (key !== undefined) this.#calls.delete(key)
      const toolCallId = shown?.id ?? id
      const part =
        shown || this.#known(id) ? [] : [{ type: "tool-input-available", toolCallId, toolName: name, input }]
      return [...part, { type: "tool-approval-request", approvalId: id, toolCallId }]
    })
  }

  /** Closes those parts of their own that the user has answered. */
  ofAnswers(): Array<Chunk> {
    return (this.#showing.known ?? []).flatMap(({ state, toolCallId, approval }): Array<Chunk> => {
      if (state !== "approval-responded" || toolCallId !== approval?.id) return []
      return [
        approval?.approved
          ? { type: "tool-output-available", toolCallId, output: "Approved" }
          : { type: "tool-output-denied", toolCallId },
      ]
    })
  }

  /** Text that has not been said yet is said, and any other result is a `data-result` part. */
  ofResult(result: unknown): Array<Chunk> {
    const said = substanceOf(result)
    if (typeof said !== "string") return said === undefined ? [] : [{ type: "data-result", data: said }]
    const wasShown = this.#lastSaid === (isInferenceResult(result) ? result.text : said)
    return wasShown ? [] : [...this.#say("result", "text", said), ...this.#close("result")]
  }

  ending(): Array<Chunk> {
    return [
      ...[...this.#blocks.keys()].flatMap((id) => this.#close(id)),
      ...(this.#steps.size > 0 ? [{ type: "finish-step" }] : []),
    ]
  }
}
