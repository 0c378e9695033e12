/** Running finished work again, on purpose. A redo marks the entries, so that it outlasts a wait or a crash. */
import { kinds } from "../core/kinds.ts"
import { suggestOrList } from "../core/suggest.ts"
import { callSteps, type Feature } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import type { Work } from "../execution/journal.ts"
import { isNamedWork, namedBy, parentOf, type Redo, type RunEntry, type WorkEntry } from "./entries.ts"
import { fingerprint } from "./fingerprint.ts"
import type { History } from "./history.ts"
import type { Ledger } from "./ledger.ts"

export const featureOf = ({ kind, name }: WorkEntry, catalog: Catalog): Feature | undefined => {
  const known = kinds.find((candidate) => candidate === kind)
  return known && catalog.registered({ kind: known, name })
}

export const hasChanged = (entry: WorkEntry, catalog: Catalog): boolean => {
  const feature = featureOf(entry, catalog)
  return entry.files !== undefined && (feature === undefined || fingerprint(feature, catalog) !== entry.files)
}

/** What is made of other work can be gone through again, keeping what is unaffected. */
const keepsItsParts = (feature: Feature | undefined): boolean =>
  feature?.form === "workflow" || feature?.form === "javascript" || feature?.form === "agent"

const strength = [undefined, "check", "through", "afresh"] as const

/** The entries under `path` that change if all that began after `order` is in question. */
const questioned = function* (
  history: History,
  path: string,
  order: number,
): Generator<readonly [string, RunEntry]> {
  for (const [key, entry] of history.within(path)) {
    if (entry._tag === "Call" && (entry.ended ?? Infinity) > order) yield [key, { ...entry, optional: true }]
    if (entry._tag === "Work" && entry.kind !== "note" && entry.order > order)
      yield [key, { redo: "check", ...entry }]
  }
}

/** The entries that `redo` changes. */
export const marksFor = (history: History, catalog: Catalog, redo: Redo): Map<string, RunEntry> => {
  const features = [...history.within("")].flatMap(([key, entry]) =>
    isNamedWork(entry) ? [[key, entry] as const] : [],
  )
  // A failed action is tried again anyway, and keeps its key, since it may have done its work.
  const chosen = features.filter(([key, entry]) =>
    redo === "changed"
      ? (entry.result !== undefined || history.hasFinished(key)) && hasChanged(entry, catalog)
      : namedBy(redo, entry.label, entry.name),
  )
  const from =
    redo === "changed" ? 0 : chosen.reduce((first, [, { order }]) => Math.min(first, order), Infinity)
  const marks = new Map(questioned(history, "", from))

  const mark = (key: string, named: boolean): void => {
    const entry = marks.get(key) ?? history.get(key, "Work")
    if (entry?._tag !== "Work") return
    const wanted =
      !named && (entry.kind === "tool" || keepsItsParts(featureOf(entry, catalog))) ? "through" : "afresh"
    if (strength.indexOf(wanted) > strength.indexOf(entry.redo)) marks.set(key, { ...entry, redo: wanted })
  }
  for (const [key] of chosen) {
    mark(key, redo !== "changed")
    for (let path = parentOf(key); path !== ""; path = parentOf(path)) mark(path, false)
  }
  for (const [key, entry] of history.within("")) {
    if (entry._tag !== "Call") continue
    const work = marks.get(entry.work)
    const affected =
      namedBy(redo, entry.name) || (redo !== "changed" && work?._tag === "Work" && work.redo !== "check")
    if (affected) marks.set(key, { ...entry, optional: true, passed: undefined })
  }
  return marks
}

/** Marks the step at `path` to be done afresh, for each item, and in the rounds whose paths begin with `innerRounds`. */
export const restartAt = (ledger: Ledger, path: string, innerRounds: string | undefined): void => {
  const { history } = ledger
  const restart = (key: string): void => {
    const entry = history.get(key, "Work")
    if (entry) ledger.put(key, { ...entry, redo: "afresh" })
    else for (const item of history.childrenOf(key)) restart(item)
  }
  for (const key of history.childrenOf(parentOf(path)))
    if (key === path || (innerRounds && key.startsWith(innerRounds))) restart(key)
}

/** The entry at `path`, once any redo that is pending for it has been begun or found needless. */
export const settleRedo = (
  ledger: Ledger,
  path: string,
  work: Work,
  inputOf: (reads?: ReadonlyArray<string>) => string | undefined,
): WorkEntry | undefined => {
  const marked = ledger.history.get(path, "Work")
  if (marked?.redo === undefined) return marked
  const { redo, ...entry } = marked
  const { result, input, reads, redone = 0, restarted = 0, ...bare } = entry
  const isSame = work._tag !== "Feature" || entry.name === work.feature.name
  const differs = !isSame || (input !== undefined && input !== inputOf(reads))
  const settle = (settled: WorkEntry): WorkEntry => {
    ledger.put(path, settled)
    return settled
  }
  if (redo === "check" && !differs) {
    // What is kept whole is not gone through, so nothing within it would be settled.
    for (const [key, inner] of result === undefined ? [] : ledger.history.within(path))
      if (inner._tag === "Work" && inner.redo === "check") ledger.put(key, { ...inner, redo: undefined })
    // It now comes after what was redone, so that the next redo of that questions it again.
    return settle(result === undefined ? entry : { ...entry, order: ledger.nextOrder() })
  }
  if (redo !== "afresh" && isSame && (work._tag === "Feature" ? keepsItsParts(work.feature) : !differs)) {
    for (const [key, inner] of differs ? questioned(ledger.history, path, -1) : []) ledger.put(key, inner)
    return settle({ ...bare, redone: redone + Number(result !== undefined), restarted: entry.restarted })
  }
  for (const [key, inner] of ledger.history.within(path))
    if (inner._tag !== "Value" || !inner.lasting) ledger.put(key, undefined)
  return settle({ ...bare, redone: redone + 1, restarted: restarted + 1 })
}

/** A name that stands for nothing is a slip, which must not pass for a redo. */
export const unknownIn = (redo: Redo, history: History, catalog: Catalog): string | undefined => {
  if (redo === "changed") return undefined
  const recorded = [...history.within("")].flatMap(([, entry]) =>
    isNamedWork(entry) ? [entry.label ?? entry.name] : [],
  )
  const isKnown = (name: string): boolean =>
    recorded.includes(name) ||
    (!name.includes("/") && catalog.identify(name).length > 0) ||
    catalog.features().some((feature) => callSteps(feature).some(({ label }) => label === name))
  const unknown = redo.find((name) => !isKnown(name))
  return unknown && `has no step "${unknown}" to redo (${suggestOrList(unknown, [...new Set(recorded)])})`
}
