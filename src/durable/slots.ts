/**
 * Which recorded step each step of a workflow is, after any edit. A run keeps the steps that it has seen, and
 * today's are paired with those, from the surest sign to the least.
 */
import * as Arr from "effect/Array"
import { keyOf } from "../core/kinds.ts"
import { type LeafStep, leavesOf, type Step } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { idOf } from "../execution/start.ts"
import { pathTo, type Slot } from "./entries.ts"
import { stepDigest } from "./fingerprint.ts"
import type { History } from "./history.ts"

type Line = Omit<Slot, "slot" | "replaces">

const lineOf = (step: LeafStep): Line => ({
  label: step.label,
  id: step.id,
  target: step._tag === "Ask" ? "ask" : keyOf(step.target),
  each: step._tag === "Call" && step.each !== undefined,
  given: stepDigest(step),
})

/** Equal signs make a pair. `after` is the slot of the nearest earlier step that has been paired,
 * and `stillExists` says of a recorded step that its feature does. */
const signs: ReadonlyArray<
  (line: Line, after: string, stillExists: boolean) => ReadonlyArray<string> | undefined
> = [
  // Two branches may have the same id.
  ({ id, target, given }) => (id === undefined ? undefined : [id, target, given]),
  ({ id, target }) => (id === undefined ? undefined : [id, target]),
  ({ target, given, label }) => [target, given, label],
  ({ target, given }) => [target, given],
  // Its feature has been renamed.
  ({ id }, _, stillExists) => (id === undefined || stillExists ? undefined : [id]),
  ({ target }, after) => [target, after],
]

export interface Alignment {
  readonly slotOf: ReadonlyMap<Step, Slot>
  /** Today's, and then those that are gone from the file. */
  readonly slots: ReadonlyArray<Slot>
}

export const align = (
  steps: ReadonlyArray<Step>,
  recorded: ReadonlyArray<Slot>,
  catalog: Catalog,
): Alignment => {
  const lines = leavesOf(steps).map((step) => ({ ...lineOf(step), step }))
  const pairs = new Map<Line, Slot>()
  const taken = new Set<Line>()
  for (const sign of recorded.length > 0 ? signs : []) {
    const groups = <L extends Line>(all: ReadonlyArray<L>, slotOf: (line: L) => string | undefined) => {
      let after = ""
      return Map.groupBy(all, (line) => {
        const paired = slotOf(line)
        after = paired ?? after
        const found =
          paired === undefined &&
          sign(line, after, "slot" in line && catalog.registered(idOf(line.target, catalog)) !== undefined)
        return found ? JSON.stringify([line.each, found]) : undefined
      })
    }
    const olds = groups(recorded, (slot) => (taken.has(slot) ? slot.slot : undefined))
    for (const [key, news] of groups(lines, (line) => pairs.get(line)?.slot)) {
      const candidates = key === undefined ? [] : (olds.get(key) ?? [])
      const byPosition = sign === signs.at(-1)
      if (byPosition && candidates.length !== news.length) continue
      for (const [line, slot] of Arr.zip(news, candidates)) {
        // Another id and other arguments make another step, even in the same place.
        if (byPosition && line.id !== undefined && slot.id !== undefined) continue
        pairs.set(line, slot)
        taken.add(slot)
      }
    }
  }

  const gone = recorded.filter((slot) => !taken.has(slot))
  const used = new Set(recorded.map(({ slot }) => slot))
  const unused = (name: string): string => {
    if (used.has(name)) return unused(`${name}-`)
    used.add(name)
    return name
  }
  const slotOf = new Map(
    lines.map((line): [Step, Slot] => {
      const { step, ...written } = line
      const { slot, replaces } = pairs.get(line) ?? {
        slot: unused(line.label),
        replaces: gone.map(({ slot }) => slot),
      }
      return [step, { slot, ...written, replaces }]
    }),
  )
  return { slotOf, slots: [...slotOf.values(), ...gone] }
}

/** Why the step may be one that has finished, though nothing is recorded of it under `path`. */
export const doubtAbout = (
  { slot, replaces }: Slot,
  { slots }: Alignment,
  path: string,
  history: History,
): string | undefined => {
  if (replaces.length === 0 || history.knows(pathTo(path, slot))) return undefined
  const finished = slots.find(
    (other) => replaces.includes(other.slot) && history.hasFinished(pathTo(path, other.slot)),
  )
  return (
    finished &&
    `it is new, and the finished step "${finished.label}" is gone, so it may be that step in another form`
  )
}
