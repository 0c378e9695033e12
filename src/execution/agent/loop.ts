/** The agent loop: ask the model, run the tools that it calls, and go on until it answers. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { invalidOutput, limitExceeded } from "../../core/errors.ts"
import {
  assistantMessage,
  type Message,
  partsTagged,
  textOf,
  type ToolCall,
  userMessage,
} from "../../core/message.ts"
import { InferenceResult, noStats, type Usage } from "../../core/result.ts"
import { asText } from "../../core/text.ts"
import type { Agent, Feature } from "../../definition/feature.ts"
import type { ModelRequest } from "../../model/model.ts"
import type { JsonSchema } from "../../schema/json-schema.ts"
import { conformText } from "../../schema/validate.ts"
import { type Call, emit, type Running } from "../call.ts"
import { atChild } from "../journal.ts"
import type { Options } from "../options.ts"
import { ask } from "./ask.ts"
import type { Opening } from "./prompt.ts"
import type { Settings } from "./settings.ts"
import { runToolCalls } from "./tool-calls.ts"
import type { Toolbox } from "./toolbox.ts"

export interface Conversation {
  readonly agent: Feature<Agent>
  readonly settings: Settings
  readonly opening: Opening
  /** Ends with the user's message. */
  readonly history: ReadonlyArray<Message>
  readonly toolbox: Toolbox
  readonly toolOptions: Options
  readonly output: JsonSchema | undefined
}

/** A model that is not constrained often fences its JSON, and one that is prefilled leaves the opening out. */
const readOutput = (schema: JsonSchema, text: string, prefill = ""): Result.Result<unknown, string> => {
  const bare = (reply: string): string => /^\s*```\w*\n(.*)\n```\s*$/s.exec(reply)?.[1] ?? reply.trim()
  // A constrained server writes a string as JSON, quotes and all.
  const reading = schema.type === "string" ? { anyOf: [schema] } : schema
  return Result.orElse(conformText(reading, bare(text)), () => conformText(reading, bare(prefill + text)))
}

export const converse: (conversation: Conversation, call: Call) => Running<InferenceResult> =
  Effect.fnUntraced(function* (conversation, call) {
    const { agent, settings, opening, toolbox, toolOptions, output } = conversation
    const { limits } = call.catalog.config
    const demand =
      output &&
      `Your final answer must be JSON that fits this JSON Schema, and nothing else:\n${asText(output)}`
    const system = [opening.system, demand].filter(Boolean).join("\n\n") || undefined
    let { history } = conversation
    let usage: Usage = { inputTokens: 0, outputTokens: 0 }
    // Rejected answers and their corrections: the model sees them, the caller's history does not.
    const corrections: Array<Message> = []
    let rejected: Array<Call> = []
    // Some servers drop tool calls when the reply is constrained, so tools come first and structure after.
    let constrained = output !== undefined && toolbox.tools.size === 0
    let retries = 0
    const extend = (...messages: ReadonlyArray<Message>): void => {
      history = [...history, ...messages]
      emit(call, { _tag: "TurnEnd", messages })
    }

    for (let number = 1; number <= limits.turns; number++) {
      const turn = atChild(call, `turn ${number}`)
      const request: ModelRequest = {
        agent: agent.name,
        ...settings,
        system,
        turns: [...opening.shots, ...history, ...corrections],
        prefill: number === 1 && !constrained ? agent.prefill : undefined,
        tools: constrained ? [] : toolbox.offered(history),
        format: constrained ? output : undefined,
      }
      const { message, finishReason, stats = noStats, usage: used } = yield* ask(request, turn)
      usage = {
        inputTokens: usage.inputTokens + used.inputTokens,
        outputTokens: usage.outputTokens + used.outputTokens,
      }
      const text = textOf(message)
      const said = { ...message, metadata: { ...message.metadata, featuresmith: { stats } } }
      const result = (
        more?: { text: string; toolCalls: Array<ToolCall> } | { output: unknown },
      ): InferenceResult =>
        new InferenceResult({
          text,
          thinkingText: textOf(message, "Thinking"),
          finishReason,
          usage,
          stats,
          history,
          ...more,
        })

      const toolCalls = partsTagged(message, "ToolCall")
      if (toolCalls.length > 0) {
        const caller = { agent: agent.name, history }
        const round = {
          ...atChild(call, `tools ${number}`),
          options: toolOptions,
          caller,
          untrusted: true,
          modelSpoke: true,
        }
        const parts = yield* runToolCalls(toolCalls, toolbox, round)
        rejected = []
        extend(said, { role: "tool", parts })
        if (agent.router && !output)
          return result({ text: asText(parts.map((part) => part.result)), toolCalls })
        continue
      }

      const checked = output && readOutput(output, text, request.prefill)
      if (checked === undefined || Result.isSuccess(checked)) {
        extend(said)
        return result(checked && { output: checked.success })
      }
      const correction = `That answer does not fit the schema: ${checked.failure}. Reply with the corrected JSON only.`
      corrections.push(assistantMessage(text), userMessage(correction))
      rejected.push(turn)
      if (constrained && ++retries > limits.outputRetries) {
        // Another attempt that was given these replies again could only fail again.
        for (const { place } of rejected) place?.forget()
        const cut = finishReason === "length" ? "; the reply was cut at max_tokens" : ""
        return yield* invalidOutput(agent, checked.failure + cut, text)
      }
      constrained = true
    }
    return yield* limitExceeded(limits, "turns", `agent ${agent.name} took more turns than`)
  })
