/** What the references in a workflow can see at each step, and the types of the values built from them. */
import * as Predicate from "effect/Predicate"
import { error, type Finding, type KeyPath } from "../core/finding.ts"
import { suggestOrList } from "../core/suggest.ts"
import type { Step } from "../definition/feature.ts"
import { piecesOf, type Reference, soleReference } from "../definition/reference.ts"
import { objectSchema, type Parameter } from "../schema/json-schema.ts"
import * as Type from "../schema/type.ts"
import type { TypeClaim } from "./claims.ts"
import type { Failures, Input } from "./signature.ts"

/** A step's result, and the `if`s that must all hold for there to be one. */
export interface Produced {
  readonly type: Type.Type
  readonly conditions: ReadonlyArray<string>
  /** Who has written it, if a person or a model. */
  readonly by?: "person" | "model" | undefined
}

export interface Scope {
  /** The workflow's declared arguments. Without any, those that it refers to are gathered in `inferred`. */
  readonly inputs: ReadonlyArray<Parameter> | undefined
  readonly inferred: Map<string, Input>
  readonly finished: Map<string, Produced>
  readonly allIds: ReadonlySet<string>
  /** The ids within blocks, which only the steps beside them see. */
  readonly innerIds: ReadonlySet<string>
  /** Steps that run at the same time as this one. */
  readonly siblings: ReadonlySet<string>
  /** The `if`s that hold wherever this step runs. */
  readonly conditions: ReadonlyArray<string>
  readonly item?: Type.Type | undefined
  readonly findings: Array<Finding>
  /** Names the step in a claim. */
  readonly place: string
  readonly claims: Array<TypeClaim>
  /** What the steps so far can fail with. */
  readonly reasons: Array<Failures>
}

/** Checks the steps of a block, which see `given` too. Gives their last result, and those with an id. */
export type CheckBlock = (
  steps: ReadonlyArray<Step>,
  scope: Scope,
  given?: Readonly<Record<string, Type.Type>>,
) => { readonly last: Type.Type; readonly byId: Type.Type; readonly inner: Scope }

export const anyUse: Use = { required: false, schema: {} }

/** The scope of what runs only under `condition`. */
export const under = (scope: Scope, ...conditions: ReadonlyArray<string>): Scope => ({
  ...scope,
  conditions: [...scope.conditions, ...conditions],
})

/** What a value is used for, from which an undeclared input takes its own type. */
export type Use = Omit<Input, "name">

/** The step that a reference reads, if an `if` may skip that step and not this one. */
export const skippable = ({ root }: Reference, scope: Scope): boolean =>
  (scope.finished.get(root)?.conditions ?? []).some((condition) => !scope.conditions.includes(condition)) &&
  !scope.conditions.some((condition) => soleReference(piecesOf(condition))?.root === root)

const inputType = ({ fields: [name, ...deeper] }: Reference, scope: Scope, use: Use): Type.Type => {
  if (scope.inputs) return Type.typeOf(objectSchema(scope.inputs), "checked")
  if (name !== undefined && !/^\d+$/.test(name)) {
    const known = scope.inferred.get(name)
    const { default: _, ...wanted } = deeper.length === 0 ? use.schema : {}
    const schema = known && Object.keys(known.schema).length > 0 ? known.schema : wanted
    const needs = (deeper.length === 0 ? (use.needs ?? []) : []).map((type) =>
      scope.conditions.length === 0 ? type : Type.union([type, Type.absent]),
    )
    scope.inferred.set(name, {
      name,
      schema,
      advisory: schema === wanted ? use.advisory : known?.advisory,
      needs: [...(known?.needs ?? []), ...needs],
      required: known?.required || (use.required && scope.conditions.length === 0),
    })
  }
  return Type.unknown
}

const rootType = (reference: Reference, at: KeyPath, scope: Scope, use: Use): Type.Type | Finding => {
  const { root, source } = reference
  if (root === "input") return inputType(reference, scope, use)
  if (root === "item")
    return scope.item ?? error("unknown-step", at, `${source} has a value only in a step with "each"`)
  if (scope.siblings.has(root)) {
    return error(
      "sibling-step",
      at,
      `${source} reads a step that runs in parallel with this one`,
      "move this step after the parallel block",
    )
  }
  const step = scope.finished.get(root)
  if (step) return skippable(reference, scope) ? Type.union([step.type, Type.absent]) : step.type
  if (scope.allIds.has(root))
    return error(
      "later-step",
      at,
      `${source} reads a step that has not run yet`,
      `move "${root}" before this step`,
    )
  if (scope.innerIds.has(root))
    return error(
      "inner-step",
      at,
      `${source} reads a step inside another block`,
      "give that block an id, and read its result",
    )
  if (root === "previous" || root === "error")
    return error(
      "unknown-step",
      at,
      `${source} has a value only within "${root === "error" ? "catch" : "repeat"}"; {${source}} is the plain text`,
    )
  const fix = scope.inputs?.some(({ name }) => name === root)
    ? `did you mean {input.${root}}?`
    : `${suggestOrList(root, [...scope.finished.keys(), "input"])}; {${source}} is the plain text`
  return error("unknown-step", at, `no step has the id "${root}"`, fix)
}

/** A value that an `if` has tested is there. */
const isTested = (path: string, { conditions }: Scope): boolean =>
  conditions.some((condition) => condition === `{${path}}` || condition.startsWith(`{${path}.`))

const referenceType = (reference: Reference, at: KeyPath, scope: Scope, use: Use): Type.Type => {
  const report = (finding: Finding): Type.Type => {
    scope.findings.push(finding)
    return Type.unknown
  }
  const root = rootType(reference, at, scope, use)
  if (!("is" in root)) return report(root)
  let path = reference.root
  let type = root.is === "returned" && isTested(path, scope) ? Type.tested(root) : root
  for (const name of reference.fields) {
    const next = Type.fieldType(type, name)
    if (next === undefined) {
      const inOutput = Type.fieldType(Type.fieldType(type, "output") ?? Type.absent, name)
      const meantOutput = type.is === "reply" && inOutput && inOutput.is !== "undefined"
      const fix = meantOutput
        ? `did you mean {${path}.output.${name}}?`
        : suggestOrList(name, Type.fieldNames(type))
      if (path === "input")
        return report(error("unknown-input", at, `the workflow has no input "${name}"`, fix))
      return report(
        error("unknown-field", at, `{${path}} has no field "${name}": it is ${Type.showType(type)}`, fix),
      )
    }
    if (Type.membersOf(Type.present(type)).every(({ is }) => is === "returned") && type.is !== "undefined")
      scope.claims.push({ _tag: "Has", place: `${scope.place}: {${path}}`, type, field: name })
    path = `${path}.${name}`
    type = isTested(path, scope) ? Type.tested(next) : next
  }
  return type
}

/** The type of a `with`, `result`, `each` or `if` value, reporting each reference that does not resolve. */
export const valueType = (value: unknown, at: KeyPath, scope: Scope, use: Use): Type.Type => {
  if (Array.isArray(value))
    return { is: "tuple", items: value.map((item, i) => valueType(item, [...at, i], scope, anyUse)) }
  if (Predicate.isObject(value))
    return Type.record(
      Object.entries(value).map(([name, member]) => [name, valueType(member, [...at, name], scope, anyUse)]),
    )
  if (Predicate.isNumber(value) || Predicate.isBoolean(value)) return { is: "literal", value }
  if (!Predicate.isString(value)) return { is: "literal", value: null }
  const parts = piecesOf(value)
  const sole = soleReference(parts)
  if (sole) return referenceType(sole, at, scope, use)
  if (parts.every(Predicate.isString)) return { is: "literal", value: parts.join("") }
  for (const part of parts)
    if (!Predicate.isString(part)) referenceType(part, at, scope, { required: use.required, schema: {} })
  return Type.string
}

/** Nearly any text holds, "no" among it, so the words of those in `wary` make no condition. */
export const conditionType = (
  condition: string,
  at: KeyPath,
  scope: Scope,
  ...wary: Array<Produced["by"]>
): Type.Type => {
  const type = valueType(condition, at, scope, anyUse)
  const by = scope.finished.get(soleReference(piecesOf(condition))?.root ?? "")?.by
  const said = Type.present(Type.substance(type))
  if (
    by &&
    wary.includes(by) &&
    Type.membersOf(said).some(
      (each) => each.is === "string" || (each.is === "literal" && Predicate.isString(each.value)),
    )
  )
    scope.findings.push(
      error(
        "type-mismatch",
        at,
        `${condition} is a ${by}'s text, which holds even if it is "no"`,
        'give it a boolean "output", or use "switch"',
      ),
    )
  return type
}
