/** Agent Smith's callbacks, and its `debug` and `verbose`, as a listener on a run's events. */
import { asText } from "../../core/text.ts"
import type { Listener, RunEvent } from "../../execution/events.ts"
import type { HistoryTurn, Stats, ToolCall, ToolTurn } from "../../model/model.ts"

type Progress = Readonly<Record<string, unknown>>

/** Each takes a last argument, `from`: the name of the agent. */
export interface Callbacks {
  onToken?: (token: string, from: string) => void
  onThinkingToken?: (token: string, from: string) => void
  onToolCallToken?: (token: string, from: string) => void
  onStartThinking?: (from: string) => void
  onEndThinking?: (from: string) => void
  onStartEmit?: (progress: Progress, from: string) => void
  onEndEmit?: (
    result: { text: string; thinkingText: string; stats: Stats; toolCalls: ReadonlyArray<ToolCall> },
    from: string,
  ) => void
  onToolCallInProgress?: (calls: ReadonlyArray<ToolCall>, from: string) => void
  onPromptProcessingProgress?: (progress: Progress, from: string) => void
  onError?: (error: Error, from: string) => void
  onTurnStart?: (from: string) => void
  onThink?: (text: string, from: string) => void
  onAssistant?: (text: string, from: string) => void
  onToolsTurnStart?: (calls: ReadonlyArray<ToolCall>, from: string) => void
  onToolCall?: (call: ToolCall, type: string, from: string) => void
  onToolCallEnd?: (call: ToolCall, result: unknown, type: string, from: string) => void
  onToolsTurnEnd?: (turns: ReadonlyArray<ToolTurn>, from: string) => void
  onTurnEnd?: (turn: HistoryTurn, from: string) => void
  /** Answers each `tool?`, and each step with `approve: true`. */
  onConfirmToolUsage?: (call: ToolCall, from: string) => boolean | Promise<boolean>
  confirmToolUsage?: Callbacks["onConfirmToolUsage"]
}

export const isCallbackName = (key: string): boolean => /^on[A-Z]|^confirmToolUsage$/.test(key)

const describe = (event: RunEvent, debug: boolean): string | undefined => {
  if (event._tag === "StepEnd") return `step ${event.step.number} (${event.step.label}) ${event.status}`
  if (event._tag === "ToolCall")
    return `calls ${event.call.name}${debug ? ` ${asText(event.call.arguments)}` : ""}`
  if (event._tag === "ToolResult" && debug)
    return `${event.turn.call.name} returned ${asText(event.turn.response)}`
  return event._tag === "Usage"
    ? `used ${event.usage.inputTokens} + ${event.usage.outputTokens} tokens`
    : undefined
}

export const listenerFor = (on: Callbacks, logging: "debug" | "verbose" | undefined): Listener => {
  const turns = new Map<string, { emitting: boolean; thinking: boolean; progress: Progress }>()
  return (event) => {
    const { from } = event
    const line = logging && describe(event, logging === "debug")
    if (line) console.error(`[${from}] ${line}`)
    if (event._tag === "TurnStart") turns.set(from, { emitting: false, thinking: false, progress: {} })
    const turn = turns.get(from)
    if (
      turn &&
      (event._tag === "Text" ||
        event._tag === "Thinking" ||
        event._tag === "ToolCallText" ||
        event._tag === "Reply")
    ) {
      if (!turn.emitting) on.onStartEmit?.(turn.progress, from)
      if (turn.thinking !== (event._tag === "Thinking"))
        (turn.thinking ? on.onEndThinking : on.onStartThinking)?.(from)
      turn.emitting = true
      turn.thinking = event._tag === "Thinking"
    }
    switch (event._tag) {
      case "TurnStart":
        return on.onTurnStart?.(from)
      case "PromptProgress":
        if (turn) turn.progress = event.progress
        return on.onPromptProcessingProgress?.(event.progress, from)
      case "Text":
        return on.onToken?.(event.text, from)
      case "Thinking":
        return on.onThinkingToken?.(event.text, from)
      case "ToolCallText":
        return on.onToolCallToken?.(event.text, from)
      case "Reply": {
        const { text, thinkingText, stats, toolCalls } = event
        if (toolCalls.length > 0) on.onToolCallInProgress?.(toolCalls, from)
        on.onEndEmit?.({ text, thinkingText, stats, toolCalls }, from)
        if (thinkingText) on.onThink?.(thinkingText, from)
        if (text) on.onAssistant?.(text, from)
        return toolCalls.length > 0 ? on.onToolsTurnStart?.(toolCalls, from) : undefined
      }
      case "ToolCall":
        return on.onToolCall?.(event.call, event.type, from)
      case "ToolResult":
        return on.onToolCallEnd?.(event.turn.call, event.turn.response, event.turn.type, from)
      case "TurnEnd":
        if (event.turn.tools) on.onToolsTurnEnd?.(event.turn.tools, from)
        return on.onTurnEnd?.(event.turn, from)
      default:
        return undefined
    }
  }
}
