/** Ollama's own API, which takes a window and all its sampling, and can be told never to cut a prompt. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type { HttpError } from "../core/errors.ts"
import type { Limits } from "../core/limits.ts"
import { type Message, partsTagged, textOf } from "../core/message.ts"
import { readJson } from "../core/numerals.ts"
import type { Named } from "../core/plain.ts"
import { valueAt } from "../schema/decode.ts"
import { refusedBy } from "./failure.ts"
import { imageBytes } from "./images.ts"
import type { Completion, ModelRequest } from "./model.ts"
import { overflowIn } from "./overflow.ts"
import type { Quirks } from "./quirks.ts"
import { excessOf, type ReplyAssembler } from "./reply.ts"
import { functionTool, imagesAfter } from "./request.ts"
import { argumentsJson, resultText, tidy } from "./tidy.ts"
import type { Transport } from "./transport.ts"
import { servedWindow } from "./window.ts"

const withDigits = (json: string): unknown =>
  Result.getOrUndefined(readJson(json, ({ digits }) => JSON.rawJSON(digits)))

const onTheWire = (message: Message, quirks: Quirks): Array<object> => {
  if (message.role === "tool")
    return [
      ...partsTagged(message, "ToolResult").map((part) => ({
        role: "tool",
        tool_name: part.name,
        tool_call_id: part.id,
        content: resultText(part),
      })),
      ...imagesAfter(message, quirks).flatMap((images) => onTheWire(images, quirks)),
    ]
  const images = partsTagged(message, "Image").map(({ data }) => imageBytes(data)?.base64 ?? data)
  const calls = partsTagged(message, "ToolCall").map((call) => ({
    id: call.id,
    function: { name: call.name, arguments: withDigits(argumentsJson(call)) },
  }))
  return [
    {
      role: message.role,
      content: textOf(message),
      thinking: textOf(message, "Thinking") || undefined,
      ...(images.length > 0 && { images }),
      ...(calls.length > 0 && { tool_calls: calls }),
    },
  ]
}

/** A `response_format` of Chat Completions, as Ollama's `format`. */
const formatOf = (asked: unknown): unknown =>
  valueAt(asked, ["json_schema", "schema"]) ??
  (valueAt(asked, ["type"]) === "json_object" ? "json" : undefined)

const requestBody = (
  { model, system, turns, prefill, tools, format, window, params }: ModelRequest,
  quirks: Quirks,
): Named => {
  const { options, ...extra }: Named = Predicate.isObject(params.extra) ? params.extra : {}
  const {
    extra: _extra,
    max_tokens,
    max_completion_tokens = max_tokens,
    response_format,
    stop,
    reasoning_effort,
    think,
    keep_alive,
    tool_choice,
    parallel_tool_calls: _,
    ...sampling
  } = params
  return {
    model,
    messages: [
      ...(system === undefined ? [] : [{ role: "system", content: system.toWellFormed() }]),
      ...turns.flatMap((turn) => onTheWire(tidy(turn), quirks)),
      ...(prefill ? [{ role: "assistant", content: prefill }] : []),
    ],
    stream: true,
    truncate: false,
    shift: false,
    tools: tools.length > 0 && tool_choice !== "none" ? tools.map(functionTool) : undefined,
    format: format ?? formatOf(response_format ?? extra.response_format),
    think: think ?? (reasoning_effort === "none" ? false : reasoning_effort),
    keep_alive,
    options: {
      num_ctx: window,
      num_predict: max_completion_tokens,
      stop: stop && [stop].flat(),
      ...sampling,
      ...(Predicate.isObject(options) && options),
    },
    ...extra,
  }
}

/** A line of its stream, as the chunk that Chat Completions would have. */
const asChunk = ({ message, done, done_reason, error, ...counts }: Named): Named => {
  const { content, thinking, tool_calls } = Predicate.isObject(message) ? message : {}
  const millisOf = (nanos: unknown): number => Number(nanos ?? 0) / 1e6
  const perSecond = (count: unknown, nanos: unknown): number =>
    nanos ? (1000 * Number(count)) / millisOf(nanos) : 0
  const { prompt_eval_count: prompt_n, prompt_eval_duration, eval_count: predicted_n, eval_duration } = counts
  return {
    error,
    choices: [
      {
        delta: { content, reasoning_content: thinking, tool_calls },
        finish_reason: done === true && (done_reason ?? "stop"),
      },
    ].slice(error ? 1 : 0),
    timings: done && {
      prompt_n,
      prompt_ms: millisOf(prompt_eval_duration),
      prompt_per_second: perSecond(prompt_n, prompt_eval_duration),
      predicted_n,
      predicted_ms: millisOf(eval_duration),
      predicted_per_second: perSecond(predicted_n, eval_duration),
    },
  }
}

/** Ollama refuses a long prompt without naming its window. By then it has loaded the model, and so can be asked. */
const withWindow = (
  error: HttpError,
  transport: Transport,
  model: string | undefined,
): Effect.Effect<never, HttpError> => {
  const { reason, status, serverMessage = "" } = error
  const overflow = reason === "BadRequest" ? overflowIn(serverMessage) : undefined
  if (overflow === undefined || overflow.window !== undefined) return Effect.fail(error)
  return Effect.flatMap(servedWindow(transport, "ollama", model), (window) =>
    Effect.fail(
      window ? transport.fail(reason, { status, said: `${serverMessage} (n_ctx ${window})` }) : error,
    ),
  )
}

export const readOllama: (
  request: ModelRequest,
  quirks: Quirks,
  reply: ReplyAssembler,
  transport: Transport,
  limits: Limits,
) => Completion = Effect.fnUntraced(function* (request, quirks, reply, transport, limits) {
  const { send, fail } = transport
  let [partial, bytes] = ["", 0]
  const accept = (line: string): void => {
    const said = withDigits(line)
    if (Predicate.isObject(said)) reply.add(asChunk(said))
    else if (line.trim())
      reply.error ??= { code: 404, message: `this is not Ollama's chat: ${line.slice(0, 200)}` }
  }
  yield* send("../api/chat", requestBody(request, quirks), (text) => {
    const [first = "", ...more] = text.split("\n")
    const lines = [partial + first, ...more]
    partial = lines.pop() ?? ""
    lines.forEach(accept)
    if (reply.error || excessOf((bytes += Buffer.byteLength(text)), reply.calls.size, limits)) return "stop"
    return reply.finishReason === undefined ? "more" : "done"
  }).pipe(Effect.catchTag("HttpError", (error) => withWindow(error, transport, request.model)))
  const excess = excessOf(bytes, reply.calls.size, limits)
  if (excess) return yield* excess
  accept(partial)
  if (reply.error) return yield* refusedBy(fail, { body: reply.error })
  return reply.finishReason === undefined ? yield* fail("CutStream") : reply.finish()
})
