/** What a trial has missed of what its case expects. */
import { identity } from "effect/Function"
import * as Predicate from "effect/Predicate"
import { toData } from "../core/data.ts"
import { chainOf, tagOf } from "../core/errors.ts"
import { type KeyPath, showPath } from "../core/finding.ts"
import type { ToolCall } from "../core/message.ts"
import { mapPlain, own } from "../core/plain.ts"
import { substanceOf } from "../core/result.ts"
import { messageOf, showJson } from "../core/text.ts"
import { type Expectation, patternOf, type TextRules, type WantedCall } from "../definition/eval.ts"
import { wireName } from "../execution/tool.ts"
import { valueAt } from "../schema/decode.ts"
import type { MadeCall } from "./stand-ins.ts"

export interface Observed {
  readonly output: unknown
  /** The result as text, or the error's message. */
  readonly text: string
  readonly error: unknown
  readonly calls: ReadonlyArray<MadeCall>
  /** What models asked for, whether or not it could be called. */
  readonly attempts: ReadonlyArray<ToolCall>
}

/** Of JSON data. */
const brief = (value: unknown): string =>
  value === undefined ? "absent" : JSON.stringify(value).replace(/^(.{200}).+/su, "$1…")

/** As JSON data, in which each agent's reply is what it said. */
export const asData = (value: unknown): unknown => toData(mapPlain(value, substanceOf), (what) => `<${what}>`)

/** An object may have further fields, unless `{}` is wanted. A list has just the items that are wanted. */
const differences = (wanted: unknown, found: unknown, path: KeyPath): Array<string> => {
  if (Array.isArray(wanted) && Array.isArray(found) && wanted.length === found.length)
    return wanted.flatMap((item, i) => differences(item, found[i], [...path, i]))
  if (Predicate.isObject(wanted) && Predicate.isObject(found) && Object.keys(wanted).length > 0)
    return Object.entries(wanted).flatMap(([key, member]) =>
      differences(member, own(found, key), [...path, key]),
    )
  return showJson(wanted) === JSON.stringify(found ?? null)
    ? []
    : [`${showPath(path)} is ${brief(found)}, not ${brief(asData(wanted))}`]
}

const stringsIn = (value: unknown): Array<string> =>
  Predicate.isString(value)
    ? [value]
    : Predicate.isObjectKeyword(value)
      ? Object.values(value).flatMap(stringsIn)
      : []

const missedInText = (
  { equals, contains, excludes, matches }: TextRules,
  { text, output }: Observed,
): Array<string> => {
  // JSON escapes the quotes and line breaks of its strings.
  const texts = [text, ...stringsIn(output)].map((each) => each.normalize())
  const has = (part: string, fold: (text: string) => string = identity): boolean =>
    texts.some((each) => fold(each).includes(fold(part.normalize())))
  return [
    ...(equals !== undefined && equals.trim().normalize() !== text.trim().normalize()
      ? [`is not ${brief(equals)}`]
      : []),
    ...contains.filter((part) => !has(part)).map((part) => `lacks ${brief(part)}`),
    ...excludes.filter((part) => has(part, (each) => each.toLowerCase())).map((part) => `has ${brief(part)}`),
    ...(matches !== undefined && !patternOf(matches).test(text) ? [`does not match ${matches}`] : []),
  ].map((fault, i) => `${i === 0 ? `the text ${brief(text)}` : "it"} ${fault}`)
}

const hasArguments = ({ args }: WantedCall, given: unknown): boolean =>
  Object.keys(args).length === 0 || differences(args, asData(given), []).length === 0

const isMadeBy = (wanted: WantedCall, { names, args }: MadeCall): boolean =>
  names.includes(wanted.name) && hasArguments(wanted, args)

/** Those that are left when each is paired with a call of its own, in the best way. */
const unmade = (wanted: ReadonlyArray<WantedCall>, { calls }: Observed): Array<WantedCall> => {
  const pairs = new Map<MadeCall, WantedCall>()
  const pair = (each: WantedCall, tried: Set<MadeCall>): boolean =>
    calls.some((made) => {
      if (tried.has(made) || !isMadeBy(each, made)) return false
      const rival = pairs.get(made)
      tried.add(made)
      return (rival === undefined || pair(rival, tried)) && Boolean(pairs.set(made, each))
    })
  return wanted.filter((each) => !pair(each, new Set()))
}

const isAttempted = (wanted: WantedCall, { attempts }: Observed): boolean =>
  attempts.some(
    (call) =>
      call.name === wireName(wanted.name.replace(/.*\//, ""), new Set()) &&
      hasArguments(wanted, call.arguments),
  )

const showCall = ({ name, args }: WantedCall): string =>
  Object.keys(args).length > 0 ? `${name} with ${brief(asData(args))}` : name

export const missedError = (wanted: string | undefined, { error }: Observed): Array<string> => {
  if (error === undefined) return wanted ? [`it did not fail with ${wanted}`] : []
  return wanted && chainOf(error).some((link) => tagOf(link) === wanted)
    ? []
    : [`it failed with ${tagOf(error)}: ${messageOf(error)}`]
}

/** All but its `error` and its judges. */
export const missedOf = (
  { output, text, calls, notCalls, skills }: Expectation,
  observed: Observed,
): Array<string> => {
  const loaded = observed.calls
    .filter(({ names, hasSucceeded }) => names[0] === "load-skill" && hasSucceeded)
    .map(({ args }) => valueAt(args, ["name"]))
  const called = [
    ...observed.calls.map(({ names }) => names[0]),
    ...observed.attempts.map(({ name }) => name),
  ]
  return [
    ...(output === undefined ? [] : differences(output, observed.output, ["output"])),
    ...(text ? missedInText(text, observed) : []),
    ...(calls?.length === 0 && called.length > 0 ? [`it called ${[...new Set(called)].join(", ")}`] : []),
    ...new Set(
      unmade(calls ?? [], observed).map(
        (call) =>
          `it did not call ${showCall(call)}${observed.calls.some((made) => isMadeBy(call, made)) ? " as often as it is listed" : ""}`,
      ),
    ),
    ...notCalls
      .filter((call) => observed.calls.some((made) => isMadeBy(call, made)) || isAttempted(call, observed))
      .map((call) => `it called ${showCall(call)}`),
    ...(skills?.length === 0 && loaded.length > 0 ? [`it loaded ${loaded.join(", ")}`] : []),
    ...(skills ?? [])
      .filter(({ name }) => !loaded.includes(name))
      .map(({ name }) => `it did not load the skill ${name}`),
  ]
}
