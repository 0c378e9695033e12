/** Runs a list of steps: a workflow's own, or an agent's hooks. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { BudgetExceeded, invalidInput, limitExceeded, StepError } from "../../core/errors.ts"
import type { Named } from "../../core/plain.ts"
import { messageOf } from "../../core/text.ts"
import {
  type CallStep,
  type Feature,
  flattenSteps,
  type ParallelStep,
  type Step,
  type StepList,
  stepsOf,
  type Workflow,
} from "../../definition/feature.ts"
import {
  type Arguments,
  type Call,
  emit,
  type Executor,
  type Outcome,
  plainOf,
  type Running,
} from "../call.ts"
import { HandedOn } from "../edge/arguments.ts"
import { advance } from "../edge/context.ts"
import { execute, type Order } from "../execute.ts"
import type { Place } from "../journal.ts"
import { observed, subcall } from "../observe.ts"
import { type Options, withChanges } from "../options.ts"
import { withAttempts } from "./attempts.ts"
import { MemoryPlace } from "./memory.ts"
import { argumentsFrom, holds, type Lookup, render, settingsOf, vouchedFor } from "./values.ts"

/** What a step runs with. */
interface StepScope {
  readonly owner: Feature
  readonly number: number
  /** The input of a bare step. */
  readonly context: () => Arguments
  readonly lookup: Lookup
  readonly placeOf: ((step: Step) => Place) | undefined
}

type StepResult =
  | { readonly _tag: "Skipped" }
  | {
      readonly _tag: "Ran"
      readonly outcome: Outcome
      /** The results that later steps may refer to: its own, and its branches'. */
      readonly named: ReadonlyArray<readonly [id: string, value: unknown]>
    }

type Ran = Extract<StepResult, { _tag: "Ran" }>

/** A `parallel` step's holds the named results of its branches. */
type StepOutcome = Outcome & { readonly named?: Ran["named"] }

const listOf = (outcomes: ReadonlyArray<Outcome | undefined>): Outcome => ({
  value: outcomes.map((outcome) => outcome?.value),
  modelSpoke: outcomes.some((outcome) => outcome?.modelSpoke),
})

const callOnce = (
  step: CallStep,
  feature: Feature,
  scope: StepScope,
  outer: Call,
  place: Place | undefined,
  item?: { readonly value: unknown },
): Running => {
  const lookup: Lookup = item ? (root) => (root === "item" ? item.value : scope.lookup(root)) : scope.lookup
  const rendered = step.with && argumentsFrom(step.with, feature, lookup)
  if (rendered && Result.isFailure(rendered)) return Effect.fail(invalidInput(feature, rendered.failure))
  const input = rendered ? rendered.success : item ? item.value : new HandedOn(scope.context())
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
    approval: step.approve ? {} : undefined,
    attempts: (attempt, call) => withAttempts(step, attempt, call),
  }
  return execute(feature, order, {
    ...outer,
    ...settings.success,
    place: place ?? (step.retry > 0 ? new MemoryPlace() : undefined),
    passesOn: outer.passesOn && !item,
    untrusted,
    vouched,
  })
}

const callFeature = (step: CallStep, scope: StepScope, call: Call): Running => {
  const { limits } = call.catalog.config
  const feature = call.catalog.usable(step.target)
  if (feature === undefined)
    return Effect.die(`${step.target.name} is not usable, yet ${scope.owner.name} was linked to it`)
  const place = scope.placeOf?.(step)
  if (step.each === undefined) return callOnce(step, feature, scope, call, place)
  const listed = render(step.each, scope.lookup)
  if (Result.isFailure(listed)) return Effect.fail(invalidInput(feature, listed.failure))
  const items = listed.success
  if (!Array.isArray(items))
    return Effect.fail(
      invalidInput(feature, `"each" needs a list, but got ${items === null ? "null" : typeof items}`),
    )
  if (items.length > limits.fanOut)
    return Effect.fail(limitExceeded(limits, "fanOut", `"each" has ${items.length} items, more than`))
  const placeOf = place?.items(items)
  const run = (value: unknown, i: number): Running =>
    callOnce(step, feature, scope, call, placeOf?.(i), { value })
  return Effect.map(Effect.forEach(items, run, { concurrency: step.concurrency }), listOf)
}

const runBranches = (step: ParallelStep, scope: StepScope, outer: Call): Running<StepOutcome> => {
  const placeOf = scope.placeOf ?? (step.retry > 0 ? new MemoryPlace().steps() : undefined)
  const call = { ...outer, passesOn: false }
  const all = Effect.forEach(step.parallel, (branch) => runStep(branch, { ...scope, placeOf }, call), {
    concurrency: "unbounded",
  })
  return Effect.map(withAttempts(step, all, outer), (results) => {
    const finished = results.map((result) => (result._tag === "Ran" ? result : undefined))
    return {
      ...listOf(finished.map((result) => result?.outcome)),
      named: finished.flatMap((result) => result?.named ?? []),
    }
  })
}

/** A step that has run did meet its `if`, however that reads now. */
const isDue = (step: Step, { lookup, placeOf }: StepScope): Result.Result<boolean, string> =>
  step.if === undefined || (placeOf && flattenSteps([step]).some((each) => placeOf(each).hasHistory()))
    ? always
    : Result.map(render(step.if, lookup), holds)
const always = Result.succeed(true)

const runStep = (step: Step, scope: StepScope, outer: Call): Running<StepResult> => {
  const { owner, number } = scope
  const { id, label } = step
  const due = isDue(step, scope)
  if (Result.isSuccess(due) && !due.success) {
    emit(subcall(outer), { _tag: "StepEnd", step: { number, label }, status: "skipped", millis: 0 })
    return Effect.succeed({ _tag: "Skipped" })
  }
  const work = (call: Call): Running<StepOutcome> => {
    if (Result.isFailure(due)) return Effect.fail(invalidInput({ kind: "step", name: label }, due.failure))
    switch (step._tag) {
      case "Call":
        return callFeature(step, scope, call)
      case "Parallel":
        return runBranches(step, scope, call)
    }
  }
  const opening = () => ({ _tag: "StepStart", step: { number, label } }) as const
  return Effect.mapBoth(observed(outer, opening, undefined, work), {
    onSuccess: (outcome): Ran => {
      const { value, named = [] } = outcome
      return { _tag: "Ran", outcome, named: id === undefined ? named : [...named, [id, value]] }
    },
    onFailure: (reason) => {
      // A branch has already named itself.
      if ((step._tag === "Parallel" && reason instanceof StepError) || reason instanceof BudgetExceeded)
        return reason
      const stepName = step._tag === "Parallel" ? label : step.target.name
      const message = `${owner.kind} ${owner.name}, step ${number} (${label}): ${messageOf(reason)}`
      return new StepError({ message, workflow: owner.name, step: number, stepName, reason })
    },
  })
}

const leadsToAgent = (step: Step, { catalog }: Call): boolean =>
  flattenSteps([step])
    .flatMap(({ target }) => catalog.usable(target) ?? [])
    .some((feature) => [...catalog.reachableFrom(feature)].some(({ form }) => form === "agent"))

export interface StepsOutcome extends Outcome {
  /** As the steps have left them. */
  readonly options: Options
}

/** The value is the workflow's `result`, or else that of the last step that ran. */
export const runSteps: (
  owner: Feature,
  list: StepList,
  args: Arguments,
  call: Call,
) => Running<StepsOutcome> = Effect.fnUntraced(function* (owner, list, args, outer) {
  const byName = args.shape === "list" && outer.catalog.signature(owner).parameters && list !== "after"
  const results = new Map<string, unknown>([["input", byName ? args.named : plainOf(args)]])
  const lookup: Lookup = (root) => results.get(root)
  const placeOf = outer.place?.steps(owner, list)
  // The context is brought up to date only for a bare step, so typed steps do not pay for it.
  const unseen: Array<unknown> = []
  let seen = args
  const context = (): Arguments => (seen = unseen.splice(0).reduce(advance, seen))
  let call: Call = { ...outer, passesOn: true, stated: undefined }
  let value: unknown
  for (const [i, step] of stepsOf(owner, list).entries()) {
    const result = yield* runStep(step, { owner, number: i + 1, context, lookup, placeOf }, call)
    if (result._tag === "Skipped") continue
    const { changes, modelSpoke = false } = result.outcome
    value = result.outcome.value
    for (const [id, named] of result.named) results.set(id, named)
    if (step._tag === "Parallel" && Array.isArray(value)) unseen.push(...value)
    unseen.push(value)
    if (changes || (modelSpoke && !call.modelSpoke))
      call = {
        ...call,
        options: withChanges(call.options, changes),
        modelSpoke: modelSpoke || call.modelSpoke,
        hasAttachment: call.hasAttachment || changes?.params.set.images !== undefined,
      }
    if (call.hasAttachment && leadsToAgent(step, call)) {
      const params = { ...call.options.params, images: undefined }
      call = { ...call, options: { ...call.options, params }, hasAttachment: false }
    }
  }
  if (owner.form === "workflow" && owner.result !== undefined) {
    const rendered = render(owner.result, lookup)
    if (Result.isFailure(rendered))
      return yield* invalidInput(owner, `its result cannot be written: ${rendered.failure}`)
    value = rendered.success
  }
  return { value, modelSpoke: call.modelSpoke, options: call.options }
})

/** The inputs that some agent may ask for. */
const inputsForAgents = (workflow: Feature, { named }: Arguments, { catalog }: Call): Named =>
  Object.fromEntries(
    [...catalog.reachableFrom(workflow)]
      .flatMap((feature) => (feature.form === "agent" ? (catalog.signature(feature).parameters ?? []) : []))
      .filter(({ name }) => Object.hasOwn(named, name))
      .map(({ name }) => [name, named[name]]),
  )

export const runWorkflow: Executor<Workflow> = (workflow, args, call) => {
  const inputs = args.shape === "context" ? {} : inputsForAgents(workflow, args, call)
  // A position is only a guess at a name.
  const stated = args.shape === "list" && call.stated
  const options = { ...call.options, variables: { ...call.options.variables, ...inputs, ...stated } }
  return Effect.map(runSteps(workflow, "steps", args, { ...call, options }), ({ value, modelSpoke }) => ({
    value,
    modelSpoke,
  }))
}
