/** One reply from the model, announced, traced and recorded. */
import * as Effect from "effect/Effect"
import type { HttpError, LimitExceeded } from "../../core/errors.ts"
import type { HistoryTurn, Model, ModelContext, ModelReply, ModelRequest } from "../../model/model.ts"
import { type Call, emit } from "../call.ts"
import { type SpanSpec, traced } from "../tracing.ts"

const text = (content: string | undefined): Array<object> => (content ? [{ type: "text", content }] : [])

const messagesOf = ({ user, assistant, tools = [] }: HistoryTurn): Array<object> =>
  [
    { role: "user", parts: text(user) },
    {
      role: "assistant",
      parts: [
        ...text(assistant),
        ...tools.map(({ call: { id, name, arguments: args } }) => ({
          type: "tool_call",
          id,
          name,
          arguments: args,
        })),
      ],
    },
    {
      role: "tool",
      parts: tools.map(({ call, response }) => ({ type: "tool_call_response", id: call.id, response })),
    },
  ].filter(({ parts }) => parts.length > 0)

const spanOf = (
  { provider }: Model,
  { model, params, system, turns, format }: ModelRequest,
): SpanSpec<ModelReply> => ({
  name: model ? `chat ${model}` : "chat",
  kind: "client",
  attributes: {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": provider,
    "gen_ai.request.model": model,
    "gen_ai.output.type": format && "json",
    ...Object.fromEntries(
      ["temperature", "top_p", "top_k", "max_tokens", "seed"].map((key) => [
        `gen_ai.request.${key}`,
        params[key],
      ]),
    ),
  },
  onResult: ({ usage, finishReason }) => ({
    "gen_ai.usage.input_tokens": usage.inputTokens,
    "gen_ai.usage.output_tokens": usage.outputTokens,
    "gen_ai.response.finish_reasons": [finishReason],
  }),
  content: (reply) => ({
    "gen_ai.system_instructions": system && text(system),
    "gen_ai.input.messages": turns.flatMap(messagesOf),
    "gen_ai.output.messages": reply && [
      { role: "assistant", parts: text(reply.text), finish_reason: reply.finishReason },
    ],
  }),
})

export const ask = (
  model: Model,
  backend: string,
  request: ModelRequest,
  call: Call,
): Effect.Effect<ModelReply, HttpError | LimitExceeded> =>
  Effect.suspend(() => {
    const { agent: from } = request
    const { listener, depth, journal } = call
    emit(call, from, { _tag: "TurnStart" })
    const context: ModelContext = {
      limits: call.catalog.config.limits,
      onDelta: listener && ((delta) => listener({ ...delta, from, depth })),
    }
    const complete = () => traced(call, () => spanOf(model, request), model.complete(request, context))
    const work = { kind: "model", name: request.model ?? backend, input: [backend, request] }
    return Effect.map(journal ? journal.once(work, call, complete) : complete(), (reply) => {
      const { text, thinkingText, toolCalls, stats, usage } = reply
      call.run.modelSpoke = true
      emit(call, from, { _tag: "Reply", text, thinkingText, toolCalls, stats })
      emit(call, from, { _tag: "Usage", usage })
      return reply
    })
  })
