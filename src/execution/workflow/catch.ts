/** A step's `catch`. It sees only failures: a defect, a wait and an interruption are none. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import { Aborted, BudgetExceeded, chainOf, Refused, StepError, StorageError } from "../../core/errors.ts"
import { errorDetails, takes } from "../../definition/caught.ts"
import { type Catch, ownLeaves, type Step, stepsIn, withCatch } from "../../definition/feature.ts"
import { type Call, plainOf, type Running } from "../call.ts"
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
  const records = placeOf ? leaves.map((leaf) => placeOf(leaf, rounds).caught(name, basis)) : []

  const handle = (error: unknown): Running<StepOutcome> => {
    // An error may quote a model.
    const modelSpoke = call.modelSpoke || leadsToAgent(step, call)
    return guard.steps === "keep"
      ? Effect.succeed({ value: { error }, modelSpoke })
      : runBlock(guard.steps, seeing(scope, "error", error), { ...call, modelSpoke })
  }
  const known = records.find((record) => record.known)?.known
  if (known && !records.some(({ isRedone }) => isRedone)) return Effect.flatMap(known, handle)
  if (known) for (const { keep } of records) keep(undefined)
  return Effect.matchEffect(run(), {
    onSuccess: (outcome) =>
      Effect.succeed({
        ...outcome,
        named: undefined,
        value: guard.steps === "keep" ? { value: outcome.value } : outcome.value,
      }),
    onFailure: (failure) => {
      const error = errorFrom(failure, step._tag === "Call" ? step.target.name : step.label, guard, call)
      if (error === undefined) return Effect.fail(failure)
      for (const { keep } of records) keep(error)
      return handle(error)
    },
  })
}
