/**
 * Values that cannot be rebuilt from a record, such as instances of an application's classes. The step that gave
 * one has still finished. On a resume a stand-in takes the value's place, and the run stops only if it is needed.
 */
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Named } from "../core/plain.ts"
import { showJson } from "../core/text.ts"
import { digest } from "../platform/digest.ts"

export interface Lost {
  readonly what: string
  /** An instance's own fields, which can still be read. */
  readonly fields?: Named
  /** The names that its class gives it, which cannot. */
  readonly members?: ReadonlyArray<string>
  /** Tells instances apart that have no fields to show their state. */
  readonly json?: string
}

const membersOf = (prototype: object | null): Array<string> =>
  prototype === null || prototype === Object.prototype
    ? []
    : [...Reflect.ownKeys(prototype).map(String), ...membersOf(Object.getPrototypeOf(prototype))]

/** What an instance with only private fields lets be seen of them. */
const shownBy = (instance: object, members: ReadonlyArray<string>): string =>
  showJson(
    [() => String(instance as unknown), ...members.map((name) => () => Reflect.get(instance, name))].map(
      (read) => Result.getOrNull(Result.try(read)),
    ),
  )

export const lostFrom = (instance: object): Lost => {
  const what = `an instance of ${instance.constructor?.name || "a class"}`
  if (Redacted.isRedacted(instance))
    return { what, json: digest(showJson(Result.merge(Result.try(() => Redacted.value(instance))))) }
  // What cannot be written as JSON is a handle, such as a socket, and not data.
  const json = Result.getOrUndefined(
    Result.try(() =>
      JSON.stringify(instance, (_, member: unknown) =>
        typeof member === "bigint" ? String(member) : member,
      ),
    ),
  )
  if (json === undefined) return { what }
  const members = membersOf(Object.getPrototypeOf(instance))
  return "toJSON" in instance && !Schema.isSchema(instance.constructor)
    ? { what, json: digest(json) }
    : {
        what,
        fields: { ...instance },
        members,
        ...(json === "{}" && { json: digest(shownBy(instance, members)) }),
      }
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
