/**
 * Values as JSON that reads back as the same value. What JSON lacks is written as `{ $: type, value }`. Stored
 * keys are digests of this form, so the format's version fixes it.
 */
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import { InferenceResult, isInferenceResult } from "../core/result.ts"
import { messageOf } from "../core/text.ts"
import type { Secrets } from "../discovery/secrets.ts"
import { errorAsData, errorFromData } from "./error-codec.ts"
import { type Lost, lostBehind, lostFrom } from "./lost.ts"
import { Saved } from "./parts.ts"

export interface Packing {
  /** An API key is stored as the name of its backend. */
  readonly keys: ReturnType<Secrets["keys"]>
  /** For digests, in which the order of an object's keys must not count. */
  readonly sorted?: boolean
}

export interface Unpacking {
  readonly keys: Packing["keys"]
  /** Gives what stands in for a value that cannot be rebuilt. */
  readonly standIn: (lost: Lost) => unknown
  /** With this, no key is put back, and each text is masked. */
  readonly redact?: Secrets["redact"]
}

const tagged = (type: string, value?: unknown): unknown => ({ $: type, value })

const byteViews = [
  Uint8Array,
  Int8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
]

const packText = (text: string, { keys }: Packing): unknown => {
  const [backend, key] = keys.find(([, candidate]) => text.includes(candidate)) ?? []
  return key === undefined
    ? text
    : tagged("key", [backend, ...text.split(key).map((piece) => packText(piece, { keys }))])
}

export const pack = (root: unknown, how: Packing): unknown => {
  const open = new Set<unknown>()
  const entriesOf = (object: object): Array<[string, unknown]> => {
    const entries = Object.entries(object)
    if (how.sorted) entries.sort(([a], [b]) => (a < b ? -1 : 1))
    for (const entry of entries) entry[1] = visit(entry[1])
    return entries
  }
  const bytes = (type: string, buffer: Buffer): unknown =>
    how.keys.some(([, key]) => buffer.includes(key))
      ? tagged(type, [packText(buffer.toString("latin1"), how)])
      : tagged(type, buffer.toString("base64"))

  const visitObject = (value: object): unknown => {
    const prototype: unknown = Object.getPrototypeOf(value)
    if (Array.isArray(value) && prototype === Array.prototype)
      return Object.keys(value).length === value.length
        ? value.map(visit)
        : tagged("array", [value.length, entriesOf(value)])
    if (prototype === null) return tagged("bare", entriesOf(value))
    if (prototype === Object.prototype) {
      const entries = entriesOf(value)
      const awkward = entries.some(([name]) => name === "$" || packText(name, how) !== name)
      return awkward
        ? tagged(
            "object",
            entries.map(([name, member]) => [packText(name, how), member]),
          )
        : Object.fromEntries(entries)
    }
    if (value instanceof Saved) return value
    if (isInferenceResult(value)) return tagged("InferenceResult", Object.fromEntries(entriesOf(value)))
    if (value instanceof Date && prototype === Date.prototype) return tagged("Date", visit(value.getTime()))
    if (value instanceof Map && prototype === Map.prototype) return tagged("Map", visit([...value]))
    if (value instanceof Set && prototype === Set.prototype) return tagged("Set", visit([...value]))
    if (value instanceof URL) return tagged("URL", visit(value.href))
    if (value instanceof URLSearchParams) return tagged("URLSearchParams", visit([...value]))
    if (value instanceof RegExp) return tagged("RegExp", visit([value.source, value.flags]))
    if (Option.isOption(value)) return tagged("Option", visit(Option.toArray(value)))
    if (value instanceof ArrayBuffer) return bytes("ArrayBuffer", Buffer.from(value))
    const view = Buffer.isBuffer(value) ? Buffer : byteViews.find((type) => prototype === type.prototype)
    if (view && ArrayBuffer.isView(value))
      return bytes(view.name, Buffer.from(value.buffer, value.byteOffset, value.byteLength))
    if (value instanceof Error) return tagged("Error", visit(errorAsData(value)))
    return tagged("lost", visit(lostFrom(value)))
  }

  const visit = (value: unknown): unknown => {
    if (typeof value === "string") return packText(value, how)
    if (value === null || typeof value === "boolean") return value
    if (typeof value === "number")
      return Number.isFinite(value) && !Object.is(value, -0)
        ? value
        : tagged("number", Object.is(value, -0) ? "-0" : String(value))
    if (value === undefined) return tagged("undefined")
    if (typeof value === "bigint") return tagged("bigint", String(value))
    if (typeof value !== "object") return tagged("lost", { what: `a ${typeof value}` })
    if (open.has(value)) return tagged("lost", { what: "an object that holds itself" })
    open.add(value)
    const lost = lostBehind(value)
    const packed = lost ? tagged("lost", visit(lost)) : visitObject(value)
    open.delete(value)
    return packed
  }

  try {
    return visit(root)
  } catch (cause) {
    return tagged("lost", { what: `a value that could not be read (${messageOf(cause)})` })
  }
}

const list = <Item = unknown>(value: unknown): Array<Item> => (Array.isArray(value) ? value : [])
const pairs = list<[string, unknown]>
const bufferOf = (value: unknown): Buffer =>
  Array.isArray(value) ? Buffer.from(String(value[0]), "latin1") : Buffer.from(String(value), "base64")
const arrayBufferOf = (value: unknown): ArrayBuffer => new Uint8Array(bufferOf(value)).buffer

const revivers: Record<string, (value: unknown, how: Unpacking) => unknown> = {
  undefined: () => undefined,
  number: (value) => Number(value),
  bigint: (value) => BigInt(String(value)),
  object: (value) => Object.fromEntries(pairs(value)),
  bare: (value) => Object.setPrototypeOf(Object.fromEntries(pairs(value)), null),
  array: (value) => Object.assign([], { length: list(value)[0] }, Object.fromEntries(pairs(list(value)[1]))),
  Date: (value) => new Date(Number(value)),
  Map: (value) => new Map(pairs(value)),
  Set: (value) => new Set(list(value)),
  URL: (value) => new URL(String(value)),
  URLSearchParams: (value) => new URLSearchParams(list<[string, string]>(value)),
  RegExp: (value) => new RegExp(String(list(value)[0]), String(list(value)[1])),
  Option: (value) => Option.fromIterable(list(value)),
  Buffer: bufferOf,
  ArrayBuffer: arrayBufferOf,
  ...Object.fromEntries(
    byteViews.map((View) => [View.name, (value: unknown) => Reflect.construct(View, [arrayBufferOf(value)])]),
  ),
  Error: (value) => errorFromData(list(value)),
  InferenceResult: (value) => new InferenceResult(value as InferenceResult),
  lost: (value, { standIn }) => standIn(value as Lost),
  key: (value, { keys, standIn, redact }) => {
    const [backend, ...pieces] = list<string>(value)
    if (redact) return pieces.join("<redacted>")
    const [, key] = keys.find(([name]) => name === backend) ?? []
    return key === undefined
      ? standIn({ what: `the key of the backend "${backend}", which is not set` })
      : pieces.join(key)
  },
}

export const unpack = (packed: unknown, how: Unpacking): unknown => {
  if (Array.isArray(packed)) return packed.map((item) => unpack(item, how))
  if (!Predicate.isObject(packed))
    return how.redact && Predicate.isString(packed) ? how.redact(packed) : packed
  if (!Predicate.isString(packed.$)) return Record.map(packed, (member) => unpack(member, how))
  const revive = revivers[packed.$]
  if (revive === undefined) throw new Error(`no type is named "${packed.$}"`)
  return revive(unpack(packed.value, how), how)
}

/** What cannot be rebuilt is its fields, or else is named in its place. */
export const unpackForPeople = (packed: unknown, { redact }: Secrets): unknown =>
  unpack(packed, { keys: [], redact, standIn: ({ what, fields }) => fields ?? `<${what}>` })

export const encode = (value: unknown, { keys }: Secrets): string =>
  JSON.stringify(pack(value, { keys: keys() }))

/** Fails with what cannot be rebuilt, or with what is wrong with the text. */
export const decode = (text: string, { keys }: Secrets): Result.Result<unknown, string> => {
  const standIn = ({ what }: Lost): never => {
    throw new Error(`it holds ${what}`)
  }
  return Result.try({ try: () => unpack(JSON.parse(text), { keys: keys(), standIn }), catch: messageOf })
}
