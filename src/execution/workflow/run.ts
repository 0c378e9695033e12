/** Runs a workflow's own steps, or an agent's hooks. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { invalidInput } from "../../core/errors.ts"
import type { Named } from "../../core/plain.ts"
import { type Feature, type StepList, stepsOf, type Workflow } from "../../definition/feature.ts"
import { type Arguments, type Call, type Executor, type Outcome, plainOf, type Running } from "../call.ts"
import type { Options } from "../options.ts"
import type { StepScope } from "./scope.ts"
import { runBlock } from "./steps.ts"
import { render } from "./values.ts"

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
  const input = byName ? args.named : plainOf(args)
  const scope: StepScope = {
    owner,
    number: 0,
    context: () => args,
    lookup: (root) => (root === "input" ? input : undefined),
    placeOf: outer.place?.steps(owner, list),
    rounds: [],
    blamed: new Set(),
    runBlock,
  }
  const { value, call, lookup } = yield* runBlock(stepsOf(owner, list), scope, {
    ...outer,
    passesOn: true,
    stated: undefined,
  })
  const result =
    owner.form === "workflow" && owner.result !== undefined
      ? render(owner.result, lookup)
      : Result.succeed(value)
  if (Result.isFailure(result))
    return yield* invalidInput(owner, `its result cannot be written: ${result.failure}`)
  return { value: result.success, modelSpoke: call.modelSpoke, options: call.options }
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
