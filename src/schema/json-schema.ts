/** The JSON Schema keywords that files may use for arguments and outputs. Each is enforced, or is a label. */
import * as Schema from "effect/Schema"
import { Strings } from "./decode.ts"

export const TypeName = Schema.Literals(["string", "number", "integer", "boolean", "array", "object", "null"])
export type TypeName = typeof TypeName.Type
export type Primitive = string | number | boolean | null

const Primitive = Schema.Union([Schema.String, Schema.Finite, Schema.Boolean, Schema.Null])
const { optionalKey } = Schema

const flatKeywords = {
  type: optionalKey(Schema.Union([TypeName, Schema.Array(TypeName)])),
  description: optionalKey(Schema.String),
  title: optionalKey(Schema.String),
  format: optionalKey(Schema.String),
  examples: optionalKey(Schema.Array(Schema.Unknown)),
  default: optionalKey(Schema.Unknown),
  enum: optionalKey(Schema.Array(Primitive)),
  const: optionalKey(Primitive),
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
}

export type JsonSchema = Schema.Struct.Type<typeof flatKeywords> & {
  readonly items?: JsonSchema
  readonly properties?: { readonly [name: string]: JsonSchema }
  readonly additionalProperties?: boolean | JsonSchema
  readonly anyOf?: ReadonlyArray<JsonSchema>
  readonly oneOf?: ReadonlyArray<JsonSchema>
  readonly allOf?: ReadonlyArray<JsonSchema>
}

/** All the keywords, with `nested` wherever a schema holds another. */
export const keywordsWith = <S extends Schema.Top>(nested: S) => ({
  ...flatKeywords,
  items: optionalKey(nested),
  properties: optionalKey(Schema.Record(Schema.String, nested)),
  additionalProperties: optionalKey(Schema.Union([Schema.Boolean, nested])),
  anyOf: optionalKey(Schema.Array(nested)),
  oneOf: optionalKey(Schema.Array(nested)),
  allOf: optionalKey(Schema.Array(nested)),
})

export const JsonSchema: Schema.Codec<JsonSchema> = Schema.Struct(
  keywordsWith(Schema.suspend(() => JsonSchema)),
)

/** A named argument or variable. */
export interface Parameter {
  readonly name: string
  readonly required: boolean
  readonly schema: JsonSchema
}

/** Parameters as the one object schema that models and MCP clients are shown. */
export const objectSchema = (parameters: ReadonlyArray<Parameter>): JsonSchema => ({
  type: "object",
  properties: Object.fromEntries(parameters.map(({ name, schema }) => [name, schema])),
  required: parameters.filter(({ required }) => required).map(({ name }) => name),
})
