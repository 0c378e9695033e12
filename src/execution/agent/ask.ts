/** One reply from the model, announced and recorded. */
import * as Effect from "effect/Effect"
import type { HttpError, LimitExceeded } from "../../core/errors.ts"
import type { Delta } from "../../core/events.ts"
import { partsTagged, textOf } from "../../core/message.ts"
import { noStats } from "../../core/result.ts"
import { Model, type ModelReply, type ModelRequest } from "../../model/model.ts"
import { type Call, emit, type Running } from "../call.ts"
import { remembered, whenReady } from "../journal.ts"
import { observed } from "../observe.ts"

export const ask = (request: ModelRequest, outer: Call): Running<ModelReply, HttpError | LimitExceeded> => {
  const { backend, model, params, format } = request
  const opening = () =>
    ({ _tag: "TurnStart", backend, model, params, constrained: format !== undefined }) as const
  return observed(outer, opening, request, (call) => {
    const onDelta = call.listener && ((delta: Delta) => emit(call, delta))
    const asked = whenReady(
      call,
      Model.use((service) => service.complete(request, onDelta)),
    )
    return Effect.map(remembered({ _tag: "Turn", request }, call, asked), (reply) => {
      if (call.listener === undefined) return reply
      const { message, finishReason, usage, stats = noStats, provider } = reply
      const [text, thinkingText] = [textOf(message), textOf(message, "Thinking")]
      const toolCalls = partsTagged(message, "ToolCall")
      emit(call, { _tag: "Reply", text, thinkingText, toolCalls, finishReason, stats, provider })
      emit(call, { _tag: "Usage", usage })
      return reply
    })
  })
}
