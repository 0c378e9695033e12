/**
 * Values that cannot be rebuilt from a record, such as instances of an application's classes. The step that gave
 * one has still finished. On a resume a stand-in takes the value's place, and the run stops only if it is needed.
 */
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Named } from "../core/plain.ts"
import { asText } from "../core/text.ts"
import { digest } from "../platform/digest.ts"

export interface Lost {
  readonly what: string
  /** An instance's own fields, which can still be read. */
  readonly fields?: Named
  /** The names that its class gives it, which cannot. */
  readonly members?: ReadonlyArray<string>
  /** Tells instances apart that show their state only as JSON. */
  readonly json?: string
}

const membersOf = (prototype: object | null): Array<string> =>
  prototype === null || prototype === Object.prototype
    ? []
    : [...Reflect.ownKeys(prototype).map(String), ...membersOf(Object.getPrototypeOf(prototype))]

export const lostFrom = (instance: object): Lost => {
  const what = `an instance of ${instance.constructor?.name || "a class"}`
  // What cannot be written as JSON is a handle, such as a socket, and not data.
  const json = Result.getOrUndefined(Result.try(() => asText(instance)))
  if (json === undefined) return { what }
  return "toJSON" in instance && !Schema.isSchema(instance.constructor)
    ? { what, json: digest(json) }
    : { what, fields: { ...instance }, members: membersOf(Object.getPrototypeOf(instance)) }
}

const standIns = new WeakMap<object, Lost>()

export const lostBehind = (value: object): Lost | undefined => standIns.get(value)

/** `needed` is called when more is asked of it than the record holds, and must throw. */
export const standInFor = (lost: Lost, needed: () => never): object => {
  const { fields, members = [] } = lost
  const read = (key: string | symbol): Named =>
    // Promises and Effects ask these of every value that passes through them.
    key === "then" ||
    key === "_tag" ||
    String(key).startsWith("~effect") ||
    (fields && !members.includes(String(key)))
      ? (fields ?? {})
      : needed()
  const standIn = new Proxy(fields ?? {}, {
    get: (_, key) => Reflect.get(read(key), key),
    has: (_, key) => Reflect.has(read(key), key),
    ownKeys: () => Reflect.ownKeys(fields ?? needed()),
    getPrototypeOf: needed,
  })
  standIns.set(standIn, lost)
  return standIn
}
