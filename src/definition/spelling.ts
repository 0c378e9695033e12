/** What goes to a program or a model as text keeps its spelling: `3.10` and `0755` are not 3.1 and 755. */
import * as Predicate from "effect/Predicate"
import type { KeyPath } from "../core/finding.ts"
import { yamlLibrary } from "../platform/libraries.ts"
import { valueAt } from "../schema/decode.ts"

const keysOf = (value: unknown): Array<string> => (Predicate.isObjectKeyword(value) ? Object.keys(value) : [])

const serverHolders = (file: unknown, at: KeyPath): Array<KeyPath> =>
  keysOf(valueAt(file, at)).flatMap((server) =>
    Array.isArray(valueAt(file, at))
      ? serverHolders(file, [...at, server])
      : ["args", "arguments", "env", "headers"].map((key) => [...at, server, key]),
  )

const textHolders = (file: unknown): Array<KeyPath> => [
  ["args"],
  ...keysOf(valueAt(file, ["shots"])).map((index) => ["shots", index]),
  ...["mcp", "mcpServers", "mcp-servers"].flatMap((key) => serverHolders(file, [key])),
]

/** Puts the text of `yaml` back in place of those numbers in `file`, which was parsed from it. */
export const restoreSpelling = (file: unknown, yaml: string): void => {
  let written: unknown
  for (const path of textHolders(file)) {
    const holder = valueAt(file, path)
    if (!Predicate.isObjectKeyword(holder)) continue
    for (const [key, value] of Object.entries(holder)) {
      if (!Predicate.isNumber(value)) continue
      written ??= yamlLibrary()
        .parseDocument(yaml, { schema: "failsafe", merge: true })
        .toJS({ maxAliasCount: -1 })
      Reflect.set(holder, key, valueAt(written, [...path, key]) ?? value)
    }
  }
}
