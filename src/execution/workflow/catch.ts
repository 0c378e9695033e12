/** A step's `catch`. It sees only failures: a defect, a wait and an interruption are none. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import { Aborted, BudgetExceeded, chainOf, Refused, StepError, StorageError } from "../../core/errors.ts"
import { errorDetails, takes } from "../../definition/caught.ts"
import {
  type Catch,
  type LeafStep,
  leavesOf,
  ownLeaves,
  type Step,
  stepsIn,
  withCatch,
} from "../../definition/feature.ts"
import { type Ending, notingStragglers } from "../action/stragglers.ts"
import { type Call, plainOf, type Running } from "../call.ts"
import type { Place } from "../journal.ts"
import { describeFailure } from "../observe.ts"
import { leadsToAgent, seeing, type StepOutcome, type StepScope } from "./scope.ts"
import { render } from "./values.ts"

const endsTheRun = (link: unknown): boolean =>
  link instanceof Aborted || link instanceof BudgetExceeded || link instanceof StorageError

/** The value of `{error}`, or `undefined` for a failure that the `catch` does not take. */
const errorFrom = (failure: unknown, stepName: string, guard: Catch, call: Call): unknown => {
  if (failure instanceof StepError) return errorFrom(failure.reason, failure.stepName, guard, call)
  const chain = chainOf(failure)
  // A script may have wrapped it.
  const cause = chain.find((link) => link instanceof Refused) ?? failure
  const { tag, message } = describeFailure(cause, call)
  if (chain.some(endsTheRun) || !takes(guard, tag)) return undefined
  const details = Record.map(errorDetails.get(tag) ?? {}, (_, key) =>
    Predicate.hasProperty(cause, key) ? cause[key] : undefined,
  )
  return { _tag: tag, message, step: stepName, ...details }
}

/** How deep they nest. It tells apart the catches around one step, and stays the same when a block is put around all. */
const catchesWithin = (step: Step): number =>
  Math.max(
    0,
    ...stepsIn(step)
      .flatMap(withCatch)
      .map((inner) => catchesWithin(inner) + Number(inner.catch !== undefined)),
  )

/** A redo does not go on from finished work that the steps of the `catch` may have undone. */
const undoneIn = (
  own: ReadonlyArray<Place>,
  ofCatch: ReadonlyArray<Place>,
): Effect.Effect<never> | undefined => {
  const [undoing] = ofCatch.flatMap((place) => place.deeds())
  const [halt] = own.flatMap((place) => place.deeds().filter(({ isKept }) => isKept))
  return (
    undoing &&
    halt?.stop(`it has finished, but a catch has run "${undoing.name}" since, which may have undone it`)
  )
}

export const guarded = (
  step: Step,
  scope: StepScope,
  call: Call,
  run: () => Running<StepOutcome>,
): Running<StepOutcome> => {
  const guard = step.catch
  if (guard === undefined) return run()
  const { lookup, placeOf, rounds, context, runBlock } = scope
  const leaves = ownLeaves(step)
  const basis = (): unknown =>
    leaves.map((leaf) => {
      const template =
        leaf._tag === "Ask"
          ? [leaf.prompt, leaf.default]
          : leaf.each && leaf !== step
            ? [leaf.with, leaf.each]
            : leaf.with
      return template ? Result.merge(render(template, lookup)) : plainOf(context())
    })
  // A block has no place of its own, so each of its steps keeps the failure, and an edit cannot lose it.
  const name = `caught ${catchesWithin(step)}`
  const placesOf = (all: ReadonlyArray<LeafStep>): Array<Place> =>
    placeOf ? all.map((leaf) => placeOf(leaf, rounds)) : []
  const records = placesOf(leaves).map((place) => place.caught(name, basis))

  const handle = (error: unknown): Running<StepOutcome> => {
    // An error may quote a model.
    const modelSpoke = call.modelSpoke || leadsToAgent(step, call)
    return guard.steps === "keep"
      ? Effect.succeed({ value: { error }, modelSpoke })
      : runBlock(guard.steps, seeing(scope, "error", error), { ...call, modelSpoke })
  }
  const attempt = (takesLateResult: boolean): Running<StepOutcome> => {
    const left: Array<Ending> = []
    return Effect.matchEffect(notingStragglers(run(), left), {
      onSuccess: (outcome) =>
        Effect.succeed({
          ...outcome,
          named: undefined,
          value: guard.steps === "keep" ? { value: outcome.value } : outcome.value,
        }),
      onFailure: Effect.fnUntraced(function* (failure) {
        const error = errorFrom(failure, step._tag === "Call" ? step.target.name : step.label, guard, call)
        if (error === undefined) return yield* Effect.fail(failure)
        // A script that is still running may yet do what the catch is to replace or undo.
        const late = yield* Effect.promise(() => Promise.all(left))
        if (takesLateResult && late.at(-1)) return yield* attempt(false)
        for (const { keep } of records) keep(error)
        return yield* handle(error)
      }),
    })
  }
  const isScript = step._tag === "Call" && call.catalog.usable(step.target)?.form === "javascript"
  const afresh = (): Running<StepOutcome> => attempt(isScript && step.timeout !== undefined)

  const known = records.find((record) => record.known)?.known
  if (known === undefined) return afresh()
  if (!records.some(({ isRedone }) => isRedone)) return Effect.flatMap(known, handle)
  const ofCatch = guard.steps === "keep" ? [] : placesOf(leavesOf(guard.steps))
  const halt = undoneIn(placesOf(leaves), ofCatch)
  if (halt) return halt
  // They dealt with the last failure, and a new one needs them again.
  for (const place of ofCatch) place.restart?.()
  for (const { keep } of records) keep(undefined)
  return afresh()
}
