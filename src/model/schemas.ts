/** JSON Schemas as hosted servers take them. The reply is still checked against the schema as it was written. */
import * as Effect from "effect/Effect"
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import { textOf } from "../core/message.ts"
import { readJson } from "../core/numerals.ts"
import { parseJson, unfenced } from "../core/text.ts"
import { type JsonSchema, mapHeld, objectSchema } from "../schema/json-schema.ts"
import type { Completion, ModelRequest, OnDelta } from "./model.ts"

const hasType = ({ type }: Readonly<Record<string, unknown>>, name: string): boolean =>
  [type].flat().includes(name)

const completed = (node: unknown): unknown => {
  if (!Predicate.isObject(node)) return node
  const schema = mapHeld(node, completed)
  if (hasType(schema, "array")) schema.items ??= {}
  // Without the second, a grammar would allow only the empty object.
  return hasType(schema, "object") && !schema.properties
    ? { additionalProperties: true, ...schema, properties: {} }
    : schema
}

/** OpenAI refuses a whole request over an object without `properties`, or a list without `items`. */
export const withAllParts: (schema: JsonSchema) => JsonSchema = memoize(
  (schema: JsonSchema) => completed(schema) as JsonSchema,
)

const strictKeywords =
  /^(type|properties|required|additionalProperties|items|enum|const|anyOf|description|title|pattern|m(in|ax)(imum|Items)|exclusiveM..imum|multipleOf|\$ref|\$defs)$/
const labels = /^(default|examples|format|m(in|ax)Length|\$schema|\$comment)$/

/** Throws where the schema says something that strict mode cannot. */
const strictly = (node: unknown): unknown => {
  if (!Predicate.isObject(node)) return node
  const schema = mapHeld(
    Record.filter(node, (_, key) => !labels.test(key)),
    strictly,
  )
  const { properties, required, additionalProperties } = schema
  if (Array.isArray(schema.enum) && schema.enum.every(Predicate.isString)) schema.type ??= "string"
  const isOpen = hasType(schema, "object")
    ? !properties || additionalProperties
    : hasType(schema, "array") && !schema.items
  // A reference must stand alone, and name the root or one of the root's definitions.
  const isFarReference =
    Predicate.isString(schema.$ref) &&
    (Object.keys(schema).length > 1 || !/^#(\/\$defs\/[^/]+)?$/.test(schema.$ref))
  if (
    isOpen ||
    isFarReference ||
    !(schema.type ?? schema.anyOf ?? schema.$ref) ||
    !Object.keys(schema).every((key) => strictKeywords.test(key))
  )
    throw new Error("not strict")
  if (!Predicate.isObject(properties)) return schema
  // Each field must be there, and a null for an optional one is read as its absence.
  const orNull = (field: unknown, name: string): unknown =>
    [required].flat().includes(name) ? field : { anyOf: [field, { type: "null" }] }
  return {
    ...schema,
    properties: Record.map(properties, orNull),
    required: Object.keys(properties),
    additionalProperties: false,
  }
}

const strictForms = memoize((schema: JsonSchema) => Result.try(() => strictly(schema) as JsonSchema))

/** The schema for OpenAI's strict mode, if that can say the same. */
export const strictForm = (schema: JsonSchema): JsonSchema | undefined =>
  Result.getOrUndefined(strictForms(schema))

const rootKey = "final_answer"
const wrapped = memoize((schema: JsonSchema) => objectSchema([{ name: rootKey, required: true, schema }]))

/** A server that does not enforce the schema lets the object be fenced, or have more fields, or be left out. */
const unwrapped = (said: string, { type }: JsonSchema): string => {
  const json = unfenced(said)
  // `readJson` alone would take a NaN, which is written again as null.
  const value = Result.getOrUndefined(
    Result.flatMap(parseJson(json), () => readJson(json, ({ digits }) => JSON.rawJSON(digits))),
  )
  if (!Predicate.hasProperty(value, rootKey)) return said
  const mayBeTheAnswer = Object.keys(value).length > 1 && (type === undefined || hasType({ type }, "object"))
  return mayBeTheAnswer ? said : JSON.stringify(value[rootKey])
}

/** Hosted servers constrain only objects, so any other output is asked for as an object's one field. */
export const withObjectRoot = (
  request: ModelRequest,
  onDelta: OnDelta,
  complete: (request: ModelRequest, onDelta: OnDelta) => Completion,
): Completion => {
  const { format } = request
  if (format === undefined || (format.type === "object" && !format.anyOf && !format.oneOf))
    return complete(request, onDelta)
  const asked = complete(
    { ...request, format: wrapped(format) },
    onDelta && ((delta) => delta._tag !== "Text" && onDelta(delta)),
  )
  return Effect.map(asked, (reply) => {
    const text = unwrapped(textOf(reply.message), format)
    onDelta?.({ _tag: "Text", text })
    const others = reply.message.parts.filter(({ _tag }) => _tag !== "Text")
    return { ...reply, message: { ...reply.message, parts: [...others, { _tag: "Text", text }] } }
  })
}
