/**
 * Checks a parsed file against its Schema and words each issue as a finding. A key with a problem is set
 * aside and the rest is still decoded, so that one pass reports everything.
 */
import * as Duration from "effect/Duration"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as SchemaIssue from "effect/SchemaIssue"
import * as SchemaParser from "effect/SchemaParser"
import { error, type Finding, type KeyPath, showPath, warning } from "../core/finding.ts"
import { didYouMean } from "../core/suggest.ts"

export interface Leaf {
  readonly path: KeyPath
  readonly issue: SchemaIssue.Issue
}

export const leavesOf = (issue: SchemaIssue.Issue, path: KeyPath = []): Array<Leaf> => {
  if (issue._tag === "Pointer") {
    return leavesOf(issue.issue, [
      ...path,
      ...issue.path.map((key) => (typeof key === "number" ? key : String(key))),
    ])
  }
  if (issue._tag === "Composite") return issue.issues.flatMap((child) => leavesOf(child, path))
  if (issue._tag !== "AnyOf" || issue.issues.length === 0) return [{ path, issue }]
  // Of a union's members, the one that came closest is the one that was meant.
  return issue.issues.map((child) => leavesOf(child, path)).reduce((a, b) => (b.length < a.length ? b : a))
}

export const valueAt = (root: unknown, path: KeyPath): unknown =>
  path.reduce((value, key) => (Predicate.hasProperty(value, key) ? value[key] : undefined), root)

const formatIssue = SchemaIssue.makeFormatterDefault()

export const briefly = (value: unknown): string => {
  if (Array.isArray(value)) return "a list"
  if (Predicate.isObject(value)) return "an object"
  if (!Predicate.isString(value)) return String(value).slice(0, 60)
  // Whole or not at all: a key that was cut short could no longer be masked.
  return value.length > 60 ? `a text of ${value.length} characters` : JSON.stringify(value)
}

/** `expected number, got "x"` */
export const mismatch = (issue: SchemaIssue.Issue, value: unknown): string =>
  `${formatIssue(issue).replace(/^Expected/, "expected")}, got ${briefly(value)}`

export interface Policy {
  /** Top-level keys whose odd values are dropped with a warning. */
  readonly lenient?: ReadonlyArray<string>
  /** Words an unknown key as an error, where ignoring it would change what runs. */
  readonly unknownKey?: (key: string, at: KeyPath, fix: string | undefined) => Finding | undefined
}

export const ignoredKey = (key: string, at: KeyPath, fix: string | undefined): Finding =>
  warning("unknown-key", at, `unknown key "${key}" is ignored`, fix)

const describe = (
  { path, issue }: Leaf,
  root: unknown,
  base: KeyPath,
  policy: Policy,
): Finding | undefined => {
  const at = [...base, ...path]
  const key = String(path.at(-1))
  if (issue._tag === "MissingKey")
    return error("missing-key", at, `"${showPath(at)}" is missing`, `add "${key}:"`)
  if (issue._tag === "UnexpectedKey") {
    const known = SchemaAST.isObjects(issue.ast)
      ? issue.ast.propertySignatures.map(({ name }) => String(name))
      : []
    const fix = didYouMean(key, known)
    return policy.unknownKey?.(key, at, fix) ?? ignoredKey(key, at, fix)
  }
  const value = valueAt(root, path)
  // A key with nothing after it reads as absent.
  if (value === null && typeof path.at(-1) === "string") return undefined
  const message = `${at.length === 0 ? "the file" : `"${showPath(at)}"`}: ${mismatch(issue, value)}`
  if (policy.lenient?.includes(String(path[0]))) return warning("odd-value", at, `${message}; it is ignored`)
  const readAsMap = Predicate.isObject(value) && Object.values(value).every(Predicate.isNull)
  return error("invalid-value", at, message, readAsMap ? 'quote text that starts with "{"' : undefined)
}

/** Removes the innermost key on `path`; list items stay, so that later indexes still hold. */
const setAside = (root: unknown, path: KeyPath): boolean => {
  const last = path.findLastIndex(Predicate.isString)
  const owner = valueAt(root, path.slice(0, last))
  const key = path[last]
  if (key === undefined || !Predicate.isObject(owner)) return false
  return Object.hasOwn(owner, key) ? delete owner[key] : setAside(root, path.slice(0, last))
}

export type Decoder<A> = (value: unknown, findings: Array<Finding>, at?: KeyPath) => A | undefined

export const decoder = <A>(schema: Schema.Codec<A, unknown>, policy: Policy = {}): Decoder<A> => {
  const parse = SchemaParser.decodeUnknownResult(schema, { errors: "all", onExcessProperty: "error" })
  return (value, findings, at = []) => {
    const reported = new Set<string>()
    let current = value
    for (let result = parse(current); ; result = parse(current)) {
      if (Result.isSuccess(result)) return result.success
      const leaves = leavesOf(result.failure)
      for (const leaf of leaves) {
        const place = showPath(leaf.path)
        const finding = reported.has(place) ? undefined : describe(leaf, current, at, policy)
        if (finding === undefined) continue
        findings.push(finding)
        leaf.path.forEach((_, i) => reported.add(showPath(leaf.path.slice(0, i + 1))))
      }
      current = JSON.parse(JSON.stringify(current ?? null))
      if (leaves.filter((leaf) => setAside(current, leaf.path)).length === 0) return undefined
    }
  }
}

/** An optional key with the description that editors show. */
export const optional = <S extends Schema.Top>(
  schema: S,
  description: string,
): Schema.optionalKey<S["Rebuild"]> => Schema.optionalKey(schema.annotateKey({ description }))

/** Where YAML reads `8080` or `true` as something other than the text that was meant. */
export const Scalar = Schema.Union([Schema.String, Schema.Finite, Schema.Boolean])
export const Strings = Schema.Array(Schema.String)
export const OpenMap = Schema.Record(Schema.String, Schema.Unknown)
export const PositiveInt = Schema.Int.check(Schema.isGreaterThan(0))

const span = /^(\d+(?:\.\d+)?) ?(ms|millis?|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hours?)$/i

/** A length of time with its unit: a bare number could mean seconds or milliseconds. */
export const TimeSpan = Schema.Union([Schema.String, Schema.Finite]).check(
  Schema.makeFilter((text) => span.test(String(text)), { expected: 'a time such as "30 seconds"' }),
)

export const millisOf = (text: string | number | undefined): number | undefined => {
  const [, amount, unit] = span.exec(String(text).toLowerCase()) ?? []
  if (unit === undefined) return undefined
  if (/^(ms|mil)/.test(unit)) return Number(amount)
  const scale = unit.startsWith("s")
    ? Duration.seconds
    : unit.startsWith("m")
      ? Duration.minutes
      : Duration.hours
  return Duration.toMillis(scale(Number(amount)))
}
