/** Whether what a step is given, by `with` and `each`, is what its feature takes. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { error, type KeyPath } from "../core/finding.ts"
import { suggestOrList } from "../core/suggest.ts"
import type { CallStep } from "../definition/feature.ts"
import { piecesOf } from "../definition/reference.ts"
import * as Type from "../schema/type.ts"
import { conform } from "../schema/validate.ts"
import { claimOfFit } from "./claims.ts"
import { anyUse, type Scope, skippable, valueType } from "./flow-scope.ts"
import type { Input, Signature } from "./signature.ts"

const skippedIn = (value: unknown, scope: Scope): string | undefined =>
  (Predicate.isString(value) ? piecesOf(value) : []).flatMap((part) =>
    Predicate.isString(part) || !skippable(part, scope) ? [] : part.root,
  )[0]

const checkFit = (
  given: Type.Type,
  { name, required, schema, needs = [] }: Input,
  at: KeyPath,
  { findings, claims, place }: Scope,
): void => {
  const wanted = Type.typeOf(schema, "given")
  for (const type of [
    required || wanted.is === "unknown" ? wanted : Type.union([wanted, Type.absent]),
    ...needs,
  ])
    claims.push(...claimOfFit(`${place}: ${name}`, given, type))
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

export const checkArgument = (value: unknown, parameter: Input, at: KeyPath, scope: Scope): void => {
  const given = valueType(value, at, scope, parameter)
  const skipped = parameter.required && skippedIn(value, scope)
  if (!skipped) return checkFit(given, parameter, at, scope)
  const message = `"${parameter.name}" is required, but comes from "${skipped}", which its "if" may skip`
  scope.findings.push(
    error("maybe-skipped", at, message, `add if: "{${skipped}}", or the same "if", to this step`),
  )
}

/** A thread's id may be a number, and must be there: without it, the conversation would silently start anew. */
export const checkSetting = (value: string, name: string, at: KeyPath, scope: Scope): void =>
  checkArgument(
    value,
    {
      name,
      required: name === "thread",
      schema: { type: name === "thread" ? ["string", "integer"] : "string" },
    },
    at,
    scope,
  )

export const checkArguments = (step: CallStep, signature: Signature | undefined, scope: Scope): void => {
  const { parameters, alsoInputOf: script } = signature ?? {}
  const positional = Array.isArray(step.with)
  const at = [...step.at, "with"]
  // The order of a schema's fields is not known before it is loaded.
  if (parameters === undefined || (script && positional)) return void valueType(step.with, at, scope, anyUse)
  const given = new Set<Input>()
  const inCode = (name: string): Input | undefined =>
    script && { name, required: false, schema: {}, needs: [Type.schemaType(script, "input", name)] }
  for (const [key, value] of Object.entries(step.with ?? {})) {
    const parameter = positional
      ? parameters[Number(key)]
      : (parameters.find(({ name }) => name === key) ?? inCode(key))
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
  for (const { name, required, needs = [] } of parameters.filter((parameter) => !given.has(parameter))) {
    scope.claims.push(...needs.flatMap((type) => claimOfFit(`${scope.place}: ${name}`, Type.absent, type)))
    if (required)
      scope.findings.push(
        error("missing-argument", at, `${step.target.name} needs "${name}"`, `add "${name}:" under "with"`),
      )
  }
  const names = [...given].filter((parameter) => !parameters.includes(parameter)).map(({ name }) => name)
  if (script) scope.claims.push({ _tag: "Supplies", place: scope.place, script, names })
}

export const checkEach = (step: CallStep, scope: Scope): Type.Type => {
  const at = [...step.at, "each"]
  const list = valueType(step.each, at, scope, { required: true, schema: { type: "array" } })
  const item = Type.itemType(list)
  if (list.is === "returned")
    scope.claims.push(...claimOfFit(`${scope.place}: each`, list, { is: "list", item: Type.unknown }))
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
export const checkItem = (
  step: CallStep,
  item: Type.Type,
  { parameters = [], alsoInputOf: script }: Partial<Signature>,
  scope: Scope,
): void => {
  const { findings, claims, place } = scope
  if (script && item.is !== "unknown")
    claims.push({ _tag: "Spreads", place: `${place}: each item`, script, item })
  if (!Type.membersOf(item).every(({ is }) => !["unknown", "returned", "list", "tuple"].includes(is))) return
  for (const [i, parameter] of parameters.entries()) {
    const given = item.is === "object" ? Type.fieldType(item, parameter.name) : i === 0 ? item : undefined
    if (given) checkFit(given, parameter, [...step.at, "each"], scope)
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
