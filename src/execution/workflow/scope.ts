/** What a step runs with, and what it gives. */
import { type Feature, flattenSteps, leavesOf, type Step } from "../../definition/feature.ts"
import type { Arguments, Call, Outcome, Running } from "../call.ts"
import type { Place, PlaceOf, Rounds } from "../journal.ts"
import type { Lookup } from "./values.ts"

export interface StepScope {
  readonly owner: Feature
  /** Of the outermost step. */
  readonly number: number
  /** The input of a bare step. */
  readonly context: () => Arguments
  readonly lookup: Lookup
  readonly placeOf: PlaceOf | undefined
  readonly rounds: Rounds
  /** The errors that already name a step of this workflow. */
  readonly blamed: Set<unknown>
  readonly runBlock: (steps: ReadonlyArray<Step>, scope: StepScope, call: Call) => Running<BlockOutcome>
}

export type Results = ReadonlyArray<readonly [id: string, value: unknown]>

export interface StepOutcome extends Outcome {
  /** What later steps may refer to, besides the step's own result. */
  readonly named?: Results | undefined
  /** As the steps within it have left it. */
  readonly call?: Call | undefined
}

export interface BlockOutcome extends Outcome {
  readonly call: Call
  readonly results: ReadonlyMap<string, unknown>
  readonly lookup: Lookup
  readonly context: () => Arguments
}

export const seeing = (scope: StepScope, name: string, value: unknown): StepScope => ({
  ...scope,
  lookup: (root) => (root === name ? value : scope.lookup(root)),
})

const finishedIn = (steps: ReadonlyArray<Step>, { placeOf, rounds }: StepScope): Array<Place> =>
  placeOf
    ? leavesOf(steps)
        .map((leaf) => placeOf(leaf, rounds))
        .filter((place) => place.hasHistory())
    : []

/** Whether any of these has run. */
export const hasRun = (steps: ReadonlyArray<Step>, scope: StepScope): boolean =>
  finishedIn(steps, scope).length > 0

/** Whether the run has come this way, however the conditions before it read now. A step that was moved here is no sign. */
export const wasTaken = (steps: ReadonlyArray<Step>, scope: StepScope): boolean =>
  finishedIn(steps, scope).some(({ stopAsMoved }) => stopAsMoved === undefined)

/** For steps that are about to be passed by. One that has finished may have a twin in the branch that is taken. */
export const stopIfRun = (steps: ReadonlyArray<Step>, scope: StepScope): Running<never> | undefined =>
  finishedIn(steps, scope)
    .find(({ stopAsMoved }) => stopAsMoved)
    ?.stopAsMoved?.()

export const listOf = (outcomes: ReadonlyArray<Outcome | undefined>): Outcome => ({
  value: outcomes.map((outcome) => outcome?.value),
  modelSpoke: outcomes.some((outcome) => outcome?.modelSpoke),
})

export const leadsToAgent = (step: Step, { catalog }: Call): boolean =>
  flattenSteps([step])
    .flatMap(({ target }) => catalog.usable(target) ?? [])
    .some((feature) => [...catalog.reachableFrom(feature)].some(({ form }) => form === "agent"))
