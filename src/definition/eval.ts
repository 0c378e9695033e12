/** Eval files, and the JSON Lines files of their cases. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { error, type Finding, type KeyPath } from "../core/finding.ts"
import type { FeatureId, Kind } from "../core/kinds.ts"
import type { Named } from "../core/plain.ts"
import { messageOf, showValue } from "../core/text.ts"
import { decoder, valueAt } from "../schema/decode.ts"
import { CaseEntry, EvalFile, type Expect } from "./eval-file.ts"
import type { Mention } from "./feature.ts"
import { roundedIn } from "./yaml.ts"

export interface WantedCall extends Mention {
  readonly args: Named
}

export interface Judge {
  readonly target: FeatureId & Mention
  readonly with: Named
}

export interface TextRules {
  readonly equals?: string | undefined
  readonly contains: ReadonlyArray<string>
  readonly excludes: ReadonlyArray<string>
  readonly matches?: string | undefined
}

export interface Expectation {
  readonly at: KeyPath
  readonly output?: unknown
  readonly text?: TextRules | undefined
  readonly calls?: ReadonlyArray<WantedCall> | undefined
  readonly notCalls: ReadonlyArray<WantedCall>
  readonly error?: string | undefined
  readonly skills?: ReadonlyArray<Mention> | undefined
  readonly judges: ReadonlyArray<Judge>
}

export interface Double extends Mention {
  readonly value: unknown
}

export interface EvalCase {
  readonly name: string
  readonly at: KeyPath
  readonly input: unknown
  readonly expect: Expectation | undefined
  readonly doubles: ReadonlyArray<Double>
  readonly answers: Named
}

export interface Eval {
  readonly description: string | undefined
  readonly subject: FeatureId & Mention
  readonly trials: number
  readonly threshold: number
  readonly concurrency: number
  readonly doubles: ReadonlyArray<Double>
  readonly allow: ReadonlyArray<Mention>
  readonly expect: Expectation | undefined
  /** A `Mention` is the path of a file of cases. */
  readonly cases: ReadonlyArray<EvalCase | Mention>
}

// An expectation under a misspelt key would never be checked.
const strict = {
  unknownKey: (key: string, at: KeyPath, fix: string | undefined): Finding =>
    error("unknown-key", at, `unknown key "${key}"`, fix),
}
const decodeEval = decoder(EvalFile, strict)
const decodeCase = decoder(CaseEntry, strict)

export const patternOf = (written: string): RegExp => {
  const [, source = written, flags] = /^\/(.+)\/([imsu]*)$/s.exec(written) ?? []
  return new RegExp(source, flags)
}

const targetIn = <K extends Kind>(
  written: { readonly [_ in K]?: string },
  kinds: ReadonlyArray<K>,
  at: KeyPath,
  findings: Array<Finding>,
): (FeatureId & Mention) | undefined => {
  const [target, other] = kinds.flatMap((kind) => {
    const name = written[kind]?.normalize()
    return name === undefined ? [] : { kind, name, at: [...at, kind] }
  })
  if (target && !other) return target
  return void findings.push(
    error("invalid-value", other?.at ?? at, `name exactly one of ${kinds.join(", ")}`),
  )
}

const readText = (
  written: NonNullable<typeof Expect.Type.text>,
  at: KeyPath,
  findings: Array<Finding>,
): TextRules => {
  const {
    equals,
    contains = [],
    excludes = [],
    matches,
  }: Named = Predicate.isObject(written) ? written : { contains: written }
  const rules = {
    equals: equals === undefined ? undefined : showValue(equals),
    contains: [contains].flat().map(showValue),
    excludes: [excludes].flat().map(showValue),
    matches: Predicate.isString(matches) ? matches : undefined,
  }
  const pattern = Result.try({ try: () => patternOf(rules.matches ?? ""), catch: messageOf })
  if (Result.isFailure(pattern)) findings.push(error("invalid-value", [...at, "matches"], pattern.failure))
  if (equals === undefined && ![...rules.contains, ...rules.excludes, matches].some(Boolean))
    findings.push(error("empty-case", at, 'any text would pass this "text"'))
  if ([equals, contains, excludes].flat().some(Predicate.isNumber))
    findings.push(
      error("invalid-value", at, "YAML reads this as a number, and may change its digits", "quote it"),
    )
  return rules
}

/** `raw` is the same as it was written, with the keys that have no value. */
const readExpectation = (
  written: typeof Expect.Type | undefined,
  raw: unknown,
  at: KeyPath,
  findings: Array<Finding>,
): Expectation | undefined => {
  if (written === undefined) return undefined
  for (const [key, value] of Object.entries(Predicate.isObject(raw) ? raw : {}))
    if (value === null && key !== "output")
      findings.push(error("empty-case", [...at, key], `"${key}" has no value`))
  const calls = (key: "calls" | "notCalls"): Array<WantedCall> | undefined =>
    written[key]?.flatMap((call, i) =>
      (Predicate.isString(call) ? [[call, {}] as const] : Object.entries(call)).map(([name, args]) => ({
        name: name.normalize(),
        args,
        at: [...at, key, i],
      })),
    )
  const judges = [written.judge ?? []].flat().flatMap((judge, i) => {
    const target = targetIn(
      judge,
      ["agent", "action"],
      [...at, "judge", ...(Array.isArray(written.judge) ? [i] : [])],
      findings,
    )
    return target ? { target, with: judge.with ?? {} } : []
  })
  const { output, text, skills } = written
  if (Predicate.isObject(output) && Object.keys(output).length === 0)
    findings.push(error("empty-case", [...at, "output"], 'this "output" names no field'))
  const expectation = {
    at,
    output,
    text: text === undefined ? undefined : readText(text, [...at, "text"], findings),
    calls: calls("calls"),
    notCalls: calls("notCalls") ?? [],
    error: written.error,
    skills: skills?.map((name, i) => ({ name: name.normalize(), at: [...at, "skills", i] })),
    judges,
  }
  const isEmpty =
    [output, text, written.calls, written.error, skills].every(Predicate.isUndefined) &&
    expectation.notCalls.length + judges.length === 0
  return isEmpty ? undefined : expectation
}

const readDoubles = (written: Named = {}, at: KeyPath): Array<Double> =>
  Object.entries(written).map(([name, value]) => ({
    name: name.normalize(),
    value,
    at: [...at, "doubles", name],
  }))

export const readCase = (
  raw: unknown,
  at: KeyPath,
  { subject, expect: shared }: Pick<Eval, "subject" | "expect">,
  findings: Array<Finding>,
): EvalCase | undefined => {
  const reported = findings.length
  const written = decodeCase(raw, findings, at)
  if (written === undefined) return undefined
  const expect = readExpectation(written.expect, valueAt(raw, ["expect"]), [...at, "expect"], findings)
  if ((expect ?? shared) === undefined && findings.length === reported)
    findings.push(
      error("empty-case", at, "this case expects nothing, so it could never fail", 'add "expect"'),
    )
  const given = written.input ?? undefined
  const input = subject.kind === "agent" && Predicate.isString(given) ? { prompt: given } : given
  const opening = showValue(valueAt(input, ["prompt"]) ?? input)
    .replace(/\s+/g, " ")
    .replace(/^(.{70}).{2,}/su, "$1…")
  return {
    name: String(written.name ?? opening),
    at,
    input,
    expect,
    doubles: readDoubles(written.doubles, at),
    answers: written.answers ?? {},
  }
}

export const readEval = (raw: unknown, findings: Array<Finding>): Eval | undefined => {
  findings.push(...roundedIn(raw, [], "put the case in a JSON Lines file"))
  const file = decodeEval(raw, findings)
  const subject = file && targetIn(file, ["agent", "workflow", "action"], [], findings)
  if (file === undefined || subject === undefined) return undefined
  const { description, trials = 1, threshold = 1, concurrency = 4 } = file
  const expect = readExpectation(file.expect, valueAt(raw, ["expect"]), ["expect"], findings)
  const cases = Predicate.isString(file.cases)
    ? [{ name: file.cases, at: ["cases"] }]
    : file.cases.flatMap((entry, i) =>
        Predicate.isString(entry)
          ? { name: entry, at: ["cases", i] }
          : (readCase(entry, ["cases", i], { subject, expect }, findings) ?? []),
      )
  if (file.cases.length === 0) findings.push(error("empty-case", ["cases"], "there are no cases"))
  const allow = (file.allow ?? []).map((name, i) => ({ name: name.normalize(), at: ["allow", i] }))
  return {
    description,
    subject,
    trials,
    threshold,
    concurrency,
    doubles: readDoubles(file.doubles, []),
    allow,
    expect,
    cases,
  }
}
