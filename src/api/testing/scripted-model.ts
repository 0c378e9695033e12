/** A model that says what a test tells it to, and keeps what it was asked. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { HttpError } from "../../core/errors.ts"
import { assistantMessage, textOf, type ToolCall } from "../../core/message.ts"
import type { ModelRequest, ModelShape } from "../../model/model.ts"

export type ScriptedReply =
  | string
  | HttpError
  | {
      readonly text?: string
      readonly thinking?: string
      /** Sent as JSON, for an agent with `output:`. */
      readonly output?: unknown
      readonly toolCalls?: ReadonlyArray<{ readonly name: string; readonly arguments?: unknown }>
    }

export interface RecordedRequest extends ModelRequest {
  /** The newest user message. */
  readonly prompt: string
}

export interface ScriptedModel extends ModelShape {
  readonly requests: ReadonlyArray<RecordedRequest>
}

/** A list is used in order. A function suits parallel steps, whose order is not fixed. */
export const scriptedModel = (
  script: ReadonlyArray<ScriptedReply> | ((request: RecordedRequest) => ScriptedReply),
): ScriptedModel => {
  const requests: Array<RecordedRequest> = []
  return {
    requests,
    complete: (request, onDelta) =>
      Effect.suspend(() => {
        const asked = request.turns.findLast(({ role }) => role === "user")
        const recorded = { ...request, prompt: asked ? textOf(asked) : "" }
        const number = requests.push(recorded)
        const reply = typeof script === "function" ? script(recorded) : script[number - 1]
        // A defect, so that a retry or a catch in the code under test cannot hide it.
        if (reply === undefined)
          return Effect.die(
            new Error(`The scripted model has no reply for request ${number}, from ${request.agent}`),
          )
        if (reply instanceof HttpError) return Effect.fail(reply)
        const {
          output,
          text = JSON.stringify(output) ?? "",
          thinking = "",
          toolCalls = [],
        } = Predicate.isString(reply) ? { text: reply } : reply
        if (thinking) onDelta?.({ _tag: "Thinking", text: thinking })
        if (text) onDelta?.({ _tag: "Text", text })
        const calls = toolCalls.map((call, i): ToolCall => ({
          _tag: "ToolCall",
          id: `call_${number}_${i}`,
          arguments: {},
          ...call,
        }))
        return Effect.succeed({
          message: assistantMessage(text, thinking, calls),
          finishReason: toolCalls.length > 0 ? "tool_calls" : "stop",
          usage: { inputTokens: 0, outputTokens: 0 },
          provider: "scripted",
        })
      }),
  }
}
