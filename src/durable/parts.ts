/**
 * Storing what repeats once. Any large piece of a value becomes a part, named by its digest. A long list is cut
 * into runs first, so that a conversation which grows shares all but its end with what it was before.
 */
import * as Arr from "effect/Array"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { digest } from "../platform/digest.ts"

const largeFrom = 512
const runLength = 16

const reference = /\{"\$":"part","value":"([\w-]{22})"\}/g

/** A member of a value that has been split already. */
export class Saved {
  readonly text: string

  constructor(text: string) {
    this.text = text
  }
}

/** For a series of values with members in common. One that is what it was the last time is not read again. */
export class Repeated {
  readonly #latest = new Map<string | number, readonly [member: unknown, Saved]>()
  readonly #save: (value: unknown) => string

  constructor(save: (value: unknown) => string) {
    this.#save = save
  }

  at(key: string | number, member: unknown): Saved {
    const known = this.#latest.get(key)
    if (known && Object.is(known[0], member)) return known[1]
    const saved = new Saved(this.#save(member))
    this.#latest.set(key, [member, saved])
    return saved
  }
}

/** The text of `packed`, with a reference in place of each part that was handed to `keep`. */
export const split = (packed: unknown, keep: (name: string, text: string) => void): string => {
  const shared = (text: string): string => {
    if (text.length < largeFrom) return text
    const name = digest(text)
    keep(name, text)
    return `{"$":"part","value":"${name}"}`
  }
  const joined = (items: ReadonlyArray<string>): string =>
    items.length <= runLength
      ? `[${items.join()}]`
      : `{"$":"runs","value":${joined(Arr.chunksOf(items, runLength).map((run) => shared(`[${run.join()}]`)))}}`
  const visit = (value: unknown): string => {
    if (value instanceof Saved) return value.text
    if (Array.isArray(value)) return shared(joined(value.map(visit)))
    if (!Predicate.isObject(value)) return shared(JSON.stringify(value))
    const members = Object.keys(value).flatMap((key) =>
      value[key] === undefined ? [] : `${JSON.stringify(key)}:${visit(value[key])}`,
    )
    return shared(`{${members.join()}}`)
  }
  return visit(packed)
}

export const partsIn = (text: string): Array<string> =>
  Array.from(text.matchAll(reference), ([, name = ""]) => name)

/** `parts` holds all that `text` refers to, directly or not. `rejoined` keeps their values, by name. */
export const rejoin = (
  text: string,
  parts: ReadonlyMap<string, string>,
  rejoined: Map<string, unknown>,
): unknown => {
  const partNamed = (name: string): unknown => {
    if (!rejoined.has(name)) rejoined.set(name, rejoin(parts.get(name) ?? "", parts, rejoined))
    return rejoined.get(name)
  }
  const visit = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(visit)
    if (!Predicate.isObject(value)) return value
    if (value.$ === "part") return partNamed(String(value.value))
    return value.$ === "runs" ? [visit(value.value)].flat(2) : Record.map(value, visit)
  }
  const packed: unknown = JSON.parse(text)
  return text.includes('{"$":') ? visit(packed) : packed
}
