/** `tsGrammar`: TypeScript that declares `Grammar`, compiled to the JSON Schema that `output:` would hold. */
import * as Result from "effect/Result"
import type { Statement, TSSignature, TSType } from "oxc-parser"
import { defaultLimits } from "../core/limits.ts"
import { messageOf } from "../core/text.ts"
import { oxc } from "../platform/libraries.ts"
import type { JsonSchema } from "./json-schema.ts"

const keywordTypes: Partial<Record<TSType["type"], JsonSchema>> = {
  TSStringKeyword: { type: "string" },
  TSNumberKeyword: { type: "number" },
  TSBooleanKeyword: { type: "boolean" },
  TSNullKeyword: { type: "null" },
  TSUnknownKeyword: {},
  TSAnyKeyword: {},
}

const union = (members: ReadonlyArray<JsonSchema>): JsonSchema => {
  if (!members.every((member) => member.enum)) return { anyOf: members }
  const values = members.flatMap((member) => member.enum ?? [])
  return values.every((value) => typeof value === "string")
    ? { type: "string", enum: values }
    : { enum: values }
}

const compile = (source: string): JsonSchema => {
  const { program, errors } = oxc().parseSync("grammar.ts", source, { preserveParens: false })
  if (errors[0]) throw new Error(errors[0].message)
  const declarations = new Map<string, Statement>()
  for (const statement of program.body) {
    const node = statement.type === "ExportNamedDeclaration" ? statement.declaration : statement
    if (node && "id" in node && node.id?.type === "Identifier") declarations.set(node.id.name, node)
  }
  const unsupported = (node: { start: number; end: number }): never => {
    throw new Error(`"${source.slice(node.start, node.end)}" has no JSON Schema form`)
  }

  const open = new Set<string>()
  let budget = defaultLimits.yamlNodes
  const named = (name: string): JsonSchema => {
    const node = declarations.get(name)
    if (node === undefined) throw new Error(`it declares no "${name}"`)
    if (open.has(name) || --budget < 0) throw new Error(`"${name}" is recursive, or expands without bound`)
    open.add(name)
    const schema = declared(node)
    open.delete(name)
    return schema
  }

  const declared = (node: Statement): JsonSchema => {
    if (node.type === "TSTypeAliasDeclaration") return convert(node.typeAnnotation)
    if (node.type === "TSEnumDeclaration") {
      const values = node.body.members.map(({ initializer: value }, i) =>
        value ? literal(value) : { enum: [i] },
      )
      return union(values)
    }
    if (node.type !== "TSInterfaceDeclaration") return unsupported(node)
    const bases = node.extends.map(({ expression: base }) =>
      base.type === "Identifier" ? named(base.name) : unsupported(base),
    )
    return object(node.body.body, bases)
  }

  const literal = (node: { start: number; end: number; value?: unknown }): JsonSchema => {
    const value = node.value ?? Number(source.slice(node.start, node.end))
    const plain = typeof value === "string" || typeof value === "boolean"
    return plain || (typeof value === "number" && Number.isFinite(value))
      ? { enum: [value] }
      : unsupported(node)
  }

  const object = (members: ReadonlyArray<TSSignature>, bases: ReadonlyArray<JsonSchema>): JsonSchema => {
    const properties = new Map(bases.flatMap((base) => Object.entries(base.properties ?? {})))
    const required = new Set(bases.flatMap((base) => base.required ?? []))
    for (const member of members) {
      if (member.type !== "TSPropertySignature" || !member.typeAnnotation) return unsupported(member)
      const { key } = member
      const name =
        key.type === "Identifier" ? key.name : key.type === "Literal" ? String(key.value) : unsupported(key)
      properties.set(name, convert(member.typeAnnotation.typeAnnotation))
      if (!member.optional) required.add(name)
    }
    return {
      type: "object",
      properties: Object.fromEntries(properties),
      required: [...required],
      additionalProperties: false,
    }
  }

  const convert = (node: TSType): JsonSchema => {
    if (node.type === "TSArrayType") return { type: "array", items: convert(node.elementType) }
    if (node.type === "TSTypeLiteral") return object(node.members, [])
    if (node.type === "TSUnionType") return union(node.types.map(convert))
    if (node.type === "TSLiteralType") return literal(node.literal)
    if (node.type === "TSTypeOperator" && node.operator === "readonly") return convert(node.typeAnnotation)
    if (node.type !== "TSTypeReference" || node.typeName.type !== "Identifier") {
      return keywordTypes[node.type] ?? unsupported(node)
    }
    const { name } = node.typeName
    const [first, second] = node.typeArguments?.params ?? []
    if (first === undefined) return named(name)
    if (name === "Array" || name === "ReadonlyArray") return { type: "array", items: convert(first) }
    const isMap = name === "Record" && first.type === "TSStringKeyword" && second
    return isMap ? { type: "object", additionalProperties: convert(second) } : unsupported(node)
  }

  return named("Grammar")
}

export const compileTsGrammar = (source: string): Result.Result<JsonSchema, string> =>
  Result.try({ try: () => compile(source), catch: (cause) => `tsGrammar: ${messageOf(cause)}` })
