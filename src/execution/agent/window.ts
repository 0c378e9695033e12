/** Keeps one agent's requests within its model's window. What it decides is recorded with each reply. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { ContextOverflow } from "../../core/errors.ts"
import type { Message } from "../../core/message.ts"
import { messageOf } from "../../core/text.ts"
import { Model, type ModelReply, type ModelRequest, type OnDelta, type ToolSpec } from "../../model/model.ts"
import type { Overflow } from "../../model/overflow.ts"
import { bytesOf, bytesOfRequest, usualTokensPerByte } from "../../model/size.ts"
import { lazyImport } from "../../platform/lazy.ts"
import { type Call, emit, type Running, type RunServices } from "../call.ts"
import type { Meter } from "../meter.ts"
import { describeFailure } from "../observe.ts"
import { overflowOf, send } from "./ask.ts"
import { ContextPolicy } from "./policy.ts"

const views = lazyImport(() => import("./view.ts"))
const summaries = lazyImport(() => import("./summary.ts"))

const Sight = Schema.Struct({
  /** The backend and model that it is for. */
  on: Schema.String,
  window: Schema.Number,
  tokensPerByte: Schema.Number,
  memo: Schema.optional(Schema.Unknown),
})
type Sight = typeof Sight.Type

/** As a message's metadata has it. In a history that has been cut or merged since, its indices are wrong. */
const isSightAt = (value: unknown, index: number): value is Sight =>
  Schema.is(Sight)(value) && Predicate.hasProperty(value, "at") && value.at === index

export interface Answer extends ModelReply {
  /** The size of the request that was sent, once that matters. */
  readonly bytes?: number
  /** Set when the view has changed. */
  readonly sight?: Sight
}

/** No model has a window as small as this, so a request below it needs no thought. */
const alwaysFits = 1500
/** No text has fewer, so this is what is sure before a server has counted. */
const fewestTokensPerByte = 0.18
const mostRefusals = 12

export interface Layout {
  /** The messages before and after the conversation, which always stay. */
  readonly before: ReadonlyArray<Message>
  readonly history: ReadonlyArray<Message>
  readonly after: ReadonlyArray<Message>
  readonly recall: ToolSpec | undefined
  /** Counts the summaries. */
  readonly meter: Meter | undefined
}

export class Window {
  readonly #on: string
  readonly #task: number
  #sight: Sight | undefined
  #isSightNew = false
  /** What this call has learnt of it from a refusal, or has worked with before a resume. */
  #window: number | undefined
  #tokensPerByte: number
  #isCounted = false
  #largestTaken = 0
  #room = Infinity

  /** `history` ends with the task. */
  constructor({ backend, model }: Pick<ModelRequest, "backend" | "model">, history: ReadonlyArray<Message>) {
    this.#on = `${backend}/${model}`
    this.#task = history.length - 1
    const sightOf = (message: Message | undefined): unknown => message?.metadata?.featuresmith?.view
    const found = sightOf(
      history.findLast((message, i) => sightOf(message) !== undefined && isSightAt(sightOf(message), i)),
    )
    this.#sight = found as Sight | undefined
    this.#tokensPerByte = this.#sight?.on === this.#on ? this.#sight.tokensPerByte : usualTokensPerByte
  }

  /** The characters of a hidden part that can be shown at once. */
  get pageSize(): number {
    return Math.max(200, Math.min(Math.floor((0.3 * this.#room) / this.#tokensPerByte), 50_000))
  }

  /** Is shown each answer, whether it is new or recorded, so that a resume comes to the same state. */
  note({ usage, bytes, sight }: Answer, request: ModelRequest): void {
    if (sight) {
      this.#sight = sight
      this.#isSightNew = true
      this.#window = sight.window
      this.#tokensPerByte = sight.tokensPerByte
    }
    if (this.#window !== undefined) this.#room = this.#roomIn(this.#window, request)
    if (bytes === undefined) return
    const counted = usage.inputTokens / bytes
    if (counted > 0.1 && counted < 2) [this.#tokensPerByte, this.#isCounted] = [counted, true]
    this.#largestTaken = Math.max(this.#largestTaken, bytes * this.#tokensPerByte)
  }

  /** For the metadata of the message that is about to get this index. A later call goes on from it. */
  markFor(index: number): { readonly view?: unknown } {
    const isNew = this.#isSightNew
    this.#isSightNew = false
    return isNew ? { view: { ...this.#sight, at: index } } : {}
  }

  /** What is left of it once the reply is allowed for. */
  #roomIn(window: number, { params }: ModelRequest): number {
    const forReply =
      Predicate.isNumber(params.max_tokens) && params.max_tokens > 0
        ? params.max_tokens
        : Math.min(window / 8, 16_000)
    return Math.floor(window - Math.min(forReply, window / 2))
  }

  #view(
    whole: ModelRequest,
    layout: Layout,
    window: number,
    call: Call,
  ): Running<{ readonly request: ModelRequest; readonly memo: unknown }> {
    const { before, history, after, recall, meter } = layout
    const withRecall = (tools: ReadonlyArray<ToolSpec> = []) =>
      recall && tools.length > 0 ? [...tools, recall] : tools
    const frame = {
      ...whole,
      tools: withRecall(whole.tools),
      withheld: whole.withheld && withRecall(whole.withheld),
      turns: [...before, ...after],
    }
    const tokensPerByte = this.#tokensPerByte
    const room = this.#roomIn(window, whole)
    return Effect.gen({ self: this }, function* () {
      const context = yield* Effect.context<RunServices>()
      const policy = Context.getOrUndefined(context, ContextPolicy) ?? (yield* views).builtInPolicy
      const task = { request: whole, history, bytes: room / tokensPerByte, call: { ...call, meter } }
      const { turns, memo } = yield* policy({
        history,
        task: this.#task,
        room: Math.max(1, room - bytesOfRequest(frame) * tokensPerByte),
        tokensOf: (messages) => bytesOf(messages) * tokensPerByte,
        memo: this.#sight?.memo,
        recall: recall?.name,
        summarise: (...range) =>
          Effect.provideContext(
            Effect.flatMap(summaries, ({ summarise }) => summarise(task, ...range)),
            context,
          ),
      })
      const isWhole = turns.length === history.length && turns.every((turn, i) => turn === history[i])
      return { request: isWhole ? whole : { ...frame, turns: [...before, ...turns, ...after] }, memo }
    })
  }

  /** After a refusal, the next request must be smaller, whatever the server has said or left unsaid. */
  #learn(
    { window: stated, tokens }: Overflow,
    bytes: number,
    known: number | undefined,
    request: ModelRequest,
  ): number {
    if (tokens) this.#tokensPerByte = Math.max(this.#tokensPerByte, Math.min(tokens / bytes, 2))
    const estimate = bytes * this.#tokensPerByte
    const guessed = Math.min(Math.max(this.#largestTaken, estimate / 2), estimate)
    const window = Math.floor(Math.min(stated ?? guessed, known ?? Infinity))
    const room = this.#roomIn(window, request)
    if (estimate <= room) this.#tokensPerByte *= (1.2 * room) / estimate
    return window
  }

  answer(whole: ModelRequest, layout: Layout, call: Call, onDelta: OnDelta): Running<Answer> {
    return Effect.gen(() => this.#answer(whole, layout, call, onDelta))
  }

  // A method, since a generator function that is made anew for each turn is slow to start.
  *#answer(whole: ModelRequest, layout: Layout, call: Call, onDelta: OnDelta) {
    const wholeBytes = bytesOfRequest(whole)
    const isSmall = wholeBytes * this.#tokensPerByte < alwaysFits
    let window = this.#window ?? whole.window
    if (window === undefined && !isSmall)
      window =
        (yield* (yield* Model).windowOf?.(whole) ?? Effect.undefined) ??
        (this.#sight?.on === this.#on ? this.#sight.window : undefined)
    const overflow = (why: string): ContextOverflow =>
      new ContextOverflow({
        feature: whole.agent,
        window,
        message: `The conversation of agent ${whole.agent} does not fit its model's window, even with all hidden that can be: ${why}`,
      })

    let [refused, lastRefusal] = [Infinity, ""]
    for (let refusals = 0; refusals < mostRefusals; refusals++) {
      const fits = window === undefined || wholeBytes * this.#tokensPerByte <= this.#roomIn(window, whole)
      const { request, memo } =
        fits || window === undefined
          ? { request: whole, memo: this.#sight?.memo }
          : yield* this.#view(whole, layout, window, call)
      const bytes = request === whole ? wholeBytes : bytesOfRequest(request)
      if (bytes >= refused) break
      const atLeast = Math.round(bytes * (this.#isCounted ? 0.9 * this.#tokensPerByte : fewestTokensPerByte))
      // A server may cut what is too long without a word.
      if (whole.window !== undefined && atLeast > whole.window)
        return yield* overflow(
          `it takes over ${atLeast} tokens, and "ctx" or "contextWindow" allows ${whole.window}`,
        )
      const hasChanged =
        window !== undefined &&
        (refusals > 0 || (!fits && (memo !== this.#sight?.memo || this.#window === undefined)))
      const sight =
        window !== undefined && hasChanged
          ? { on: this.#on, window, tokensPerByte: this.#tokensPerByte, memo }
          : undefined
      if (sight) {
        this.#sight = sight
        emit(call, {
          _tag: "View",
          window: sight.window,
          tokens: Math.round(bytes * this.#tokensPerByte),
          wholeTokens: Math.round(wholeBytes * this.#tokensPerByte),
        })
      }
      const started = performance.now()
      const sent = yield* Effect.result(send(request, call, onDelta))
      if (sent._tag === "Success")
        return isSmall && !sight ? sent.success : { ...sent.success, bytes, ...(sight && { sight }) }
      const said = overflowOf(sent.failure)
      if (said === undefined) return yield* Effect.fail(sent.failure)
      const error = describeFailure(sent.failure, call)
      emit(call, { _tag: "Retry", attempt: refusals + 1, millis: performance.now() - started, error })
      const served = said.window ?? (yield* (yield* Model).windowOf?.(whole) ?? Effect.undefined)
      ;[refused, lastRefusal] = [bytes, messageOf(sent.failure).split("\n", 1)[0] ?? ""]
      window = this.#learn({ ...said, window: served }, bytes, window, whole)
    }
    return yield* overflow(lastRefusal)
  }
}
