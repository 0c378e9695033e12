/** A schema from code, Effect's or any Standard Schema, as the two ways between its values and data. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as SchemaIssue from "effect/SchemaIssue"
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "effect/StandardSchema"
import { placeOf } from "../core/data.ts"
import { isPlainObject } from "../core/plain.ts"
import { messageOf } from "../core/text.ts"
import type { JsonSchema } from "./json-schema.ts"
import { fromLibrary, withoutUnlisted } from "./published.ts"

/** Fails with what is wrong with the value. */
export type Conversion = (value: unknown) => Effect.Effect<unknown, string>

export interface Codec {
  /** Of the encoded side. */
  readonly json: JsonSchema
  readonly decode: Conversion
  /** What a function has returned, as data. */
  readonly encode: Conversion
  /** An encoded value that decodes, without the fields that decoding would drop. */
  readonly check: Conversion
}

const mostIssues = 10

const worded = (issues: ReadonlyArray<StandardSchemaV1.Issue>): string =>
  issues
    .slice(0, mostIssues)
    .map(({ path = [], message }) => {
      const keys = path.map((step) => (Predicate.isObject(step) ? step.key : step))
      const place = placeOf(keys.map((key) => (Predicate.isNumber(key) ? key : String(key))))
      return `${place}: ${message.replace('"Infinity" | "-Infinity" | "NaN"', "number")}`
    })
    .join("; ")

const checking =
  (json: JsonSchema, decode: Conversion): Conversion =>
  (value) =>
    Effect.map(decode(value), () => withoutUnlisted(json, value))

const withoutUndefined = (value: unknown): unknown => {
  if (Array.isArray(value)) return value.map(withoutUndefined)
  return isPlainObject(value)
    ? Record.map(Record.filter(value, Predicate.isNotUndefined), withoutUndefined)
    : value
}

/** Effect leaves out the description of a field that is transformed, which a model needs as much as any. */
const described = (json: JsonSchema, ast: SchemaAST.AST): JsonSchema => {
  const [inner] = SchemaAST.isDeclaration(ast) ? ast.typeParameters : []
  const struct = inner ?? ast
  const description = json.description ?? SchemaAST.resolveDescription(ast)
  const items = SchemaAST.isArrays(ast) && json.items && ast.rest[0] && described(json.items, ast.rest[0])
  const properties =
    SchemaAST.isObjects(struct) &&
    json.properties &&
    Record.map(json.properties, (field, key) => {
      const { type } = struct.propertySignatures.find(({ name }) => name === key) ?? {}
      return type ? described(field, type) : field
    })
  return {
    ...json,
    ...(description && { description }),
    ...(items && { items }),
    ...(properties && { properties }),
  }
}

/** The services that it may need are in its bindings' types. */
type EffectSchema = Schema.Codec<unknown, unknown>

const ofEffect = (schema: EffectSchema): Codec => {
  const format = SchemaIssue.makeFormatterStandardSchemaV1()
  const conversion =
    (run: (value: unknown) => Effect.Effect<unknown, Schema.SchemaError>): Conversion =>
    (value) =>
      Effect.mapError(run(value), ({ issue }) => worded(format(issue).issues))
  const all = { errors: "all" } as const
  const isJson = Schema.is(Schema.Json)
  const fromJson = conversion(Schema.decodeUnknownEffect(Schema.toCodecJson(schema), all))
  // A binding's caller may give a Date where JSON has its text.
  const fromEncoded = conversion(Schema.decodeUnknownEffect(schema, all))
  const toEncoded = conversion(Schema.encodeUnknownEffect(schema, all))
  const toJson = conversion(Schema.encodeUnknownEffect(Schema.toCodecJson(Schema.toEncoded(schema)), all))
  const document = Schema.toJsonSchemaDocument(schema, { onExcessProperty: "error" })
  const json = described(
    fromLibrary({ ...document.schema, $defs: document.definitions }, "effect"),
    schema.ast,
  )
  const decode: Conversion = (value) => (isJson(value) ? fromJson(value) : fromEncoded(value))
  return {
    json,
    decode,
    check: checking(json, decode),
    // An optional field that is undefined is left out, where JSON's codec would write null.
    encode: (value) =>
      Effect.flatMap(toEncoded(value), (encoded) =>
        Effect.catch(toJson(withoutUndefined(encoded)), () => toJson(encoded)),
      ),
  }
}

type Standard = StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>

/** The standard has no way back, so a function returns the encoded value. */
const ofStandard = (standard: Standard): Codec => {
  if (standard.jsonSchema === undefined)
    throw new Error(`this ${standard.vendor} schema cannot give its JSON Schema, which a model must be shown`)
  const json = fromLibrary(
    standard.jsonSchema.input({ target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } }),
    standard.vendor,
  )
  const decode: Conversion = (value) =>
    Effect.flatMap(
      Effect.tryPromise({ try: async () => standard.validate(value), catch: messageOf }),
      (result) => (result.issues ? Effect.fail(worded(result.issues)) : Effect.succeed(result.value)),
    )
  const check = checking(json, decode)
  return { json, decode, check, encode: check }
}

/** Throws why the value cannot serve. */
export const codecOf = (schema: unknown): Codec => {
  if (Schema.isSchema(schema)) return ofEffect(schema as EffectSchema)
  if (Predicate.hasProperty(schema, "~standard")) return ofStandard(schema["~standard"] as Standard)
  throw new Error("it is neither an Effect Schema nor a Standard Schema")
}
