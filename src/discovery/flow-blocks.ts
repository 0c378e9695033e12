/** The checks and the types of `switch`, `repeat` and `ask`. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { error } from "../core/finding.ts"
import { suggestOrList } from "../core/suggest.ts"
import type { AskStep, RepeatStep, SwitchStep } from "../definition/feature.ts"
import * as Type from "../schema/type.ts"
import { claimOfFit } from "./claims.ts"
import { checkArgument } from "./flow-arguments.ts"
import { anyUse, type CheckBlock, conditionType, type Scope, under, valueType } from "./flow-scope.ts"
import { failing } from "./signature.ts"

/** The cases that a type's values go to, if they can be listed. */
const casesOf = (type: Type.Type): Array<string> | undefined =>
  type.is === "boolean" ? ["true", "false"] : type.is === "literal" ? [String(type.value)] : undefined

/** The values that go to a case. */
const valuesOf = (key: string): Array<Type.Type> => {
  const read: unknown = Result.getOrUndefined(Result.try(() => JSON.parse(key)))
  const isOther =
    (Predicate.isNumber(read) || Predicate.isBoolean(read) || read === null) && String(read) === key
  return [{ is: "literal", value: key }, ...(isOther ? [{ is: "literal", value: read } as const] : [])]
}

const checkCases = ({ at, on, cases }: SwitchStep, scope: Scope): void => {
  const here = [...at, "switch"]
  const keys = cases.flatMap(({ value }) => value ?? [])
  const hasDefault = keys.length < cases.length
  const given = valueType(on, here, scope, { required: !hasDefault, schema: {} })
  const members = Type.membersOf(Type.present(given)).flatMap((each) => Type.membersOf(Type.substance(each)))
  const shown = Type.showType(Type.union(members))
  const report = (...finding: Parameters<typeof error>): void => void scope.findings.push(error(...finding))
  if (members.some(({ is }) => is === "object" || is === "list" || is === "tuple"))
    return report("type-mismatch", here, `"switch" needs text, a number or a boolean, but gets ${shown}`)

  const listed = members.flatMap((each) => casesOf(each) ?? [])
  const canOccur = (key: string): boolean =>
    members.some((each) => each.is === "unknown" || each.is === "returned") ||
    valuesOf(key).some((value) => Type.fits(value, Type.union(members)))
  for (const key of keys.filter((key) => !canOccur(key)))
    report(
      "impossible-case",
      [...at, "cases", key],
      `${on} is never "${key}": it is ${shown}`,
      listed.length > 0 ? suggestOrList(key, listed) : undefined,
    )
  if (hasDefault) return
  const missing = listed.filter((key) => !keys.includes(key))
  if (missing.length > 0)
    report(
      "missing-case",
      here,
      `no case takes ${missing.map((key) => `"${key}"`).join(", ")}`,
      'add each, or a "default"',
    )
  else if (Type.mayBeAbsent(given)) report("missing-case", here, `${on} may be absent`, 'add a "default"')
  scope.claims.push(
    ...claimOfFit(`${scope.place}: switch`, Type.union(members), Type.union(keys.flatMap(valuesOf))),
  )
}

export const switchType = (step: SwitchStep, scope: Scope, checkBlock: CheckBlock): Type.Type => {
  checkCases(step, scope)
  return Type.union(step.cases.map(({ steps }) => checkBlock(steps, under(scope, `switch ${step.on}`)).last))
}

export const repeatType = (
  { at, steps, until }: RepeatStep,
  scope: Scope,
  checkBlock: CheckBlock,
): Type.Type => {
  // A first pass, of which nothing is reported, learns what a round gives.
  const aside = { ...scope, inferred: new Map(), findings: [], claims: [], reasons: [] }
  const { byId: round } = checkBlock(steps, aside, { previous: Type.unknown })
  const { byId, inner } = checkBlock(steps, scope, { previous: Type.union([round, Type.absent]) })
  const tested = Type.membersOf(conditionType(until, [...at, "until"], inner, "person", "model"))
  if (tested.every((each) => Type.substance(each).is === "object"))
    scope.findings.push(
      error(
        "type-mismatch",
        [...at, "until"],
        `${until} is an object, which always holds`,
        "name one of its fields",
      ),
    )
  scope.reasons.push(failing("RoundsExceeded"))
  return byId
}

export const askType = ({ at, prompt, default: proposed, output }: AskStep, scope: Scope): Type.Type => {
  valueType(prompt, [...at, "ask", "prompt"], scope, anyUse)
  if (proposed !== undefined)
    checkArgument(
      proposed,
      { name: "default", required: false, schema: output },
      [...at, "ask", "default"],
      scope,
    )
  scope.reasons.push(failing("Refused"))
  return Type.typeOf(output, "checked")
}
