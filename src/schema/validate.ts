/** A value as its schema wants it, with defaults and mended slips; or what is wrong with it. */
import * as Predicate from "effect/Predicate"
import { assignProperty } from "effect/Record"
import * as Result from "effect/Result"
import { deepestValue, kindOf, placeOf } from "../core/data.ts"
import { Numeral, readUnsettled } from "../core/numerals.ts"
import { isPlainObject, mapPlain, type Named, own } from "../core/plain.ts"
import { suggestOrList } from "../core/suggest.ts"
import { canonicalJson, messageOf, showJson } from "../core/text.ts"
import type { JsonSchema, Parameter } from "./json-schema.ts"
import { problemsIn } from "./problems.ts"
import { type Shape, shapeOf } from "./shape.ts"

/** Lets every value through, even one that is not JSON. */
export const anything: JsonSchema = {}

export interface Leniency {
  /** Also mends the slips that `readings` lists. */
  readonly coerce?: boolean
  /** `null` for an optional field that cannot be null is that field left out. Implied by `coerce`. */
  readonly nulls?: boolean
  /** `false` leaves defaults to whoever gets the value. */
  readonly defaults?: boolean
  /** A long integer stays a bigint, for whoever gets the value as JSON. */
  readonly bigints?: boolean
  /** Leads the paths in messages. */
  readonly name?: string
}

const mostProblems = 10

/** One pass over a value. */
interface Pass extends Leniency {
  readonly path: Array<string | number>
  readonly problems: Array<string>
  size: number
  /** The value holds an instance or a bigint, which is kept as it is and checked as its JSON. */
  isData: boolean
  isPlainlyValid: boolean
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

const complain = ({ path, problems }: Pass, problem: string): void =>
  void problems.push(`${placeOf(path)} ${problem}`)

const within = (key: string | number, shape: Shape | undefined, value: unknown, pass: Pass): unknown => {
  pass.path.push(key)
  const prepared = prepare(shape, value, pass)
  pass.isPlainlyValid &&= shape?.plainlyAccepts(prepared) ?? true
  pass.path.pop()
  return prepared
}

const prepareList = (shape: Shape | undefined, list: ReadonlyArray<unknown>, pass: Pass): unknown => {
  const member = shape?.memberFor(list)
  const items = Array.from(list, (item, i) => within(i, shape?.item(i) ?? member?.item(i), item, pass))
  if (
    shape?.wantsDistinctItems &&
    pass.problems.length === 0 &&
    new Set(items.map((item) => canonicalJson(pass.isData ? item : showJson(item)))).size < items.length
  )
    complain(pass, "has an item twice")
  return items
}

const prepareObject = (shape: Shape | undefined, object: Named, pass: Pass): Named => {
  const member = shape?.members().length ? shape.memberFor(object) : undefined
  const prepared: Record<string, unknown> = {}
  for (const name of Object.keys(object)) {
    const value = object[name]
    const isLeftOut =
      value === null && (pass.nulls ?? pass.coerce) && (shape?.omitsByNull(name) || member?.omitsByNull(name))
    if (value !== undefined && !isLeftOut)
      assignProperty(prepared, name, within(name, shape?.field(name) ?? member?.field(name), value, pass))
  }
  for (const each of pass.defaults === false ? [] : [shape, member])
    for (const [name, value] of each?.defaults() ?? [])
      if (!Object.hasOwn(prepared, name)) assignProperty(prepared, name, structuredClone(value))
  return prepared
}

/** The first reading of a single value with which it fits. A list or an object may need mending within. */
const mended = (shape: Shape, value: unknown): unknown => {
  if (shape.takesTypeOf(value) || shape.fits(value)) return value
  const isWanted = (reading: unknown): boolean =>
    Array.isArray(reading) || isPlainObject(reading)
      ? [shape, ...shape.members()].some((each) => each.takesTypeOf(reading))
      : shape.fits(reading)
  return readings(value).find(isWanted) ?? value
}

/** Fills in defaults, drops `undefined` keys, settles numerals, and finds what is not JSON. */
const prepare = (shape: Shape | undefined, given: unknown, pass: Pass): unknown => {
  pass.size += Predicate.isString(given) ? 1 + (given.length >> 10) : 1
  if (pass.problems.length >= mostProblems) return given
  if (pass.path.length > deepestValue) return complain(pass, `is nested more than ${deepestValue} deep`)
  const isSingle = !Predicate.isObjectKeyword(given) || given instanceof Numeral
  const isExact = pass.bigints && Predicate.isBigInt(given)
  const found = shape && pass.coerce && isSingle && !isExact ? mended(shape, given) : given
  const value = found instanceof Numeral ? found.value : found
  if (Array.isArray(value)) return prepareList(shape, value, pass)
  if (isPlainObject(value)) return prepareObject(shape, value, pass)
  if (value === null || Predicate.isString(value) || Predicate.isBoolean(value)) return value
  const isRounded =
    Number.isInteger(value) &&
    !Number.isSafeInteger(value) &&
    shape?.hasType("integer") &&
    !shape.hasType("number")
  if (Number.isFinite(value) && !isRounded) return value
  pass.isData = false
  if (Predicate.isBigInt(value) && pass.bigints) return value
  if (
    Predicate.isBigInt(value) &&
    shape &&
    [shape, ...shape.members()].some((each) => each.hasType("string"))
  )
    return String(value)
  if (Predicate.isBigInt(value) || isRounded)
    return complain(pass, "is too long an integer to be a number; a string can hold it")
  if (!Predicate.isObject(value) || Object.prototype.toString.call(value) !== "[object Object]")
    return complain(pass, `is ${kindOf(value)}, which is not JSON`)
  prepareObject(shape, { ...value }, pass)
  return value
}

export const conform = (
  schema: JsonSchema,
  given: unknown,
  leniency: Leniency = {},
): Result.Result<unknown, string> => {
  if (schema === anything) return Result.succeed(given)
  const shape = shapeOf(schema)
  const isSingle = Predicate.isString(given) || Number.isSafeInteger(given)
  if (isSingle && shape.plainlyAccepts(given)) return Result.succeed(given)
  const name = leniency.name === undefined ? [] : [leniency.name]
  const pass: Pass = {
    path: [...name],
    problems: [],
    size: 0,
    isData: true,
    isPlainlyValid: true,
    ...leniency,
  }
  try {
    const value = prepare(shape, given, pass)
    if (pass.problems.length > 0) return Result.fail(pass.problems.join("; "))
    if (pass.isData && pass.isPlainlyValid && shape.plainlyAccepts(value)) return Result.succeed(value)
    const data: unknown = pass.isData ? value : JSON.parse(showJson(value))
    const errors = shape.errors(data, pass.size)
    return errors.length > 0
      ? Result.fail(problemsIn(errors, schema, data, name).join("; "))
      : Result.succeed(value)
  } catch (cause) {
    return Result.fail(
      `${placeOf(name)} cannot be checked against its schema: ${messageOf(cause).split("\n", 1)[0]}`,
    )
  }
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
  const values = parameters.map(({ name, required, schema, advisory }) => {
    const fallback = schema.default && structuredClone(schema.default)
    let value = own(given, name)
    if (value === undefined) value = fallback
    if (value !== undefined && (coerce || !advisory)) {
      const checked = conform(schema, value, { coerce, name, bigints: advisory === true })
      // Models write null for an argument that they mean to leave out.
      if (Result.isSuccess(checked)) value = checked.success
      else if (value === null && coerce) value = fallback
      else if (advisory) value = mapPlain(value, (part) => (part instanceof Numeral ? part.value : part))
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
