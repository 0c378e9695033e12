/** What a store does for one run, and reading its rows back. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { StorageError } from "../core/errors.ts"
import { messageOf } from "../core/text.ts"
import { digest } from "../platform/digest.ts"
import { entryKeys, RunEntry } from "./entries.ts"
import type { RunError } from "./errors.ts"
import { History } from "./history.ts"
import { partsIn, rejoin } from "./parts.ts"

export type StoreFailure = StorageError | RunError

/** Texts by key. `null` deletes. */
export type Rows = Record<string, string | null>

/** With no prototype it is a hash table from the start. `{}` would get a new hidden class for each new key. */
export const noRows = (): Rows => Object.create(null)

/** One run's rows, for as long as this process owns it. */
export interface Store<E = StoreFailure> {
  /** All but the timeline. A part's text is left empty. */
  readonly rows: ReadonlyArray<readonly [key: string, text: string]>
  readonly read: (keys: ReadonlyArray<string>) => Effect.Effect<ReadonlyMap<string, string>, E>
  /** All or none, and on disk when it returns. */
  readonly write: (rows: Rows) => Effect.Effect<void, E>
  /** Fails unless the run is still this process's to go on with. */
  readonly confirm: Effect.Effect<void, E>
  /** While it is, a model may be asked, which changes nothing. All else waits for it. */
  readonly isOpening?: () => boolean
  readonly damaged: (what: string) => E
}

const decodeEntry = Schema.decodeUnknownResult(Schema.fromJsonString(RunEntry))
export const partPrefix = entryKeys.part("")

export const historyOf = <E>({
  rows,
  damaged,
}: Pick<Store<E>, "rows" | "damaged">): Effect.Effect<History, E> => {
  const entries: Array<readonly [string, RunEntry]> = []
  for (const [key, text] of rows) {
    if (key.startsWith(partPrefix)) continue
    const entry = decodeEntry(text)
    if (Result.isFailure(entry)) return Effect.fail(damaged(`the entry "${key}" cannot be read`))
    entries.push([key, entry.success])
  }
  return Effect.succeed(new History(entries))
}

/** The packed value that `text` stands for. `parts` keeps those that have been read. */
export const readPacked: <E>(
  text: string,
  store: Pick<Store<E>, "read" | "damaged">,
  parts: Map<string, string>,
  rejoined?: Map<string, unknown>,
) => Effect.Effect<unknown, E> = Effect.fnUntraced(function* (text, store, parts, rejoined = new Map()) {
  const fetched = new Map<string, string>()
  for (let texts = [text]; texts.length > 0;) {
    const names = [...new Set(texts.flatMap(partsIn))].filter(
      (name) => !parts.has(name) && !fetched.has(name),
    )
    const found = names.length > 0 ? yield* store.read(names.map(entryKeys.part)) : undefined
    texts = []
    for (const name of names) {
      const part = found?.get(entryKeys.part(name)) ?? ""
      if (digest(part) !== name)
        return yield* Effect.fail(store.damaged("a stored value is missing or altered"))
      fetched.set(name, part)
      texts.push(part)
    }
  }
  // Only now, so that a part which another reader finds here has all of its own.
  for (const [name, part] of fetched) parts.set(name, part)
  return yield* Effect.try({
    try: () => rejoin(text, parts, rejoined),
    catch: (cause) => store.damaged(messageOf(cause)),
  })
})
