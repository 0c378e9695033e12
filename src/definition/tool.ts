/** The `tool:` and `output:` declarations that actions, agents and workflows share. */
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { error, type Finding, type KeyPath, warning } from "../core/finding.ts"
import { OpenMap, optional } from "../schema/decode.ts"
import type { Parameter } from "../schema/json-schema.ts"
import { readJsonSchema } from "../schema/read.ts"
import type { Declaration, Export } from "./feature.ts"

export const toolFields = {
  name: optional(Schema.Unknown, "Ignored: a feature's name is its file's."),
  description: optional(Schema.String, "What the tool does, for the model and for the binding's JSDoc."),
  arguments: optional(OpenMap, "Arguments by name, each a JSON Schema with an optional `required: true`."),
  parallelCalls: optional(Schema.Boolean, "Whether calls may run at the same time as other calls."),
  polling: optional(Schema.Boolean, "Whether a model may repeat a call for as long as it waits."),
  parallel: optional(Schema.Unknown, "Ignored: see parallelCalls."),
  agentType: optional(Schema.String, "`worker` hands the caller's history to this agent."),
}

export const declarationFields = {
  name: toolFields.name,
  description: optional(Schema.String, "What the feature does."),
  type: optional(Schema.String, "A free label, kept in the index."),
  category: optional(Schema.String, "A free label, kept in the index."),
  tool: optional(Schema.Struct(toolFields), "Declares the arguments, and offers the feature to models."),
  output: optional(
    Schema.Union([OpenMap, Schema.Boolean, Schema.String]),
    "The schema of the result, enforced at run time: a JSON Schema, or one in code, as ./schemas.ts#Name.",
  ),
}

export const labels: ReadonlyArray<string> = ["description", "type", "category", "title", "ctx"]

const typeKeywords = ["type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref", "$schema"] as const

/** One argument or variable. Text in place of the map is its description. */
export const readParameter = (
  name: string,
  raw: unknown,
  at: KeyPath,
  findings: Array<Finding>,
): Parameter => {
  let fields = Predicate.isString(raw) ? { description: raw } : (raw ?? {})
  const flag = Predicate.isObject(fields) ? fields.required : undefined
  const spelt = Predicate.isString(flag) && /^(true|yes|false|no)$/i.test(flag)
  if (spelt) {
    findings.push(
      warning("odd-value", [...at, "required"], `"${flag}" is text, not a flag`, "write true or false"),
    )
    fields = { ...fields, required: false }
  }
  const schema = readJsonSchema(fields, at, findings)
  const flagged = flag === true || (spelt && /^[ty]/i.test(flag))
  const typed =
    fields === true ||
    typeKeywords.some((keyword) => keyword in schema || Predicate.hasProperty(fields, keyword))
  return {
    name,
    required: flagged && schema.default === undefined,
    schema: typed ? schema : { type: "string", ...schema },
  }
}

/** `name?` asks first. */
export const readToolName = (text: string): { name: string; ask: boolean } => ({
  name: text.replace(/\s*\?$/, "").normalize(),
  ask: text.endsWith("?"),
})

/** `./file.ts#Name` */
export const readExport = (text: string, at: KeyPath, findings: Array<Finding>): Export | undefined => {
  const [, module, name] = /^(.+)#([\p{ID_Start}_$][\p{ID_Continue}$]*)$/u.exec(text.trim()) ?? []
  if (module !== undefined && name !== undefined) return { module, name }
  const fix = at[0] === "output" ? "write a JSON Schema, or ./file.ts#Name" : "write ./file.ts#Name"
  return void findings.push(error("invalid-value", at, `"${text}" names no export of a module`, fix))
}

/** `toolAt` is where the tool's keys are: under `tool:` in a YAML file, at the top of a script's header. */
export const readDeclaration = (
  { tool, output, description, type, category }: Schema.Struct.Type<typeof declarationFields>,
  findings: Array<Finding>,
  toolAt: KeyPath = ["tool"],
): Declaration => {
  const declared = Object.entries(tool?.arguments ?? {})
  if (declared.some(([name]) => name === "__proto__")) {
    findings.push(error("invalid-value", [...toolAt, "arguments"], '"__proto__" cannot name an argument'))
  }
  const parameters = declared.map(([name, raw]) =>
    readParameter(name, raw, [...toolAt, "arguments", name], findings),
  )
  return {
    description: description ?? tool?.description,
    type,
    category,
    tool: tool && {
      description: tool.description ?? description ?? "",
      parallel: tool.parallelCalls ?? false,
      polling: tool.polling ?? false,
      worker: tool.agentType === "worker",
    },
    parameters: parameters.length > 0 ? parameters : undefined,
    ...(Predicate.isString(output)
      ? { code: { output: readExport(output, ["output"], findings) } }
      : { output: output === undefined ? undefined : readJsonSchema(output, ["output"], findings) }),
  }
}
