/** The agent loop: ask the model, run the tools that it calls, and go on until it answers. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { IncompleteReply, invalidOutput, limitExceeded } from "../../core/errors.ts"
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
import { type Call, emit, type Running } from "../call.ts"
import { atChild } from "../journal.ts"
import type { Options } from "../options.ts"
import { ask } from "./ask.ts"
import { readOutput } from "./output.ts"
import type { Opening } from "./prompt.ts"
import { Repeats } from "./repeats.ts"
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

const endings = {
  length: "was cut at the token limit; raise max_tokens or the server's context, or ask for less",
  content_filter: "was stopped by the server's content filter",
  refusal: "is a refusal",
}

const isIncomplete = (finishReason: string): finishReason is keyof typeof endings =>
  Object.hasOwn(endings, finishReason)

export const converse: (conversation: Conversation, call: Call) => Running<InferenceResult> =
  Effect.fnUntraced(function* (conversation, call) {
    const { agent, settings, opening, toolbox, toolOptions, output } = conversation
    const { limits, secrets } = call.catalog.config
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
    const repeats = new Repeats(toolbox)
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
      const toolCalls = partsTagged(message, "ToolCall")
      if (isIncomplete(finishReason) && (toolCalls.length > 0 || !(call.options.partial ?? agent.partial))) {
        // Another attempt asks again.
        turn.place?.forget()
        const refusal = finishReason === "refusal" ? `: ${secrets.redact(text).slice(0, 500)}` : ""
        const unrun =
          toolCalls.length > 0
            ? `. Its call of ${toolCalls.map(({ name }) => name).join(", ")} has not run`
            : ""
        const why = `The reply of agent ${agent.name} ${endings[finishReason]}${refusal}${unrun}`
        return yield* new IncompleteReply({ feature: agent.name, reason: finishReason, text, message: why })
      }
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

      if (toolCalls.length > 0) {
        if (repeats.wouldPass(limits.repeats, toolCalls)) {
          turn.place?.forget()
          const what = `agent ${agent.name} called ${toolCalls[0]?.name} in the same way (which "polling: true" on the tool allows) more often than`
          return yield* limitExceeded(limits, "repeats", what)
        }
        const caller = { agent: agent.name, history, system: opening.system, params: settings.params }
        const round = {
          ...atChild(call, `tools ${number}`),
          options: toolOptions,
          caller,
          untrusted: true,
          modelSpoke: true,
        }
        const parts = repeats.note(toolCalls, yield* runToolCalls(toolCalls, toolbox, round))
        rejected = []
        extend(said, { role: "tool", parts })
        if (agent.router && !output)
          return result({ text: asText(parts.map((part) => part.result)), toolCalls })
        continue
      }

      const read = output && readOutput(output, text, request.prefill)
      const inCode = agent.loaded?.output
      const checked =
        inCode && read && Result.isSuccess(read) ? yield* Effect.result(inCode.check(read.success)) : read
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
        return yield* invalidOutput(agent, checked.failure, text)
      }
      constrained = true
    }
    return yield* limitExceeded(limits, "turns", `agent ${agent.name} took more turns than`)
  })
