/** The streaming client for OpenAI-compatible servers. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { createParser } from "eventsource-parser"
import type { Limits } from "../core/limits.ts"
import type { Named } from "../core/plain.ts"
import { parseJson } from "../core/text.ts"
import { lazyImport } from "../platform/lazy.ts"
import { chunkParser } from "./chunks.ts"
import { refusedBy } from "./failure.ts"
import { flavourOf, isLocal } from "./flavour.ts"
import type { Completion, ModelRequest, ModelShape, OnDelta } from "./model.ts"
import { Quirks } from "./quirks.ts"
import { excessOf, ReplyAssembler } from "./reply.ts"
import { requestBody, toolImagesIn } from "./request.ts"
import { retryingReply } from "./retry.ts"
import { withObjectRoot } from "./schemas.ts"
import type { Transport } from "./transport.ts"
import type { Appetite } from "./wire.ts"

const ollama = lazyImport(() => import("./ollama.ts"))
const windows = lazyImport(() => import("./window.ts"))

/** Refusals that one request may learn from. */
const mostLessons = 8

/** Gives `undefined` for a reply that was declined. */
const readReply = Effect.fnUntraced(function* (
  body: Named,
  reply: ReplyAssembler,
  { fail, send }: Transport,
  limits: Limits,
) {
  const parseChunk = chunkParser()
  let done = false
  let garbled: string | undefined
  const accept = (data: string, isError: boolean): void => {
    if (done || garbled !== undefined) return
    if (!data.startsWith("{") && data.trim() === "[DONE]") {
      done = true
      return
    }
    const chunk = parseChunk(data)
    if (isError) reply.error ??= chunk ?? data
    else if (Predicate.isObject(chunk)) reply.add(chunk)
    else if (data.trim() !== "") garbled = data
  }
  const events = createParser({
    onEvent: ({ data, event }) => accept(data, event === "error"),
    // Older llama.cpp ends a failed stream with a field that SSE does not have.
    onError: ({ field, value = "" }) => {
      if (field === "error" && value) reply.error ??= Result.getOrElse(parseJson(value), () => value)
    },
  })
  // Kept until the body shows itself to be a stream: a server may answer in one piece, or with a web page.
  let whole: string | undefined = ""
  let bytes = 0

  const read = (text: string): Appetite => {
    if ((bytes += Buffer.byteLength(text)) > limits.streamSize) return "stop"
    events.feed(whole === "" ? text.replace(/^\uFEFF/, "") : text)
    if (whole !== undefined)
      whole = /^\s*(data|event|id|retry|error)?:/.test((whole += text).slice(0, 100)) ? undefined : whole
    const isLost =
      reply.isDeclined ||
      Predicate.isNotNullish(reply.error) ||
      garbled !== undefined ||
      reply.calls.size > limits.toolCalls
    return isLost ? "stop" : done ? "done" : "more"
  }
  yield* send("/chat/completions", body, read)
  if (bytes <= limits.streamSize && whole?.trim()) accept(whole, false)
  else if (!done) events.feed("\n\n")
  const excess = excessOf(bytes, reply.calls.size, limits)
  if (excess) return yield* excess

  if (Predicate.isNotNullish(reply.error)) return yield* refusedBy(fail, { body: reply.error })
  if (reply.isDeclined) return undefined
  if (garbled !== undefined)
    return yield* fail(reply.begun ? "CutStream" : "NotFound", {
      said: `this is not a chat completion: ${garbled.slice(0, 200)}`,
    })
  if (!reply.begun || (!done && reply.finishReason === undefined)) return yield* fail("CutStream")
  return reply.finish()
})

/** A backend that speaks Chat Completions, or that turns out to be Ollama. */
export const chatModel = (transport: Transport, limits: Limits): ModelShape => {
  const { backend } = transport
  const flavour = flavourOf(backend)
  const quirksByModel = new Map<string | undefined, Quirks>()
  /** `undefined` until the server has given itself away, and been asked. */
  let isOllama = flavour === "openai" ? undefined : flavour === "ollama"

  const attempt = (request: ModelRequest, onDelta: OnDelta, lessons = 0): Completion => {
    const quirks = quirksByModel.get(request.model) ?? new Quirks(backend)
    quirksByModel.set(request.model, quirks)
    const body = requestBody(request, backend, quirks, onDelta !== undefined)
    const reply = new ReplyAssembler({
      provider: flavour,
      backend: backend.name,
      onDelta,
      prefill: request.prefill,
      thinkOpen: backend.thinkOpen,
      textToolCalls: backend.textToolCalls && request.tools.length > 0,
      // Its /v1 drops the oldest messages without a word.
      declines: isOllama === undefined ? "fp_ollama" : undefined,
    })
    const asked = isOllama
      ? Effect.flatMap(ollama, ({ readOllama }) => readOllama(request, quirks, reply, transport, limits))
      : readReply(body, reply, transport, limits)
    return Effect.matchEffect(asked, {
      onSuccess: (finished) =>
        finished
          ? Effect.succeed(finished)
          : Effect.flatMap(transport.probe("../api/version"), (said) => {
              isOllama = Predicate.hasProperty(said, "version")
              return attempt(request, onDelta, lessons)
            }),
      onFailure: (error) => {
        const hasImages = quirks.takesImages && request.turns.some((turn) => toolImagesIn(turn).length > 0)
        const lesson =
          error._tag === "HttpError" &&
          !reply.begun &&
          lessons < mostLessons &&
          quirks.learn(error, body, hasImages)
        if (!lesson) return Effect.fail(error)
        const warned = Effect.logWarning(
          `The backend "${backend.name}" does not take ${lesson}; going on without`,
        )
        return Effect.andThen(warned, () => attempt(request, onDelta, lessons + 1))
      },
    })
  }
  const retried = (request: ModelRequest, onDelta: OnDelta): Completion =>
    retryingReply(backend, onDelta, (pass) => attempt(request, pass))

  return {
    complete: (request, onDelta) =>
      isLocal(flavour) ? retried(request, onDelta) : withObjectRoot(request, onDelta, retried),
    windowOf: ({ model }) =>
      Effect.flatMap(windows, ({ servedWindow }) =>
        servedWindow(transport, isOllama ? "ollama" : flavour, model),
      ),
  }
}
