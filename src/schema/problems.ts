/** The validator's errors, in words that a person or a model can act on. */
import type { OutputUnit } from "@cfworker/json-schema"
import * as JsonPointer from "effect/JsonPointer"
import * as Predicate from "effect/Predicate"
import { type KeyPath, showPath } from "../core/finding.ts"
import { briefly, valueAt } from "./decode.ts"
import type { JsonSchema } from "./json-schema.ts"

const pathOf = (pointer: string, root: unknown): KeyPath =>
  pointer
    .split("/")
    .slice(1)
    .map((key) => JsonPointer.unescapeToken(decodeURI(key)))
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
    : error
        .replace(/^Instance/, "it")
        .replace("everyday ", "")
        .replace(/\.$/, "")
  return place ? `"${place}": ${problem}` : problem
}

/** `name` leads the paths. */
export const problemsIn = (
  errors: ReadonlyArray<OutputUnit>,
  schema: JsonSchema,
  data: unknown,
  name: KeyPath,
): Array<string> => {
  const told = telling(errors)
  return [
    ...new Set(
      (told.length > 0 ? told : errors).slice(0, 10).map((error) => wordingOf(error, schema, data, name)),
    ),
  ]
}
