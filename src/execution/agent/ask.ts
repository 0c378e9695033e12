/** One reply from the model: announced, counted and recorded. */
import * as Effect from "effect/Effect"
import { HttpError } from "../../core/errors.ts"
import type { Delta } from "../../core/events.ts"
import { partsTagged, textOf } from "../../core/message.ts"
import { noStats } from "../../core/result.ts"
import { Model, type ModelReply, type ModelRequest, type OnDelta } from "../../model/model.ts"
import { type Overflow, overflowIn } from "../../model/overflow.ts"
import { bytesOf, bytesOfRequest, usualTokensPerByte } from "../../model/size.ts"
import { type Call, emit, type Running } from "../call.ts"
import { remembered, whenReady } from "../journal.ts"
import { observed } from "../observe.ts"

export const overflowOf = (error: unknown): Overflow | undefined =>
  error instanceof HttpError && (error.reason === "BadRequest" || error.reason === "ServerError")
    ? overflowIn(error.serverMessage ?? error.message)
    : undefined

/** One request, if the budget allows it. */
export const send = (request: ModelRequest, call: Call, onDelta: OnDelta): Running<ModelReply> =>
  Model.use((model): Running<ModelReply> => {
    const { meter } = call
    const exceeded = meter?.exceeded()
    if (exceeded) return exceeded
    emit(call, { _tag: "Request", messages: request.turns.length }, request)
    if (meter === undefined) return model.complete(request, onDelta)
    const tokensIn = (bytes: number): number => Math.ceil(bytes * usualTokensPerByte)
    const count = ({ usage, message }: ModelReply): void =>
      meter.add(usage, () => ({
        inputTokens: tokensIn(bytesOfRequest(request)),
        outputTokens: tokensIn(bytesOf([message])),
      }))
    return Effect.tap(model.complete(request, onDelta), (reply) => Effect.sync(() => count(reply)))
  })

export interface Asking<Reply> {
  /** Sends the request, or a view of it. */
  readonly through?: (request: ModelRequest, call: Call, onDelta: OnDelta) => Running<Reply>
  /** The reply is no part of the conversation, so nobody is shown it. */
  readonly isAside?: boolean
}

export const ask = <Reply extends ModelReply = ModelReply>(
  request: ModelRequest,
  outer: Call,
  { through, isAside = false }: Asking<Reply>,
): Running<Reply | ModelReply> => {
  const { backend, model, params, format } = request
  const opening = () =>
    ({ _tag: "TurnStart", backend, model, params, constrained: format !== undefined }) as const
  return observed(outer, opening, request, (call) => {
    const isHeard = call.listener && !call.listener.ignoresDeltas && !isAside
    const onDelta = isHeard ? (delta: Delta) => emit(call, delta) : undefined
    const asked: Running<Reply | ModelReply> = Effect.suspend(() => (through ?? send)(request, call, onDelta))
    return Effect.map(remembered({ _tag: "Turn", request }, call, whenReady(call, asked)), (reply) => {
      if (call.listener === undefined) return reply
      const { message, finishReason, usage, stats = noStats, provider } = reply
      const [text, thinkingText] = [textOf(message), textOf(message, "Thinking")]
      const toolCalls = partsTagged(message, "ToolCall")
      if (!isAside)
        emit(call, { _tag: "Reply", text, thinkingText, toolCalls, finishReason, stats, provider })
      emit(call, { _tag: "Usage", usage })
      return reply
    })
  })
}
