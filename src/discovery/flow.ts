/** Follows the data through a list of steps: reports what cannot work, and infers inputs, result and errors. */
import * as Predicate from "effect/Predicate"
import { error, type Finding } from "../core/finding.ts"
import type { FeatureId } from "../core/kinds.ts"
import type { CallStep, Step } from "../definition/feature.ts"
import type { Parameter } from "../schema/json-schema.ts"
import * as Type from "../schema/type.ts"
import type { TypeClaim } from "./claims.ts"
import { checkArguments, checkEach, checkItem, checkSetting } from "./flow-arguments.ts"
import { type Scope, valueType } from "./flow-scope.ts"
import { failing, type Failures, type Input, mergeFailures, type Signature } from "./signature.ts"

/** `undefined` for a feature that is absent or broken, which is reported elsewhere. */
export type SignatureOf = (id: FeatureId) => Signature | undefined

const idsIn = (step: Step): Array<string> =>
  [step.id ?? [], step._tag === "Parallel" ? step.parallel.flatMap(idsIn) : []].flat()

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
  const reasons: Array<Failures> = []

  const callType = (step: CallStep, scope: Scope): Type.Type => {
    const signature = signatureOf(step.target)
    const item = step.each === undefined ? undefined : checkEach(step, scope)
    if (step.with) checkArguments(step, signature, { ...scope, item })
    else if (item) checkItem(step, item, signature ?? {}, scope)
    for (const name of ["model", "backend", "thread"] as const)
      if (Predicate.isString(step[name]))
        checkSetting(step[name], name, [...step.at, name], { ...scope, item })
    reasons.push(signature?.failures ?? failing(), failing(step.approve && "Refused"))
    const result = signature?.result ?? Type.unknown
    return item ? { is: "list", item: result } : result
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

  const stepType = (step: Step, around: Scope): Type.Type => {
    const outer = { ...around, place: `step ${step.label}` }
    if (Predicate.isString(step.if))
      valueType(step.if, [...step.at, "if"], outer, { required: false, schema: {} })
    const conditional = step.if !== undefined && step.if !== true
    const scope = conditional ? { ...outer, conditions: [...outer.conditions, String(step.if)] } : outer
    const type = step._tag === "Parallel" ? branchTypes(step.parallel, scope) : callType(step, scope)
    reasons.push(failing(step.timeout !== undefined && "TimedOut"))
    if (step.id !== undefined) {
      if (scope.finished.has(step.id))
        findings.push(error("duplicate-id", [...step.at, "id"], `two steps have the id "${step.id}"`))
      scope.finished.set(step.id, { type, conditions: scope.conditions })
    }
    return conditional ? Type.union([type, Type.absent]) : type
  }

  const scope: Scope = {
    inputs: workflow.parameters,
    inferred: new Map(),
    finished: new Map(),
    allIds: new Set(workflow.steps.flatMap(idsIn)),
    siblings: new Set(),
    conditions: [],
    findings,
    place: "result",
    claims: [],
  }
  // The result is that of the last step that ran.
  let last = Type.absent
  for (const step of workflow.steps) {
    const type = stepType(step, scope)
    last = step.if === undefined || step.if === true ? type : Type.union([last, Type.present(type)])
  }
  const result =
    workflow.result === undefined
      ? last
      : valueType(workflow.result, ["result"], scope, { required: false, schema: {} })
  return {
    inferred: [...scope.inferred.values()],
    result,
    reasons: mergeFailures(reasons),
    claims: scope.claims,
  }
}
