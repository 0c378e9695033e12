/** A run's entries while it is under way. Writes are gathered, and reach the store in order. */
import * as Cause from "effect/Cause"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import { messageOf } from "../core/text.ts"
import type { Secrets } from "../discovery/secrets.ts"
import { pack, unpack, type Unpacking } from "./codec.ts"
import { entryKeys, type RunEntry } from "./entries.ts"
import type { History } from "./history.ts"
import { partsIn, split } from "./parts.ts"
import { noRows, partPrefix, readPacked, type Rows, type Store, type StoreFailure } from "./store.ts"

export class Ledger {
  readonly history: History
  readonly #store: Store
  readonly #secrets: Secrets
  readonly #onFailure: (failure: StoreFailure) => void
  readonly #storedParts: Set<string>
  readonly #readParts = new Map<string, string>()
  #order = 0
  #failure: StoreFailure | undefined
  #waiting:
    | {
        readonly rows: Rows
        readonly written: Deferred.Deferred<void, StoreFailure>
      }
    | undefined
  /** The latest batch that was handed to the store. After one that failed, nothing more is written. */
  #sent: Deferred.Deferred<void, StoreFailure> | undefined

  constructor(history: History, store: Store, secrets: Secrets, onFailure: (failure: StoreFailure) => void) {
    this.history = history
    this.#store = store
    this.#secrets = secrets
    this.#onFailure = onFailure
    this.#storedParts = new Set(store.rows.map(([key]) => key).filter((key) => key.startsWith(partPrefix)))
    for (const [, entry] of history.within("")) {
      const latest =
        entry._tag === "Work" ? entry.order : entry._tag === "Call" ? (entry.ended ?? entry.started) : 0
      this.#order = Math.max(this.#order, latest)
    }
  }

  nextOrder(): number {
    return ++this.#order
  }

  put(key: string, entry: RunEntry | undefined): void {
    this.history.set(key, entry)
    this.write(key, entry ? JSON.stringify(entry) : null)
  }

  write(key: string, text: string | null): void {
    if (this.#waiting === undefined) {
      this.#waiting = { rows: noRows(), written: Deferred.makeUnsafe() }
      // All that is written before the run next waits goes in one batch.
      if (this.#sent === undefined) queueMicrotask(() => this.#send())
    }
    this.#waiting.rows[key] = text
  }

  #send(): void {
    const batch = this.#waiting
    this.#waiting = undefined
    this.#sent = batch?.written
    if (batch === undefined) return
    Effect.runFork(this.#store.write(batch.rows)).addObserver((exit) => {
      if (Exit.isSuccess(exit)) this.#send()
      else this.#fail(exit.cause)
      Deferred.doneUnsafe(batch.written, exit)
    })
  }

  #fail(cause: Cause.Cause<StoreFailure>): void {
    const failure = Option.getOrElse(Cause.findErrorOption(cause), () =>
      this.#store.damaged(Cause.pretty(cause)),
    )
    this.#failure = failure
    this.#onFailure(failure)
    if (this.#waiting) Deferred.doneUnsafe(this.#waiting.written, Effect.fail(failure))
  }

  /** Returns once all that was written before it is on disk. */
  readonly synced: Effect.Effect<void, StoreFailure> = Effect.suspend(() => {
    if (this.#failure) return Effect.fail(this.#failure)
    const written = this.#waiting?.written ?? this.#sent
    return written ? Deferred.await(written) : Effect.void
  })

  /** The text that stands for `value` in an entry. */
  save(value: unknown): string {
    return split(pack(value, { keys: this.#secrets.keys() }), (name, text) => {
      const key = entryKeys.part(name)
      if (!this.#storedParts.has(key)) this.write(key, text)
      this.#storedParts.add(key)
    })
  }

  load(text: string, standIn: Unpacking["standIn"]): Effect.Effect<unknown, StoreFailure> {
    const read = Effect.flatMap(readPacked(text, this.#store, this.#readParts), (packed) =>
      Effect.try({
        try: () => unpack(packed, { keys: this.#secrets.keys(), standIn }),
        catch: (cause) => this.#store.damaged(messageOf(cause)),
      }),
    )
    return partsIn(text).length > 0 ? Effect.andThen(this.synced, read) : read
  }
}
