/** Runs an Effect made of bindings against a store. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { Journal, type JournalShape } from "../execution/journal.ts"
import { entryKeys, flag } from "./entries.ts"
import { runError, type RunSuspended } from "./errors.ts"
import { format1Root } from "./format-1/place.ts"
import { RecordedPlace } from "./place.ts"
import { marksFor } from "./redo.ts"
import { Session, type Sitting } from "./session.ts"
import { historyOf, type StoreFailure } from "./store.ts"

export const journaled: <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  sitting: Sitting,
) => Effect.Effect<A, E | RunSuspended | StoreFailure, R> = Effect.fnUntraced(function* (effect, given) {
  const { runId, store, catalog } = given
  const history = yield* historyOf(store)
  const redo = given.redo ?? history.get(entryKeys.redo, "Redo")?.redo
  const session = new Session({ ...given, redo }, history)
  const { ledger } = session
  if (given.isIncidental) ledger.put(entryKeys.incidental, flag)
  if (redo) {
    if (history.get(entryKeys.redo, "Redo")) ledger.put(entryKeys.redo, undefined)
    for (const [key, entry] of marksFor(history, catalog, redo)) ledger.put(key, entry)
  }

  const root = new RecordedPlace(
    { session, alignments: new Map() },
    {
      path: "",
      caller: { open: 1 },
      epoch: "",
      inScript: false,
      format1: given.format1 && format1Root(given.format1, session),
    },
  )
  const calls = root.calls(false)
  const journal: JournalShape = {
    listener: session.timeline.listener,
    enter: (call, run) => {
      if (given.keepsInput && !history.get(entryKeys.input, "Value"))
        ledger.put(entryKeys.input, { _tag: "Value", value: ledger.save(call.input) })
      return calls.enter(call, run)
    },
  }
  const recorded = Effect.provideService(effect, Journal, journal).pipe(
    Effect.updateService(Clock.Clock, (real) => session.stalls.clock(real)),
    Effect.onExit((exit) => Effect.sync(() => calls.close(exit))),
    Effect.tap((result) => Effect.sync(() => session.requireWhole(result))),
    // Whatever the code made of a halt, the halt is how the turn ends.
    Effect.exit,
    Effect.flatMap((exit) => (session.isHalted ? Effect.never : exit)),
  )
  return yield* Effect.onExit(Effect.raceFirst(recorded, session.halted), () => {
    session.halt(runError(runId, "Ended", "has ended"))
    return ledger.synced
  })
})
