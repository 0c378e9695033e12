/** A recording, for calls that are no trials of its eval. */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { newestCatalog } from "../discovery/project.ts"
import type { RunServices } from "../execution/call.ts"
import { type OpenError, openEval } from "./open.ts"
import { Tape } from "./tape.ts"
import { withTape } from "./taped-services.ts"

/** A request that is made again gets the next trial's reply, and after the last the first. */
export const replayLayer = (name: string): Layer.Layer<RunServices, OpenError, RunServices> =>
  Layer.effectContext(
    Effect.gen(function* () {
      const catalog = yield* newestCatalog
      const { recording, deck } = yield* openEval(name, "replay", catalog)
      const exchanges =
        recording?.cases.flatMap(({ trials }) => trials.flatMap((trial) => trial.exchanges)) ?? []
      return withTape(
        yield* Effect.context<RunServices>(),
        new Tape(deck, exchanges, { loops: true }),
        catalog,
        () => {},
      )
    }),
  )
