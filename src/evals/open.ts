/** An eval by its name, ready to run, with its recording. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { FeatureNotFound, StorageError } from "../core/errors.ts"
import { Diagnostic, isError, summarize } from "../core/finding.ts"
import { keyOf } from "../core/kinds.ts"
import { suggestOrList } from "../core/suggest.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { evalsIn, type LoadedEval, loadEval } from "../discovery/evals/load.ts"
import { loadFeature } from "../execution/declared.ts"
import { explainer, featuresOf, mayTimeOutAnew, shapingIn } from "./changes.ts"
import { surroundingsOf } from "./portable.ts"
import { readRecording, type Recording, recordingPath } from "./recording.ts"
import type { Deck, Mode } from "./tape.ts"

/** There is no such eval, it has errors, which `diagnostics` then holds, or it has no recording to replay. */
export class EvalError extends Schema.TaggedError<EvalError>()("EvalError", {
  message: Schema.String,
  diagnostics: Schema.Array(Diagnostic),
}) {}

export type OpenError = EvalError | FeatureNotFound | StorageError

export interface Opened {
  readonly loaded: LoadedEval
  readonly recording: Recording | undefined
  readonly deck: Deck
}

const sound = (
  name: string,
  { loaded, diagnostics: all }: ReturnType<typeof loadEval>,
): Effect.Effect<LoadedEval, EvalError> => {
  const diagnostics = all.filter(isError)
  const message = [`The eval "${name}" has errors:`, ...diagnostics.map(summarize)].join("\n  ")
  return loaded && diagnostics.length === 0
    ? Effect.succeed(loaded)
    : Effect.fail(new EvalError({ message, diagnostics }))
}

export const openEval: (name: string, mode: Mode, catalog: Catalog) => Effect.Effect<Opened, OpenError> =
  Effect.fnUntraced(function* (name, mode, catalog) {
    const sources = evalsIn(catalog)
    const source = sources.find((each) => each.name === name.normalize())
    const refuse = (message: string): EvalError => new EvalError({ message, diagnostics: [] })
    if (source === undefined)
      return yield* refuse(
        `No eval is named "${name}" (${suggestOrList(
          name,
          sources.map((each) => each.name),
        )})`,
      )
    const loaded = yield* sound(name, loadEval(source, catalog))

    // Discovery runs no code, so what schemas in code say of the cases is checked only now, and before any request.
    const features = yield* Effect.forEach(featuresOf(loaded, catalog), (feature) =>
      loadFeature(feature, catalog),
    )
    const withCode = new Map(
      features.filter((feature) => feature.loaded).map((feature) => [keyOf(feature), feature]),
    )
    if (withCode.size > 0)
      yield* sound(
        name,
        loadEval(source, catalog, (feature) => withCode.get(keyOf(feature)) ?? feature),
      )

    const recording = yield* readRecording(recordingPath(loaded.path))
    if (mode === "replay" && recording === undefined)
      return yield* refuse(`The eval "${name}" has no recording; run \`featuresmith eval ${name} --record\``)
    const shared = new Map(Object.entries(recording?.shared ?? {}))
    const deck = {
      mode,
      ...surroundingsOf(features, catalog),
      isPaced: mode !== "live" && mayTimeOutAnew(loaded, recording, catalog),
      shared,
      shapingOf: shapingIn(catalog),
      explain: explainer(loaded, recording, shared, catalog),
    }
    return { loaded, recording, deck }
  })
