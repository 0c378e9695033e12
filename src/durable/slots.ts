/**
 * Which recorded step each step of a workflow is, after any edit. A run keeps the steps that it has seen, and
 * today's are paired with those, from the surest sign to the least.
 */
import * as Arr from "effect/Array"
import { keyOf } from "../core/kinds.ts"
import { type LeafStep, type Step, stepsIn, withCatch } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { idOf } from "../execution/start.ts"
import { digest } from "../platform/digest.ts"
import { pathTo, type Slot } from "./entries.ts"
import { stepDigest } from "./fingerprint.ts"
import type { History } from "./history.ts"

type Line = Omit<Slot, "slot" | "replaces">

/** Each step that does work, with the cases and the blocks' conditions that decide whether it is reached. */
const withConditions = (
  steps: ReadonlyArray<Step>,
  outer: ReadonlyArray<unknown>,
): Array<readonly [LeafStep, string | undefined]> =>
  steps.flatMap(withCatch).flatMap((step) => {
    if (step._tag === "Call" || step._tag === "Ask")
      return [[step, outer.length > 0 ? digest(JSON.stringify(outer)) : undefined] as const]
    const inner = (step.if ?? step.unless) === undefined ? outer : [...outer, [step.if, step.unless]]
    return step._tag === "Switch"
      ? step.cases.flatMap((each) => withConditions(each.steps, [...inner, step.on, each.value]))
      : withConditions(stepsIn(step), inner)
  })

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
  ({ id, target, under = "" }) => (id === undefined ? undefined : [id, target, under]),
  ({ id, target }) => (id === undefined ? undefined : [id, target]),
  ({ target, given, label }) => [target, given, label],
  ({ target, given }) => [target, given],
  // Its feature has been renamed.
  ({ id }, _, stillExists) => (id === undefined || stillExists ? undefined : [id]),
  ({ target }, after) => [target, after],
]

export interface Alignment {
  readonly slotOf: ReadonlyMap<Step, Slot>
  /** Those that are now under other cases or conditions than at first. */
  readonly moved: ReadonlySet<Step>
  /** Today's, and then those that are gone from the file. */
  readonly slots: ReadonlyArray<Slot>
}

/** A branch whose key or condition has been rewritten, but which has just the steps that it had, is the same branch. */
const movedAmong = (
  lines: ReadonlyArray<Line & { readonly step: Step }>,
  slotOf: Alignment["slotOf"],
): Set<Step> => {
  const now = Map.groupBy(lines, ({ under }) => under)
  const moved = Array.from(
    Map.groupBy(lines, ({ step }) => slotOf.get(step)?.under),
    ([was, group]) => {
      const is = group[0]?.under
      const isWhole = now.get(is)?.length === group.length && group.every(({ under }) => under === is)
      return was !== undefined && isWhole ? [] : group.filter(({ under }) => under !== was)
    },
  )
  return new Set(moved.flat().map(({ step }) => step))
}

export const align = (
  steps: ReadonlyArray<Step>,
  recorded: ReadonlyArray<Slot>,
  catalog: Catalog,
): Alignment => {
  const lines = withConditions(steps, []).map(([step, under]) => ({ ...lineOf(step), under, step }))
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
      const { slot, under, replaces } = pairs.get(line) ?? {
        under: line.under,
        slot: unused(line.label),
        replaces: gone.map(({ slot }) => slot),
      }
      return [step, { slot, ...written, under, replaces }]
    }),
  )
  return { slotOf, moved: movedAmong(lines, slotOf), slots: [...slotOf.values(), ...gone] }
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
