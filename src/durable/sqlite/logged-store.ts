/** A claimed run's store on one machine: writes go to the log, and from there to `runs.db`. */
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import type { StorageError } from "../../core/errors.ts"
import { noRows, type Rows, type Store, type StoreFailure } from "../store.ts"

export interface LoggedStore extends Store {
  /** Brings `runs.db` up to date with the log. */
  readonly copy: Effect.Effect<void, StoreFailure>
}

/** Characters that may wait to be copied, which must stay far below the longest string. */
const mostWaiting = 16 * 2 ** 20

export const loggedStore = (
  direct: Store,
  append: (rows: Rows) => Effect.Effect<void, StorageError>,
): LoggedStore => {
  const oneAtATime = Semaphore.makeUnsafe(1)
  let waiting = noRows()
  let size = 0
  const copy = Effect.suspend(() => {
    if (size === 0) return Effect.void
    const [rows, sent] = [waiting, size]
    waiting = noRows()
    size = 0
    return Effect.onError(direct.write(rows), () =>
      Effect.sync(() => {
        waiting = Object.assign(rows, waiting)
        size += sent
      }),
    )
  }).pipe(Effect.uninterruptible, Semaphore.withPermits(oneAtATime, 1))
  return {
    ...direct,
    copy,
    read: (keys) => Effect.andThen(copy, direct.read(keys)),
    write: (rows) => {
      Object.assign(waiting, rows)
      for (const text of Object.values(rows)) size += 1 + (text?.length ?? 0)
      return size > mostWaiting ? Effect.andThen(append(rows), copy) : append(rows)
    },
  }
}
