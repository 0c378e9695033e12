/** The agent loop: ask the model, run the tools that it calls, and go on until it answers. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { type FeatureError, limitExceeded } from "../../core/errors.ts"
import { asText } from "../../core/text.ts"
import type { Agent, Feature } from "../../definition/feature.ts"
import type { HistoryTurn, Model, ModelRequest } from "../../model/model.ts"
import type { JsonSchema } from "../../schema/json-schema.ts"
import { conformText, invalidOutput } from "../bind.ts"
import { type Call, emit, type Options } from "../call.ts"
import { ask } from "./ask.ts"
import type { Opening } from "./prompt.ts"
import type { InferenceResult } from "./result.ts"
import type { Settings } from "./settings.ts"
import { runToolCalls } from "./tool-calls.ts"
import type { Toolbox } from "./toolbox.ts"

export interface Conversation {
  readonly agent: Feature<Agent>
  readonly model: Model
  readonly settings: Settings
  readonly opening: Opening
  /** Ends with the user's turn. The loop adds to it. */
  readonly history: Array<HistoryTurn>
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

export const converse: (
  conversation: Conversation,
  call: Call,
) => Effect.Effect<InferenceResult, FeatureError> = Effect.fnUntraced(function* (
  { agent, model, settings, opening, history, toolbox, toolOptions, output },
  call,
) {
  const { limits } = call.catalog.config
  const demand =
    output &&
    `Your final answer must be JSON that fits this JSON Schema, and nothing else:\n${asText(output)}`
  const system = [opening.system, demand].filter(Boolean).join("\n\n") || undefined
  const usage = { inputTokens: 0, outputTokens: 0 }
  // Rejected answers and their corrections: the model sees them, the caller's history does not.
  const corrections: Array<HistoryTurn> = []
  // Some servers drop tool calls when the reply is constrained, so tools come first and structure after.
  let constrained = output !== undefined && toolbox.tools.size === 0
  let retries = 0

  for (let turn = 1; turn <= limits.turns; turn++) {
    const request: ModelRequest = {
      agent: agent.name,
      model: settings.model,
      system,
      turns: [...opening.shots, ...history, ...corrections],
      prefill: turn === 1 && !constrained ? agent.prefill : undefined,
      tools: constrained ? [] : toolbox.offered(),
      params: settings.params,
      format: constrained ? output : undefined,
    }
    const reply = yield* ask(model, settings.backend, request, call)
    const { text, thinkingText, toolCalls, finishReason, stats, provider } = reply
    usage.inputTokens += reply.usage.inputTokens
    usage.outputTokens += reply.usage.outputTokens
    const said = { ...(thinkingText && { think: thinkingText }), ...(provider && { provider }), stats }
    const result = { text, thinkingText, finishReason, usage, stats, history }
    const endTurn = (ended: HistoryTurn): void => {
      history.push(ended)
      emit(call, agent.name, { _tag: "TurnEnd", turn: ended })
    }

    if (toolCalls.length > 0) {
      const caller = { agent: agent.name, history: [...history] }
      const toolCall: Call = {
        ...call,
        options: toolOptions,
        caller,
        checking: "mend",
        untrusted: true,
        vouched: undefined,
      }
      const tools = yield* runToolCalls(toolCalls, toolbox, agent.name, toolCall)
      endTurn({ ...(text && { assistant: text }), ...said, tools })
      if (agent.router && !output)
        return { ...result, text: asText(tools.map(({ response }) => response)), toolCalls }
      continue
    }

    const checked = output && readOutput(output, text, request.prefill)
    if (checked === undefined || Result.isSuccess(checked)) {
      endTurn({ assistant: text, ...said })
      return checked ? { ...result, output: checked.success } : result
    }
    if (constrained && ++retries > limits.outputRetries) {
      return yield* invalidOutput(
        agent,
        checked.failure + (finishReason === "length" ? "; the reply was cut at max_tokens" : ""),
        text,
      )
    }
    corrections.push(
      { assistant: text },
      {
        user: `That answer does not fit the schema: ${checked.failure}. Reply with the corrected JSON only.`,
      },
    )
    constrained = true
  }
  return yield* limitExceeded(limits, "turns", `agent ${agent.name} took more turns than`)
})
