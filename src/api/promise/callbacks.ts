/** Agent Smith's callbacks, and its `debug` and `verbose`, as a listener on a run's events. */
import { callTracker, type Listener, type RunEvent } from "../../core/events.ts"
import type { Stats } from "../../core/result.ts"
import { showValue } from "../../core/text.ts"
import {
  type HistoryTurn,
  type ToolTurn,
  toTurnCall,
  toTurns,
  type TurnCall,
} from "../../execution/edge/turns.ts"

type Progress = Readonly<Record<string, unknown>>

/** Which call of the agent it is, where several run at once. */
type Source = [from: string, call: { readonly callId: string; readonly parentId: string | undefined }]

/** `from` is the name of the agent. */
export interface Callbacks {
  onToken?: (token: string, ...source: Source) => void
  onThinkingToken?: (token: string, ...source: Source) => void
  onToolCallToken?: (token: string, ...source: Source) => void
  onStartThinking?: (...source: Source) => void
  onEndThinking?: (...source: Source) => void
  onStartEmit?: (progress: Progress, ...source: Source) => void
  onEndEmit?: (
    result: { text: string; thinkingText: string; stats: Stats; toolCalls: ReadonlyArray<TurnCall> },
    ...source: Source
  ) => void
  onToolCallInProgress?: (calls: ReadonlyArray<TurnCall>, ...source: Source) => void
  onPromptProcessingProgress?: (progress: Progress, ...source: Source) => void
  onError?: (error: Error, from: string) => void
  onTurnStart?: (...source: Source) => void
  onThink?: (text: string, ...source: Source) => void
  onAssistant?: (text: string, ...source: Source) => void
  onToolsTurnStart?: (calls: ReadonlyArray<TurnCall>, ...source: Source) => void
  onToolCall?: (call: TurnCall, type: string, ...source: Source) => void
  onToolCallEnd?: (call: TurnCall, result: unknown, type: string, ...source: Source) => void
  onToolsTurnEnd?: (turns: ReadonlyArray<ToolTurn>, ...source: Source) => void
  onTurnEnd?: (turn: HistoryTurn, ...source: Source) => void
  /** Answers each request for approval. One for `Edit` or `Write` has its `diff`. */
  onConfirmToolUsage?: (
    call: TurnCall & { readonly diff?: string },
    from: string,
  ) => boolean | Promise<boolean>
  confirmToolUsage?: Callbacks["onConfirmToolUsage"]
}

export const isCallbackName = (key: string): boolean => /^on[A-Z]|^confirmToolUsage$/.test(key)

const describe = (event: RunEvent, debug: boolean): string | undefined => {
  if (event._tag === "StepEnd") return `step ${event.step.number} (${event.step.label}) ${event.status}`
  if (event._tag === "ToolCall")
    return `calls ${event.call.name}${debug ? ` ${showValue(event.call.arguments)}` : ""}`
  if (event._tag === "ToolResult" && debug) return `${event.call.name} returned ${showValue(event.result)}`
  return event._tag === "Usage"
    ? `used ${event.usage.inputTokens} + ${event.usage.outputTokens} tokens`
    : undefined
}

export const listenerFor = (on: Callbacks, logging: "debug" | "verbose" | undefined): Listener => {
  const callOf = callTracker()
  const turns = new Map<string, { emitting: boolean; thinking: boolean; progress: Progress }>()
  return (event) => {
    const { callId = event.callId, parentId, label } = callOf(event) ?? {}
    const source: Source = [event.from, { callId, parentId }]
    const line = logging && describe(event, logging === "debug")
    if (line) console.error(`[${label?.() ?? event.from}] ${line}`)
    if (event._tag === "TurnStart")
      turns.set(event.callId, { emitting: false, thinking: false, progress: {} })
    if (event._tag === "CallEnd") turns.delete(event.callId)
    const turn = turns.get(event.callId)
    if (
      turn &&
      (event._tag === "Text" ||
        event._tag === "Thinking" ||
        event._tag === "ToolCallText" ||
        event._tag === "Reply")
    ) {
      if (!turn.emitting) on.onStartEmit?.(turn.progress, ...source)
      if (turn.thinking !== (event._tag === "Thinking"))
        (turn.thinking ? on.onEndThinking : on.onStartThinking)?.(...source)
      turn.emitting = true
      turn.thinking = event._tag === "Thinking"
    }
    switch (event._tag) {
      case "TurnStart":
        return on.onTurnStart?.(...source)
      case "PromptProgress":
        if (turn) turn.progress = event.progress
        return on.onPromptProcessingProgress?.(event.progress, ...source)
      case "Text":
        return on.onToken?.(event.text, ...source)
      case "Thinking":
        return on.onThinkingToken?.(event.text, ...source)
      case "ToolCallText":
        return on.onToolCallToken?.(event.text, ...source)
      case "Reply": {
        const { text, thinkingText, stats } = event
        const toolCalls = event.toolCalls.map(toTurnCall)
        if (toolCalls.length > 0) on.onToolCallInProgress?.(toolCalls, ...source)
        on.onEndEmit?.({ text, thinkingText, stats, toolCalls }, ...source)
        if (thinkingText) on.onThink?.(thinkingText, ...source)
        if (text) on.onAssistant?.(text, ...source)
        return toolCalls.length > 0 ? on.onToolsTurnStart?.(toolCalls, ...source) : undefined
      }
      case "ToolCall":
        return on.onToolCall?.(toTurnCall(event.call), event.type, ...source)
      case "ToolResult":
        return on.onToolCallEnd?.(toTurnCall(event.call), event.result, event.type, ...source)
      case "TurnEnd": {
        const [ended = {}] = toTurns(event.messages)
        if (ended.tools) on.onToolsTurnEnd?.(ended.tools, ...source)
        return on.onTurnEnd?.(ended, ...source)
      }
      default:
        return undefined
    }
  }
}
