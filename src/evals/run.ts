/** Runs every trial of an eval, compares them with the baseline, and records them if asked to. */
import * as Effect from "effect/Effect"
import { toData } from "../core/data.ts"
import { canonicalJson } from "../core/text.ts"
import type { EvalCase } from "../definition/eval.ts"
import type { Catalog } from "../discovery/catalog.ts"
import type { LoadedEval } from "../discovery/evals/load.ts"
import { filesDigest } from "../discovery/files-digest.ts"
import { newestCatalog } from "../discovery/project.ts"
import type { RunServices } from "../execution/call.ts"
import { digest } from "../platform/digest.ts"
import { fileDigests } from "./changes.ts"
import { caseReport, summarise, verdictOn } from "./compare.ts"
import { EvalError, type OpenError, openEval } from "./open.ts"
import {
  type Exchange,
  openPurchases,
  type RecordedCase,
  recordingPath,
  writeRecording,
} from "./recording.ts"
import { portable } from "./portable.ts"
import type { EvalReport, Trial } from "./report.ts"
import { type Mode, Tape } from "./tape.ts"
import { isOutage } from "./taped-model.ts"
import { runTrial } from "./trial.ts"

export interface EvalOptions {
  /** `live` asks the model for every reply, and writes nothing. It is the default. */
  readonly mode?: Mode | undefined
  /** With `record`: every reply is bought again. */
  readonly anew?: boolean | undefined
  readonly trials?: number | undefined
  readonly concurrency?: number | undefined
  /** For the feature that is measured, and not for its judges. */
  readonly model?: string | undefined
  readonly backend?: string | undefined
  /** Told of each trial as it ends. */
  readonly onTrial?: ((trial: Trial, total: number) => void) | undefined
}

export const faultIn = ({
  mode = "live",
  anew,
  trials = 1,
  concurrency = 1,
}: EvalOptions): string | undefined => {
  if (!["live", "record", "replay"].includes(mode)) return `The mode is live, record or replay, not ${mode}`
  if (anew && mode !== "record") return "Only a recording can be made anew"
  return [trials, concurrency].every((count) => Number.isInteger(count) && count > 0)
    ? undefined
    : "trials and concurrency are whole numbers above 0"
}

/** Each case with the id of its replies, and a digest of what it is judged by. */
const identify = (
  loaded: LoadedEval,
  catalog: Catalog,
): Array<readonly [EvalCase, Omit<RecordedCase, "trials">]> => {
  const short = (value: unknown): string => digest(canonicalJson(toData(value ?? null))).slice(0, 12)
  // By name, so that cases with one input keep their own replies when they change places.
  const alike = Map.groupBy(
    loaded.cases.toSorted((a, b) => Number(a.name > b.name) - Number(a.name < b.name)),
    ({ input }) => short(input),
  )
  const ids = new Map(
    alike
      .entries()
      .flatMap(([input, cases]) => cases.map((each, i) => [each, i === 0 ? input : `${input} ${i + 1}`])),
  )
  return loaded.cases.map((each) => {
    const expectations = [each.expect, loaded.expect]
    const judges = expectations.flatMap(
      (expect) => expect?.judges.flatMap(({ target }) => catalog.usable(target) ?? []) ?? [],
    )
    const terms = [
      expectations,
      each.doubles,
      loaded.doubles,
      each.answers,
      judges.map((judge) => filesDigest(judge, catalog)),
    ]
    // Where in its file a thing stands is no part of it.
    const measure = short(
      JSON.parse(
        JSON.stringify(toData(terms), (key, value) =>
          key === "at" && Array.isArray(value) ? undefined : value,
        ),
      ),
    )
    return [each, { name: each.name, id: ids.get(each) ?? "", measure }]
  })
}

const withoutExchanges = ({ trials }: RecordedCase): Array<Trial> =>
  trials.map(({ exchanges: _, ...trial }) => trial)

export const runEval: (
  name: string,
  options?: EvalOptions,
) => Effect.Effect<EvalReport, OpenError, RunServices> = Effect.fnUntraced(function* (
  name,
  { mode = "live", anew = false, model, backend, onTrial, ...given } = {},
) {
  const catalog = yield* newestCatalog
  const { loaded, recording, deck } = yield* openEval(name, mode, catalog)
  const { trials = loaded.trials, concurrency = loaded.concurrency } = given
  const fault =
    faultIn({ mode, anew, trials, concurrency }) ??
    (mode === "record" && trials < loaded.trials
      ? `A recording of fewer than the eval's ${loaded.trials} trials could not be replayed`
      : undefined)
  if (fault) return yield* new EvalError({ message: fault, diagnostics: [] })
  const purchases = mode === "record" ? yield* openPurchases(loaded.name, catalog.config, anew) : undefined
  const bench = {
    loaded,
    catalog,
    services: yield* Effect.context<RunServices>(),
    options: { model, backend },
  }
  const recorded = new Map(recording?.cases.map((each) => [each.id, each]))
  const identified = identify(loaded, catalog)
  let bought = 0

  const trialOf = (each: EvalCase, id: string, number: number) => {
    const slot = `${id}/${number}`
    const before = recorded.get(id)?.trials[number]
    const earlier: ReadonlyArray<Exchange> =
      mode === "live" || purchases?.isAnew ? [] : (before?.exchanges ?? [])
    const tape = new Tape(
      deck,
      purchases
        ? [...earlier.filter((exchange) => !isOutage(exchange)), ...(purchases.earlier.get(slot) ?? [])]
        : earlier,
    )
    const trial = runTrial(each, bench, tape, ({ exchange, isNew }) => {
      if (!isNew || isOutage(exchange)) return
      bought++
      purchases?.add(slot, JSON.parse(portable(exchange, deck)))
    })
    return Effect.map(trial, (ended) => {
      onTrial?.(ended, identified.length * trials)
      // Calls that run at once come in any order, which is no reason for the recording to change.
      const isAsBefore = purchases && before?.calls.toSorted().join() === ended.calls.toSorted().join()
      return {
        ...ended,
        ...(isAsBefore && before && { calls: before.calls }),
        exchanges: mode === "record" ? tape.used : [],
      }
    })
  }
  const slots = identified.flatMap(([each, { id }]) =>
    Array.from({ length: trials }, (_, number) => [each, id, number] as const),
  )
  const ended = yield* Effect.forEach(slots, (slot) => trialOf(...slot), { concurrency })

  const results = identified.map(
    ([each, identity], i) =>
      [each, { ...identity, trials: ended.slice(i * trials, (i + 1) * trials) }] as const,
  )
  const cases = results.map(([each, result]) => {
    const before = recorded.get(result.id)
    return caseReport(
      each,
      withoutExchanges(result),
      before?.measure === result.measure ? withoutExchanges(before) : undefined,
    )
  })
  const summary = summarise(cases.map((each) => each.trials))

  // An outage must not replace a baseline, nor drop the replies that it kept a trial from reaching.
  const path = purchases && summary.trials.errored === 0 ? recordingPath(loaded.path) : undefined
  if (purchases && path) {
    const used = new Set(
      ended.flatMap(({ exchanges }) => exchanges.flatMap(({ shared }) => shared ?? [])).sort(),
    )
    yield* writeRecording(path, {
      format: 1,
      files: fileDigests(loaded, catalog),
      shared: Object.fromEntries(Array.from(used, (key) => [key, deck.shared.get(key)])),
      cases: results.map(([, result]): RecordedCase => JSON.parse(portable(result, deck))),
    })
    yield* purchases.clear
  }
  return {
    name: loaded.name,
    passed: cases.filter(({ passed }) => passed).length,
    total: cases.length,
    ...verdictOn(cases),
    ...summary,
    threshold: loaded.threshold,
    ok:
      summary.trials.passed / ended.length >= loaded.threshold &&
      (mode === "live" || summary.trials.errored === 0),
    baseline: recording && summarise(recording.cases.map(withoutExchanges)),
    removed: recorded.size - results.filter(([, { id }]) => recorded.has(id)).length,
    bought,
    recorded: path,
    cases,
  }
})
