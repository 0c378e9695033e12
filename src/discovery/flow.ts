/** Follows the data through a list of steps: reports what cannot work, and infers inputs, result and errors. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { error, type Finding, type KeyPath } from "../core/finding.ts"
import type { FeatureId } from "../core/kinds.ts"
import { suggestOrList } from "../core/suggest.ts"
import type { CallStep, Step } from "../definition/feature.ts"
import { piecesOf } from "../definition/reference.ts"
import type { Parameter } from "../schema/json-schema.ts"
import * as Type from "../schema/type.ts"
import { conform } from "../schema/validate.ts"
import { type Scope, skippable, valueType } from "./flow-scope.ts"
import { failing, type Failures, mergeFailures, type Signature } from "./signature.ts"

/** `undefined` for a feature that is absent or broken, which is reported elsewhere. */
export type SignatureOf = (id: FeatureId) => Signature | undefined

const idsIn = (step: Step): Array<string> =>
  [step.id ?? [], step._tag === "Parallel" ? step.parallel.flatMap(idsIn) : []].flat()

const skippedIn = (value: unknown, scope: Scope): string | undefined =>
  (Predicate.isString(value) ? piecesOf(value) : []).flatMap((part) =>
    Predicate.isString(part) || !skippable(part, scope) ? [] : part.root,
  )[0]

const checkFit = (
  given: Type.Type,
  { name, required, schema }: Parameter,
  at: KeyPath,
  findings: Array<Finding>,
): void => {
  const wanted = Type.typeOf(schema, "given")
  if (!Type.fits(Type.present(given), wanted)) {
    const unquoted = /^\{ [\w.]+: null \}$/.test(Type.showType(given))
    const fix =
      given.is === "reply"
        ? "use its .text or .output"
        : unquoted
          ? 'quote text that starts with "{"'
          : undefined
    findings.push(
      error(
        "type-mismatch",
        at,
        `"${name}" needs ${Type.showType(wanted)}, but gets ${Type.showType(given)}`,
        fix,
      ),
    )
  } else if (required && Type.mayBeAbsent(given)) {
    const fix = 'make the value required, give it a default, or test it with "if"'
    findings.push(error("type-mismatch", at, `"${name}" is required, but its value may be absent`, fix))
  } else if (given.is === "literal") {
    const checked = conform(schema, given.value, { name })
    if (Result.isFailure(checked)) findings.push(error("type-mismatch", at, checked.failure))
  }
}

const checkArgument = (value: unknown, parameter: Parameter, at: KeyPath, scope: Scope): void => {
  const given = valueType(value, at, scope, parameter)
  const skipped = parameter.required && skippedIn(value, scope)
  if (!skipped) return checkFit(given, parameter, at, scope.findings)
  const message = `"${parameter.name}" is required, but comes from "${skipped}", which its "if" may skip`
  scope.findings.push(
    error("maybe-skipped", at, message, `add if: "{${skipped}}", or the same "if", to this step`),
  )
}

const checkArguments = (
  step: CallStep,
  parameters: ReadonlyArray<Parameter> | undefined,
  scope: Scope,
): void => {
  const at = [...step.at, "with"]
  if (parameters === undefined) return void valueType(step.with, at, scope, { required: false, schema: {} })
  const given = new Set<Parameter>()
  for (const [key, value] of Object.entries(step.with ?? {})) {
    const positional = Array.isArray(step.with)
    const parameter = positional ? parameters[Number(key)] : parameters.find(({ name }) => name === key)
    const place = [...at, positional ? Number(key) : key]
    checkArgument(value, parameter ?? { name: key, required: false, schema: {} }, place, scope)
    if (parameter) given.add(parameter)
    else {
      const fix = suggestOrList(
        key,
        parameters.map(({ name }) => name),
      )
      scope.findings.push(
        error("unknown-argument", place, `${step.target.name} takes no argument "${key}"`, fix),
      )
    }
  }
  for (const { name } of parameters.filter((parameter) => parameter.required && !given.has(parameter))) {
    scope.findings.push(
      error("missing-argument", at, `${step.target.name} needs "${name}"`, `add "${name}:" under "with"`),
    )
  }
}

const checkEach = (step: CallStep, scope: Scope): Type.Type => {
  const at = [...step.at, "each"]
  const list = valueType(step.each, at, scope, { required: true, schema: { type: "array" } })
  const item = Type.itemType(list)
  if (item) return item
  const skipped = skippedIn(step.each, scope)
  scope.findings.push(
    skipped && Type.itemType(Type.present(list))
      ? error(
          "maybe-skipped",
          at,
          `the list comes from "${skipped}", which its "if" may skip`,
          `add if: "{${skipped}}"`,
        )
      : error("not-a-list", at, `"each" needs a list, but gets ${Type.showType(list)}`),
  )
  return Type.unknown
}

/** Without `with`, an item is the whole input: an object gives the arguments by name, anything else the first. */
const checkItem = (
  step: CallStep,
  item: Type.Type,
  parameters: ReadonlyArray<Parameter>,
  findings: Array<Finding>,
): void => {
  if (!Type.membersOf(item).every(({ is }) => !["unknown", "returned", "list", "tuple"].includes(is))) return
  for (const [i, parameter] of parameters.entries()) {
    const given = item.is === "object" ? Type.fieldType(item, parameter.name) : i === 0 ? item : undefined
    if (given) checkFit(given, parameter, [...step.at, "each"], findings)
    else if (parameter.required) {
      findings.push(
        error(
          "missing-argument",
          [...step.at, "each"],
          `${step.target.name} needs "${parameter.name}"`,
          'add "with"',
        ),
      )
    }
  }
}

export interface Flow {
  readonly inferred: ReadonlyArray<Parameter>
  readonly result: Type.Type
  /** What the steps can fail with. */
  readonly reasons: Failures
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
    if (step.with) checkArguments(step, signature?.parameters, { ...scope, item })
    else if (item) checkItem(step, item, signature?.parameters ?? [], findings)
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

  const stepType = (step: Step, outer: Scope): Type.Type => {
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
  return { inferred: [...scope.inferred.values()], result, reasons: mergeFailures(reasons) }
}
