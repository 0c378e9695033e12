/**
 * Assembles a reply from the chunks of a Chat Completions stream. Fields are picked out one by one: servers
 * differ in everything else, and this runs for every token.
 */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { type LimitExceeded, limitExceeded } from "../core/errors.ts"
import type { Delta } from "../core/events.ts"
import type { Limits } from "../core/limits.ts"
import { assistantMessage } from "../core/message.ts"
import type { Named } from "../core/plain.ts"
import { noStats, type Stats, type Usage, usageOf } from "../core/result.ts"
import { asText } from "../core/text.ts"
import { valueAt } from "../schema/decode.ts"
import type { ModelReply } from "./model.ts"
import { ThinkSplitter } from "./think.ts"
import { ToolCallDrafts } from "./tool-deltas.ts"

const { isObject, isString } = Predicate

const count = (value: unknown): number => (Predicate.isNumber(value) ? value : 0)

/** Other servers' words for why a reply is not whole. */
const standardEndings = new Map<string | undefined, string>([
  ...["length", "max_tokens", "model_length", "model_context_window_exceeded"].map(
    (word) => [word, "length"] as const,
  ),
  ...[
    "content_filter",
    "content-filter",
    "safety",
    "recitation",
    "prohibited_content",
    "sensitive",
    "guardrail_intervened",
  ].map((word) => [word, "content_filter"] as const),
])
const brokenEndings = new Set<string | undefined>(["error", "abort", "insufficient_system_resource"])

export const standardEnding = (said: string | undefined): string =>
  standardEndings.get(said?.toLowerCase()) ?? said ?? "stop"

const usageIn = (usage: Named): Usage =>
  usageOf({
    inputTokens: usage.prompt_tokens,
    outputTokens: usage.completion_tokens,
    cachedTokens: valueAt(usage, ["prompt_tokens_details", "cached_tokens"]) ?? usage.prompt_cache_hit_tokens,
    cacheWriteTokens: valueAt(usage, ["prompt_tokens_details", "cache_write_tokens"]),
    reasoningTokens: valueAt(usage, ["completion_tokens_details", "reasoning_tokens"]),
    cost: usage.cost,
  })

/** A signature is of a whole block of thinking, so its pieces are joined again. */
const addDetail = (details: Array<unknown>, piece: unknown): void => {
  const last = details.at(-1)
  const field =
    isObject(piece) && { "reasoning.text": "text", "reasoning.summary": "summary" }[String(piece.type)]
  if (
    !field ||
    !isObject(last) ||
    last.type !== piece.type ||
    last.index !== piece.index ||
    (last.signature && piece[field])
  )
    return void details.push(piece)
  details[details.length - 1] = {
    ...last,
    ...Record.filter(piece, Boolean),
    [field]: asText(last[field] ?? "") + asText(piece[field] ?? ""),
  }
}

export const excessOf = (bytes: number, calls: number, limits: Limits): LimitExceeded | undefined => {
  if (bytes > limits.streamSize)
    return limitExceeded(limits, "streamSize", "the model's reply has more bytes than")
  return calls > limits.toolCalls
    ? limitExceeded(limits, "toolCalls", "the model's reply has more tool calls than")
    : undefined
}

export interface ReplyOptions {
  readonly provider: string
  readonly backend: string
  /** A `system_fingerprint` whose reply is not wanted. */
  readonly declines?: string | undefined
  readonly onDelta?: ((delta: Delta) => void) | undefined
  readonly prefill?: string | undefined
  readonly thinkOpen?: boolean | undefined
  readonly textToolCalls?: boolean | undefined
}

export class ReplyAssembler {
  /** What the server said went wrong, in an error event. */
  error: unknown
  begun = false
  isDeclined = false
  finishReason: string | undefined
  readonly calls: ToolCallDrafts = new ToolCallDrafts()
  #text = ""
  #refused = false
  #thinking = ""
  #usage: Usage | undefined
  #stats: Stats = noStats
  /** The field that the thinking came in, if not `reasoning_content`. */
  #thinkField: "reasoning" | undefined
  readonly #details: Array<unknown> = []
  #extra: unknown
  readonly #options: ReplyOptions
  readonly #splitter: ThinkSplitter

  constructor(options: ReplyOptions) {
    this.#options = options
    this.#splitter = new ThinkSplitter(
      (kind, text) => this.#say(kind, text),
      options.thinkOpen ?? false,
      options.prefill,
    )
  }

  #say(_tag: "Text" | "Thinking", text: string): void {
    if (_tag === "Text") this.#text += text
    else this.#thinking += text
    this.#options.onDelta?.({ _tag, text })
  }

  add(chunk: Named): void {
    const { choices, usage, timings, prompt_progress: progress } = chunk
    if (!this.begun && this.#options.declines)
      this.isDeclined ||= chunk.system_fingerprint === this.#options.declines
    if (this.isDeclined) return
    this.error ??= chunk.error ?? (chunk.object === "error" ? chunk : undefined)
    if (isObject(usage)) this.#usage = usageIn(usage)
    if (isObject(timings)) this.#stats = Record.map(noStats, (_, key) => count(timings[key]))
    if (isObject(progress)) this.#options.onDelta?.({ _tag: "PromptProgress", progress })
    // With `n` above 1, the other choices are other replies.
    const choice: unknown = Array.isArray(choices) ? choices[0] : undefined
    if (!isObject(choice) || count(choice.index) !== 0) return
    this.begun = true
    const delta = choice.delta ?? choice.message
    if (isObject(delta)) this.#addDelta(delta)
    if (isString(choice.finish_reason) && choice.finish_reason) this.finishReason = choice.finish_reason
    this.error ??=
      choice.error ??
      (brokenEndings.has(this.finishReason) ? `the reply ended with "${this.finishReason}"` : undefined)
  }

  #addDelta(delta: Named): void {
    const { content, reasoning_content, reasoning, tool_calls, reasoning_details, refusal } = delta
    const thinking = reasoning_content || reasoning
    if (isString(thinking) && thinking) {
      this.#splitter.serverSplits()
      this.#say("Thinking", thinking)
    }
    if (!reasoning_content && reasoning) this.#thinkField = "reasoning"
    if (isString(content)) this.#splitter.feed(content)
    else if (Array.isArray(content))
      for (const part of content) if (isObject(part) && isString(part.text)) this.#splitter.feed(part.text)
    if (isString(refusal) && refusal) {
      this.#refused = true
      this.#splitter.feed(refusal)
    }
    if (Array.isArray(reasoning_details))
      for (const piece of reasoning_details) addDetail(this.#details, piece)
    this.#extra ??= delta.extra_content
    if (!Array.isArray(tool_calls)) return
    for (const piece of tool_calls.filter(isObject)) {
      const text = this.calls.add(piece)
      if (text) this.#options.onDelta?.({ _tag: "ToolCallText", text })
    }
  }

  finish(): ModelReply {
    const finishReason = this.#refused ? "refusal" : standardEnding(this.finishReason)
    const unclosed = this.#splitter.end()
    // A reply that ends of itself within its thinking had none: all of it is the answer.
    if (unclosed !== undefined && finishReason === "stop" && this.calls.size === 0) {
      this.#say("Text", unclosed + this.#thinking)
      this.#thinking = ""
    }
    const text = this.#text
    const enveloped = this.#options.textToolCalls && this.calls.size === 0 && this.calls.addEnvelopes(text)
    const calls = this.calls.finish()
    const echo = {
      ...(this.#details.length > 0 && { reasoning_details: this.#details }),
      ...(Predicate.isNotNullish(this.#extra) && { extra_content: this.#extra }),
    }
    const openai = {
      ...(this.#thinkField && { thinkField: this.#thinkField }),
      ...(Object.keys(echo).length > 0 && { echo }),
      ...((Object.keys(echo).length > 0 || calls.some(({ metadata }) => metadata?.openai)) && {
        backend: this.#options.backend,
      }),
    }
    const { cache_n, prompt_n, predicted_n } = this.#stats
    const said = assistantMessage(enveloped ? "" : text, this.#thinking, calls)
    return {
      message: Object.keys(openai).length > 0 ? { ...said, metadata: { openai } } : said,
      finishReason,
      usage: this.#usage ?? { inputTokens: cache_n + prompt_n, outputTokens: predicted_n },
      stats: this.#stats,
      provider: this.#options.provider,
    }
  }
}
