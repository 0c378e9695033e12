/** An application's own Effect `LanguageModel` as a backend. */
import * as LanguageModel from "effect/ai/LanguageModel"
import type * as Prompt from "effect/ai/Prompt"
import * as Toolkit from "effect/ai/Toolkit"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Stream from "effect/Stream"
import { HttpError, type HttpReason } from "../../core/errors.ts"
import { assistantMessage, type Message, partsTagged, textOf } from "../../core/message.ts"
import { messageOf } from "../../core/text.ts"
import type { ModelRequest, ModelShape } from "../../model/model.ts"
import { ReplyAssembler } from "../../model/reply.ts"
import { imageUrl } from "../../model/request.ts"
import { dynamicTool } from "./toolkit.ts"

const toPromptMessage = (message: Message): Prompt.MessageEncoded => {
  const text = textOf(message)
  switch (message.role) {
    case "user": {
      const pictures = partsTagged(message, "Image").map(
        ({ data }) => ({ type: "file", mediaType: "image/*", data: new URL(imageUrl(data)) }) as const,
      )
      return { role: "user", content: [{ type: "text", text }, ...pictures] }
    }
    case "assistant": {
      const calls = partsTagged(message, "ToolCall").map(
        ({ id, name, arguments: params }) => ({ type: "tool-call", id, name, params }) as const,
      )
      return { role: "assistant", content: [...(text ? [{ type: "text", text } as const] : []), ...calls] }
    }
    case "tool": {
      const results = partsTagged(message, "ToolResult").map(
        ({ id, name, result, failed: isFailure }) =>
          ({ type: "tool-result", id, name, result, isFailure }) as const,
      )
      return { role: "tool", content: results }
    }
  }
}

const promptOf = ({ system, turns, prefill = "" }: ModelRequest): Array<Prompt.MessageEncoded> => [
  ...(system === undefined ? [] : [{ role: "system", content: system } as const]),
  ...[...turns, assistantMessage(prefill)].map(toPromptMessage).filter(({ content }) => content.length > 0),
]

const reasons: Readonly<Record<string, HttpReason>> = {
  InvalidRequestError: "BadRequest",
  AuthenticationError: "Unauthorized",
  RateLimitError: "RateLimited",
  NetworkError: "Unreachable",
  InvalidOutputError: "CutStream",
}

const failure = (cause: unknown): HttpError => {
  const tag =
    Predicate.hasProperty(cause, "reason") && Predicate.hasProperty(cause.reason, "_tag")
      ? String(cause.reason._tag)
      : ""
  return new HttpError({
    reason: reasons[tag] ?? "ServerError",
    message: `The LanguageModel failed: ${messageOf(cause)}`,
  })
}

/**
 * For the `backends` option of `Features.layer`. The model's name and sampling are the layer's own, and a
 * typed output is asked for in the prompt and validated, not constrained.
 */
export const languageModel: Effect.Effect<ModelShape, never, LanguageModel.LanguageModel> = Effect.map(
  Effect.context<LanguageModel.LanguageModel>(),
  (context) => ({
    complete: Effect.fnUntraced(function* (request, onDelta) {
      const reply = new ReplyAssembler({ provider: "effect", onDelta, prefill: request.prefill })
      const say = (delta: object): void => reply.add({ choices: [{ delta }] })
      const toolkit = Toolkit.make(...request.tools.map(dynamicTool))
      const parts = LanguageModel.streamText({
        prompt: promptOf(request),
        toolkit,
        disableToolCallResolution: true,
        toolCallValidation: "deferred",
      })
      yield* Stream.runForEach(parts, (part) => {
        if (part.type === "text-delta") say({ content: part.delta })
        if (part.type === "reasoning-delta") say({ reasoning_content: part.delta })
        if (part.type === "tool-call")
          say({ tool_calls: [{ id: part.id, function: { name: part.name, arguments: part.params } }] })
        if (part.type === "finish") {
          const usage = {
            prompt_tokens: part.usage.inputTokens.total,
            completion_tokens: part.usage.outputTokens.total,
          }
          reply.add({ usage, choices: [{ finish_reason: part.reason }] })
        }
        return part.type === "error" ? Effect.fail(part.error) : Effect.void
      }).pipe(Effect.mapError(failure), Effect.provideContext(context))
      if (reply.error !== undefined) return yield* failure(reply.error)
      if (reply.finishReason === undefined)
        return yield* new HttpError({
          reason: "CutStream",
          message: "The LanguageModel's reply ended before it was complete",
        })
      return reply.finish()
    }),
  }),
)
