/** An agent's call on a thread: what it reads before, and what it adds after. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { invalidInput } from "../../core/errors.ts"
import { assistantMessage, type Message } from "../../core/message.ts"
import type { Feature } from "../../definition/feature.ts"
import { digest } from "../../platform/digest.ts"
import type { Call, Running } from "../call.ts"
import { Threads } from "../threads.ts"
import { asOffered } from "./offered.ts"

const longestId = 500

const decodeSpot = Schema.decodeUnknownOption(
  Schema.fromJsonString(Schema.Struct({ upTo: Schema.Number, key: Schema.String })),
)

export interface OpenThread {
  readonly earlier: ReadonlyArray<Message>
  /** Given the whole conversation as the call has left it. */
  readonly save: (history: ReadonlyArray<Message>, isAnswered: boolean) => Running<void>
}

export const openThread: (id: string, agent: Feature, call: Call) => Running<OpenThread> = Effect.fnUntraced(
  function* (id, agent, call) {
    if (
      !Predicate.isString(id) ||
      id.length === 0 ||
      id.length > longestId ||
      id.includes("\0") ||
      !id.isWellFormed()
    )
      return yield* invalidInput(agent, `a thread's id must be 1 to ${longestId} characters of text`)
    const threads = yield* Threads
    // A resume sees the thread as it was, and replaces what it has added. So do a retry and a redo, which may
    // keep no turn, once there is something to replace.
    const saved = call.place?.kept(`exchange ${digest(id)}`, true)
    const spot = yield* asOffered(
      `thread ${id}`,
      call,
      Option.match(decodeSpot(saved?.text), {
        onSome: Effect.succeed,
        onNone: () =>
          Effect.map(threads.position(id), (upTo) => ({ upTo, key: String(crypto.randomUUID()) })),
      }),
    )
    const { upTo, key } = spot
    const earlier = upTo === 0 ? [] : yield* threads.read(id, upTo)
    return {
      earlier,
      save: (history, isAnswered) => {
        const added = history.slice(earlier.length)
        // Some servers refuse a user's message straight after a tool's, or the user's.
        const messages =
          added.at(-1)?.role !== "assistant" ? [...added, assistantMessage("[No answer followed.]")] : added
        saved?.write(JSON.stringify(spot))
        return threads.save(id, { key, run: call.place?.runId ?? "", messages, isAnswered })
      },
    }
  },
)
