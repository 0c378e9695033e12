/** Plain data: arrays, and objects of no class. */
import { identity } from "effect/Function"
import * as Predicate from "effect/Predicate"

export type Named = Readonly<Record<string, unknown>>

export const own = (record: Named, name: string): unknown =>
  Object.hasOwn(record, name) ? record[name] : undefined

export const isPlainObject = (value: unknown): value is Named =>
  Predicate.isObject(value) && Object.getPrototypeOf(value) === Object.prototype

/** A copy of the plain data in `root`, with each value put through `replace` first. Cycles are kept. */
export const mapPlain = (root: unknown, replace: (value: unknown) => unknown = identity): unknown => {
  const copies = new Map<unknown, object>()
  const visit = (given: unknown): unknown => {
    const value = replace(given)
    if (value !== given || !(Array.isArray(value) || isPlainObject(value))) return value
    const known = copies.get(value)
    if (known) return known
    const copy = Array.isArray(value) ? value.slice() : { ...value }
    copies.set(value, copy)
    for (const [key, member] of Object.entries(copy))
      if (Predicate.isObjectKeyword(member)) Reflect.set(copy, key, visit(member))
    return copy
  }
  return visit(root)
}
