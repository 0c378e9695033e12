/** The forms that older drafts, OpenAPI and other languages' tools write, as 2020-12 has them. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import { mapHeld } from "./json-schema.ts"

/** Python's spellings, and escapes that need none, which a Unicode pattern forbids. */
const unicodePattern = (pattern: string): string => {
  if (Result.isSuccess(Result.try(() => new RegExp(pattern, "u")))) return pattern
  const spelt: Record<string, string> = { "\\A": "^", "\\Z": "$", "\\z": "$", "(?P<": "(?<" }
  return pattern
    .replace(/^\(\?([ims]+)\)(.*)/s, "(?$1:$2)")
    .replace(/\(\?P<|\\[dws]-(?=[^[\]]*\])|\\[pPu]\{[^}]*\}|\\.|\{\d+(?:,\d*)?\}|[{}]/gsu, (token) => {
      if (/^\\[dws]-$/.test(token)) return `${token.slice(0, 2)}\\-`
      if (token.length === 1) return `\\${token}`
      return (
        spelt[token] ?? (/^\\[^a-z\d]$/isu.test(token) ? `\\u{${token.codePointAt(1)?.toString(16)}}` : token)
      )
    })
}

export const modernize = (node: unknown, key?: string | number): unknown => {
  if (Predicate.isBoolean(node) && key !== "additionalProperties") return node ? {} : { not: {} }
  if (!Predicate.isObject(node)) return node
  const { nullable, additionalItems, dependencies, ...rest } = node
  const written: Record<string, unknown> = rest
  if (Array.isArray(written.items))
    Object.assign(written, { prefixItems: written.items, items: additionalItems ?? {} })
  if (Predicate.isObject(dependencies)) {
    written.dependentRequired = Record.filter(dependencies, Array.isArray)
    written.dependentSchemas = Record.filter(dependencies, (needed) => !Array.isArray(needed))
  }
  for (const [flag, bound] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (written[flag] === true) written[flag] = written[bound]
    else if (written[flag] === false) delete written[flag]
  }
  if (Predicate.isString(written.pattern)) written.pattern = unicodePattern(written.pattern)
  if (Predicate.isObject(written.patternProperties))
    written.patternProperties = Record.mapKeys(written.patternProperties, unicodePattern)
  const schema = mapHeld(written, (held, at) => modernize(held, at.length === 1 ? at[0] : undefined))
  if (nullable !== true) return schema
  if (schema.type === undefined) {
    const { $defs, definitions, ...others } = schema
    return {
      ...(Predicate.isObject($defs) && { $defs }),
      ...(Predicate.isObject(definitions) && { definitions }),
      anyOf: [others, { type: "null" }],
    }
  }
  return {
    ...schema,
    type: [...new Set([schema.type, "null"].flat())],
    ...(Array.isArray(schema.enum) && { enum: [...schema.enum, null] }),
  }
}
