/** Any AI SDK provider's model, as one of ours. */
import type { LanguageModelV4, LanguageModelV4StreamPart } from "@ai-sdk/provider"
import * as Effect from "effect/Effect"
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import { chainOf, HttpError, LimitExceeded } from "../../core/errors.ts"
import type { Limits } from "../../core/limits.ts"
import type { Named } from "../../core/plain.ts"
import { messageOf } from "../../core/text.ts"
import { type Fail, refusedBy } from "../failure.ts"
import type { Completion, ModelReply, ModelRequest, OnDelta } from "../model.ts"
import { PartsAssembler } from "../parts.ts"
import { excessOf } from "../reply.ts"
import { type Patience, retryingReply } from "../retry.ts"
import { withObjectRoot } from "../schemas.ts"
import { causeText } from "../wire.ts"
import { callOptions, makerOf, nameOf } from "./call.ts"

/** What is needed of a provider's model. Its package has the whole type. */
export interface AiSdkModel {
  readonly specificationVersion: string
  readonly provider: string
  readonly modelId: string
  readonly doStream: (options: never) => PromiseLike<unknown>
}

export interface Surroundings {
  readonly fail: Fail
  readonly limits: Limits
  readonly patience: Patience
}

const failureIn = (cause: unknown, fail: Fail, hasBegun: boolean): HttpError | LimitExceeded => {
  const own = chainOf(cause).find((link) => link instanceof HttpError || link instanceof LimitExceeded)
  if (own) return own
  const { name, statusCode, responseHeaders, responseBody }: Named = Predicate.isObject(cause) ? cause : {}
  if (Predicate.isNumber(statusCode) && statusCode >= 300) {
    const headers = Predicate.isObject(responseHeaders) ? responseHeaders : undefined
    return refusedBy(fail, { status: statusCode, headers, body: responseBody || messageOf(cause) })
  }
  if (!(cause instanceof Error)) return refusedBy(fail, { body: cause })
  if (/^AI_(Load|NoSuch)/.test(String(name))) return fail("Misconfigured", { said: cause.message })
  if (/^AI_(InvalidArgument|InvalidPrompt|Unsupported)/.test(String(name)))
    return fail("BadRequest", { said: cause.message })
  return fail(hasBegun || statusCode ? "CutStream" : "Unreachable", { said: causeText(cause) })
}

/** Gives the reply with its last part. Throws the error that a part holds. */
const take = (
  part: LanguageModelV4StreamPart,
  reply: PartsAssembler,
  model: LanguageModelV4,
  fail: Fail,
): ModelReply | void => {
  switch (part.type) {
    case "text-start":
    case "text-delta":
    case "text-end":
    case "reasoning-start":
    case "reasoning-delta":
    case "reasoning-end":
      return reply.addToBlock(part.type, part.id, "delta" in part ? part.delta : "", part.providerMetadata)
    case "tool-input-delta":
      return reply.addCallText(part.delta)
    case "tool-call":
      return part.providerExecuted
        ? undefined
        : reply.addCall(part.toolCallId, part.toolName, part.input, part.providerMetadata)
    case "error":
      throw part.error
    case "finish": {
      const { unified, raw } = part.finishReason
      // A provider closes a stream that was cut with a finish of its own making.
      if (unified === "interrupted" || (unified === "other" && raw === undefined)) throw fail("CutStream")
      if (!["stop", "length", "content-filter", "tool-calls"].includes(unified))
        throw fail("ServerError", { said: `the reply ended with "${raw ?? unified}"` })
      return reply.finish(nameOf(model), makerOf(model), raw === "refusal" ? raw : unified, part.usage)
    }
    default:
      return undefined
  }
}

/** What has been said already, for each backend. */
const warnedOf = memoize((_: Patience) => new Set<string>())

const attempt = (
  model: LanguageModelV4,
  { fail, limits, patience }: Surroundings,
  request: ModelRequest,
  onDelta: OnDelta,
): Completion => {
  let hasBegun = false
  const unheeded: Array<string> = []
  const warn = Effect.suspend(() => {
    const warned = warnedOf(patience)
    const fresh = unheeded.filter((warning) => !warned.has(warning) && warned.add(warning))
    return Effect.forEach(fresh, (warning) => Effect.logWarning(warning), { discard: true })
  })
  const asked = Effect.tryPromise({
    try: async (abortSignal) => {
      const reply = new PartsAssembler(onDelta)
      const { stream } = await model.doStream({ ...callOptions(request, model), abortSignal })
      hasBegun = true
      let finished: ModelReply | undefined
      for await (const part of stream) {
        if (part.type === "stream-start")
          for (const warning of part.warnings)
            if (warning.type === "unsupported")
              unheeded.push(
                `The backend "${request.backend}" does not take ${warning.feature}${warning.details ? `: ${warning.details}` : "; going on without"}`,
              )
        finished = take(part, reply, model, fail) ?? finished
        const excess = excessOf(reply.bytes, reply.calls, limits)
        if (excess) throw excess
      }
      if (finished === undefined) throw fail("CutStream")
      return finished
    },
    catch: (cause) => failureIn(cause, fail, hasBegun),
  })
  return Effect.ensuring(asked, warn)
}

export const completeWith = (
  model: AiSdkModel,
  around: Surroundings,
  request: ModelRequest,
  onDelta: OnDelta,
): Completion => {
  if (model.specificationVersion !== "v4") {
    const said = `its provider is of the AI SDK's ${model.specificationVersion} interface, and v4 is needed: upgrade its package`
    return Effect.fail(around.fail("Misconfigured", { said }))
  }
  return withObjectRoot(request, onDelta, (asked, heard) =>
    retryingReply(around.patience, heard, (pass) => attempt(model as LanguageModelV4, around, asked, pass)),
  )
}
