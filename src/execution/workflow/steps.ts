/** Runs steps in turn, each under its conditions, attempts and `catch`. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { BudgetExceeded, StepError } from "../../core/errors.ts"
import { messageOf } from "../../core/text.ts"
import type { CallStep, ParallelStep, Step } from "../../definition/feature.ts"
import { type Arguments, type Call, emit, type Running } from "../call.ts"
import { advance } from "../edge/context.ts"
import { observed, subcall } from "../observe.ts"
import { withChanges } from "../options.ts"
import { withAttempts } from "./attempts.ts"
import { faultOf, runAsk, runRounds, runSwitch } from "./blocks.ts"
import { callFeature } from "./calls.ts"
import { guarded } from "./catch.ts"
import { MemoryPlace } from "./memory.ts"
import {
  hasRun,
  leadsToAgent,
  listOf,
  type Results,
  type StepOutcome,
  type StepScope,
  stopIfRun,
  wasTaken,
} from "./scope.ts"
import { holds, type Lookup, render } from "./values.ts"

const none: Results = []

const blocks = {
  Parallel: "parallel",
  Group: "steps",
  Switch: "switch",
  Repeat: "repeat",
  Call: undefined,
  Ask: undefined,
} as const

const resultsOf = ({ id }: Step, outcome: StepOutcome | undefined): Results =>
  outcome === undefined || id === undefined
    ? (outcome?.named ?? none)
    : [...(outcome.named ?? []), [id, outcome.value]]

const runBranches = ({ parallel }: ParallelStep, scope: StepScope, outer: Call): Running<StepOutcome> => {
  const call = { ...outer, passesOn: false }
  return Effect.map(
    Effect.forEach(parallel, (branch) => runStep(branch, scope, call), { concurrency: "unbounded" }),
    (outcomes) => ({
      ...listOf(outcomes),
      named: parallel.flatMap((branch, i) => resultsOf(branch, outcomes[i])),
    }),
  )
}

const attempt = (step: Exclude<Step, CallStep>, scope: StepScope, call: Call): Running<StepOutcome> => {
  switch (step._tag) {
    case "Parallel":
      return runBranches(step, scope, call)
    case "Group":
      return scope.runBlock(step.steps, scope, call)
    case "Switch":
      return runSwitch(step, scope, call)
    case "Repeat":
      return runRounds(step, scope, call)
    case "Ask":
      return runAsk(step, scope, call)
  }
}

const isDue = (step: Step, scope: StepScope): Result.Result<boolean, string> =>
  (step.if ?? step.unless) === undefined ||
  (step._tag === "Call" || step._tag === "Ask" ? hasRun : wasTaken)([step], scope)
    ? always
    : Result.map(
        Result.all([render(step.if ?? true, scope.lookup), render(step.unless, scope.lookup)]),
        ([wanted, barred]) => holds(wanted) && !holds(barred),
      )
const always = Result.succeed(true)

/** Gives `undefined` for a step that is skipped. */
const runStep = (step: Step, scope: StepScope, outer: Call): Running<StepOutcome | undefined> => {
  const { owner, number, blamed } = scope
  const { label } = step
  const due = isDue(step, scope)
  if (Result.isSuccess(due) && !due.success) {
    const halt = stopIfRun([step], scope)
    if (halt) return halt
    emit(subcall(outer), { _tag: "StepEnd", step: { number, label }, status: "skipped", millis: 0 })
    return Effect.undefined
  }
  const work = (call: Call): Running<StepOutcome> => {
    if (Result.isFailure(due)) return Effect.fail(faultOf(step, due.failure))
    if (step._tag === "Call") return callFeature(step, scope, call)
    const placeOf = scope.placeOf ?? (step.retry > 0 ? new MemoryPlace().steps() : undefined)
    const once = Effect.suspend(() => attempt(step, { ...scope, placeOf }, call))
    return guarded(step, scope, call, () => withAttempts(step, once, call))
  }
  const opening = () => ({ _tag: "StepStart", step: { number, label }, block: blocks[step._tag] }) as const
  return Effect.mapError(observed(outer, opening, undefined, work), (reason) => {
    if (blamed.has(reason) || reason instanceof BudgetExceeded) return reason
    const stepName = step._tag === "Call" ? step.target.name : label
    const message = `${owner.kind} ${owner.name}, step ${number} (${label}): ${messageOf(reason)}`
    const named = new StepError({ message, workflow: owner.name, step: number, stepName, reason })
    blamed.add(named)
    return named
  })
}

/** The call as a step leaves it for those after it. */
const after = (step: Step, { changes, modelSpoke = false, call: inner }: StepOutcome, before: Call): Call => {
  const { options, hasAttachment } = inner ?? before
  const call =
    inner || changes || (modelSpoke && !before.modelSpoke)
      ? {
          ...before,
          options: withChanges(options, changes),
          modelSpoke: modelSpoke || before.modelSpoke,
          hasAttachment: hasAttachment || changes?.params.set.images !== undefined,
        }
      : before
  if (inner || !call.hasAttachment || !leadsToAgent(step, call)) return call
  const params = { ...call.options.params, images: undefined }
  return { ...call, options: { ...call.options, params }, hasAttachment: false }
}

/** The value is that of the last step that ran. The steps are numbered, unless they are within one that is. */
export const runBlock: StepScope["runBlock"] = Effect.fnUntraced(function* (steps, outer, first) {
  const { owner, number, placeOf, rounds, blamed } = outer
  const results = new Map<string, unknown>()
  const lookup: Lookup = (root) => (results.has(root) ? results.get(root) : outer.lookup(root))
  // The context is brought up to date only for a bare step, so typed steps do not pay for it.
  const unseen: Array<unknown> = []
  let seen: Arguments | undefined
  const context = (): Arguments => (seen = unseen.splice(0).reduce(advance, seen ?? outer.context()))
  let call = first
  let value: unknown
  for (const [i, step] of steps.entries()) {
    // Written out, since a spread is slow here.
    const scope = { owner, number: number || i + 1, context, lookup, placeOf, rounds, blamed, runBlock }
    const outcome = yield* runStep(step, scope, call)
    if (outcome === undefined) continue
    value = outcome.value
    for (const [id, result] of resultsOf(step, outcome)) results.set(id, result)
    if (step._tag === "Parallel" && Array.isArray(value)) unseen.push(...value)
    unseen.push(value)
    call = after(step, outcome, call)
  }
  return { value, modelSpoke: call.modelSpoke, call, results, lookup, context }
})
