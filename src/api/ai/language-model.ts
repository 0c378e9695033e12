/** An application's own Effect `LanguageModel` as a backend. */
import * as LanguageModel from "effect/ai/LanguageModel"
import type * as Prompt from "effect/ai/Prompt"
import * as Toolkit from "effect/ai/Toolkit"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Stream from "effect/Stream"
import { HttpError, type HttpReason } from "../../core/errors.ts"
import { assistantMessage, type Message, type Part, partsTagged } from "../../core/message.ts"
import type { Named } from "../../core/plain.ts"
import { asJson, messageOf } from "../../core/text.ts"
import { imageBytes } from "../../model/images.ts"
import type { ModelReply, ModelRequest, ModelShape, OnDelta } from "../../model/model.ts"
import { type Metadata, metadataFor, PartsAssembler } from "../../model/parts.ts"
import { imagesAfter } from "../../model/request.ts"
import { retryingReply } from "../../model/retry.ts"
import { argumentsJson, resultText, tidyTurns } from "../../model/tidy.ts"
import { dynamicTool } from "./toolkit.ts"

const by = "effect"

const userPart = (part: Part): Array<Prompt.UserMessagePartEncoded> => {
  if (part._tag !== "Image") return part._tag === "Text" ? [{ type: "text", text: part.text }] : []
  const bytes = imageBytes(part.data)
  return [
    {
      type: "file",
      mediaType: bytes?.mediaType ?? "image/*",
      data: bytes ? new Uint8Array(Buffer.from(bytes.base64, "base64")) : new URL(part.data),
    },
  ]
}

const assistantPart = (message: Message, part: Part): Array<Prompt.AssistantMessagePartEncoded> => {
  const options = (metadataFor(by, message, part) ?? {}) as Prompt.ProviderOptions
  if (part._tag === "ToolCall")
    return [
      { type: "tool-call", id: part.id, name: part.name, params: JSON.parse(argumentsJson(part)), options },
    ]
  if (part._tag === "Text") return part.text ? [{ type: "text", text: part.text, options }] : []
  return part._tag === "Thinking" && message.metadata?.featuresmith?.by === by
    ? [{ type: "reasoning", text: part.text, options }]
    : []
}

const toPrompt = (message: Message): Array<Prompt.MessageEncoded> => {
  const { role, parts } = message
  if (role === "user") return [{ role, content: parts.flatMap(userPart) }]
  if (role === "assistant") return [{ role, content: parts.flatMap((part) => assistantPart(message, part)) }]
  const content = partsTagged(message, "ToolResult").map((part) => {
    const result = Predicate.isString(part.result) ? resultText(part) : part.result
    return { type: "tool-result", id: part.id, name: part.name, result, isFailure: part.failed } as const
  })
  return [{ role, content }, ...imagesAfter(message, { takesImages: true }).flatMap(toPrompt)]
}

const promptOf = ({ system, turns, prefill, tools }: ModelRequest): Array<Prompt.MessageEncoded> => [
  ...(system === undefined ? [] : [{ role: "system", content: system } as const]),
  ...tidyTurns(turns, tools.length > 0).flatMap(toPrompt),
  ...(prefill ? toPrompt(assistantMessage(prefill)) : []),
]

const reasons: Readonly<Record<string, HttpReason>> = {
  AuthenticationError: "Unauthorized",
  QuotaExhaustedError: "Unauthorized",
  RateLimitError: "RateLimited",
  NetworkError: "Unreachable",
  InvalidOutputError: "CutStream",
}

const failure = (cause: unknown): HttpError => {
  const { _tag, retryAfter }: Named =
    Predicate.hasProperty(cause, "reason") && Predicate.isObject(cause.reason) ? cause.reason : {}
  const isFinal = Predicate.hasProperty(cause, "isRetryable") && cause.isRetryable === false
  return new HttpError({
    reason: reasons[String(_tag)] ?? (isFinal ? "BadRequest" : "ServerError"),
    message: `The LanguageModel failed: ${messageOf(cause)}`,
    serverMessage: messageOf(cause),
    retryAfter: Duration.isDuration(retryAfter) ? Duration.toMillis(retryAfter) : undefined,
  })
}

const attached = (metadata: Readonly<Record<string, unknown>>): Metadata =>
  Record.filter(metadata, Predicate.isObject)

const attempt = Effect.fnUntraced(function* (request: ModelRequest, onDelta: OnDelta) {
  const reply = new PartsAssembler(onDelta)
  let finished: ModelReply | undefined
  const parts = LanguageModel.streamText({
    prompt: promptOf(request),
    toolkit: Toolkit.make(...request.tools.map(dynamicTool)),
    disableToolCallResolution: true,
    toolCallValidation: "deferred",
  })
  yield* Stream.runForEach(parts, (part) => {
    if (/^(text|reasoning)-/.test(part.type) && "id" in part)
      reply.addToBlock(part.type, String(part.id), "delta" in part ? part.delta : "", attached(part.metadata))
    if (part.type === "tool-params-delta") reply.addCallText(part.delta)
    if (part.type === "tool-call" && !part.providerExecuted)
      reply.addCall(part.id, part.name, asJson(part.params), attached(part.metadata))
    if (part.type === "finish") {
      if (["error", "pause", "other"].includes(part.reason))
        return Effect.fail(`the reply ended with "${part.reason}"`)
      finished = reply.finish(by, by, part.reason, part.usage)
    }
    return part.type === "error" ? Effect.fail(part.error) : Effect.void
  }).pipe(Effect.mapError(failure))
  return (
    finished ??
    (yield* new HttpError({
      reason: "CutStream",
      message: "The LanguageModel's reply ended before it was complete",
    }))
  )
})

/**
 * For the `backends` option of `Features.layer`. The model's name and sampling are the layer's own, and a
 * typed output is asked for in the prompt and validated, not constrained.
 */
export const languageModel: Effect.Effect<ModelShape, never, LanguageModel.LanguageModel> = Effect.map(
  Effect.context<LanguageModel.LanguageModel>(),
  (context) => ({
    complete: (request, onDelta) =>
      retryingReply({}, onDelta, (pass) => Effect.provideContext(attempt(request, pass), context)),
  }),
)
