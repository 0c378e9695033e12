/** Reads a JSON Schema as people write it. What comes out is of 2020-12, and can be enforced. */
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Struct from "effect/Struct"
import { error, type Finding, type KeyPath, warning } from "../core/finding.ts"
import { compileFault } from "./check.ts"
import { decoder, ignoredKey, valueAt } from "./decode.ts"
import { modernize } from "./dialects.ts"
import { inlineReferences } from "./inline.ts"
import { JsonSchema, mapHeld, TypeName } from "./json-schema.ts"
import { conform } from "./validate.ts"

const decode = decoder(JsonSchema, {
  lenient: ["description"],
  unknownKey: (key, at, fix) =>
    key.startsWith("$recursive")
      ? error("unsupported-schema", at, `the keyword "${key}" cannot be checked`, 'write "$ref"')
      : ignoredKey(key, at, fix ?? 'the fields of an object go under "properties"'),
})

const typeAliases = new Map<string, TypeName>([
  ...TypeName.literals.map((name) => [name, name] as const),
  ["str", "string"],
  ["text", "string"],
  ["int", "integer"],
  ["float", "number"],
  ["bool", "boolean"],
  ["list", "array"],
  ["dict", "object"],
])

/** Keywords whose schemas add to their owner's, and so have its type. */
const conditions = new Set<unknown>(["if", "then", "else", "not", "dependentSchemas"])

/** Moves `required: true` from a property to its object. With `implying`, `properties` and `items` imply a type. */
const expandShorthand = (
  node: unknown,
  at: KeyPath,
  implying: boolean,
  findings: Array<Finding>,
): unknown => {
  if (!Predicate.isObject(node)) return node
  const schema = mapHeld(
    Record.filter(node, (_, key) => !key.startsWith("x-")),
    (held, way) => expandShorthand(held, [...at, ...way], implying && !conditions.has(way[0]), findings),
  )
  const alias = Predicate.isString(schema.type) ? typeAliases.get(schema.type.toLowerCase()) : undefined
  if (alias !== undefined && alias !== schema.type) {
    findings.push(
      warning("odd-value", [...at, "type"], `this type is read as "${alias}"`, `write "${alias}"`),
    )
    schema.type = alias
  }
  if (Predicate.isBoolean(schema.required)) delete schema.required
  const { properties } = node
  if (Predicate.isObject(properties)) {
    const flagged = Object.keys(properties).filter((name) => valueAt(properties, [name, "required"]) === true)
    if (flagged.length > 0) schema.required = [...new Set([schema.required ?? [], flagged].flat())]
    if (implying) schema.type ??= "object"
  }
  if (implying && schema.items !== undefined) schema.type ??= "array"
  return schema
}

/** Most arguments have just a type and a description, which are not worth the full reading. */
const isSimple = (
  raw: unknown,
): raw is Pick<JsonSchema, "type" | "description"> & { readonly required?: boolean } =>
  Predicate.isObject(raw) &&
  Object.entries(raw).every(([key, value]) =>
    key === "type"
      ? typeAliases.get(String(value)) === value
      : typeof value === { description: "string", required: "boolean" }[key],
  )

export const readJsonSchema = (raw: unknown, at: KeyPath, findings: Array<Finding>): JsonSchema => {
  if (isSimple(raw)) return Struct.omit(raw, ["required"])
  // One that names its draft means just what the standard says.
  const written = modernize(expandShorthand(raw, at, !Predicate.hasProperty(raw, "$schema"), findings))
  const schema = inlineReferences(decode(written, findings, at) ?? {}) as JsonSchema
  if (Object.keys(schema).every((key) => key === "type" || key === "description")) return schema
  const fault = compileFault(schema)
  if (fault !== undefined) {
    findings.push(error("unsupported-schema", [...at, ...fault.at], fault.message))
    return {}
  }
  if (schema.default === undefined) return schema
  const { default: fallback, ...rest } = schema
  const fitted = conform(schema, fallback, { coerce: true })
  if (fitted._tag === "Success") return { ...rest, default: fitted.success }
  findings.push(warning("odd-value", [...at, "default"], `the default is ignored: ${fitted.failure}`))
  return rest
}

/** A schema that a server has published. What cannot be enforced of it is left to that server. */
export const enforceable: (published: JsonSchema) => JsonSchema = memoize((published: JsonSchema) => {
  const schema = inlineReferences(decode(modernize(published), []) ?? {}) as JsonSchema
  return compileFault(schema) === undefined ? schema : {}
})
