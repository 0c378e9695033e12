/** JavaScript and TypeScript features, read and never run: header, syntax and exports. */
import * as Predicate from "effect/Predicate"
import type { Expression, ParseResult, Program } from "oxc-parser"
import { error, type Finding } from "../core/finding.ts"
import type { Kind } from "../core/kinds.ts"
import type { Limits } from "../core/limits.ts"
import { nearest } from "../core/suggest.ts"
import { oxc } from "../platform/libraries.ts"
import { checkAgentSmithImports } from "./agent-smith-imports.ts"
import type { Declaration, Export, JavaScript } from "./feature.ts"
import { readHeader } from "./header.ts"

/** What can be known of an expression without running it. Top-level constants are followed. */
const constantsOf = (program: Program): ((name: string) => unknown) => {
  const initializers = new Map<string, Expression>()
  for (const statement of program.body) {
    const declaration = statement.type === "ExportNamedDeclaration" ? statement.declaration : statement
    if (declaration?.type !== "VariableDeclaration") continue
    for (const { id, init } of declaration.declarations) {
      if (id.type === "Identifier" && init) initializers.set(id.name, init)
    }
  }
  const named = (name: string, open: ReadonlyArray<string>): unknown =>
    open.includes(name) ? undefined : evaluate(initializers.get(name), [...open, name])
  const evaluate = (node: Expression | undefined, open: ReadonlyArray<string>): unknown => {
    if (node?.type === "Literal") return node.value
    if (node?.type === "TemplateLiteral")
      return node.expressions.length === 0 ? node.quasis[0]?.value.cooked : undefined
    if (node?.type === "Identifier") return named(node.name, open)
    if (node?.type === "TSAsExpression" || node?.type === "TSSatisfiesExpression")
      return evaluate(node.expression, open)
    if (node?.type === "ArrayExpression") {
      return node.elements.flatMap((item) =>
        item?.type === "SpreadElement" ? evaluate(item.argument, open) : [evaluate(item ?? undefined, open)],
      )
    }
    if (node?.type !== "ObjectExpression") return undefined
    const entries = node.properties.flatMap((property) => {
      if (property.type !== "Property") return []
      const { key, value } = property
      return [
        [key.type === "Identifier" ? key.name : key.type === "Literal" && key.value, evaluate(value, open)],
      ]
    })
    return Object.fromEntries(entries)
  }
  return (name) => named(name, [])
}

const isOption = (option: unknown): option is string | Array<string> =>
  Predicate.isString(option) || (Array.isArray(option) && Predicate.isString(option[0]))

const readCmd = (program: Program, local: string): Pick<JavaScript, "usage" | "description" | "options"> => {
  const cmd = constantsOf(program)(local)
  if (!Predicate.isObject(cmd)) return {}
  return {
    ...(Predicate.isString(cmd.name) && { usage: cmd.name }),
    ...(Predicate.isString(cmd.description) && { description: cmd.description }),
    ...(Array.isArray(cmd.options) && { options: cmd.options.filter(isOption) }),
  }
}

export const exportsOf = (parsed: ParseResult): Map<string, { local: string | null; start: number }> =>
  new Map(
    parsed.module.staticExports
      .flatMap(({ entries }) => entries)
      .filter(({ isType }) => !isType)
      .map(({ exportName, localName, start }) => [
        exportName.name ?? (String(exportName.kind) === "Default" ? "default" : "*"),
        { local: localName.name, start },
      ]),
  )

/** With what the module's `input`, `output` and `description` exports declare. */
const withExports = (
  header: Declaration,
  parsed: ParseResult,
  exported: ReturnType<typeof exportsOf>,
  findings: Array<Finding>,
): Declaration => {
  if (!["input", "output", "description"].some((name) => exported.has(name))) return header
  const constant = constantsOf(parsed.program)
  const valueOf = (name: string): unknown => constant(exported.get(name)?.local ?? "")
  const schemaOf = (name: "input" | "output", declared: unknown): Export | undefined => {
    const start = exported.get(name)?.start
    const value = valueOf(name)
    // A text or a list of that name is the script's own affair.
    if (start === undefined || (value !== undefined && !Predicate.isObject(value))) return undefined
    if (declared) findings.push(error("bad-header", start, `the header declares the ${name} too`, "keep one"))
    return { module: "", name }
  }
  const written = valueOf("description")
  const description = header.description ?? (Predicate.isString(written) ? written : undefined)
  const input = schemaOf("input", header.parameters)
  const code = {
    input,
    output: schemaOf("output", header.output ?? header.code) ?? header.code?.output,
    description:
      description === undefined && exported.has("description")
        ? { module: "", name: "description" }
        : undefined,
  }
  const isTool = header.tool ?? input ?? exported.has("description")
  return {
    ...header,
    description,
    tool: isTool
      ? { parallel: false, polling: false, worker: false, ...header.tool, description: description ?? "" }
      : undefined,
    code: Object.values(code).some(Boolean) ? code : undefined,
  }
}

/** A module that has no entry export, and nothing to suggest that it was meant to have one, is a helper. */
export const readJavaScript = (
  text: string,
  file: { readonly kind: Kind; readonly typescript: boolean },
  limits: Limits,
  findings: Array<Finding>,
): JavaScript | "helper" | undefined => {
  const header = readHeader(text, "javascript", limits, findings)
  const parsed = oxc().parseSync(file.typescript ? "feature.ts" : "feature.js", text, {
    sourceType: "module",
    showSemanticErrors: true,
  })
  for (const { message, labels, helpMessage } of parsed.errors) {
    findings.push(error("script-syntax", labels.at(-1)?.start ?? 0, message, helpMessage ?? undefined))
  }
  if (parsed.errors.length > 0) return undefined

  if (text.includes("@agent-smith/")) findings.push(...checkAgentSmithImports(parsed, text))
  const exported = exportsOf(parsed)
  const declaration = withExports(header, parsed, exported, findings)
  const entries = file.kind === "cmd" ? (["cmd", "runCmd"] as const) : (["action"] as const)
  const entry = entries.find((name) => exported.has(name)) ?? (exported.has("*") && header.tool && entries[0])
  if (entry === "cmd") {
    const cmd = readCmd(parsed.program, exported.get("cmd")?.local ?? "cmd")
    return { form: "javascript", ...declaration, ...cmd, entry: exported.has("runCmd") ? "runCmd" : "cmd" }
  }
  if (entry) return { form: "javascript", ...declaration, entry }

  const wanted = file.kind === "cmd" ? "runCmd" : "action"
  const meant = nearest(wanted, exported.keys())
  if (header.tool === undefined && meant === undefined) return "helper"
  const fix = meant
    ? `did you mean to name "${meant}" "${wanted}"?`
    : `export function ${wanted}(args, options)`
  findings.push(error("missing-export", exported.get(meant ?? "")?.start ?? 0, `no "${wanted}" export`, fix))
  return undefined
}
