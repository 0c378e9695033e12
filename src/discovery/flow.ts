/** Follows the data through a list of steps: reports what cannot work, and infers inputs, result and errors. */
import * as Predicate from "effect/Predicate"
import { error, type Finding } from "../core/finding.ts"
import type { FeatureId } from "../core/kinds.ts"
import { type CallStep, type Step, stepsIn, withCatch } from "../definition/feature.ts"
import type { Parameter } from "../schema/json-schema.ts"
import * as Type from "../schema/type.ts"
import type { TypeClaim } from "./claims.ts"
import { checkArguments, checkEach, checkItem, checkSetting } from "./flow-arguments.ts"
import { askType, repeatType, switchType } from "./flow-blocks.ts"
import { guardedType } from "./flow-catch.ts"
import { anyUse, type CheckBlock, conditionType, type Scope, under, valueType } from "./flow-scope.ts"
import {
  failing,
  type Failures,
  type Input,
  mergeFailures,
  noUseForThread,
  type Signature,
} from "./signature.ts"

/** `undefined` for a feature that is absent or broken, which is reported elsewhere. */
export type SignatureOf = (id: FeatureId) => Signature | undefined

/** The ids that a step adds for those after it. After a `catch`, its branches may have no result. */
const idsIn = (step: Step): Array<string> =>
  [step.id ?? [], step._tag === "Parallel" && !step.catch ? step.parallel.flatMap(idsIn) : []].flat()

const everyIdIn = (step: Step): Array<string> =>
  withCatch(step).flatMap((each) => [each.id ?? [], stepsIn(each).flatMap(everyIdIn)].flat())

const conditionsOf = (step: Step): Array<string> => [
  ...(step.if === undefined || step.if === true ? [] : [String(step.if)]),
  ...(step.unless ? [`unless ${step.unless}`] : []),
]

export interface Flow {
  readonly inferred: ReadonlyArray<Input>
  readonly result: Type.Type
  /** What the steps can fail with. */
  readonly reasons: Failures
  readonly claims: ReadonlyArray<TypeClaim>
}

export const checkFlow = (
  workflow: {
    readonly steps: ReadonlyArray<Step>
    readonly parameters?: ReadonlyArray<Parameter> | undefined
    readonly result?: unknown
  },
  signatureOf: SignatureOf,
  findings: Array<Finding>,
): Flow => {
  const callType = (step: CallStep, scope: Scope): Type.Type => {
    const signature = signatureOf(step.target)
    if (step.with) checkArguments(step, signature, scope)
    else if (scope.item && step.each !== undefined) checkItem(step, scope.item, signature ?? {}, scope)
    for (const name of ["model", "backend", "thread"] as const)
      if (Predicate.isString(step[name])) checkSetting(step[name], name, [...step.at, name], scope)
    if (step.thread !== undefined && signature && !signature.takesThread)
      scope.findings.push(
        error("invalid-value", [...step.at, "thread"], `${step.target.name} ${noUseForThread}`),
      )
    scope.reasons.push(signature?.failures ?? failing(), failing(step.approve && "Refused"))
    return signature?.result ?? Type.unknown
  }

  const branchTypes = (branches: ReadonlyArray<Step>, scope: Scope): Type.Type => ({
    is: "tuple",
    items: branches.map((branch) => {
      const siblings = new Set([
        ...scope.siblings,
        ...branches.filter((other) => other !== branch).flatMap(idsIn),
      ])
      return stepType(branch, { ...scope, siblings })
    }),
  })

  const ownType = (step: Step, scope: Scope): Type.Type => {
    scope.reasons.push(failing(step.timeout !== undefined && "TimedOut"))
    switch (step._tag) {
      case "Call":
        return callType(step, scope)
      case "Parallel":
        return branchTypes(step.parallel, scope)
      case "Group":
        return checkBlock(step.steps, scope).last
      case "Switch":
        return switchType(step, scope, checkBlock)
      case "Repeat":
        return repeatType(step, scope, checkBlock)
      case "Ask":
        return askType(step, scope)
    }
  }

  /** Where it runs. */
  const ranType = (step: Step, around: Scope): Type.Type => {
    const outer = { ...around, place: `step ${step.label}` }
    for (const key of ["if", "unless"] as const)
      if (Predicate.isString(step[key])) conditionType(step[key], [...step.at, key], outer, "person")
    const scope = under(outer, ...conditionsOf(step))
    const item = step._tag === "Call" && step.each !== undefined ? checkEach(step, scope) : undefined
    const one = guardedType(step, item ? { ...scope, item } : scope, checkBlock, (inner) =>
      ownType(step, inner),
    )
    const type: Type.Type = item ? { is: "list", item: one } : one
    if (step.id !== undefined) {
      if (scope.finished.has(step.id))
        scope.findings.push(error("duplicate-id", [...step.at, "id"], `two steps have the id "${step.id}"`))
      const by =
        step._tag === "Ask"
          ? "person"
          : step._tag === "Call" && step.target.kind === "agent"
            ? "model"
            : undefined
      scope.finished.set(step.id, { type, conditions: scope.conditions, by })
    }
    return type
  }

  const stepType = (step: Step, scope: Scope): Type.Type =>
    Type.union([ranType(step, scope), ...(conditionsOf(step).length > 0 ? [Type.absent] : [])])

  const checkBlock: CheckBlock = (steps, around, given = {}) => {
    const ids = steps.flatMap(idsIn)
    const inner: Scope = {
      ...around,
      finished: new Map(around.finished),
      allIds: new Set([...around.allIds, ...ids]),
    }
    for (const [name, type] of Object.entries(given)) inner.finished.set(name, { type, conditions: [] })
    // The result is that of the last step that ran.
    const last = steps.reduce(
      (before, step) =>
        Type.union([...(conditionsOf(step).length > 0 ? [before] : []), ranType(step, inner)]),
      Type.absent,
    )
    const results = [...inner.finished]
      .filter(([id]) => ids.includes(id))
      .map(
        ([id, { type, conditions }]) =>
          [
            id,
            conditions.length > around.conditions.length ? Type.union([type, Type.absent]) : type,
          ] as const,
      )
    return { last, byId: Type.record(results), inner }
  }

  const { last, inner: scope } = checkBlock(workflow.steps, {
    inputs: workflow.parameters,
    inferred: new Map(),
    finished: new Map(),
    allIds: new Set(),
    innerIds: new Set(workflow.steps.flatMap(everyIdIn)),
    siblings: new Set(),
    conditions: [],
    findings,
    place: "result",
    claims: [],
    reasons: [],
  })
  const result = workflow.result === undefined ? last : valueType(workflow.result, ["result"], scope, anyUse)
  return {
    inferred: [...scope.inferred.values()],
    result,
    reasons: mergeFailures(scope.reasons),
    claims: scope.claims,
  }
}
