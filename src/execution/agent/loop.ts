/** The agent loop: ask the model, run the tools that it calls, and go on until it answers. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import {
  type FeatureError,
  IncompleteReply,
  invalidOutput,
  LimitExceeded,
  limitExceeded,
} from "../../core/errors.ts"
import {
  assistantMessage,
  type Message,
  partsTagged,
  textOf,
  type ToolCall,
  userMessage,
} from "../../core/message.ts"
import { addUsage, InferenceResult, noStats, type Usage } from "../../core/result.ts"
import { asText } from "../../core/text.ts"
import type { Agent, Feature } from "../../definition/feature.ts"
import { type ModelRequest, smallestWindow } from "../../model/model.ts"
import type { Settled } from "../../schema/codec.ts"
import type { JsonSchema } from "../../schema/json-schema.ts"
import { type Call, emit, type Running, type RunServices } from "../call.ts"
import { atChild } from "../journal.ts"
import type { Meter } from "../meter.ts"
import type { Options } from "../options.ts"
import { wireName } from "../tool.ts"
import { ask } from "./ask.ts"
import type { Equipment } from "./equip.ts"
import { settleOutput } from "./output.ts"
import type { Opening } from "./prompt.ts"
import { recallTool } from "./recall.ts"
import { Repeats } from "./repeats.ts"
import type { Settings } from "./settings.ts"
import { runToolCalls } from "./tool-calls.ts"
import { Window } from "./window.ts"

export interface Conversation {
  readonly agent: Feature<Agent>
  readonly settings: Settings
  readonly opening: Opening
  /** Begins by ending with the user's message, and is extended after each turn. */
  readonly transcript: { history: ReadonlyArray<Message> }
  /** Is given the conversation so far whenever a tool has ended, also within a round. */
  readonly onWork: ((history: ReadonlyArray<Message>) => Running<void, never>) | undefined
  readonly toolbox: Equipment
  /** Counts this agent's own turns. The call's meter counts its subagents'. */
  readonly meter: Meter | undefined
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

interface Said extends Settled {
  readonly value: InferenceResult
}

export const converse: (
  conversation: Conversation,
  call: Call,
) => Effect.Effect<Said, FeatureError, RunServices | Scope.Scope> = Effect.fnUntraced(
  function* (conversation, call) {
    const { agent, settings, opening, transcript, onWork, toolOptions, output, meter } = conversation
    let { toolbox } = conversation
    const { backends, limits, secrets } = call.catalog.config
    const demand =
      output &&
      `Your final answer must be JSON that fits this JSON Schema, and nothing else:\n${asText(output)}`
    const system = [opening.system, ...toolbox.instructions, demand].filter(Boolean).join("\n\n") || undefined
    let { history } = transcript
    let usage: Usage | undefined
    const window = new Window(settings, history)
    const ctx = smallestWindow(agent.ctx, Number(settings.params.num_ctx))
    const configured = smallestWindow(ctx, backends.get(settings.backend)?.contextWindow)
    const recall =
      toolbox.tools.size > 0
        ? recallTool(wireName("recall", toolbox.tools), () => window.pageSize)
        : undefined
    // Rejected answers and their corrections: the model sees them, the caller's history does not.
    const corrections: Array<Message> = []
    let rejected: Array<Call> = []
    // Some servers drop tool calls when the reply is constrained, so tools come first and structure after.
    let constrained = output !== undefined && toolbox.tools.size === 0
    let retries = 0
    const repeats = new Repeats(toolbox)
    const extend = (...messages: ReadonlyArray<Message>): void => {
      transcript.history = history = [...history, ...messages]
      emit(call, { _tag: "TurnEnd", messages })
    }

    const turns = Math.min(limits.turns, agent.markdown?.turns ?? Infinity)
    for (let number = 1; number <= turns; number++) {
      const turn = { ...atChild(call, `turn ${number}`), meter }
      const renewed = toolbox.renewed()
      if (renewed) toolbox = yield* renewed
      const request: ModelRequest = {
        agent: agent.name,
        ...settings,
        system,
        turns: [...opening.shots, ...history, ...corrections],
        prefill: number === 1 && !constrained ? agent.prefill : undefined,
        tools: constrained ? [] : toolbox.offered(history),
        ...(constrained && toolbox.tools.size > 0 && { withheld: toolbox.offered(history) }),
        format: constrained ? output : undefined,
        window: configured,
        ctx,
      }
      const layout = {
        before: opening.shots,
        history,
        after: corrections,
        recall: recall?.spec,
        meter: call.meter,
      }
      const answer = yield* ask(request, turn, {
        through: (whole, ...rest) => window.answer(whole, layout, ...rest),
      })
      window.note(answer, request)
      const { message, finishReason, stats = noStats } = answer
      const own = (usage = addUsage(usage, answer.usage))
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
      const said = (): Message => ({
        ...message,
        metadata: {
          ...message.metadata,
          featuresmith: { ...message.metadata?.featuresmith, stats, ...window.markFor(history.length) },
        },
      })
      const result = (
        more?: { text: string; toolCalls: Array<ToolCall> } | { output: unknown },
      ): InferenceResult =>
        new InferenceResult({
          text,
          thinkingText: textOf(message, "Thinking"),
          finishReason,
          usage: addUsage(call.meter?.usage, own),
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
        const parts = repeats.note(
          toolCalls,
          yield* runToolCalls(
            toolCalls,
            { ...toolbox, spare: recall },
            round,
            onWork && ((parts) => onWork([...history, message, { role: "tool", parts }])),
          ),
        )
        rejected = []
        extend(said(), { role: "tool", parts })
        if (agent.router && !output)
          return { value: result({ text: asText(parts.map((part) => part.result)), toolCalls }) }
        continue
      }

      const checked = output && (yield* settleOutput(output, agent.loaded?.output, text, request.prefill))
      if (checked === undefined || Result.isSuccess(checked)) {
        extend(said())
        return {
          value: result(checked && { output: checked.success.value }),
          decoded: checked?.success.decoded,
        }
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
    if (turns < limits.turns) {
      const message = `agent ${agent.name} took more turns than the ${turns} that its file allows`
      return yield* new LimitExceeded({ limit: "turns", maximum: turns, message })
    }
    return yield* limitExceeded(limits, "turns", `agent ${agent.name} took more turns than`)
  },
)
