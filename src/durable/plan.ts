/** What a resume would do, told from the record alone: nothing runs. */
import { type Feature, stepsOf } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { caughtIn } from "./caught.ts"
import { entryKeys, isNamedWork, namedBy, pathTo, type Redo } from "./entries.ts"
import type { History } from "./history.ts"
import { featureOf, hasChanged, marksFor } from "./redo.ts"
import { align, doubtAbout } from "./slots.ts"

export interface PlanLine {
  /** The steps that lead to it, and then its own name. */
  readonly step: ReadonlyArray<string>
  /** `check` is kept unless an earlier redo changes its input. `stop` is where the resume would stop. */
  readonly verdict: "keep" | "check" | "redo" | "run" | "stop"
  readonly why: string
  /** Its files are not those that it ran with. */
  readonly changed: boolean
  /** How many items or calls the line stands for. */
  readonly count: number
}

export const planOf = (history: History, catalog: Catalog, redo: Redo | undefined): Array<PlanLine> => {
  if (redo) for (const [key, entry] of marksFor(history, catalog, redo)) history.set(key, entry)

  const lines = new Map<string, PlanLine>()
  const add = (
    step: ReadonlyArray<string>,
    verdict: PlanLine["verdict"],
    why: string,
    changed = false,
  ): void => {
    const key = JSON.stringify([step, verdict, why])
    lines.set(key, { step, verdict, why, changed, count: (lines.get(key)?.count ?? 0) + 1 })
  }

  const visitSteps = (workflow: Feature, path: string, trail: ReadonlyArray<string>): void => {
    const recorded = history.get(entryKeys.slots(workflow, "steps"), "Slots")?.slots ?? []
    const alignment = align(stepsOf(workflow, "steps"), recorded, catalog)
    const roundsOf = Map.groupBy(history.childrenOf(path), (child) => child.replace(/(~\d+)+$/, ""))
    for (const slot of alignment.slotOf.values()) {
      const doubt = namedBy(redo, slot.label) ? undefined : doubtAbout(slot, alignment, path, history)
      const rounds = roundsOf.get(pathTo(path, slot.slot)) ?? []
      for (const round of rounds) visit(round, trail, false)
      if (rounds.length === 0) add([...trail, slot.label], doubt ? "stop" : "run", doubt ?? "it has not run")
    }
  }

  const visitWithin = (path: string, trail: ReadonlyArray<string>, kept: boolean): void => {
    const orderOf = (child: string): number => history.get(child, "Work")?.order ?? 0
    for (const child of [...history.childrenOf(path)].sort((a, b) => orderOf(a) - orderOf(b)))
      visit(child, trail, kept)
  }

  /** Within what is `kept` whole, only a change is worth a line. */
  const visit = (path: string, outer: ReadonlyArray<string>, kept: boolean): void => {
    const entry = history.get(path, "Work")
    if (!isNamedWork(entry)) return visitWithin(path, outer, kept)
    const trail = [...outer, entry.label ?? entry.name]
    const changed = hasChanged(entry, catalog)
    const feature = featureOf(entry, catalog)
    const finished = entry.result !== undefined
    if (kept || (finished && entry.redo === undefined)) {
      if (changed) add(trail, "keep", "it has finished; its files have changed since", true)
      else if (!kept) add(trail, "keep", "it has finished")
      return visitWithin(path, trail, true)
    }
    if (caughtIn(history, path).length > 0 && entry.redo === undefined)
      return add(trail, "keep", "it has failed, and that was caught")
    const cause = changed
      ? "its files have changed"
      : namedBy(redo, entry.label ?? entry.name)
        ? "it was named"
        : "a part of it is redone"
    if (entry.redo === "afresh") return add(trail, "redo", cause, changed)
    if (feature?.form === "workflow") {
      if (changed) add(trail, "run", "it goes on as its file now reads", true)
      return visitSteps(feature, path, trail)
    }
    if (!finished) add(trail, "run", "it has not finished")
    else if (entry.redo === "through") add(trail, "redo", cause, changed)
    else return add(trail, "check", "it is kept, unless its input then differs", changed)
    return visitWithin(path, trail, false)
  }

  visitWithin("", [], false)
  return [...lines.values()]
}

/** The finished steps that are kept although their files have changed. */
export const changedIn = (plan: ReadonlyArray<PlanLine>): Array<string> => [
  ...new Set(
    plan
      .filter(({ changed, verdict }) => changed && verdict !== "redo")
      .flatMap(({ step }) => step.slice(-1)),
  ),
]
