/**
 * A new run that is recorded though nobody has asked for that. It must go as it would unrecorded: it begins while
 * its store is being opened, and goes on in memory if that fails.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { identity } from "effect/Function"
import { StorageError } from "../../core/errors.ts"
import type { DurableError } from "../runs.ts"
import type { Rows, Store, StoreFailure } from "../store.ts"

const inMemory = (damaged: Store["damaged"]): Store => {
  const kept: Rows = {}
  return {
    rows: [],
    read: (keys) => Effect.sync(() => new Map(keys.map((key) => [key, kept[key] ?? ""]))),
    write: (rows) => Effect.sync(() => void Object.assign(kept, rows)),
    confirm: Effect.void,
    damaged,
  }
}

/** Lets an interruption or a cancel end the effect, within a claim that neither may cut short. */
export type Endable = <A, E, R>(effect: Effect.Effect<A, E, R>) => Effect.Effect<A, E | StoreFailure, R>

/** `own` claims the run, gives its store to `use`, and records how that ends. */
export const whileOpening: <A, E, R>(
  run: (store: Store) => Effect.Effect<A, E, R>,
  own: (
    use: (store: Store, endable: Endable) => Effect.Effect<A, E | StoreFailure>,
  ) => Effect.Effect<A, E | DurableError>,
  damaged: Store["damaged"],
) => Effect.Effect<A, E | DurableError, R> = Effect.fnUntraced(function* (run, own, damaged) {
  const opened = Deferred.makeUnsafe<Store>()
  const store = Deferred.await(opened)
  const running = yield* Effect.forkChild(
    run({
      rows: [],
      read: (keys) => Effect.flatMap(store, ({ read }) => read(keys)),
      write: (rows) => Effect.flatMap(store, ({ write }) => write(rows)),
      confirm: Effect.flatMap(store, ({ confirm }) => confirm),
      isOpening: () => !Deferred.isDoneUnsafe(opened),
      damaged,
    }),
    { startImmediately: true },
  )
  const goOnWith = (found: Store, endable: Endable = identity) =>
    Effect.andThen(Deferred.succeed(opened, found), endable(Fiber.join(running))).pipe(
      Effect.ensuring(Fiber.interrupt(running)),
    )
  return yield* own(goOnWith).pipe(
    Effect.catch((error) =>
      error instanceof StorageError && !Deferred.isDoneUnsafe(opened)
        ? Effect.andThen(
            Effect.logWarning(`This run is not recorded. ${error.message}`),
            goOnWith(inMemory(damaged)),
          )
        : Effect.fail(error),
    ),
    // A run that is interrupted waits for its last writes.
    Effect.ensuring(Deferred.succeed(opened, inMemory(damaged))),
  )
})
