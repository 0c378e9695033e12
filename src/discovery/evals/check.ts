/** Whether an eval's inputs, doubles and answers fit the features that they are for. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { error, type Finding } from "../../core/finding.ts"
import { suggestOrList } from "../../core/suggest.ts"
import type { Double, Eval, EvalCase } from "../../definition/eval.ts"
import { type Feature, leavesOf, stepsOf } from "../../definition/feature.ts"
import { conform } from "../../schema/validate.ts"
import type { Catalog } from "../catalog.ts"
import { checkExpectation, type Setting } from "./expected.ts"
import { checkAllowed, guardFix, reachOf, resolveCall, unguardedIn } from "./reach.ts"

const checkInput = (
  { input = {}, at: base }: EvalCase,
  { subject, catalog, declared }: Setting,
): Array<Finding> => {
  const at = [...base, "input"]
  const { parameters: own, forwarded, alsoInputOf } = catalog.signature(declared(subject))
  const parameters = own ?? (Predicate.isObject(input) ? forwarded : undefined)
  if (parameters === undefined) return []
  const names = parameters.map(({ name }) => name)
  if (!Predicate.isObject(input))
    return [
      error(
        "type-mismatch",
        at,
        `${subject.name} takes its arguments by name`,
        `write { ${names[0] ?? "name"}: … }`,
      ),
    ]
  const unknown = alsoInputOf ? [] : Object.keys(input).filter((name) => !names.includes(name))
  return [
    ...unknown.map((name) =>
      error(
        "unknown-argument",
        [...at, name],
        `${subject.name} takes no argument "${name}"`,
        suggestOrList(name, names),
      ),
    ),
    ...parameters.flatMap(({ name, required, schema, advisory }) => {
      if (!Object.hasOwn(input, name))
        return required && unknown.length === 0
          ? error("missing-argument", at, `${subject.name} needs "${name}"`)
          : []
      const checked = conform(schema, input[name], { name })
      return Result.isFailure(checked) && !advisory
        ? error("type-mismatch", [...at, name], checked.failure)
        : []
    }),
  ]
}

const checkDoubles = (
  doubles: ReadonlyArray<Double>,
  { subject, reach, catalog, declared }: Setting,
): Array<Finding> => {
  const findings: Array<Finding> = []
  for (const double of doubles) {
    const feature = resolveCall(double, reach, catalog, findings)
    if (feature === undefined || feature === true) continue
    if (feature === subject && !reach.some((each) => each.feature === subject))
      findings.push(error("invalid-value", double.at, `${subject.name} is what this eval measures`))
    const { output } = declared(feature)
    const checked = output && conform(output, double.value, { nulls: true })
    if (checked && Result.isFailure(checked))
      findings.push(
        error("type-mismatch", double.at, `this is no result of ${feature.name}: ${checked.failure}`),
      )
  }
  return findings
}

const checkAnswers = ({ answers, at }: EvalCase, { subject, reach, catalog }: Setting): Array<Finding> =>
  Object.entries(answers).flatMap(([name, answer]) => {
    const features = [subject, ...reach.flatMap(({ feature }) => feature ?? [])]
    const asks = features
      .flatMap((each) =>
        leavesOf((["steps", "before", "after"] as const).flatMap((list) => stepsOf(each, list))),
      )
      .filter((step) => step._tag === "Ask")
    const mayAsk = ({ form, path }: Feature): boolean =>
      form === "javascript" && /\bask\b/.test(Result.getOrElse(catalog.sources.text(path), () => ""))
    if (features.some(mayAsk)) return []
    const place = [...at, "answers", name]
    const fits = asks.flatMap(({ label, output }) =>
      label === name ? conform(output, answer, { nulls: true }) : [],
    )
    if (fits.some(Result.isSuccess)) return []
    const misfit = fits.find(Result.isFailure)
    const labels = asks.map(({ label }) => label)
    return misfit
      ? error("type-mismatch", place, `this is no answer to ${name}: ${misfit.failure}`)
      : error("unknown-step", place, `no ask step is named "${name}"`, suggestOrList(name, labels))
  })

export interface EvalCheck {
  readonly ofCase: (each: EvalCase) => Array<Finding>
  /** Of all that is not in a case. It comes last, since the cases tell what is left unguarded. */
  readonly ofFile: () => Array<Finding>
}

export const evalCheck = (
  definition: Eval,
  subject: Feature,
  catalog: Catalog,
  declared: Setting["declared"],
): EvalCheck => {
  const unguarded = new Set<string>()
  const settingFor = (own?: EvalCase): Setting => {
    const judges = [definition.expect, own?.expect].flatMap(
      (expect) => expect?.judges.flatMap(({ target }) => catalog.usable(target) ?? []) ?? [],
    )
    const doubles = [...(own?.doubles ?? []), ...definition.doubles]
    const reach = reachOf([subject, ...judges], doubles, catalog)
    if (own) for (const name of unguardedIn(reach, [...doubles, ...definition.allow])) unguarded.add(name)
    for (const each of reach) everything.set(each.names.join(), each)
    return { subject, reach, catalog, declared }
  }
  const everything = new Map<string, Setting["reach"][number]>()
  return {
    ofCase: (each) => {
      const setting = settingFor(each)
      return [
        ...checkInput(each, setting),
        ...checkExpectation(each.expect, setting),
        ...checkDoubles(each.doubles, setting),
        ...checkAnswers(each, setting),
      ]
    },
    ofFile: () => {
      const setting = { ...settingFor(), reach: [...everything.values()] }
      const names = Array.from(unguarded, (name) => `"${name}"`).join(", ")
      return [
        ...(names
          ? [error("unguarded-tool", definition.subject.at, `each trial could really run ${names}`, guardFix)]
          : []),
        ...checkExpectation(definition.expect, setting),
        ...checkDoubles(definition.doubles, setting),
        ...checkAllowed(definition, setting.reach, catalog),
      ]
    },
  }
}
