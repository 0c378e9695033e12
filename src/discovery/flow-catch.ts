/** What a step's `catch` sees, gives, and takes out of the workflow's errors. */
import { error } from "../core/finding.ts"
import { suggestOrList } from "../core/suggest.ts"
import { errorDetails, takes } from "../definition/caught.ts"
import type { Catch, Step } from "../definition/feature.ts"
import * as Type from "../schema/type.ts"
import { type CheckBlock, type Scope, under } from "./flow-scope.ts"
import { type Failures, levelsOf, mergeFailures } from "./signature.ts"

/** Any step can fail with these. */
const ofAnyStep = ["InvalidInput", "LimitExceeded"]
/** These end the whole run. */
const neverCaught = ["Aborted", "BudgetExceeded", "StorageError", "RunSuspended", "StepError"]

const without = ({ tags, scripts, steps }: Failures, guard: Catch): Failures => {
  const left = steps && without(steps, guard)
  const isSpent =
    left &&
    ofAnyStep.every((tag) => takes(guard, tag)) &&
    left.tags.length + left.scripts.length === 0 &&
    !left.steps
  return {
    tags: tags.filter((tag) => !takes(guard, tag)),
    scripts: scripts.map((script) => ({
      ...script,
      caught: [...(script.caught ?? []), ...(guard.only ?? [true as const])],
    })),
    steps: isSpent ? undefined : left,
  }
}

/** `check` gives the type of what is guarded: the step, or one of its items. */
export const guardedType = (
  step: Step,
  scope: Scope,
  checkBlock: CheckBlock,
  check: (scope: Scope) => Type.Type,
): Type.Type => {
  const guard = step.catch
  if (guard === undefined) return check(scope)
  const reasons: Array<Failures> = []
  const own = check({ ...scope, reasons, finished: new Map(scope.finished) })
  const failures = mergeFailures(reasons)
  scope.reasons.push(without(failures, guard))

  const known = [...new Set([...ofAnyStep, ...levelsOf(failures).flatMap(({ tags }) => tags)])]
  const hasOwnErrors = levelsOf(failures).some(({ scripts }) => scripts.length > 0)
  for (const [i, tag] of (guard.only ?? []).entries()) {
    const at = [...step.at, "only", i]
    if (neverCaught.includes(tag)) scope.findings.push(error("impossible-case", at, `${tag} is never caught`))
    else if (!hasOwnErrors && !known.includes(tag))
      scope.findings.push(
        error("impossible-case", at, `this step cannot fail with ${tag}`, suggestOrList(tag, known)),
      )
  }

  const isOwnLimit =
    step._tag === "Repeat" &&
    reasons.flatMap(levelsOf).filter(({ tags }) => tags.includes("RoundsExceeded")).length === 1
  const errorWith = (tag: Type.Type, details: Readonly<Record<string, Type.Type>> = {}): Type.Type =>
    Type.record(Object.entries({ _tag: tag, message: Type.string, step: Type.string, ...details }))
  const caught = Type.union([
    ...(guard.only ?? known.filter((tag) => takes(guard, tag))).map((value) =>
      errorWith(
        { is: "literal", value },
        value === "RoundsExceeded" && isOwnLimit ? { last: own } : errorDetails.get(value),
      ),
    ),
    ...(hasOwnErrors && !guard.only ? [errorWith(Type.string)] : []),
  ])
  if (guard.steps === "keep")
    return Type.union([Type.record([["value", own]]), Type.record([["error", caught]])])
  return Type.union([
    own,
    checkBlock(guard.steps, under(scope, `catch ${step.label}`), { error: caught }).last,
  ])
}
