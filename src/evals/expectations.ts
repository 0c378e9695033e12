/** What a trial has missed of what its case expects. */
import * as Predicate from "effect/Predicate"
import { toData } from "../core/data.ts"
import { chainOf } from "../core/errors.ts"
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

const brief = (value: unknown): string =>
  value === undefined ? "absent" : showJson(value).replace(/^(.{200}).+/su, "$1…")

/** As JSON data, in which each agent's reply is what it said. */
export const asData = (value: unknown): unknown => toData(mapPlain(value, substanceOf), (what) => `<${what}>`)

/** An object may have further fields. A list has just the items that are wanted. */
const differences = (wanted: unknown, found: unknown, path: KeyPath): Array<string> => {
  if (Array.isArray(wanted) && Array.isArray(found) && wanted.length === found.length)
    return wanted.flatMap((item, i) => differences(item, found[i], [...path, i]))
  if (Predicate.isObject(wanted) && Predicate.isObject(found))
    return Object.entries(wanted).flatMap(([key, member]) =>
      differences(member, own(found, key), [...path, key]),
    )
  return showJson(wanted) === JSON.stringify(found ?? null)
    ? []
    : [`${showPath(path)} is ${brief(found)}, not ${brief(wanted)}`]
}

const missedInText = ({ equals, contains, excludes, matches }: TextRules, text: string): Array<string> => [
  ...(equals !== undefined && equals.trim() !== text.trim() ? [`the text is not ${brief(equals)}`] : []),
  ...contains.filter((part) => !text.includes(part)).map((part) => `the text lacks ${brief(part)}`),
  ...excludes
    .filter((part) => text.toLowerCase().includes(part.toLowerCase()))
    .map((part) => `the text has ${brief(part)}`),
  ...(matches !== undefined && !patternOf(matches).test(text) ? [`the text does not match ${matches}`] : []),
]

const hasArguments = ({ args }: WantedCall, given: unknown): boolean =>
  Object.keys(args).length === 0 || differences(args, asData(given), []).length === 0

const isMade = (wanted: WantedCall, { calls }: Observed): boolean =>
  calls.some(({ names, args }) => names.includes(wanted.name) && hasArguments(wanted, args))

const isAttempted = (wanted: WantedCall, { attempts }: Observed): boolean =>
  attempts.some(
    (call) =>
      call.name === wireName(wanted.name.replace(/.*\//, ""), new Set()) &&
      hasArguments(wanted, call.arguments),
  )

const showCall = ({ name, args }: WantedCall): string =>
  Object.keys(args).length > 0 ? `${name} with ${brief(args)}` : name

export const tagOf = (error: unknown): string =>
  Predicate.hasProperty(error, "_tag") ? String(error._tag) : "Error"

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
    ...(text ? missedInText(text, observed.text) : []),
    ...(calls?.length === 0 && called.length > 0 ? [`it called ${[...new Set(called)].join(", ")}`] : []),
    ...(calls ?? [])
      .filter((call) => !isMade(call, observed))
      .map((call) => `it did not call ${showCall(call)}`),
    ...notCalls
      .filter((call) => isMade(call, observed) || isAttempted(call, observed))
      .map((call) => `it called ${showCall(call)}`),
    ...(skills?.length === 0 && loaded.length > 0 ? [`it loaded ${loaded.join(", ")}`] : []),
    ...(skills ?? [])
      .filter(({ name }) => !loaded.includes(name))
      .map(({ name }) => `it did not load the skill ${name}`),
  ]
}
