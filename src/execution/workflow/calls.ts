/** A step that calls a feature, once or for each item of a list. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { invalidInput, limitExceeded } from "../../core/errors.ts"
import type { CallStep, Feature, LeafStep } from "../../definition/feature.ts"
import type { Call, Running } from "../call.ts"
import { HandedOn } from "../edge/arguments.ts"
import { execute, type Order } from "../execute.ts"
import type { Place, PlaceOf } from "../journal.ts"
import { withAttempts } from "./attempts.ts"
import { guarded } from "./catch.ts"
import { MemoryPlace } from "./memory.ts"
import { listOf, seeing, type StepOutcome, type StepScope } from "./scope.ts"
import { argumentsFrom, render, settingsOf, vouchedFor } from "./values.ts"

const callOnce = (step: CallStep, feature: Feature, scope: StepScope, outer: Call): Running => {
  const { lookup } = scope
  const isItem = step.each !== undefined
  const rendered = step.with && argumentsFrom(step.with, feature, lookup)
  if (rendered && Result.isFailure(rendered)) return Effect.fail(invalidInput(feature, rendered.failure))
  const input = rendered ? rendered.success : isItem ? lookup("item") : new HandedOn(scope.context())
  const settings = settingsOf(step, lookup, outer)
  if (Result.isFailure(settings)) return Effect.fail(invalidInput(feature, settings.failure))
  const untrusted = outer.untrusted || outer.modelSpoke
  const vouched =
    untrusted && step.with && (feature.form === "command" || feature.form === "python")
      ? vouchedFor(step.with, input, !outer.untrusted && scope.owner.form === "workflow")
      : undefined
  const order: Order = {
    input,
    checking: step.with ? "exact" : "open",
    approval: step.approve,
    attempts: (attempt, call) => withAttempts(step, attempt, call),
  }
  return execute(feature, order, {
    ...outer,
    ...settings.success,
    place: scope.placeOf?.(step, scope.rounds),
    passesOn: outer.passesOn && !isItem,
    untrusted,
    vouched,
  })
}

/** Each item has a place of its own, in the step and in those of its `catch`. */
const placesOfItems = (placeOf: PlaceOf, items: ReadonlyArray<unknown>): ((index: number) => PlaceOf) => {
  const known = new Map<LeafStep, Record<string, (index: number) => Place>>()
  return (index) => (step, rounds) => {
    const byRounds = known.get(step) ?? {}
    known.set(step, byRounds)
    return (byRounds[rounds.join()] ??= placeOf(step, rounds).items(items))(index)
  }
}

export const callFeature = (step: CallStep, scope: StepScope, call: Call): Running<StepOutcome> => {
  const { limits } = call.catalog.config
  const feature = call.catalog.usable(step.target)
  if (feature === undefined)
    return Effect.die(`${step.target.name} is not usable, yet ${scope.owner.name} was linked to it`)
  const run = (given: StepScope): Running<StepOutcome> => {
    const mayRunAgain = step.retry > 0 || (step.catch && step.timeout !== undefined)
    const within = given.placeOf || !mayRunAgain ? given : { ...given, placeOf: new MemoryPlace().steps() }
    return guarded(step, within, call, () => callOnce(step, feature, within, call))
  }
  if (step.each === undefined) return run(scope)
  const listed = render(step.each, scope.lookup)
  if (Result.isFailure(listed)) return Effect.fail(invalidInput(feature, listed.failure))
  const items = listed.success
  if (!Array.isArray(items))
    return Effect.fail(
      invalidInput(feature, `"each" needs a list, but got ${items === null ? "null" : typeof items}`),
    )
  if (items.length > limits.fanOut)
    return Effect.fail(limitExceeded(limits, "fanOut", `"each" has ${items.length} items, more than`))
  const placesOf = scope.placeOf && placesOfItems(scope.placeOf, items)
  const runItem = (item: unknown, i: number): Running =>
    run({ ...seeing(scope, "item", item), placeOf: placesOf?.(i) })
  return Effect.map(Effect.forEach(items, runItem, { concurrency: step.concurrency }), listOf)
}
