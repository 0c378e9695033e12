/** The `args` that a script is handed. */
import type { Arguments } from "../call.ts"

/** The first parameter of a script's function: its arguments by name, which can also be destructured in order. */
export type ActionArgs<Declared extends object = Record<string, unknown>> = Readonly<Declared> &
  Iterable<unknown>

/** An array that also carries the names, or an object that can also be iterated. */
export const scriptArguments = ({ shape, named, values }: Arguments): unknown => {
  if (shape !== "list") {
    return Object.defineProperty({ ...named }, Symbol.iterator, { value: () => values[Symbol.iterator]() })
  }
  const list = [...values]
  for (const [name, value] of Object.entries(named)) {
    if (name !== "length") Object.defineProperty(list, name, { value, writable: true, configurable: true })
  }
  return list
}
