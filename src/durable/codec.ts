/** Values as JSON that reads back as the same value. What would come back as something else is refused. */
import * as Predicate from "effect/Predicate"

const tagged = (type: string, value?: unknown): unknown => ({ $: type, value })

const pack = (value: unknown): unknown => {
  if (value === null || typeof value === "string" || typeof value === "boolean") return value
  if (typeof value === "number")
    return Number.isFinite(value) && !Object.is(value, -0)
      ? value
      : tagged("number", Object.is(value, -0) ? "-0" : String(value))
  if (value === undefined) return tagged("undefined")
  if (typeof value === "bigint") return tagged("bigint", String(value))
  const prototype: unknown = Object.getPrototypeOf(value)
  if (Array.isArray(value) && prototype === Array.prototype && Object.keys(value).length === value.length)
    return value.map(pack)
  if (Predicate.isObject(value) && (prototype === Object.prototype || prototype === null)) {
    const entries = Object.entries(value).map(([key, member]) => [key, pack(member)])
    if (
      Object.getOwnPropertySymbols(value).some((key) =>
        Object.prototype.propertyIsEnumerable.call(value, key),
      )
    )
      throw new TypeError("a symbol key")
    return prototype === null
      ? tagged("bare", entries)
      : Object.hasOwn(value, "$")
        ? tagged("object", entries)
        : Object.fromEntries(entries)
  }
  if (value instanceof Date && prototype === Date.prototype) return tagged("Date", pack(value.getTime()))
  if (value instanceof Map && prototype === Map.prototype) return tagged("Map", pack([...value]))
  if (value instanceof Set && prototype === Set.prototype) return tagged("Set", pack([...value]))
  if (value instanceof Uint8Array && (prototype === Uint8Array.prototype || prototype === Buffer.prototype)) {
    return tagged(Buffer.isBuffer(value) ? "Buffer" : "Uint8Array", Buffer.from(value).toString("base64"))
  }
  throw new TypeError("not plain data")
}

const pairs = (value: unknown): Array<[string, unknown]> => (Array.isArray(value) ? value : [])

const revivers: Record<string, (value: unknown) => unknown> = {
  undefined: () => undefined,
  number: Number,
  bigint: (value) => BigInt(String(value)),
  object: (value) => Object.fromEntries(pairs(value)),
  bare: (value) => Object.setPrototypeOf(Object.fromEntries(pairs(value)), null),
  Date: (value) => new Date(Number(value)),
  Map: (value) => new Map(pairs(value)),
  Set: (value) => new Set(pairs(value)),
  Buffer: (value) => Buffer.from(String(value), "base64"),
  Uint8Array: (value) => new Uint8Array(Buffer.from(String(value), "base64")),
}

const unpack = (value: unknown): unknown => {
  if (Array.isArray(value)) return value.map(unpack)
  if (!Predicate.isObject(value)) return value
  if (Predicate.isString(value.$)) return revivers[value.$]?.(unpack(value.value))
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, unpack(member)]))
}

/** `undefined` for a value that holds a function, an instance of a class, or a cycle. */
export const encode = (value: unknown): string | undefined => {
  try {
    return JSON.stringify(pack(value))
  } catch {
    return undefined
  }
}

/** `A` is the type that was encoded: the stores hold nothing but our own writing. */
export const decode = <A = unknown>(text: string): A => unpack(JSON.parse(text)) as A
