/** The JSON Schema keywords that files may use for arguments and outputs. Each is enforced, or is a label. They are those of 2020-12. */
import * as JsonPointer from "effect/JsonPointer"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import type { KeyPath } from "../core/finding.ts"
import type { Named } from "../core/plain.ts"
import { Strings } from "./decode.ts"

export const TypeName = Schema.Literals(["string", "number", "integer", "boolean", "array", "object", "null"])
export type TypeName = typeof TypeName.Type
export type Primitive = string | number | boolean | null

const { optionalKey } = Schema

const each = <const Key extends string, S extends Schema.Top>(
  keys: ReadonlyArray<Key>,
  schema: S,
): Record<Key, Schema.optionalKey<S>> =>
  Record.fromIterableWith(keys, (key) => [key, optionalKey(schema)]) as Record<Key, Schema.optionalKey<S>>

/** The keywords that hold a schema, a list of schemas, and schemas by name. */
export const holders = {
  one: [
    "items",
    "contains",
    "propertyNames",
    "not",
    "if",
    "then",
    "else",
    "unevaluatedItems",
    "unevaluatedProperties",
  ],
  list: ["anyOf", "oneOf", "allOf", "prefixItems"],
  named: ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"],
} as const
type Holder<Kind extends keyof typeof holders> = (typeof holders)[Kind][number]

const flatKeywords = {
  type: optionalKey(Schema.Union([TypeName, Schema.Array(TypeName)])),
  description: optionalKey(Schema.String),
  title: optionalKey(Schema.String),
  format: optionalKey(Schema.String),
  examples: optionalKey(Schema.Array(Schema.Unknown)),
  default: optionalKey(Schema.Unknown),
  enum: optionalKey(Schema.Array(Schema.Json)),
  const: optionalKey(Schema.Json),
  required: optionalKey(Strings),
  minimum: optionalKey(Schema.Finite),
  maximum: optionalKey(Schema.Finite),
  exclusiveMinimum: optionalKey(Schema.Finite),
  exclusiveMaximum: optionalKey(Schema.Finite),
  multipleOf: optionalKey(Schema.Finite),
  minLength: optionalKey(Schema.Natural),
  maxLength: optionalKey(Schema.Natural),
  pattern: optionalKey(Schema.String),
  minItems: optionalKey(Schema.Natural),
  maxItems: optionalKey(Schema.Natural),
  uniqueItems: optionalKey(Schema.Boolean),
  minProperties: optionalKey(Schema.Natural),
  maxProperties: optionalKey(Schema.Natural),
  minContains: optionalKey(Schema.Natural),
  maxContains: optionalKey(Schema.Natural),
  dependentRequired: optionalKey(Schema.Record(Schema.String, Strings)),
  ...each(["$schema", "$id", "$ref", "$anchor", "$dynamicRef", "$dynamicAnchor", "$comment"], Schema.String),
  ...each(
    [
      "deprecated",
      "readOnly",
      "writeOnly",
      "discriminator",
      "contentEncoding",
      "contentMediaType",
      "contentSchema",
    ],
    Schema.Unknown,
  ),
}

export type JsonSchema = Schema.Struct.Type<typeof flatKeywords> & {
  readonly [Key in Holder<"one">]?: JsonSchema
} & {
  readonly [Key in Holder<"list">]?: ReadonlyArray<JsonSchema>
} & { readonly [Key in Holder<"named">]?: { readonly [name: string]: JsonSchema } } & {
  readonly additionalProperties?: boolean | JsonSchema
}

/** All the keywords, with `nested` wherever a schema holds another. */
export const keywordsWith = <S extends Schema.Top>(nested: S) => ({
  ...flatKeywords,
  ...each(holders.one, nested),
  ...each(holders.list, Schema.Array(nested)),
  ...each(holders.named, Schema.Record(Schema.String, nested)),
  additionalProperties: optionalKey(Schema.Union([Schema.Boolean, nested])),
})

export const JsonSchema: Schema.Codec<JsonSchema> = Schema.Struct(
  keywordsWith(Schema.suspend(() => JsonSchema)),
)

/** A named argument or variable. */
export interface Parameter {
  readonly name: string
  readonly required: boolean
  readonly schema: JsonSchema
  /** A schema in code has the last word, so this one only mends slips. */
  readonly advisory?: boolean | undefined
}

/** A copy in which `visit` has remade each schema that this one holds. */
export const mapHeld = (
  schema: Named,
  visit: (held: unknown, at: KeyPath) => unknown,
): Record<string, unknown> => {
  const copy: Record<string, unknown> = { ...schema }
  for (const key of [...holders.one, ...holders.list, "additionalProperties"]) {
    const held = schema[key]
    if (Array.isArray(held)) copy[key] = held.map((member, i) => visit(member, [key, i]))
    else if (held !== undefined) copy[key] = visit(held, [key])
  }
  for (const key of holders.named) {
    const held = schema[key]
    if (Predicate.isObject(held))
      copy[key] = Object.fromEntries(
        Object.entries(held).map(([name, member]) => [name, visit(member, [key, name])]),
      )
  }
  return copy
}

/** A schema as a property of another, with its references still to itself. */
const asProperty = (name: string, schema: unknown): unknown => {
  if (!Predicate.isObject(schema) || schema.$id !== undefined) return schema
  const { $ref, $schema: _, ...moved } = mapHeld(schema, (held) => asProperty(name, held))
  const home = `#/properties/${encodeURIComponent(JsonPointer.escapeToken(name))}`
  return Predicate.isString($ref) ? { ...moved, $ref: $ref.replace(/^#(?=\/|$)/, () => home) } : moved
}

/** Parameters as the one object schema that models and MCP clients are shown. */
export const objectSchema = (parameters: ReadonlyArray<Parameter>): JsonSchema => ({
  type: "object",
  properties: Object.fromEntries(
    parameters.map(({ name, schema }) => [name, asProperty(name, schema) as JsonSchema]),
  ),
  required: parameters.filter(({ required }) => required).map(({ name }) => name),
})

/** With what its `allOf` and its reference say folded in: for types and defaults, and not for checking. */
export const folded = (
  schema: JsonSchema,
  targetOf?: (part: JsonSchema) => JsonSchema | undefined,
): JsonSchema => {
  const parts = new Set([schema])
  for (const part of parts)
    for (const more of [part.allOf ?? [], targetOf?.(part) ?? []].flat()) parts.add(more)
  return [...parts].reduce((own, part) => ({
    ...part,
    ...own,
    ...((part.properties ?? own.properties) && { properties: { ...part.properties, ...own.properties } }),
    required: [...(part.required ?? []), ...(own.required ?? [])],
  }))
}
