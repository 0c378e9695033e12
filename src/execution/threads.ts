/** Conversations that are kept across calls. Each call adds one exchange, so calls at one time lose nothing. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { StorageError } from "../core/errors.ts"
import type { Message } from "../core/message.ts"

export interface ThreadSummary {
  readonly id: string
  readonly messages: number
  readonly updatedAt: number
}

/** What one call of an agent has added. */
export interface Exchange {
  /** Saving under the same key again replaces it. */
  readonly key: string
  /** The recorded run that made it, or empty. */
  readonly run: string
  readonly messages: ReadonlyArray<Message>
  /** One that is not never replaces one that is. */
  readonly isAnswered: boolean
}

type Stored<A> = Effect.Effect<A, StorageError>

export interface ThreadsShape {
  /** The latest first; 50 unless told otherwise. */
  readonly list: (limit?: number) => Stored<Array<ThreadSummary>>
  /** Empty for a thread that does not exist. `upTo` is a `position`. */
  readonly read: (id: string, upTo?: number) => Stored<Array<Message>>
  /** Whether there was one. */
  readonly delete: (id: string) => Stored<boolean>
  /** Where the thread ends now. */
  readonly position: (id: string) => Stored<number>
  readonly save: (id: string, exchange: Exchange) => Stored<void>
  /** Removes the first exchange of a run whose id starts so, and all after it. */
  readonly rewind: (id: string, runPrefix: string) => Stored<void>
}

type Accessor<Name extends keyof ThreadsShape> = (
  ...args: Parameters<ThreadsShape[Name]>
) => Effect.Effect<Effect.Success<ReturnType<ThreadsShape[Name]>>, StorageError, Threads>

export class Threads extends Context.Service<Threads, ThreadsShape>()("featuresmith/Threads") {
  static readonly list: Accessor<"list"> = (...args) => Threads.use((threads) => threads.list(...args))
  static readonly read: Accessor<"read"> = (...args) => Threads.use((threads) => threads.read(...args))
  static readonly delete: Accessor<"delete"> = (...args) => Threads.use((threads) => threads.delete(...args))
}
