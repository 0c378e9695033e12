/** Runs a list of steps: a workflow's own, or an agent's hooks. */
import * as Cause from "effect/Cause"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schedule from "effect/Schedule"
import {
  chainOf,
  type FeatureError,
  invalidInput,
  LimitExceeded,
  limitExceeded,
  Refused,
  StepError,
  TimedOut,
} from "../../core/errors.ts"
import { messageOf } from "../../core/text.ts"
import type { CallStep, Feature, Step, Workflow } from "../../definition/feature.ts"
import { requestFor, requireApproval } from "../approval.ts"
import type { Arguments, Input, Named } from "../arguments.ts"
import { checkInput } from "../bind.ts"
import { type Call, copyOptions, emit, type FeatureExecutor } from "../call.ts"
import { traced } from "../tracing.ts"
import { advance } from "./context.ts"
import { argumentsFrom, holds, type Lookup, render, vouchedFor } from "./values.ts"

/** What a step runs with. */
interface Frame {
  readonly owner: Feature
  readonly number: number
  /** The input of a bare step. */
  readonly context: Arguments
  readonly results: Map<string, unknown>
  readonly lookup: Lookup
  readonly call: Call
}

type Attempt = Effect.Effect<unknown, FeatureError>

const backOff = Schedule.min([Schedule.exponential("250 millis"), Schedule.spaced("30 seconds")]).pipe(
  Schedule.jittered,
)

/** Trying again cannot mend an input or a limit, and must not wear down a refusal. */
const worthRetrying = (error: unknown): boolean =>
  !Predicate.isTagged(error, "InvalidInput") &&
  !chainOf(error).some((link) => link instanceof Refused || link instanceof LimitExceeded)

const withPolicy = ({ label, timeout, retry }: Step, attempt: Attempt): Attempt => {
  const late = (millis: number): Attempt =>
    Effect.fail(
      new TimedOut({
        millis,
        message: `${label} timed out after ${Duration.format(Duration.millis(millis))}`,
      }),
    )
  const timed =
    timeout === undefined
      ? attempt
      : Effect.timeoutOrElse(attempt, { duration: timeout, orElse: () => late(timeout) })
  return retry === 0 ? timed : Effect.retry(timed, { times: retry, schedule: backOff, while: worthRetrying })
}

/** What a failed attempt did to the options is dropped, so that the next one is the same piece of work. */
const afresh = (feature: Feature, input: Input, call: Call): Attempt =>
  Effect.suspend(() => {
    const options = copyOptions(call.options)
    return Effect.tap(call.host.execute(feature, input, { ...call, options }), () =>
      Effect.sync(() => Object.assign(call.options, options)),
    )
  })

const callOnce = (
  step: CallStep,
  feature: Feature,
  frame: Frame,
  item?: { readonly value: unknown },
): Attempt => {
  const { call: outer, owner } = frame
  const lookup: Lookup = item ? (root) => (root === "item" ? item.value : frame.lookup(root)) : frame.lookup
  const rendered = step.with && argumentsFrom(step.with, feature, lookup)
  if (rendered && Result.isFailure(rendered)) return Effect.fail(invalidInput(feature, rendered.failure))
  const input: Input = rendered ? rendered.success : item ? item.value : frame.context
  const untrusted = outer.untrusted || outer.run.modelSpoke
  const call: Call = {
    ...outer,
    options: item ? copyOptions(outer.options) : outer.options,
    checking: step.with ? "exact" : "open",
    untrusted,
    vouched:
      untrusted && step.with && feature.form === "command"
        ? vouchedFor(step.with, input, !outer.untrusted && owner.form === "workflow")
        : undefined,
    journal: outer.journal?.step(step.label, item),
  }
  const run = withPolicy(step, (step.retry > 0 ? afresh : call.host.execute)(feature, input, call))
  if (!step.approve) return run
  return checkInput(feature, input, call).pipe(
    Effect.flatMap((args) => requireApproval(requestFor(feature, args, owner.name), feature, call)),
    Effect.andThen(run),
  )
}

const callFeature = (step: CallStep, frame: Frame): Attempt => {
  const { catalog } = frame.call
  const { limits } = catalog.config
  const feature = catalog.usable(step.target)
  if (feature === undefined)
    return Effect.die(`${step.target.name} is not usable, yet ${frame.owner.name} was linked to it`)
  if (step.each === undefined) return callOnce(step, feature, frame)
  const items = render(step.each, frame.lookup)
  if (!Array.isArray(items))
    return Effect.fail(
      invalidInput(feature, `"each" needs a list, but got ${items === null ? "null" : typeof items}`),
    )
  if (items.length > limits.fanOut)
    return Effect.fail(limitExceeded(limits, "fanOut", `"each" has ${items.length} items, more than`))
  return Effect.forEach(items, (value: unknown) => callOnce(step, feature, frame, { value }), {
    concurrency: step.concurrency,
  })
}

const runBranches = (branches: ReadonlyArray<Step>, label: string, frame: Frame): Attempt =>
  Effect.suspend(() => {
    const journal = frame.call.journal?.step(label)
    const run = (branch: Step): Attempt =>
      runStep(branch, {
        ...frame,
        call: { ...frame.call, journal, options: copyOptions(frame.call.options) },
      })
    return Effect.forEach(
      branches,
      (branch) => Effect.map(run(branch), (result) => (result === skipped ? undefined : result)),
      { concurrency: "unbounded" },
    )
  })

/** Reports a step's start and end to whoever listens. */
const announced = (label: string, { call, owner, number }: Frame, run: Attempt): Attempt =>
  Effect.suspend(() => {
    const step = { number, label }
    const started = performance.now()
    emit(call, owner.name, { _tag: "StepStart", step })
    return Effect.onExit(run, (exit) => {
      const failure = Exit.isFailure(exit) && (Cause.hasInterruptsOnly(exit.cause) ? "interrupted" : "failed")
      return Effect.sync(() =>
        emit(call, owner.name, {
          _tag: "StepEnd",
          step,
          status: failure || "done",
          millis: performance.now() - started,
        }),
      )
    })
  })

const skipped = Symbol("skipped")

const runStep = (step: Step, frame: Frame): Attempt => {
  const { owner, number, call } = frame
  const { id, label } = step
  if (step.if !== undefined && !holds(render(step.if, frame.lookup))) {
    emit(call, owner.name, { _tag: "StepEnd", step: { number, label }, status: "skipped", millis: 0 })
    return Effect.succeed(skipped)
  }
  const attribute = (reason: FeatureError): Attempt => {
    // A branch has already named itself.
    if ("parallel" in step && reason instanceof StepError) return Effect.fail(reason)
    const stepName = "parallel" in step ? label : step.target.name
    const message = `${owner.kind} ${owner.name}, step ${number} (${label}): ${messageOf(reason)}`
    return Effect.fail(new StepError({ message, workflow: owner.name, step: number, stepName, reason }))
  }
  const work =
    "parallel" in step ? withPolicy(step, runBranches(step.parallel, label, frame)) : callFeature(step, frame)
  const span = () => ({
    name: `step ${label}`,
    attributes: { "featuresmith.step.number": number, "featuresmith.step.label": label },
  })
  return Effect.matchEffect(traced(call, span, call.listener ? announced(label, frame, work) : work), {
    onFailure: attribute,
    onSuccess: (result) => {
      if (id !== undefined) frame.results.set(id, result)
      return Effect.succeed(result)
    },
  })
}

/** The value of `result`, or else of the last step that ran. */
export const runSteps: (
  owner: Feature,
  flow: { readonly steps: ReadonlyArray<Step>; readonly result?: unknown },
  args: Arguments,
  call: Call,
) => Attempt = Effect.fnUntraced(function* (owner, { steps, result }, args, call) {
  const input =
    args.shape === "list" && call.catalog.signature(owner).parameters && owner.form === "workflow"
      ? args.named
      : args.plain
  const results = new Map<string, unknown>([["input", input]])
  const lookup: Lookup = (root) => results.get(root)
  let context = args
  let last: unknown
  for (const [i, step] of steps.entries()) {
    const value = yield* runStep(step, { owner, number: i + 1, context, results, lookup, call })
    if (value === skipped) continue
    last = value
    if ("parallel" in step && Array.isArray(value)) context = value.reduce(advance, context)
    context = advance(context, value)
  }
  if (result === undefined) return last
  return yield* Effect.try({
    try: () => render(result, lookup),
    catch: (cause) => invalidInput(owner, `its result cannot be written: ${messageOf(cause)}`),
  })
})

/** The inputs that some agent may ask for, and no others: variables are part of every recorded step's key. */
const inputsForAgents = (workflow: Feature, { named }: Arguments, { catalog }: Call): Named =>
  Object.fromEntries(
    [...catalog.reachableFrom(workflow)]
      .flatMap((feature) => (feature.form === "agent" ? (catalog.signature(feature).parameters ?? []) : []))
      .filter(({ name }) => Object.hasOwn(named, name))
      .map(({ name }) => [name, named[name]]),
  )

export const runWorkflow: FeatureExecutor<Workflow> = (workflow, args, call) => {
  const options = copyOptions(call.options)
  if (args.shape !== "context") Object.assign(options.variables, inputsForAgents(workflow, args, call))
  return runSteps(workflow, workflow, args, { ...call, options })
}
