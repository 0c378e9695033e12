/** Run-time validation of a value against a JSON Schema, through Effect Schema. */
import * as JsonSchemaDocument from "effect/JsonSchema"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type * as SchemaIssue from "effect/SchemaIssue"
import * as SchemaParser from "effect/SchemaParser"
import * as SchemaRepresentation from "effect/SchemaRepresentation"
import { showPath } from "../core/finding.ts"
import { messageOf, parseJson } from "../core/text.ts"
import { leavesOf, mismatch, valueAt } from "./decode.ts"
import type { JsonSchema } from "./json-schema.ts"

type Validator = (value: unknown) => Result.Result<unknown, SchemaIssue.Issue>

/** Lets every value through, even one that is not JSON. */
export const anything: JsonSchema = {}

const validators = new WeakMap<JsonSchema, Validator>()

const validatorOf = (schema: JsonSchema): Validator => {
  let validator = validators.get(schema)
  if (validator === undefined) {
    const document = JsonSchemaDocument.fromSchemaDraft2020_12(schema)
    const type = Schema.toType(SchemaRepresentation.fromJsonSchemaDocument(document, { patterns: "apply" }))
    validator = SchemaParser.decodeUnknownResult(type, { errors: "all", onExcessProperty: "error" })
    validators.set(schema, validator)
  }
  return validator
}

/** Why a schema cannot be enforced, if it cannot. */
export const compileFault = (schema: JsonSchema): string | undefined =>
  Result.match(
    Result.try(() => validatorOf(schema)),
    { onSuccess: () => undefined, onFailure: messageOf },
  )

/** The other readings of a value that lose nothing: `"3"` as 3, 3 as `"3"`, one item as a list. */
const readings = (value: unknown): Array<unknown> => {
  if (Predicate.isNumber(value) || Predicate.isBoolean(value)) return [String(value), [value]]
  if (!Predicate.isString(value)) return []
  const parsed = Result.getOrUndefined(parseJson(/^(true|false)$/i.test(value) ? value.toLowerCase() : value))
  if (parsed === undefined || Predicate.isString(parsed)) return [[value]]
  if (Predicate.isNumber(parsed) && Math.abs(parsed) > Number.MAX_SAFE_INTEGER) return [[value]]
  return Array.isArray(parsed) ? [parsed] : [parsed, [value]]
}

const fits = (schema: JsonSchema, value: unknown): boolean => Result.isSuccess(validatorOf(schema)(value))

/** Fills in defaults and drops `undefined` keys; with `coerce`, also mends the slips that `readings` lists. */
const prepare = (schema: JsonSchema, value: unknown, coerce: boolean): unknown => {
  const { items, properties = {}, anyOf, oneOf } = schema
  if (Array.isArray(value) && items) return value.map((item) => prepare(items, item, coerce))
  if (Predicate.isObject(value) && Object.getPrototypeOf(value) === Object.prototype && !anyOf && !oneOf) {
    const entries = new Map<string, unknown>()
    for (const [name, member] of Object.entries(value)) {
      const declared = Object.hasOwn(properties, name) ? properties[name] : undefined
      const absent =
        coerce && member === null && declared && !schema.required?.includes(name) && !fits(declared, null)
      if (member !== undefined && !absent) entries.set(name, prepare(declared ?? anything, member, coerce))
    }
    for (const [name, property] of Object.entries(properties)) {
      if (!entries.has(name) && property.default !== undefined)
        entries.set(name, structuredClone(property.default))
    }
    return Object.fromEntries(entries)
  }
  if (!coerce || schema === anything || fits(schema, value)) return value
  const mended = [
    ...(anyOf ?? oneOf ?? []).map((member) => prepare(member, value, true)),
    ...readings(value).map((reading) => prepare(schema, reading, Predicate.isObjectKeyword(reading))),
  ]
  return mended.find((candidate) => fits(schema, candidate)) ?? value
}

/** The value as the schema wants it, or what is wrong with it. `name` leads the paths in the message. */
export const conform = (
  schema: JsonSchema,
  given: unknown,
  { coerce = false, name }: { readonly coerce?: boolean; readonly name?: string } = {},
): Result.Result<unknown, string> => {
  if (schema === anything) return Result.succeed(given)
  const value = prepare(schema, given, coerce)
  const result = validatorOf(schema)(value)
  if (Result.isSuccess(result)) return Result.succeed(value)
  const problems = leavesOf(result.failure)
    .slice(0, 10)
    .map(({ path, issue }) => {
      const place = showPath(name === undefined ? path : [name, ...path])
      if (issue._tag === "MissingKey") return `"${place}" is missing`
      if (issue._tag === "UnexpectedKey") return `"${place}" is not allowed`
      return `${place === "" ? "" : `"${place}": `}${mismatch(issue, valueAt(value, path))}`
    })
  return Result.fail(problems.join("; "))
}
