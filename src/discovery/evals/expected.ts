/** Whether what a case expects can ever be so. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { error, type Finding, type KeyPath } from "../../core/finding.ts"
import { didYouMean, suggestOrList } from "../../core/suggest.ts"
import type { Expectation, Judge, WantedCall } from "../../definition/eval.ts"
import type { Feature } from "../../definition/feature.ts"
import { piecesOf } from "../../definition/reference.ts"
import { objectSchema } from "../../schema/json-schema.ts"
import * as Type from "../../schema/type.ts"
import type { Catalog } from "../catalog.ts"
import { partsOf } from "../files-digest.ts"
import { levelsOf } from "../signature.ts"
import { type Reached, resolveCall } from "./reach.ts"

export interface Setting {
  readonly subject: Feature
  readonly reach: ReadonlyArray<Reached>
  readonly catalog: Catalog
  /** With its schemas in code, once those are loaded. */
  readonly declared: (feature: Feature) => Feature
}

/** What a judge is given unasked, of those that it takes. */
export const judgeDefaults = ["prompt", "text", "output", "input"] as const
export const verdictFields: ReadonlyArray<string> = ["pass", "passed", "ok"]

const isOpaque = (type: Type.Type): boolean =>
  Type.membersOf(type).some(({ is }) => is === "unknown" || is === "returned")

/** `value` has some of the fields of `type`, at every level. */
const checkPart = (value: unknown, given: Type.Type, at: KeyPath): Array<Finding> => {
  const type = Type.union(Type.membersOf(given).map(Type.substance))
  if (isOpaque(type) || (value === null && Type.mayBeAbsent(type))) return []
  const members = Type.membersOf(Type.present(type))
  const mismatch = (fix?: string): Array<Finding> => [
    error(
      "type-mismatch",
      at,
      `"${at.at(-1)}" is ${Type.showType(Type.present(type))}, so it is never ${Array.isArray(value) ? "a list" : Predicate.isObject(value) ? "an object" : JSON.stringify(value)}`,
      fix,
    ),
  ]
  if (Array.isArray(value)) {
    const item = Type.itemType(Type.union(members.filter(({ is }) => is === "list" || is === "tuple")))
    return item && Type.membersOf(item).length > 0
      ? value.flatMap((each, i) => checkPart(each, item, [...at, i]))
      : mismatch()
  }
  if (Predicate.isObject(value))
    return Object.entries(value).flatMap(([name, member]) => {
      const field = Type.fieldType(type, name)
      return field
        ? checkPart(member, field, [...at, name])
        : error(
            "unknown-field",
            [...at, name],
            `there is no field "${name}" in ${Type.showType(type)}`,
            suggestOrList(name, Type.fieldNames(type)),
          )
    })
  const isPrimitive =
    Predicate.isString(value) || Predicate.isNumber(value) || Predicate.isBoolean(value) || value === null
  if (!isPrimitive || Type.fits({ is: "literal", value }, type)) return []
  return mismatch(
    didYouMean(
      String(value),
      members.flatMap((each) => (each.is === "literal" ? String(each.value) : [])),
    ),
  )
}

const inputType = (feature: Feature, { catalog, declared }: Setting): Type.Type => {
  const { parameters, alsoInputOf } = catalog.signature(declared(feature))
  return parameters && !alsoInputOf ? Type.typeOf(objectSchema(parameters), "checked") : Type.unknown
}

const resultType = (feature: Feature, { catalog, declared }: Setting): Type.Type =>
  Type.substance(catalog.signature(declared(feature)).result)

const checkCall = (call: WantedCall, mustHappen: boolean, setting: Setting): Array<Finding> => {
  const { subject, reach, catalog } = setting
  const findings: Array<Finding> = []
  const feature = resolveCall(call, reach, catalog, findings)
  if (feature === undefined || feature === true) return findings
  const mayBeCalled = (each: Feature | undefined): boolean =>
    each?.form === "javascript" ||
    (each?.form === "agent" && each.skills.length > 0 && feature.name.endsWith("-skill"))
  if (
    mustHappen &&
    !reach.some((each) => each.feature === feature) &&
    ![subject, ...reach.map((each) => each.feature)].some(mayBeCalled)
  )
    return [
      error(
        "unknown-tool",
        call.at,
        `${subject.name} never calls "${call.name}"`,
        suggestOrList(
          call.name,
          reach.map(({ names }) => names[0]),
        ),
      ),
    ]
  return checkPart(call.args, inputType(feature, setting), [...call.at, call.name])
}

const checkError = (tag: string, at: KeyPath, { subject, catalog }: Setting): Array<Finding> => {
  const levels = levelsOf(catalog.signature(subject).failures)
  const known = [
    ...new Set([
      ...levels.flatMap(({ tags }) => tags),
      "InvalidInput",
      "LimitExceeded",
      ...(levels[1] ? ["StepError"] : []),
    ]),
  ]
  return known.includes(tag) || levels.some(({ scripts }) => scripts.length > 0)
    ? []
    : [error("impossible-case", at, `${subject.name} cannot fail with ${tag}`, suggestOrList(tag, known))]
}

const referencesIn = (value: unknown): Array<Exclude<ReturnType<typeof piecesOf>[number], string>> =>
  Predicate.isString(value)
    ? piecesOf(value).filter((piece) => typeof piece !== "string")
    : Predicate.isObjectKeyword(value)
      ? Object.values(value).flatMap(referencesIn)
      : []

const sendsPrompt = (judge: Feature, catalog: Catalog): boolean =>
  judge.form !== "agent" ||
  judge.before.length > 0 ||
  [
    judge.prompt,
    ...partsOf(judge, catalog).map((path) => Result.getOrElse(catalog.sources.text(path), () => "")),
  ].some((text) => text.includes("{prompt}"))

const checkJudge = ({ target, with: given }: Judge, setting: Setting): Array<Finding> => {
  const { subject, catalog, declared } = setting
  const judge = catalog.usable(target)
  if (judge === undefined) return [unusable(target, catalog)]
  const at = [...target.at.slice(0, -1), "with"]
  const { parameters, alsoInputOf } = catalog.signature(declared(judge))
  const names = alsoInputOf ? undefined : parameters?.map(({ name }) => name)
  const roots: Readonly<Record<string, Type.Type>> = {
    input: inputType(subject, setting),
    output: resultType(subject, setting),
    text: Type.string,
  }
  const findings = Object.entries(given).flatMap(([name, value]) => [
    ...(names && !names.includes(name)
      ? [
          error(
            "unknown-argument",
            [...at, name],
            `${target.name} takes no argument "${name}"`,
            suggestOrList(name, names),
          ),
        ]
      : []),
    ...referencesIn(value).flatMap(({ root, fields, source }) =>
      fields.reduce(
        (type, field) => type && Type.fieldType(type, field),
        Object.hasOwn(roots, root) ? roots[root] : undefined,
      )
        ? []
        : error(
            "unknown-field",
            [...at, name],
            `${source} names nothing`,
            `a judge sees {input}, {output} and {text}; {${source}} is the plain text`,
          ),
    ),
  ])
  const unasked = judgeDefaults.filter((name) => !(name in given))
  for (const { name, required } of parameters ?? [])
    if (required && !(name in given) && !unasked.some((each) => each === name))
      findings.push(
        error("missing-argument", target.at, `${target.name} needs "${name}"`, `add "${name}:" under "with"`),
      )
  const isUsed = (name: string): boolean =>
    names === undefined ||
    (parameters ?? []).some(
      (each) => each.name === name && (name !== "prompt" || (each.required && sendsPrompt(judge, catalog))),
    )
  const seesResult =
    unasked.some((name) => name !== "input" && isUsed(name)) ||
    referencesIn(given).some(({ root }) => root !== "input")
  if (!seesResult && findings.length === 0)
    findings.push(
      error(
        "missing-argument",
        target.at,
        `${target.name} is not shown the result`,
        'give it "{text}" or "{output}" under "with"',
      ),
    )
  const said = resultType(judge, setting)
  const isVerdict = (type: Type.Type): boolean =>
    type.is === "object"
      ? verdictFields.some((name) => Type.fieldType(type, name))
      : !["list", "number", "integer"].includes(type.is)
  if (!Type.membersOf(said).some(isVerdict))
    findings.push(
      error(
        "type-mismatch",
        target.at,
        `${target.name} gives ${Type.showType(said)}, which is no verdict`,
        'give it a boolean "pass"',
      ),
    )
  return findings
}

export const unusable = (target: Judge["target"], catalog: Catalog): Finding => {
  const { kind, name, at } = target
  const known = catalog.election.winners[kind]
  return known.has(name)
    ? error("broken-dependency", at, `the ${kind} "${name}" has errors, so this eval cannot run`)
    : error("unknown-feature", at, `no ${kind} is named "${name}"`, didYouMean(name, known.keys()))
}

export const checkExpectation = (expectation: Expectation | undefined, setting: Setting): Array<Finding> => {
  if (expectation === undefined) return []
  const { at, output, calls = [], notCalls, error: tag, skills = [], judges } = expectation
  const { skill } = setting.catalog.election.winners
  return [
    ...(output === undefined
      ? []
      : checkPart(output, resultType(setting.subject, setting), [...at, "output"])),
    ...(output !== undefined && tag
      ? [error("impossible-case", [...at, "output"], "a call that fails has no output")]
      : []),
    ...calls.flatMap((call) => checkCall(call, true, setting)),
    ...notCalls.flatMap((call) => checkCall(call, false, setting)),
    ...(tag ? checkError(tag, [...at, "error"], setting) : []),
    ...skills
      .filter(({ name }) => !skill.has(name))
      .map(({ name, at }) =>
        error("unknown-skill", at, `no skill is named "${name}"`, didYouMean(name, skill.keys())),
      ),
    ...judges.flatMap((judge) => checkJudge(judge, setting)),
  ]
}
