/** Run-time validation of a value against a JSON Schema, through Effect Schema. */
import { memoize } from "effect/Function"
import * as JsonSchemaDocument from "effect/JsonSchema"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type * as SchemaIssue from "effect/SchemaIssue"
import * as SchemaParser from "effect/SchemaParser"
import * as SchemaRepresentation from "effect/SchemaRepresentation"
import { showPath } from "../core/finding.ts"
import { isPlainObject, mapPlain, type Named, own } from "../core/plain.ts"
import { isInferenceResult } from "../core/result.ts"
import { suggestOrList } from "../core/suggest.ts"
import { asText, messageOf, parseJson } from "../core/text.ts"
import { leavesOf, mismatch, valueAt } from "./decode.ts"
import type { JsonSchema, Parameter } from "./json-schema.ts"

type Validator = (value: unknown) => Result.Result<unknown, SchemaIssue.Issue>

/** Lets every value through, even one that is not JSON. */
export const anything: JsonSchema = {}

/** An agent's result is of a class, but it is JSON all the same. */
const asData = (value: unknown): unknown => (isInferenceResult(value) ? JSON.parse(asText(value)) : value)

const validatorOf: (schema: JsonSchema) => Validator = memoize((schema: JsonSchema) => {
  const document = JsonSchemaDocument.fromSchemaDraft2020_12(schema)
  const type = Schema.toType(SchemaRepresentation.fromJsonSchemaDocument(document, { patterns: "apply" }))
  const decode = SchemaParser.decodeUnknownResult(type, { errors: "all", onExcessProperty: "error" })
  return (value) => Result.orElse(decode(value), () => decode(mapPlain(value, asData)))
})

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

const isValid = (schema: JsonSchema, value: unknown): boolean => Result.isSuccess(validatorOf(schema)(value))

/** Fills in defaults and drops `undefined` keys; with `coerce`, also mends the slips that `readings` lists. */
const prepare = (schema: JsonSchema, value: unknown, coerce: boolean): unknown => {
  const { items, properties = {}, anyOf, oneOf } = schema
  if (Array.isArray(value) && items) return value.map((item) => prepare(items, item, coerce))
  if (isPlainObject(value) && !anyOf && !oneOf) {
    const entries = new Map<string, unknown>()
    for (const [name, member] of Object.entries(value)) {
      const declared = Object.hasOwn(properties, name) ? properties[name] : undefined
      const absent =
        coerce && member === null && declared && !schema.required?.includes(name) && !isValid(declared, null)
      if (member !== undefined && !absent) entries.set(name, prepare(declared ?? anything, member, coerce))
    }
    for (const [name, property] of Object.entries(properties)) {
      if (!entries.has(name) && property.default !== undefined)
        entries.set(name, structuredClone(property.default))
    }
    return Object.fromEntries(entries)
  }
  if (!coerce || schema === anything || isValid(schema, value)) return value
  const mended = [
    ...(anyOf ?? oneOf ?? []).map((member) => prepare(member, value, true)),
    ...readings(value).map((reading) => prepare(schema, reading, Predicate.isObjectKeyword(reading))),
  ]
  return mended.find((candidate) => isValid(schema, candidate)) ?? value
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

/** A process or a model can only write text: it is the value where the schema takes it, and JSON otherwise. */
export const conformText = (schema: JsonSchema, text: string): Result.Result<unknown, string> => {
  const asIs = conform(schema, text)
  if (schema.type === "string" && Result.isSuccess(asIs)) return asIs
  const parsed = Result.mapError(parseJson(text), (why) => `it is not JSON (${why})`)
  const checked = Result.flatMap(parsed, (value) => conform(schema, value))
  return Result.isFailure(checked) && (Result.isSuccess(asIs) || schema.type === "string") ? asIs : checked
}

export interface Bound {
  readonly named: Named
  /** In declared order, without the omitted ones at the end. */
  readonly values: ReadonlyArray<unknown>
}

/** Checks each parameter's value and fills in defaults. With `open`, undeclared names pass as they are. */
export const conformArguments = (
  parameters: ReadonlyArray<Parameter>,
  given: Named,
  { coerce = false, open = false } = {},
): Result.Result<Bound, string> => {
  const named = { ...given }
  const problems: Array<string> = []
  for (const name of open ? [] : Object.keys(given)) {
    if (given[name] === undefined || parameters.some((parameter) => parameter.name === name)) continue
    const names = parameters.map((parameter) => parameter.name)
    problems.push(`there is no argument "${name}" (${suggestOrList(name, names)})`)
  }
  const values = parameters.map(({ name, required, schema }) => {
    const fallback = schema.default && structuredClone(schema.default)
    let value = own(given, name)
    if (value === undefined) value = fallback
    if (value !== undefined) {
      const checked = conform(schema, value, { coerce, name })
      // Models write null for an argument that they mean to leave out.
      if (Result.isSuccess(checked)) value = checked.success
      else if (value === null && coerce) value = fallback
      else problems.push(checked.failure)
    }
    if (value === undefined && required) problems.push(`"${name}" is missing`)
    if (value === undefined) delete named[name]
    else named[name] = value
    return value
  })
  while (values.length > 0 && values.at(-1) === undefined) values.pop()
  return problems.length > 0 ? Result.fail(problems.join("; ")) : Result.succeed({ named, values })
}
