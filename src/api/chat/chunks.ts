/** A run's events as the chunks of the AI SDK's UI message stream. */
import type { EventOf, RunEvent } from "../../core/events.ts"
import { type Message, partsTagged, textOf, type ToolCall } from "../../core/message.ts"
import type { Named } from "../../core/plain.ts"
import { isInferenceResult, substanceOf } from "../../core/result.ts"
import { asText, showJson } from "../../core/text.ts"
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

type Some<Tag extends RunEvent["_tag"], Key extends keyof EventOf<Tag>> = Pick<EventOf<Tag>, "callId" | Key>

const finishReasons: Readonly<Record<string, string>> = {
  length: "length",
  content_filter: "content-filter",
  refusal: "content-filter",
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
  /** The agents that had finished before, of whose turns there are no events. */
  readonly #finished = new Set<string>()
  /** The calls that have been given an ending. */
  readonly #settled = new Set<string>()
  /** The texts that the client has, and that no recorded reply has been matched with yet. */
  readonly #had: Array<string | undefined>
  /** A reply of which nothing has been sent. It needs a step if the client lacks its calls. */
  #passedOver: string | undefined
  #lastSaid: string | undefined

  constructor(showing: Showing) {
    this.#showing = showing
    this.#had = (showing.known ?? []).flatMap(({ type, text }) => (type === "text" ? text?.trim() : []))
  }

  /** A response may have been lost, so that a reply is recorded does not mean that the client has it. */
  #has(text: string): boolean {
    const index = this.#had.indexOf(text.trim())
    if (index >= 0) this.#had.splice(index, 1)
    return index >= 0 || (this.#showing.known !== undefined && text.trim() === "")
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

  #reply({ callId, text, thinkingText }: Some<"Reply", "text" | "thinkingText">): Array<Chunk> {
    this.#lastSaid = text
    this.#passedOver = this.#reused.has(callId) && this.#has(text) ? callId : undefined
    if (this.#passedOver !== undefined) return []
    const whole = this.#streamed.has(callId)
      ? []
      : [...this.#say(callId, "reasoning", thinkingText), ...this.#say(callId, "text", text)]
    return [...this.#step(callId), ...whole, ...this.#close(callId)]
  }

  /** Models give the same id again and again, so a call is known by all that it is. That holds in a resume too. */
  #toolCall({ callId, call, from }: Some<"ToolCall", "call" | "from">): Array<Chunk> {
    const identity = digest(showJson([from, call.id, call.name, call.arguments]))
    const nth = this.#seen.get(identity) ?? 0
    this.#seen.set(identity, nth + 1)
    const id = `${identity}${nth}`
    this.#calls.set(callId, { id, call, from })
    const step = this.#passedOver
    this.#passedOver = undefined
    if (this.#known(id)) return []
    return [
      ...(step === undefined ? [] : this.#step(step)),
      { type: "tool-input-available", toolCallId: id, toolName: call.name, input: call.arguments },
    ]
  }

  #toolResult({
    callId,
    result,
    failed,
    errorTag,
  }: Some<"ToolResult", "result" | "failed" | "errorTag">): Array<Chunk> {
    const toolCallId = this.#calls.get(callId)?.id ?? ""
    this.#calls.delete(callId)
    this.#settled.add(toolCallId)
    if (this.#known(toolCallId)?.state?.startsWith("output-")) return []
    if (!failed) return [{ type: "tool-output-available", toolCallId, output: result }]
    // An error's own words are for the model and the log.
    return [
      errorTag === "Refused"
        ? { type: "tool-output-denied", toolCallId }
        : { type: "tool-output-error", toolCallId, errorText: "The tool failed." },
    ]
  }

  /** The turns of an agent that had finished before, from the history in its result. */
  #replay(history: ReadonlyArray<Message>): Array<Chunk> {
    const turns = history.slice(history.findLastIndex(({ role }) => role === "user") + 1)
    const from = turns.flatMap((turn) => partsTagged(turn, "ToolResult"))[0]?.metadata?.featuresmith?.from
    if (typeof from !== "string" || !this.#finished.has(from)) return []
    return turns.flatMap((turn, i) => {
      if (turn.role !== "assistant") return []
      const results = partsTagged(turns[i + 1] ?? turn, "ToolResult")
      const callId = `recorded-${i}`
      this.#reused.add(callId)
      return [
        ...this.#reply({ callId, text: textOf(turn), thinkingText: textOf(turn, "Thinking") }),
        ...partsTagged(turn, "ToolCall").flatMap((call, k) => {
          const { result, failed = false } = results[k] ?? {}
          // A history keeps an error's words, and not its tag.
          const isRefusal = failed && asText(result).includes(`${call.name} was refused: `)
          return [
            ...this.#toolCall({ callId, call, from }),
            ...this.#toolResult({ callId, result, failed, errorTag: isRefusal ? "Refused" : undefined }),
          ]
        }),
      ]
    })
  }

  of(event: RunEvent): Array<Chunk> {
    if (!this.#showing.shows(event)) return []
    switch (event._tag) {
      case "Text":
      case "Thinking":
        return this.#say(event.callId, event._tag === "Text" ? "text" : "reasoning", event.text)
      case "Reused":
        this.#finished.add(event.from)
        return this.#reused.add(event.callId) && []
      case "Reply":
        this.#finished.delete(event.from)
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
    return approvals.flatMap(({ id, name, input, diff, from, toolCallId: given }) => {
      const [key, shown] =
        [...this.#calls].find(([, open]) => open.call.id === given && open.from === from) ?? []
      if (key !== undefined) this.#calls.delete(key)
      const toolCallId = shown?.id ?? id
      const part =
        shown || this.#known(id) ? [] : [{ type: "tool-input-available", toolCallId, toolName: name, input }]
      const change = diff === undefined ? [] : [{ type: "data-diff", id: toolCallId, data: diff }]
      return [...part, ...change, { type: "tool-approval-request", approvalId: id, toolCallId }]
    })
  }

  /** Closes those parts of their own whose answers have just been recorded. */
  ofAnswers(recorded: ReadonlyArray<UiPart>): Array<Chunk> {
    return recorded.flatMap(({ toolCallId, approval }): Array<Chunk> => {
      if (toolCallId === undefined || toolCallId !== approval?.id) return []
      this.#settled.add(toolCallId)
      return [
        approval.approved
          ? { type: "tool-output-available", toolCallId, output: "Approved" }
          : { type: "tool-output-denied", toolCallId },
      ]
    })
  }

  /** Closes the answers that have had no effect, which a client would otherwise send again and again. */
  #stale(): Array<Chunk> {
    return (this.#showing.known ?? []).flatMap(({ state, toolCallId = "" }) =>
      state === "approval-responded" && !this.#settled.has(toolCallId)
        ? { type: "tool-output-error", toolCallId, errorText: "This request had been answered already." }
        : [],
    )
  }

  /** Text that has not been said yet is said, and any other result is a `data-result` part. */
  #result(result: unknown): Array<Chunk> {
    const said = substanceOf(result)
    if (typeof said !== "string") {
      const isShown = said === undefined || this.#showing.known?.some(({ type }) => type === "data-result")
      return isShown ? [] : [{ type: "data-result", data: said }]
    }
    const wasShown = this.#lastSaid === (isInferenceResult(result) ? result.text : said) || this.#has(said)
    return wasShown ? [] : [...this.#say("result", "text", said), ...this.#close("result")]
  }

  /** All that is left to send of a run that has finished. */
  ofResult(result: unknown): Array<Chunk> {
    const { history = [], finishReason = "" } = isInferenceResult(result) ? result : {}
    return [
      ...this.#replay(history),
      ...this.#stale(),
      ...this.#result(result),
      ...this.ending(),
      { type: "finish", finishReason: finishReasons[finishReason] ?? "stop" },
    ]
  }

  ending(): Array<Chunk> {
    return [
      ...[...this.#blocks.keys()].flatMap((id) => this.#close(id)),
      ...(this.#steps.size > 0 ? [{ type: "finish-step" }] : []),
    ]
  }
}
