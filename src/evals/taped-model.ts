/** The `Model`, with a tape before it. */
import * as Effect from "effect/Effect"
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { HttpError, LimitExceeded } from "../core/errors.ts"
import { Message, type Part, textOf } from "../core/message.ts"
import { Usage } from "../core/result.ts"
import { canonicalJson } from "../core/text.ts"
import { withoutCredentials } from "../discovery/secrets.ts"
import { overflowOf } from "../execution/agent/ask.ts"
import type { Completion, ModelReply, ModelRequest, ModelShape } from "../model/model.ts"
import { argumentsJson, resultText } from "../model/tidy.ts"
import { digest } from "../platform/digest.ts"
import type { Exchange } from "./recording.ts"
import { absentSecretIn, masked, portable, restored } from "./portable.ts"
import { type Deck, share, type Tape, unjudged } from "./tape.ts"

const Reply = Schema.Struct({ message: Message, finishReason: Schema.String, usage: Usage })
const isReply = Schema.is(Reply)
const Failure = Schema.Union([HttpError, LimitExceeded])

/** The length of a hidden result varies with that of the project's path, where it names one. */
const withoutLength = (result: string): string => result.replace(/^\[\d+ (?=characters hidden[^\n]*\]$)/, "[")

/** What a model reads of it. Ids and signatures come from its own earlier replies. */
const linesOf = memoize(({ role, parts }: Message) =>
  parts.flatMap((part: Part): object | [] => {
    if (part._tag === "Text") return { [role]: part.text }
    if (part._tag === "Image") return { image: digest(part.data) }
    if (part._tag === "ToolCall") return { call: part.name, arguments: argumentsJson(part) }
    return part._tag === "Thinking"
      ? []
      : { tool: part.name, result: withoutLength(resultText(part)), images: part.images?.map(digest) }
  }),
)

const asked = ({ agent, model, turns, tools, params, ...setting }: ModelRequest, deck: Deck): Exchange => {
  const { backend, system, prefill, withheld, format, window } = setting
  const shared = share(
    agent,
    {
      backend,
      system,
      prefill,
      tools,
      withheld,
      format,
      window,
      params: JSON.parse(canonicalJson(masked(params))),
      ...deck.shapingOf(backend),
    },
    deck,
  )
  const news = turns.slice(turns.findLastIndex(({ role }) => role === "assistant") + 1).flatMap(linesOf)
  return {
    key: digest(shared + portable(turns.map(linesOf), deck)),
    shared,
    ...(model !== undefined && { model }),
    sent: JSON.parse(withoutCredentials(JSON.stringify(news))),
  }
}

/** A refusal of a request's size is the server's answer to it. Any other failure may pass. */
export const isServerError = (error: unknown): error is HttpError =>
  error instanceof HttpError && overflowOf(error) === undefined

const decodeFailure = Schema.decodeUnknownSync(Failure)

export const isOutage = ({ error }: Exchange): boolean =>
  Predicate.isObject(error) && isServerError(decodeFailure(error))

export interface Watcher {
  /** Hears each reply or failure, and whether it has just come from the model. */
  (heard: {
    readonly exchange: Exchange
    readonly outcome: ModelReply | typeof Failure.Type
    readonly isNew: boolean
  }): void
}

export const tapedModel = (inner: ModelShape, tape: Tape, watch: Watcher): ModelShape => ({
  complete: (request, onDelta) =>
    Effect.suspend((): Completion => {
      const { deck } = tape
      let isNew = false
      const live = Effect.suspend(() => {
        isNew = true
        return Effect.matchEffect(inner.complete(request), {
          onSuccess: ({ message, finishReason, usage, fallback }) =>
            fallback
              ? unjudged(
                  `The backend "${request.backend}" has failed, and its fallback "${fallback}" is not what is measured`,
                )
              : Effect.succeed({ got: { message, finishReason, usage } }),
          onFailure: (error) => Effect.succeed({ error: Schema.encodeSync(Failure)(error) }),
        })
      })
      return Effect.flatMap(tape.answer(asked(request, deck), live, true), (exchange) => {
        const reply = restored(exchange.got, deck)
        const outcome = exchange.error ? decodeFailure(exchange.error) : isReply(reply) && reply
        if (!outcome) return unjudged(`The recorded reply with the key ${exchange.key} is damaged`)
        watch({ exchange, outcome, isNew })
        if (outcome instanceof Error) return Effect.fail(outcome)
        const text = textOf(outcome.message)
        const secret = !isNew && absentSecretIn(text)
        if (secret)
          return unjudged(`A recorded reply holds the ${secret}, so it can be graded only where that is set`)
        if (text) onDelta?.({ _tag: "Text", text })
        return Effect.succeed(outcome)
      })
    }),
  windowOf: ({ backend, model }) => {
    const live = Effect.map(
      Effect.suspend(() => inner.windowOf?.({ backend, model }) ?? Effect.undefined),
      (got) => ({ got }),
    )
    const question = { key: `window of ${backend}`, ...(model !== undefined && { model }) }
    return Effect.map(tape.answer(question, live, true), ({ got }) =>
      Predicate.isNumber(got) ? got : undefined,
    )
  },
})
