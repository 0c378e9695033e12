/** Whether JSON data fits a schema, in bounded time, and what is wrong with it in words. */
import type { OutputUnit } from "@cfworker/json-schema"
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import { createContext, Script } from "node:vm"
import { type KeyPath, showPath } from "../core/finding.ts"
import type { Named } from "../core/plain.ts"
import { messageOf } from "../core/text.ts"
import { errorCode } from "../platform/files.ts"
import { jsonSchemaLibrary, onFirstUse } from "../platform/parsers.ts"
import { briefly, valueAt } from "./decode.ts"
import { type JsonSchema, mapHeld } from "./json-schema.ts"

/** The validator compares each pair of items. Where `prepare` goes, that looks for repeats instead. */
const withoutUniqueness = ({ uniqueItems: _, ...schema }: JsonSchema): JsonSchema => ({
  ...schema,
  ...(schema.items && !schema.prefixItems && { items: withoutUniqueness(schema.items) }),
  ...(schema.properties && { properties: Record.map(schema.properties, withoutUniqueness) }),
})

const compiled = memoize((schema: JsonSchema) => {
  const text = JSON.stringify(schema)
  const hasReferences = /"\$(ref|dynamicRef)"/.test(text)
  const { $schema: _, ...copy } = JSON.parse(hasReferences ? text : JSON.stringify(withoutUniqueness(schema)))
  return {
    validator: new (jsonSchemaLibrary().Validator)(copy, "2020-12", false),
    mayRunAway: hasReferences || /"(pattern|patternProperties|format|uniqueItems)"/.test(text),
  }
})

const sandbox = onFirstUse(() => ({ context: createContext(), call: new Script("work()") }))

/** A regular expression can be stopped only as a script is. Time spent waiting for a processor does not count. */
const within = <A>(millis: number, work: () => A): A => {
  const { context, call } = sandbox()
  const before = process.cpuUsage()
  try {
    return call.runInContext(Object.assign(context, { work }), { timeout: millis })
  } catch (cause) {
    if (errorCode(cause) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw cause
    if (process.cpuUsage(before).user < millis * 500) return within(2 * millis, work)
    throw new Error(
      `it took more than ${millis} ms to check; a pattern in its schema may backtrack without end`,
    )
  } finally {
    context.work = undefined
  }
}

const pathOf = (pointer: string, root: unknown): KeyPath =>
  pointer
    .split("/")
    .slice(1)
    .map((key) => decodeURI(key).replaceAll("~1", "/").replaceAll("~0", "~"))
    .reduce<KeyPath>((path, key) => [...path, Array.isArray(valueAt(root, path)) ? Number(key) : key], [])

/** These only lead to the errors after them. */
const leading =
  /^(\$\w*[rR]ef|\w*[pP]roperties|(prefix|unevaluated)?[iI]tems|allOf|anyOf|if|dependentSchemas)$/

/** Of a union's members, those that got furthest are the ones that were meant. */
const telling = (errors: ReadonlyArray<OutputUnit>): Array<OutputUnit> => {
  const leaves = errors
    .filter(({ keyword }) => !leading.test(keyword) || /^m(in|ax)/.test(keyword))
    .slice(0, 200)
  return leaves.filter(
    ({ keyword, instanceLocation: here }) =>
      !leaves.some(({ keyword: other, instanceLocation: there }) =>
        keyword === "false"
          ? other !== "false" && `${there}/`.startsWith(`${here}/`)
          : (keyword === "type" || keyword === "oneOf") && there.startsWith(`${here}/`),
      ),
  )
}

const wordingOf = (
  { keyword, error, instanceLocation, keywordLocation }: OutputUnit,
  schema: JsonSchema,
  root: unknown,
  name: KeyPath,
): string => {
  const path = pathOf(instanceLocation, root)
  const place = showPath([...name, ...path])
  if (keyword === "required")
    return `"${showPath([...name, ...path, /"(.*)"/s.exec(error)?.[1] ?? ""])}" is missing`
  const bound = valueAt(schema, pathOf(keywordLocation, schema))
  if (keyword === "false" || (keyword === "not" && JSON.stringify(bound) === "{}"))
    return `${place ? `"${place}"` : "a value"} is not allowed`
  const listed = /Expected (.*)\.$|match (?:any of \[(.*)\]|(.*))\.$/s.exec(error)
  const expected =
    keyword === "type"
      ? listed?.[1]?.replaceAll('"', "").replaceAll(", ", " | ")
      : keyword === "enum" || keyword === "const"
        ? (listed?.[2] ?? listed?.[3])?.replaceAll('","', '" | "')
        : Predicate.isString(bound) || Predicate.isNumber(bound)
          ? `${keyword} ${bound}`
          : undefined
  const problem = expected
    ? `expected ${expected}, got ${briefly(valueAt(root, path))}`
    : error.replace(/^Instance/, "it").replace(/\.$/, "")
  return place ? `"${place}": ${problem}` : problem
}

/** `size` is the value's, in members and kilobytes, and `name` leads the paths. */
export const problemsWith = (
  schema: JsonSchema,
  data: unknown,
  size: number,
  name: KeyPath,
): Array<string> => {
  try {
    const { validator, mayRunAway } = compiled(schema)
    const validate = () => validator.validate(data)
    const { valid, errors } = mayRunAway ? within(250 + Math.round(size / 10), validate) : validate()
    if (valid) return []
    const told = telling(errors)
    return [
      ...new Set(
        (told.length > 0 ? told : errors).slice(0, 10).map((error) => wordingOf(error, schema, data, name)),
      ),
    ]
  } catch (cause) {
    return [
      `${name.length > 0 ? `"${showPath(name)}"` : "the value"} cannot be checked: ${messageOf(cause).split("\n", 1)[0]}`,
    ]
  }
}

/** Why a schema cannot be enforced, if it cannot. */
export const compileFault = (
  schema: JsonSchema,
): { readonly message: string; readonly at: KeyPath } | undefined => {
  let at: KeyPath = []
  const visit = (node: unknown, way: KeyPath, known: Named): void => {
    if (!Predicate.isObject(node)) return
    at = [...way, "pattern"]
    for (const pattern of [node.pattern, ...Object.keys(node.patternProperties ?? {})].filter(
      Predicate.isString,
    ))
      RegExp(pattern, "u")
    at = [...way, "$ref"]
    if (Predicate.isString(node.$ref) && known[String(node.__absolute_ref__)] === undefined)
      throw new Error(`"${node.$ref}" names nothing in this schema`)
    mapHeld(node, (held, next) => visit(held, [...way, ...next], known))
  }
  const text = JSON.stringify(schema)
  const copy = JSON.parse(text)
  const checked = Result.try(() =>
    visit(copy, [], text.includes('"$ref"') ? jsonSchemaLibrary().dereference(copy) : {}),
  )
  return Result.isFailure(checked) ? { message: messageOf(checked.failure), at } : undefined
}
