/** Any value as JSON data: the one conversion behind a model's tool result, an argument, a template and `--json`. */
import * as Predicate from "effect/Predicate"
import { type KeyPath, showPath } from "./finding.ts"

/** Deeper than any data that people make, and far from the end of the stack. */
export const deepestValue = 256

/** Is told what is at `path`, and gives what stands for it or throws. */
export type Unwritable = (what: string, path: KeyPath) => unknown

export const placeOf = (path: KeyPath): string =>
  path.length === 0 ? "the value" : `"${showPath(path.slice(0, 12))}${path.length > 12 ? "…" : ""}"`

const refuse: Unwritable = (what, path) => {
  throw new Error(`${placeOf(path)} is ${what}, which cannot be written as JSON`)
}

export const kindOf = (value: unknown): string => {
  if (Predicate.isNumber(value) || value === undefined) return String(value)
  return Predicate.isObjectKeyword(value) && !Predicate.isFunction(value)
    ? `an instance of ${value.constructor?.name || "a class"}`
    : `a ${typeof value}`
}

/** What an object of some class stands for; `undefined` where its state is out of reach. */
const contentOf = (value: object): unknown => {
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? undefined : value.toISOString()
  if (value instanceof Uint8Array || value instanceof DataView)
    return Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64")
  if (value instanceof ArrayBuffer) return Buffer.from(value).toString("base64")
  if (value instanceof Map)
    return value.keys().every(Predicate.isString) ? Object.fromEntries(value) : [...value]
  if (value instanceof Set || (ArrayBuffer.isView(value) && Predicate.isIterable(value))) return [...value]
  if (value instanceof RegExp || value instanceof URLSearchParams) return String(value)
  if (value instanceof Error)
    return Object.assign({ name: value.name }, value, { message: value.message, cause: value.cause })
  if ("toJSON" in value && Predicate.isFunction(value.toJSON)) return value.toJSON()
  const unboxed: unknown = value.valueOf?.()
  if (unboxed !== value && !Predicate.isObjectKeyword(unboxed)) return unboxed
  const isOrdinary =
    Object.prototype.toString.call(value) === "[object Object]" && !Predicate.isIterable(value)
  return isOrdinary && Object.keys(value).length > 0 ? { ...value } : undefined
}

/** What it gives is for `JSON.stringify`, since a long integer and -0 are their own digits in it. */
export const toData = (root: unknown, unwritable: Unwritable = refuse): unknown => {
  const path: Array<string | number> = []
  const open: Array<unknown> = []
  const member = (key: string | number, value: unknown): unknown => {
    if (typeof value === "string") return value
    path.push(key)
    const data = visit(value)
    path.pop()
    return data
  }
  const visitObject = (value: object): unknown => {
    if (Array.isArray(value)) return Array.from(value, (item, i) => member(i, item))
    const prototype: unknown = Object.getPrototypeOf(value)
    if (
      (prototype === Object.prototype || prototype === null) &&
      !Predicate.isFunction(Reflect.get(value, "toJSON"))
    )
      return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, member(key, inner)]))
    const content = contentOf(value)
    return content === undefined ? unwritable(kindOf(value), path) : visit(content)
  }
  const visit = (value: unknown): unknown => {
    if (Predicate.isNullish(value) || typeof value === "string" || typeof value === "boolean") return value
    if (typeof value === "bigint") return JSON.rawJSON(String(value))
    if (typeof value === "number" && Number.isFinite(value))
      return Object.is(value, -0) ? JSON.rawJSON("-0") : value
    if (typeof value !== "object") return unwritable(kindOf(value), path)
    if (open.includes(value)) return unwritable("an object that holds itself", path)
    if (open.length > deepestValue) return unwritable(`nested more than ${deepestValue} deep`, path)
    open.push(value)
    const data = visitObject(value)
    open.pop()
    return data
  }
  return visit(root)
}
