/** Types, keys and comments as TypeScript text. Whatever a file holds stays data in here. */
import { type CodeType, type Field, membersOf, type Type } from "./type.ts"

export const literal = (data: unknown): string =>
  JSON.stringify(data).replace(/[\u2028\u2029]/g, (separator) => `\\u${separator.charCodeAt(0).toString(16)}`)

export const quote: (text: string) => string = literal

export const key = (name: string): string => (/^[A-Za-z_$][\w$]*$/.test(name) ? name : quote(name))

export const indent = (text: string): string => text.replace(/^(?=.)/gm, "  ")

export const jsDoc = (description: string | undefined): string => {
  const lines = (description ?? "")
    .replace(/[^\P{Cc}\s]/gu, "")
    .trim()
    .replaceAll("*/", "*\\/")
    .split(/\r\n?|[\n\u2028\u2029]/)
  if (lines.length === 1) return lines[0] ? `/** ${lines[0]} */\n` : ""
  return `/**\n${lines.map((line) => ` * ${line}`.trimEnd()).join("\n")}\n */\n`
}

export const block = (members: ReadonlyArray<string>): string =>
  members.length === 0 ? "{}" : `{\n${indent(members.join("\n"))}\n}`

/** `whole` prints what a feature's code declares. */
export const typePrinter = (whole: (type: CodeType) => string): ((type: Type) => string) => {
  const printField = ({ name, type, optional, description }: Field): string =>
    `${jsDoc(description)}readonly ${key(name)}${optional ? "?" : ""}: ${print(type)}${optional ? " | undefined" : ""}`

  const print = (type: Type): string => {
    switch (type.is) {
      case "integer":
        return "number"
      case "literal":
        return typeof type.value === "string" ? quote(type.value) : String(type.value)
      case "list":
        return `ReadonlyArray<${print(type.item)}>`
      case "tuple":
        return `readonly [${type.items.map(print).join(", ")}]`
      case "union":
        return [...new Set(membersOf(type).map(print))].join(" | ") || "never"
      case "reply":
        return type.output ? `F.TypedResult<${print(type.output)}>` : "F.InferenceResult"
      case "returned":
        return type.fields.reduce(
          (inner, name) => (name === "" ? `NonNullable<${inner}>` : `F.FieldOf<${inner}, ${quote(name)}>`),
          whole(type),
        )
      case "object": {
        const { fields, rest } = type
        if (rest === undefined || rest === "none")
          return fields.length > 0 ? block(fields.map(printField)) : "Record<string, never>"
        // An index signature has to cover the named fields too.
        return block([
          ...fields.map(printField),
          `readonly [key: string]: ${fields.length > 0 ? "unknown" : print(rest)}`,
        ])
      }
      default:
        return type.is
    }
  }
  return print
}
