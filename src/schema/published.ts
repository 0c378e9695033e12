/** The JSON Schema that a library gives of a schema in code. The library validates; this only describes. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { isPlainObject, type Named } from "../core/plain.ts"
import { type JsonSchema, mapHeld, type Parameter } from "./json-schema.ts"
import { enforceable } from "./read.ts"
import { type Shape, shapeOf } from "./shape.ts"

const isNonFinite = (member: unknown): boolean =>
  Predicate.isObject(member) && Array.isArray(member.enum) && member.enum.includes("-Infinity")

const tidied = (node: unknown, vendor: string): unknown => {
  if (!Predicate.isObject(node)) return node
  // The library fills in its own defaults, which may be computed at each call.
  const { default: _, ...schema } = mapHeld(node, (held) => tidied(held, vendor))
  if (schema.$ref === "#") schema.$ref = "#/$defs/Root"
  if (Result.isFailure(Result.try(() => RegExp(String(node.pattern), "u")))) delete schema.pattern
  if (vendor !== "effect") return schema
  // Effect ignores the fields that a struct does not name, and writes a number that is not finite as text.
  if (schema.additionalProperties === false) delete schema.additionalProperties
  const { anyOf, ...others } = schema
  const [number, words, ...more] = Array.isArray(anyOf) ? anyOf : []
  if (isNonFinite(words) && more.length === 0) return { ...number, ...others }
  // A struct with no fields.
  return JSON.stringify(schema.not) === '{"type":"null"}' ? { type: "object", properties: {} } : schema
}

export const fromLibrary = (published: Named, vendor: string): JsonSchema => {
  const { $schema: _, $defs, ...root } = tidied(published, vendor) as JsonSchema
  const isRecursive = JSON.stringify(published).includes('"$ref":"#"')
  const definitions = { ...$defs, ...(isRecursive && { Root: root }) }
  return enforceable(Object.keys(definitions).length > 0 ? { ...root, $defs: definitions } : root)
}

/** An object's fields, as arguments. Throws for any other schema. */
export const parametersOf = ({ type, properties, required = [], $defs }: JsonSchema): Array<Parameter> => {
  if (type !== "object" || properties === undefined)
    throw new Error("it must describe one object with named fields, which are the arguments")
  return Object.entries(properties).map(([name, schema]) => ({
    name,
    required: required.includes(name),
    schema: $defs && JSON.stringify(schema).includes('"$ref"') ? { ...schema, $defs } : schema,
    advisory: true,
  }))
}

const pruned = (shape: Shape | undefined, value: unknown): unknown => {
  if (shape === undefined || !Predicate.isObjectKeyword(value)) return value
  const meant = shape.memberFor(value) ?? shape
  if (Array.isArray(value)) return value.map((item, i) => pruned(meant.item(i), item))
  if (!isPlainObject(value) && !meant.hasType("object")) return value
  // A class may give a field by a getter.
  const names = new Set([...Object.keys(value), ...meant.fieldNames.filter((name) => name in value)])
  const listed = [...names].filter((name) => !meant.leavesOut(name))
  return Object.fromEntries(listed.map((name) => [name, pruned(meant.field(name), Reflect.get(value, name))]))
}

/** What a schema would strip from a value must not reach a model or a record either. */
export const withoutUnlisted = (schema: JsonSchema, value: unknown): unknown => pruned(shapeOf(schema), value)
