/** A value as its schema wants it, with defaults and mended slips; or what is wrong with it. */
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { deepestValue, kindOf, placeOf } from "../core/data.ts"
import { Numeral, readUnsettled } from "../core/numerals.ts"
import { isPlainObject, type Named, own } from "../core/plain.ts"
import { suggestOrList } from "../core/suggest.ts"
import { canonicalJson, showJson } from "../core/text.ts"
import { compileFault, problemsWith } from "./check.ts"
import { folded, type JsonSchema, type Parameter } from "./json-schema.ts"

/** Lets every value through, even one that is not JSON. */
export const anything: JsonSchema = {}

export interface Leniency {
  /** Also mends the slips that `readings` lists. */
  readonly coerce?: boolean
  /** `null` for an optional field that cannot be null is that field left out. Implied by `coerce`. */
  readonly nulls?: boolean
  /** `false` leaves defaults to whoever gets the value. */
  readonly defaults?: boolean
  /** Leads the paths in messages. */
  readonly name?: string
}

const mostProblems = 10

/** One pass over a value. */
interface Pass extends Leniency {
  readonly path: Array<string | number>
  readonly problems: Array<string>
  size: number
  /** The value holds an instance, which is kept as it is and checked by its fields. */
  hasInstances: boolean
}

/** The other readings of a value that lose nothing: `"3"` as 3, 3 as `"3"`, one item as a list. */
const readings = (value: unknown): Array<unknown> => {
  if (value instanceof Numeral) return [value.digits, [value]]
  if (Predicate.isNumber(value))
    return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? [String(value), [value]] : []
  if (Predicate.isBoolean(value) || Predicate.isBigInt(value)) return [String(value), [value]]
  if (!Predicate.isString(value)) return []
  const parsed = Result.getOrUndefined(
    readUnsettled(/^(true|false)$/i.test(value) ? value.toLowerCase() : value),
  )
  if (parsed === undefined || Predicate.isString(parsed)) return [[value]]
  return Array.isArray(parsed) ? [parsed] : [parsed, [value]]
}

const views = memoize((schema: JsonSchema) => {
  const {
    type,
    items,
    prefixItems,
    properties,
    required = [],
    additionalProperties: rest,
    anyOf,
    oneOf,
  } = folded(schema)
  const fields = new Map(Object.entries(properties ?? {}))
  return {
    /** It says no more than that a value is of this one type. */
    plainType: Object.keys(schema).every((key) => /^(type|description|title|default)$/.test(key))
      ? type
      : undefined,
    types: [type ?? []].flat(),
    itemAt: (i: number) => prefixItems?.[i] ?? items ?? anything,
    fields,
    others: Predicate.isObject(rest) && !schema.patternProperties ? rest : anything,
    required,
    members: anyOf ?? oneOf ?? [],
    defaults: [...fields].filter(
      ([, field]) => field.default !== undefined && fitsPart(field, field.default),
    ),
  }
})

/** A part with a `$ref` in it cannot be checked on its own. */
const isCheckable = memoize(
  (schema: JsonSchema) =>
    !/"\$(ref|dynamicRef)"/.test(JSON.stringify(schema)) || compileFault(schema) === undefined,
)
const fitsPart = (schema: JsonSchema, value: unknown): boolean =>
  isCheckable(schema) && Result.isSuccess(conform(schema, value))

const complain = ({ path, problems }: Pass, problem: string): void =>
  void problems.push(`${placeOf(path)} ${problem}`)

const within = (key: string | number, schema: JsonSchema, value: unknown, pass: Pass): unknown => {
  pass.path.push(key)
  const prepared = prepare(schema, value, pass)
  pass.path.pop()
  return prepared
}

const prepareList = (schema: JsonSchema, list: ReadonlyArray<unknown>, pass: Pass): unknown => {
  const { itemAt } = views(schema)
  const items = Array.from(list, (item, i) => within(i, itemAt(i), item, pass))
  if (
    schema.uniqueItems &&
    pass.problems.length === 0 &&
    new Set(items.map(canonicalJson)).size < items.length
  )
    complain(pass, "has an item twice")
  return items
}

const prepareObject = (schema: JsonSchema, object: Named, pass: Pass): Named => {
  const { fields, others, required, defaults } = views(schema)
  const entries: Array<[string, unknown]> = []
  for (const name of Object.keys(object)) {
    const [member, field] = [object[name], fields.get(name)]
    const isLeftOut =
      member === undefined ||
      (member === null &&
        (pass.nulls ?? pass.coerce) &&
        field &&
        !required.includes(name) &&
        isCheckable(field) &&
        !fitsPart(field, null))
    if (!isLeftOut) entries.push([name, within(name, field ?? others, member, pass)])
  }
  for (const [name, field] of pass.defaults === false ? [] : defaults)
    if (!entries.some(([given]) => given === name)) entries.push([name, structuredClone(field.default)])
  return Object.fromEntries(entries)
}

/** The first of a union's members, or of a value's readings, with which it fits. */
const mended = (schema: JsonSchema, value: unknown, { coerce = false, nulls }: Pass): unknown => {
  if (!isCheckable(schema) || fitsPart(schema, value)) return value
  const attempts = [
    ...views(schema).members.map((member) => [member, value, { coerce, nulls, defaults: false }] as const),
    ...(coerce ? readings(value) : []).map(
      (reading) => [schema, reading, { coerce: Array.isArray(reading) || isPlainObject(reading) }] as const,
    ),
  ]
  for (const [member, reading, leniency] of attempts) {
    const result = Result.getOrUndefined(conform(member, reading, leniency))
    if (result !== undefined && fitsPart(schema, result)) return result
  }
  return value
}

/** Fills in defaults, drops `undefined` keys, settles numerals, and finds what is not JSON. */
const prepare = (schema: JsonSchema, given: unknown, pass: Pass): unknown => {
  const { plainType, types, members } = views(schema)
  pass.size += Predicate.isString(given) ? 1 + (given.length >> 10) : 1
  if (pass.problems.length >= mostProblems) return given
  if (pass.path.length > deepestValue) return complain(pass, `is nested more than ${deepestValue} deep`)
  const isContainer = Array.isArray(given) || isPlainObject(given)
  const mayBeMended = isContainer
    ? members.length > 0 && (pass.coerce || pass.nulls)
    : pass.coerce && schema !== anything && typeof given !== plainType
  const found = mayBeMended ? mended(schema, given, pass) : given
  const value = found instanceof Numeral ? found.value : found
  if (Array.isArray(value)) return prepareList(schema, value, pass)
  if (isPlainObject(value)) return prepareObject(schema, value, pass)
  if (value === null || Predicate.isString(value) || Predicate.isBoolean(value)) return value
  if (
    Predicate.isBigInt(value) &&
    (types.includes("string") || members.some(({ type }) => type === "string"))
  )
    return String(value)
  const isRounded =
    types.includes("integer") &&
    !types.includes("number") &&
    Number.isInteger(value) &&
    !Number.isSafeInteger(value)
  if (Predicate.isBigInt(value) || isRounded)
    return complain(pass, "is too long an integer to be a number; a string can hold it")
  if (Number.isFinite(value)) return value
  if (!Predicate.isObject(value) || Object.prototype.toString.call(value) !== "[object Object]")
    return complain(pass, `is ${kindOf(value)}, which is not JSON`)
  pass.hasInstances = true
  prepareObject(schema, { ...value }, pass)
  return value
}

export const conform = (
  schema: JsonSchema,
  given: unknown,
  leniency: Leniency = {},
): Result.Result<unknown, string> => {
  const { plainType } = views(schema)
  // The commonest case, which then needs no validator loaded.
  if (
    typeof given === plainType &&
    plainType !== "object" &&
    (plainType !== "number" || Number.isFinite(given))
  )
    return Result.succeed(given)
  if (schema === anything) return Result.succeed(given)
  const name = leniency.name === undefined ? [] : [leniency.name]
  const pass: Pass = { path: [...name], problems: [], size: 0, hasInstances: false, ...leniency }
  const value = prepare(schema, given, pass)
  const data = (): unknown => (pass.hasInstances ? JSON.parse(showJson(value)) : value)
  const problems = pass.problems.length > 0 ? pass.problems : problemsWith(schema, data(), pass.size, name)
  return problems.length > 0 ? Result.fail(problems.slice(0, mostProblems).join("; ")) : Result.succeed(value)
}

/** A process or a model can only write text: it is the value where the schema takes it, and JSON otherwise. */
export const conformText = (schema: JsonSchema, text: string): Result.Result<unknown, string> => {
  const asIs = conform(schema, text)
  if (schema.type === "string" && Result.isSuccess(asIs)) return asIs
  const parsed = Result.mapError(readUnsettled(text), (why) => `it is not JSON (${why})`)
  const checked = Result.flatMap(parsed, (value) => conform(schema, value, { nulls: true }))
  const meantAsText =
    Result.isFailure(parsed) ||
    !Predicate.isObjectKeyword(parsed.success) ||
    parsed.success instanceof Numeral
  return Result.isFailure(checked) && ((Result.isSuccess(asIs) && meantAsText) || schema.type === "string")
    ? asIs
    : checked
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
