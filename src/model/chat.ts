/** The streaming client for OpenAI-compatible servers. */
import * as Effect from "effect/Effect"
import * as Sse from "effect/encoding/Sse"
import type { HttpClientResponse } from "effect/http/HttpClientResponse"
import * as Predicate from "effect/Predicate"
import * as Pull from "effect/Pull"
import * as Result from "effect/Result"
import * as Stream from "effect/Stream"
import { StringDecoder } from "node:string_decoder"
import { type HttpError, type LimitExceeded, limitExceeded } from "../core/errors.ts"
import type { Delta } from "../core/events.ts"
import type { Limits } from "../core/limits.ts"
import { readJson } from "../core/numerals.ts"
import { parseJson } from "../core/text.ts"
import { reasonFor, serverMessageOf } from "./failure.ts"
import type { ModelReply, ModelRequest } from "./model.ts"
import { ReplyAssembler } from "./reply.ts"
import { flavourOf, requestBody } from "./request.ts"
import { causeText, type Transport } from "./transport.ts"

/** After `[DONE]`, how long the body may take to end, which is what lets the connection be used again. */
const lingerMillis = 100

const readReply = Effect.fnUntraced(function* (
  response: HttpClientResponse,
  reply: ReplyAssembler,
  { fail }: Transport,
  limits: Limits,
  heard: () => void,
) {
  let done = false
  let garbled: string | undefined
  const accept = (data: string, isError: boolean): void => {
    if (done || garbled !== undefined) return
    if (data.trim() === "[DONE]") {
      done = true
      return
    }
    // A server that sends a call's arguments as an object must not have their digits lost here.
    const exact = /"arguments":\s*\{/.test(data)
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
  const decoder = new StringDecoder()
  // Kept until the body shows itself to be a stream: a server may answer in one piece, or with a web page.
  let whole: string | undefined = ""
  let tail = ""
  let bytes = 0

  const pull = yield* Stream.toPull(response.stream)
  const next = Pull.catchDone(pull, () => Effect.undefined).pipe(
    Effect.mapError((error) => fail("CutStream", { said: causeText(error) })),
  )
  for (let chunks = yield* next; chunks; chunks = yield* next) {
    heard()
    for (const chunk of chunks) {
      if ((bytes += chunk.length) > limits.streamSize)
        return yield* limitExceeded(limits, "streamSize", "the model's reply has more bytes than")
      const text = decoder.write(chunk)
      events.feed(text)
      tail = (tail + text).slice(-4096)
      if (whole !== undefined)
        whole = /^\s*(data|event|id|retry|error)?:/.test((whole += text).slice(0, 100)) ? undefined : whole
    }
    if (reply.calls.size > limits.toolCalls)
      return yield* limitExceeded(limits, "toolCalls", "the model's reply has more tool calls than")
    if (done || Predicate.isNotNullish(reply.error) || garbled !== undefined) break
  }
  if (done) yield* Effect.ignore(Effect.timeout(next, lingerMillis))
  else if (whole?.trim()) accept(whole, false)
  else events.feed("\n\n")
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
    const attempt = (heard: () => void) =>
      Effect.flatMap(transport.post("/chat/completions", body), (response) => {
        heard()
        const reply = new ReplyAssembler({
          provider: flavourOf(backend),
          onDelta: pass,
          prefill: request.prefill,
          thinkOpen: backend.thinkOpen,
          textToolCalls: backend.textToolCalls && request.tools.length > 0,
        })
        return readReply(response, reply, transport, limits, heard)
      })
    return transport.retrying(Effect.scoped(transport.patiently(attempt)), () => unseen)
  })
