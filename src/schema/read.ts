/** Reads a JSON Schema as people write it. What comes out has no `$ref`, and compiles to a validator. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { error, type Finding, type KeyPath, warning } from "../core/finding.ts"
import { defaultLimits } from "../core/limits.ts"
import { decoder, ignoredKey, valueAt } from "./decode.ts"
import { JsonSchema, TypeName } from "./json-schema.ts"
import { compileFault, conform } from "./validate.ts"

const uncheckable =
  /^(if|then|else|not|contains|m(in|ax)Contains|prefixItems|additionalItems|patternProperties|propertyNames|depend\w+|unevaluated\w+|\$(dynamic|recursive)Ref)$/

const decode = decoder(JsonSchema, {
  lenient: ["description"],
  unknownKey: (key, at, fix) =>
    uncheckable.test(key)
      ? error(
          "unsupported-schema",
          at,
          `the keyword "${key}" cannot be checked`,
          "check this in the script instead",
        )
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

const bookkeeping = new Set(["$ref", "$defs", "definitions", "$schema", "$id", "$comment"])

/** Inlines `$ref`s, and moves `required: true` from a property to its object, where JSON Schema wants it. */
const normalize = (root: unknown, base: KeyPath, findings: Array<Finding>): unknown => {
  let budget = defaultLimits.yamlNodes
  const visit = (node: unknown, at: KeyPath, open: ReadonlyArray<string>): unknown => {
    if (!Predicate.isObject(node)) return node
    const { $ref } = node
    const schema = Record.filter(node, (_, key) => !bookkeeping.has(key))
    if (Predicate.isString($ref)) {
      const target = $ref.startsWith("#/") ? valueAt(root, $ref.split("/").slice(1)) : undefined
      if (Predicate.isObject(target) && !open.includes($ref) && --budget > 0) {
        return visit({ ...target, ...schema }, at, [...open, $ref])
      }
      const message = `"${$ref}" cannot be checked: a $ref must name one of this schema's $defs, without recursion`
      if (budget >= 0) findings.push(error("unsupported-schema", [...at, "$ref"], message))
    }
    const alias = Predicate.isString(schema.type) ? typeAliases.get(schema.type.toLowerCase()) : undefined
    if (alias !== undefined && alias !== schema.type) {
      findings.push(
        warning("odd-value", [...at, "type"], `this type is read as "${alias}"`, `write "${alias}"`),
      )
      schema.type = alias
    }
    if (Predicate.isBoolean(schema.required)) delete schema.required
    if (Predicate.isObject(schema.properties)) {
      const { properties } = schema
      const flagged = Object.keys(properties).filter(
        (name) => valueAt(properties, [name, "required"]) === true,
      )
      if (flagged.length > 0) schema.required = [...new Set([schema.required ?? [], flagged].flat())]
      schema.properties = Record.map(properties, (child, name) =>
        visit(child, [...at, "properties", name], open),
      )
      schema.type ??= "object"
    }
    if (schema.items !== undefined) schema.type ??= "array"
    for (const key of ["items", "additionalProperties", "anyOf", "oneOf", "allOf"]) {
      const child = schema[key]
      if (Array.isArray(child)) schema[key] = child.map((member, i) => visit(member, [...at, key, i], open))
      else if (child !== undefined) schema[key] = visit(child, [...at, key], open)
    }
    return schema
  }
  return visit(root, base, [])
}

export const readJsonSchema = (raw: unknown, at: KeyPath, findings: Array<Finding>): JsonSchema => {
  const schema = decode(normalize(raw, at, findings), findings, at) ?? {}
  if (Object.keys(schema).every((key) => key === "type" || key === "description")) return schema
  const fault = compileFault(schema)
  if (fault !== undefined) {
    findings.push(error("unsupported-schema", schema.pattern ? [...at, "pattern"] : at, fault))
    return {}
  }
  if (schema.default === undefined) return schema
  const { default: fallback, ...rest } = schema
  const fitted = conform(schema, fallback, { coerce: true })
  if (fitted._tag === "Success") return { ...rest, default: fitted.success }
  findings.push(warning("odd-value", [...at, "default"], `the default is ignored: ${fitted.failure}`))
  return rest
}
