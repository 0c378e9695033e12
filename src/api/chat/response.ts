/** Each message of the user's is a recorded run, so that an approval, a retry or a restart goes on with it. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import type { RunEvent } from "../../core/events.ts"
import { showJson } from "../../core/text.ts"
import { RunSuspended } from "../../durable/errors.ts"
import { isCalledOff, Runs, type RunSummary } from "../../durable/runs.ts"
import { Threads } from "../../execution/threads.ts"
import { digest } from "../../platform/digest.ts"
import { Features } from "../effect/features.ts"
import { type Chunk, Chunks } from "./chunks.ts"
import { ChatBody, type UiPart } from "./request.ts"

export interface ChatTurn {
  /** The text of the user's message. */
  readonly prompt: string
  /** Its images, as data URIs, for `params.images`. */
  readonly images: ReadonlyArray<string>
  /** For the `thread` option. */
  readonly thread: string
}

export interface ChatOptions {
  /** Whose chat it is. The client chooses a chat's id, so only this keeps one user out of another's. */
  readonly owner: string
  /** The agents whose words and calls the user sees. Default: those that the Effect calls itself. */
  readonly agents?: ReadonlyArray<string> | undefined
  /** What the user is told of a failure. Default: only that there was one. It is logged in any case. */
  readonly onError?: ((error: unknown) => string) | undefined
}

const headers = {
  "content-type": "text/event-stream",
  "cache-control": "no-cache",
  "x-vercel-ai-ui-message-stream": "v1",
  "x-accel-buffering": "no",
}

const decodeBody = Schema.decodeUnknownResult(ChatBody)

/** The latest attempt at a message. With `afresh`, one that has ended gives way to a new one. */
const findRun = Effect.fnUntraced(function* (prefix: string, afresh: boolean) {
  let latest: RunSummary | undefined
  for (let attempt = 0; ; attempt++) {
    const found = yield* Effect.catchTag(Runs.show(prefix + attempt), "RunError", () => Effect.undefined)
    if (found) latest = found
    else if (latest && !(afresh && (latest.status === "done" || isCalledOff(latest.status))))
      return { id: latest.id, run: latest }
    else return { id: prefix + attempt, run: undefined }
  }
})

/** An answer to what the run does not wait for, as when a request is sent twice, is passed over. */
const recordAnswers = ({ id, approvals }: RunSummary, parts: ReadonlyArray<UiPart>) =>
  Effect.filter(parts, ({ state, approval }) => {
    if (
      state !== "approval-responded" ||
      !approval ||
      !approvals.some((pending) => pending.id === approval.id)
    )
      return Effect.succeed(false)
    return Effect.as(
      approval.approved === true
        ? Runs.approve(id, [approval.id])
        : Runs.reject(id, { feedback: approval.reason ?? "", only: [approval.id] }),
      true,
    )
  })

/** It never fails: a request that is not the transport's gets a 400, and a failure of the run is a part of the stream. */
export const chatResponse: <A, E, R>(
  request: Request,
  options: ChatOptions,
  respond: (turn: ChatTurn) => Effect.Effect<A, E, R>,
) => Effect.Effect<Response, never, R | Features | Runs | Threads> = Effect.fnUntraced(
  function* (request, options, respond) {
    const body = Result.flatMap(yield* Effect.result(Effect.tryPromise(() => request.json())), (json) =>
      decodeBody(json),
    )
    const {
      id: chatId = "",
      messages: all = [],
      trigger,
      messageId,
    } = Result.getOrElse(body, (): Partial<ChatBody> => ({}))
    // An answer may be to a request in an earlier message than the last.
    const continued = all.findIndex(({ id, role }) => id === messageId && role === "assistant")
    const messages = continued < 0 ? all : all.slice(0, continued + 1)
    const asked = messages.findLast(({ role }) => role === "user")
    if (asked === undefined)
      return new Response("Expected the AI SDK's chat request, with a message of the user's", { status: 400 })

    const files = asked.parts.filter(({ type }) => type === "file")
    // A server that was sent an address would fetch it.
    const images = files.flatMap(({ url }) => (url?.startsWith("data:image/") ? url : []))
    if (images.length < files.length)
      return new Response("A file must be an image, as a data URI", { status: 400 })
    const prompt = asked.parts.flatMap(({ type, text }) => (type === "text" && text) || []).join("\n")
    if (prompt === "" && images.length === 0)
      return new Response("The user's message has no text and no image", { status: 400 })
    const thread = `${options.owner}/${chatId}`
    const last = messages.at(-1)
    const known = last?.role === "assistant" && trigger !== "regenerate-message" ? last.parts : undefined
    const shows = ({ from, depth }: RunEvent): boolean => options.agents?.includes(from) ?? depth === 1
    const chunks = new Chunks({ shows, known })

    const run = Effect.gen(function* () {
      const threads = yield* Threads
      const ofMessage = `chat-${digest(`${thread} ${asked.id}`)}-`
      const isRedo = trigger === "regenerate-message" || messageId === asked.id
      const { id, run } = yield* findRun(
        `${ofMessage}${digest(showJson([prompt, images])).slice(0, 8)}-`,
        isRedo,
      )
      // Its run has been pruned, or never was: the answer must not start another.
      if (known && !run)
        return yield* Effect.fail(new Error("The chat answers a request of a run that does not exist"))
      const recorded = run ? yield* recordAnswers(run, known ?? []) : []
      if (!run || (isRedo && run.status !== "running")) yield* threads.rewind(thread, ofMessage)
      // A run that stops early may add nothing to the thread, and a later rewind must still find its place.
      const markPlace = () =>
        Effect.ignore(threads.save(thread, { key: id, run: id, messages: [], isAnswered: false }))
      const events = Features.events(
        Effect.onError(Features.durable(id)(respond({ prompt, images, thread })), markPlace),
      )
      return Stream.concat(
        Stream.fromIterable(chunks.ofAnswers(recorded)),
        Stream.flatMap(events, (event) =>
          Stream.fromIterable(event._tag === "Finished" ? chunks.ofResult(event.result) : chunks.of(event)),
        ),
      )
    })

    const ended = (cause: Cause.Cause<unknown>): Effect.Effect<Array<Chunk>> => {
      const error = Cause.squash(cause)
      if (error instanceof RunSuspended)
        return Effect.succeed([
          ...chunks.ofApprovals(error.approvals),
          ...chunks.ending(),
          { type: "finish", finishReason: "tool-calls" },
        ])
      const errorText = (Cause.hasFails(cause) && options.onError?.(error)) || "An error occurred."
      return Effect.as(Effect.logError(cause), [...chunks.ending(), { type: "error", errorText }])
    }
    const stream = Stream.succeed<Chunk>({ type: "start" }).pipe(
      Stream.concat(
        Stream.catchCause(Stream.unwrap(run), (cause) => Stream.fromIterableEffect(ended(cause))),
      ),
      Stream.map((chunk) => `data: ${showJson(chunk)}\n\n`),
      Stream.concat(Stream.succeed("data: [DONE]\n\n")),
      Stream.encodeText,
    )
    return new Response(yield* Stream.toReadableStreamEffect(stream), { headers })
  },
)
