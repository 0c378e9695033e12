/** What a step runs with, and what it gives. */
import { type Feature, flattenSteps, leavesOf, type Step } from "../../definition/feature.ts"
import type { Arguments, Call, Outcome, Running } from "../call.ts"
import type { PlaceOf, Rounds } from "../journal.ts"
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

/** Whether any of these has run, however the conditions before it read now. */
export const hasRun = (steps: ReadonlyArray<Step>, { placeOf, rounds }: StepScope): boolean =>
  placeOf !== undefined && leavesOf(steps).some((leaf) => placeOf(leaf, rounds).hasHistory())

export const listOf = (outcomes: ReadonlyArray<Outcome | undefined>): Outcome => ({
  value: outcomes.map((outcome) => outcome?.value),
  modelSpoke: outcomes.some((outcome) => outcome?.modelSpoke),
})

export const leadsToAgent = (step: Step, { catalog }: Call): boolean =>
  flattenSteps([step])
    .flatMap(({ target }) => catalog.usable(target) ?? [])
    .some((feature) => [...catalog.reachableFrom(feature)].some(({ form }) => form === "agent"))
