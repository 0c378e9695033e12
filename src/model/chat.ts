/** The streaming client for OpenAI-compatible servers. */
import * as Effect from "effect/Effect"
import * as Sse from "effect/encoding/Sse"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { type HttpError, type LimitExceeded, limitExceeded } from "../core/errors.ts"
import type { Delta } from "../core/events.ts"
import type { Limits } from "../core/limits.ts"
import { readJson } from "../core/numerals.ts"
import type { Named } from "../core/plain.ts"
import { parseJson } from "../core/text.ts"
import { reasonFor, serverMessageOf } from "./failure.ts"
import type { ModelReply, ModelRequest } from "./model.ts"
import { ReplyAssembler } from "./reply.ts"
import { flavourOf, requestBody } from "./request.ts"
import type { Transport } from "./transport.ts"
import type { Appetite } from "./wire.ts"

const readReply = Effect.fnUntraced(function* (
  body: Named,
  reply: ReplyAssembler,
  { fail, post }: Transport,
  limits: Limits,
) {
  let done = false
  let garbled: string | undefined
  const accept = (data: string, isError: boolean): void => {
    if (done || garbled !== undefined) return
    if (!data.startsWith("{") && data.trim() === "[DONE]") {
      done = true
      return
    }
    // A server that sends a call's arguments as an object must not have their digits lost here.
    const exact = data.includes("arguments") && /"arguments":\s*\{/.test(data)
    const chunk = Result.getOrUndefined(
      exact ? readJson(data, ({ digits }) => JSON.rawJSON(digits)) : parseJson(data),
    )
    if (isError) reply.error ??= chunk ?? data
    else if (Predicate.isObject(chunk)) reply.add(chunk)
    else if (data.trim() !== "") garbled = data
  }
  const events = Sse.makeParser(
    (event) => event._tag === "Event" && accept(event.data, event.event === "error"),
    { maxEventSize: Infinity },
  )
  // Kept until the body shows itself to be a stream: a server may answer in one piece, or with a web page.
  let whole: string | undefined = ""
  let tail = ""
  let bytes = 0

  const read = (text: string): Appetite => {
    if ((bytes += Buffer.byteLength(text)) > limits.streamSize) return "stop"
    events.feed(text)
    tail = (tail + text).slice(-4096)
    if (whole !== undefined)
      whole = /^\s*(data|event|id|retry|error)?:/.test((whole += text).slice(0, 100)) ? undefined : whole
    const isLost =
      Predicate.isNotNullish(reply.error) || garbled !== undefined || reply.calls.size > limits.toolCalls
    return isLost ? "stop" : done ? "done" : "more"
  }
  yield* post("/chat/completions", body, read)
  if (bytes > limits.streamSize)
    return yield* limitExceeded(limits, "streamSize", "the model's reply has more bytes than")
  if (whole?.trim()) accept(whole, false)
  else if (!done) events.feed("\n\n")
  if (reply.calls.size > limits.toolCalls)
    return yield* limitExceeded(limits, "toolCalls", "the model's reply has more tool calls than")
  // Older llama.cpp ends a failed stream with a field that SSE does not have, and parsers skip.
  const errorField = /^error: (.+)/m.exec(tail)?.[1]
  if (errorField) reply.error ??= Result.getOrElse(parseJson(errorField), () => errorField)

  if (Predicate.isNotNullish(reply.error)) {
    const code = Predicate.hasProperty(reply.error, "code") ? Number(reply.error.code) : NaN
    const status = code >= 400 && code < 600 ? code : undefined
    return yield* fail(reasonFor(status ?? 500), { status, said: serverMessageOf(reply.error) })
  }
  if (garbled !== undefined)
    return yield* fail("CutStream", { said: `this is not a chat completion: ${garbled.slice(0, 200)}` })
  if (!reply.begun || (!done && reply.finishReason === undefined)) return yield* fail("CutStream")
  return reply.finish()
})

export const completeChat = (
  transport: Transport,
  limits: Limits,
  request: ModelRequest,
  onDelta: ((delta: Delta) => void) | undefined,
): Effect.Effect<ModelReply, HttpError | LimitExceeded> =>
  Effect.suspend(() => {
    const { backend } = transport
    const body = requestBody(request, backend, onDelta !== undefined)
    let unseen = true
    const pass = (delta: Delta): void => {
      unseen &&= delta._tag === "PromptProgress"
      onDelta?.(delta)
    }
    const attempt = Effect.suspend(() => {
      const reply = new ReplyAssembler({
        provider: flavourOf(backend),
        onDelta: pass,
        prefill: request.prefill,
        thinkOpen: backend.thinkOpen,
        textToolCalls: backend.textToolCalls && request.tools.length > 0,
      })
      return readReply(body, reply, transport, limits)
    })
    return transport.retrying(attempt, () => unseen)
  })
