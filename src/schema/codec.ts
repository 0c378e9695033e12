/** A schema from code, Effect's or any Standard Schema, as the two ways between its values and data. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import * as SchemaIssue from "effect/SchemaIssue"
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "effect/StandardSchema"
import { placeOf } from "../core/data.ts"
import { readValue } from "../core/numerals.ts"
import { isPlainObject } from "../core/plain.ts"
import { asJson, messageOf } from "../core/text.ts"
import type { JsonSchema } from "./json-schema.ts"
import { fromLibrary, withoutUnlisted } from "./published.ts"

/** Fails with what is wrong with the value. */
export type Conversion = (value: unknown) => Effect.Effect<unknown, string>

/** A result that has passed its schema. */
export interface Settled {
  /** As steps, models and records have it. */
  readonly value: unknown
  /** For a schema that cannot decode `value`: what it gave, or if no record could hold that, what it gave it `from`. */
  readonly decoded?: { readonly value: unknown } | { readonly from: unknown } | undefined
}

type Settling = (value: unknown) => Effect.Effect<Settled, string>

export interface Codec {
  /** Of what it decodes, and of a `Settled` value. */
  readonly json: JsonSchema
  readonly settledJson: JsonSchema
  readonly decode: Conversion
  /** Takes what a function has returned. */
  readonly fromCode: Settling
  /** Takes what a model, a process or a workflow's steps have given. */
  readonly fromData: Settling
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
  // An optional field that is undefined is left out, where JSON's codec would write null.
  const encode: Conversion = (value) =>
    Effect.flatMap(toEncoded(value), (encoded) =>
      Effect.catch(toJson(withoutUndefined(encoded)), () => toJson(encoded)),
    )
  // There and back fills in the defaults for good. A schema may have no way back.
  const normalise: Conversion = (value) =>
    Effect.flatMap(decode(value), (decoded) =>
      Effect.orElseSucceed(encode(decoded), () => withoutUnlisted(json, value)),
    )
  const settling =
    (convert: Conversion): Settling =>
    (given) =>
      Effect.map(convert(given), (value) => ({ value }))
  return { json, settledJson: json, decode, fromCode: settling(encode), fromData: settling(normalise) }
}

/** A parsed value as JSON, and whether a record could give back the value itself. */
const carried = (parsed: unknown): { readonly json: unknown; readonly isKept: boolean } => {
  let isKept = true
  const visit = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(visit)
    if (isPlainObject(value)) return Record.map(Record.filter(value, Predicate.isNotUndefined), visit)
    if (!Predicate.isObjectKeyword(value)) return Predicate.isBigInt(value) ? String(value) : value
    isKept &&= value instanceof Date || value instanceof URL
    return Result.getOrElse(
      Result.flatMap(
        Result.try(() => asJson(value)),
        readValue,
      ),
      () => value,
    )
  }
  return { json: visit(parsed), isKept }
}

type Standard = StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>

/** Each library's way to leave out what JSON Schema cannot say. */
const lenient = {
  unrepresentable: "any",
  errorMode: "ignore",
  fallback: ({ base }: { readonly base: unknown }) => base,
}

/** The standard has no way back, so a result is parsed once, and what that gives is carried on. */
const ofStandard = (standard: Standard): Codec => {
  const { jsonSchema, vendor } = standard
  if (jsonSchema === undefined) {
    const fix = vendor === "valibot" ? "; wrap it in toStandardJsonSchema of @valibot/to-json-schema" : ""
    throw new Error(`this ${vendor} schema cannot give its JSON Schema, which a model must be shown${fix}`)
  }
  const jsonOf = (side: "input" | "output"): JsonSchema =>
    fromLibrary(jsonSchema[side]({ target: "draft-2020-12", libraryOptions: lenient }), vendor)
  const decode: Conversion = (value) =>
    Effect.flatMap(
      Effect.tryPromise({ try: async () => standard.validate(value), catch: messageOf }),
      (result) => (result.issues ? Effect.fail(worded(result.issues)) : Effect.succeed(result.value)),
    )
  const settle: Settling = (from) =>
    Effect.map(decode(from), (value) => {
      const { json, isKept } = carried(value)
      return { value: json, decoded: isKept ? { value } : { from } }
    })
  return {
    json: jsonOf("input"),
    settledJson: Result.getOrElse(
      Result.try(() => jsonOf("output")),
      () => ({}),
    ),
    decode,
    fromCode: settle,
    fromData: settle,
  }
}

/** Throws why the value cannot serve. */
export const codecOf = (schema: unknown): Codec => {
  if (Schema.isSchema(schema)) return ofEffect(schema as EffectSchema)
  if (Predicate.hasProperty(schema, "~standard")) return ofStandard(schema["~standard"] as Standard)
  throw new Error("it is neither an Effect Schema nor a Standard Schema")
}
