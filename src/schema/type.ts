/** The static type of a value in a workflow. The checker compares these, and codegen prints them. */
import * as Predicate from "effect/Predicate"
import type { FeatureId } from "../core/kinds.ts"
import { folded, type JsonSchema, type Primitive, type TypeName } from "./json-schema.ts"

export interface Field {
  readonly name: string
  readonly type: Type
  readonly optional: boolean
  readonly description?: string | undefined
}

export type Type =
  | { readonly is: "unknown" | "undefined" | "string" | "number" | "integer" | "boolean" }
  | { readonly is: "literal"; readonly value: Primitive }
  | { readonly is: "list"; readonly item: Type }
  | { readonly is: "tuple"; readonly items: ReadonlyArray<Type> }
  /** `rest` is the type of undeclared keys, `"none"` where they are forbidden, absent where nothing is said. */
  | {
      readonly is: "object"
      readonly fields: ReadonlyArray<Field>
      readonly rest?: Type | "none" | undefined
    }
  | { readonly is: "union"; readonly members: ReadonlyArray<Type> }
  /** An agent's `InferenceResult`. */
  | { readonly is: "reply"; readonly output?: Type | undefined }
  | CodeType

/** What a TypeScript feature returns, or a part of it: known to the compiler, unknown to the checker. */
export interface CodeType {
  readonly is: "returned"
  readonly by: FeatureId
  /** The encoded side of this schema of the feature's, in place of its function's result. */
  readonly schema?: "input" | "output"
  /** What that schema must be given, and not what it gives. */
  readonly given?: true | undefined
  /** The way to the part. An empty name stands for an `if`, past which the value is there. */
  readonly fields: ReadonlyArray<string>
}

export const unknown: Type = { is: "unknown" }
export const absent: Type = { is: "undefined" }
export const string: Type = { is: "string" }

export const schemaType = (
  { kind, name }: FeatureId,
  schema: "input" | "output",
  ...fields: Array<string>
): CodeType => ({
  is: "returned",
  by: { kind, name },
  schema,
  given: schema === "input" || undefined,
  fields,
})

/** The parts of a type that only the compiler knows. */
export const codeTypesIn = (type: Type): Array<CodeType> => {
  if (type.is === "returned") return [type]
  if (type.is === "list") return codeTypesIn(type.item)
  if (type.is === "reply") return type.output ? codeTypesIn(type.output) : []
  if (type.is === "object") return type.fields.flatMap((each) => codeTypesIn(each.type))
  return (type.is === "union" ? type.members : type.is === "tuple" ? type.items : []).flatMap(codeTypesIn)
}

export const membersOf = (type: Type): ReadonlyArray<Type> => (type.is === "union" ? type.members : [type])

export const union = (types: ReadonlyArray<Type>): Type => {
  const members = [...new Map(types.flatMap(membersOf).map((type) => [JSON.stringify(type), type])).values()]
  return members.length === 1 && members[0] ? members[0] : { is: "union", members }
}

export const mayBeAbsent = (type: Type): boolean => membersOf(type).some(({ is }) => is === "undefined")

export const present = (type: Type): Type => union(membersOf(type).filter(({ is }) => is !== "undefined"))

/** An agent's reply stands for what it said. */
export const substance = (type: Type): Type => (type.is === "reply" ? (type.output ?? string) : type)

/** The type of a value that an `if` has tested. */
export const tested = (type: Type): Type =>
  union(
    membersOf(present(type)).map((each) =>
      each.is === "returned" ? { ...each, fields: [...each.fields, ""] } : each,
    ),
  )

const ofTypeName = (name: TypeName, schema: JsonSchema, side: Side): Type => {
  if (name === "null") return { is: "literal", value: null }
  if (name === "array")
    return { is: "list", item: schema.prefixItems ? unknown : typeOf(schema.items ?? {}, side) }
  if (name !== "object") return { is: name }
  const { properties = {}, required = [], additionalProperties: rest } = schema
  const fields = [...new Set([...Object.keys(properties), ...required])].map((key): Field => {
    const property = properties[key] ?? {}
    const optional = property.default === undefined ? !required.includes(key) : side === "given"
    return { name: key, type: typeOf(property, side), optional, description: property.description }
  })
  if (schema.patternProperties ?? schema.anyOf ?? schema.oneOf ?? schema.$ref)
    return { is: "object", fields, rest: unknown }
  if (rest === false) return { is: "object", fields, rest: "none" }
  const open = rest === true || fields.length === 0 ? unknown : undefined
  return { is: "object", fields, rest: Predicate.isObject(rest) ? typeOf(rest, side) : open }
}

/** A property with a default may be left out of what is `given`, and is always there once `checked`. */
type Side = "given" | "checked"

export const typeOf = (written: JsonSchema, side: Side): Type => {
  const schema = folded(written)
  const values = schema.const === undefined ? schema.enum : [schema.const]
  if (values)
    return union(
      values.map((value) => (Predicate.isObjectKeyword(value) ? unknown : { is: "literal", value })),
    )
  if (schema.type) return union([schema.type].flat().map((name) => ofTypeName(name, schema, side)))
  const members = schema.anyOf ?? schema.oneOf
  // Defaults are not filled in under a union, where the member is not known.
  return members ? union(members.map((member) => typeOf(member, "given"))) : unknown
}

const field = (name: string, type: Type): Field => ({ name, type, optional: false })

/** An object of just these fields, of which one that may be absent is optional. */
export const record = (members: Iterable<readonly [name: string, type: Type]>): Type => ({
  is: "object",
  fields: Array.from(members, ([name, type]) => ({ name, type: present(type), optional: mayBeAbsent(type) })),
  rest: "none",
})

const replyAsObject = (output: Type | undefined): Type => ({
  is: "object",
  fields: [
    field("text", string),
    field("thinkingText", string),
    field("finishReason", string),
    ...(output ? [field("output", output)] : []),
    field("usage", {
      is: "object",
      fields: [
        ...["inputTokens", "outputTokens"].map((name) => field(name, { is: "integer" })),
        ...["cachedTokens", "cacheWriteTokens", "reasoningTokens", "cost"].map((name) => ({
          ...field(name, { is: "number" }),
          optional: true,
        })),
      ],
    }),
    field("stats", { is: "object", fields: [], rest: unknown }),
    field("history", { is: "list", item: unknown }),
  ],
})

export const fieldNames = (type: Type): Array<string> =>
  membersOf(type).flatMap((member) => {
    if (member.is === "reply") return fieldNames(replyAsObject(member.output))
    return member.is === "object" ? member.fields.map(({ name }) => name) : []
  })

/** The type of `value[name]`, or `undefined` where the value is known to lack it. */
export const fieldType = (type: Type, name: string): Type | undefined => {
  if (type.is === "unknown" || type.is === "undefined") return type
  if (type.is === "returned") return { ...type, fields: [...type.fields, name] }
  if (type.is === "reply") return fieldType(replyAsObject(type.output), name)
  if (type.is === "union") {
    const found = type.members.map((member) => fieldType(member, name))
    return found.some((member) => member && member.is !== "undefined")
      ? union(found.map((member) => member ?? absent))
      : undefined
  }
  if (type.is === "object") {
    const declared = type.fields.find((candidate) => candidate.name === name)
    if (declared) return declared.optional ? union([declared.type, absent]) : declared.type
    if (type.rest === undefined || type.rest === "none") return undefined
    return type.rest.is === "unknown" ? unknown : union([type.rest, absent])
  }
  if (type.is !== "list" && type.is !== "tuple") return undefined
  if (name === "length") return { is: "integer" }
  if (!/^\d+$/.test(name)) return undefined
  return type.is === "list" ? type.item : type.items[Number(name)]
}

/** The type of a list's items, or `undefined` for what is not a list. */
export const itemType = (type: Type): Type | undefined => {
  if (type.is === "list") return type.item
  if (type.is === "tuple") return union(type.items)
  if (type.is === "unknown" || type.is === "returned") return fieldType(type, "0")
  if (type.is !== "union") return undefined
  const items = type.members.map(itemType)
  return items.every(Predicate.isNotUndefined) ? union(items) : undefined
}

/** Whether every value of `source` is one of `target`. What is unknown fits, and is validated at run time. */
export const fits = (source: Type, target: Type): boolean => {
  if (source.is === "unknown" || source.is === "returned" || target.is === "unknown") return true
  if (source.is === "union") return source.members.every((member) => fits(member, target))
  if (source.is === "boolean" && target.is === "union") {
    return [true, false].every((value) => fits({ is: "literal", value }, target))
  }
  if (target.is === "union") return target.members.some((member) => fits(source, member))
  if (source.is === "reply") return fits(replyAsObject(source.output), target)
  if (source.is === "literal") {
    if (target.is === "literal") return source.value === target.value
    return target.is === "integer" ? Number.isInteger(source.value) : typeof source.value === target.is
  }
  if (target.is === "list") {
    const item = itemType(source)
    return item !== undefined && fits(item, target.item)
  }
  if (source.is !== "object" || target.is !== "object") {
    return source.is === target.is || (source.is === "integer" && target.is === "number")
  }
  const { rest } = target
  const extras = source.fields.filter(({ name }) => !target.fields.some((wanted) => wanted.name === name))
  return (
    extras.every(({ type }) => rest === undefined || (rest !== "none" && fits(present(type), rest))) &&
    target.fields.every(({ name, type, optional }) => {
      const given = fieldType(source, name) ?? absent
      return (optional || !mayBeAbsent(given)) && fits(present(given), type)
    })
  )
}

/** A short form for messages. */
export const showType = (type: Type): string => {
  if (type.is === "literal") return JSON.stringify(type.value)
  if (type.is === "union") return type.members.map(showType).join(" | ")
  if (type.is === "list") return `list of ${showType(type.item)}`
  if (type.is === "tuple") return `[${type.items.map(showType).join(", ")}]`
  if (type.is === "reply") return "an agent's reply"
  if (type.is === "returned") return type.schema ? "what a schema in code says" : "unknown"
  if (type.is !== "object") return type.is
  const fields = type.fields.map(
    ({ name, type, optional }) => `${name}${optional ? "?" : ""}: ${showType(type)}`,
  )
  return fields.length === 0 ? "object" : `{ ${fields.join(", ")} }`
}
