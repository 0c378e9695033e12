/** Agent files, including the older task files. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { error, type Finding, type KeyPath, warning } from "../core/finding.ts"
import { didYouMean } from "../core/suggest.ts"
import { decoder, ignoredKey } from "../schema/decode.ts"
import type { JsonSchema, Parameter } from "../schema/json-schema.ts"
import { compileTsGrammar } from "../schema/ts-grammar.ts"
import { AgentFile } from "./agent-file.ts"
import { checkReferences } from "./environment.ts"
import type { Agent, Mention } from "./feature.ts"
import { readServers } from "./mcp-servers.ts"
import { includesIn, mayUsePrompt } from "./template.ts"
import { labels, readDeclaration, readParameter, readToolName } from "./tool.ts"
import { readSteps } from "./steps.ts"

/** Where other tools' keys are here. */
const homes = new Map([
  ["mcpServers", "mcp"],
  ["system", "template.system"],
  ["instructions", "template.system"],
  ["temperature", "inferParams.temperature"],
  ["max_tokens", "inferParams.max_tokens"],
])

const decode = decoder(AgentFile, {
  lenient: labels,
  unknownKey: (key, at, fix) =>
    ignoredKey(key, at, at.length === 1 && homes.has(key) ? `did you mean "${homes.get(key)}"?` : fix),
})

/** In a variable, a list in place of `type` holds the values that it may take. */
const asSchema = (raw: unknown): unknown => {
  if (!Predicate.isObject(raw) || !Array.isArray(raw.type)) return raw
  const { type, ...rest } = raw
  return { ...rest, enum: type }
}

const readVariables = (file: AgentFile, findings: Array<Finding>): Array<Parameter> =>
  (["required", "optional"] as const).flatMap((section) => {
    const declared = file.variables?.[section] ?? {}
    const entries = Array.isArray(declared)
      ? declared.map((name) => [String(name), {}] as const)
      : Object.entries(declared)
    return entries.map(([name, raw]) => {
      const { schema } = readParameter(name, asSchema(raw), ["variables", section, name], findings)
      return { name, schema, required: section === "required" && schema.default === undefined }
    })
  })

const templatesOf = (file: AgentFile): Array<readonly [unknown, KeyPath]> => [
  [file.prompt, ["prompt"]],
  [file.template?.system ?? "", ["template", "system"]],
  ...(file.shots ?? []).flatMap((shot, i) =>
    Object.entries(shot).map(([key, text]) => [text, ["shots", i, key]] as const),
  ),
]

const readIncludes = (file: AgentFile): Array<Mention> =>
  templatesOf(file).flatMap(([text, at]) => includesIn(String(text)).map((name) => ({ name, at })))

/** Braces that name nothing stay text, which is seldom meant when they all but name a variable. */
const checkPlaceholders = (file: AgentFile, names: ReadonlyArray<string>, findings: Array<Finding>): void => {
  for (const [text, at] of templatesOf(file)) {
    for (const [whole, name = ""] of String(text).matchAll(/\{(\w{4,})\}/g)) {
      const fix = names.includes(name) ? undefined : didYouMean(name, names)
      if (fix) findings.push(warning("odd-value", at, `${whole} is no variable, and stays as text`, fix))
    }
  }
}

const checkSampling = (
  { top_p, top_k }: Readonly<Record<string, unknown>>,
  findings: Array<Finding>,
): void => {
  const odd = (key: string, message: string): number =>
    findings.push(warning("odd-value", ["inferParams", key], message, "are top_p and top_k swapped?"))
  if (Predicate.isNumber(top_p) && top_p > 1) odd("top_p", `top_p is a probability, but it is ${top_p}`)
  if (Predicate.isNumber(top_k) && !Number.isInteger(top_k))
    odd("top_k", `top_k is a count, but it is ${top_k}`)
}

const readGrammar = (source: unknown, file: AgentFile, findings: Array<Finding>): JsonSchema | undefined => {
  if (Predicate.isNullish(source)) return undefined
  const at = ["inferParams", "tsGrammar"]
  const compiled = Predicate.isString(source)
    ? compileTsGrammar(source)
    : Result.fail("tsGrammar must be text")
  if (Result.isFailure(compiled)) findings.push(error("unsupported-schema", at, compiled.failure))
  if (file.output)
    findings.push(error("invalid-value", at, 'both "output" and "tsGrammar" are set', "keep one"))
  return Result.getOrUndefined(compiled)
}

export const readAgent = (value: unknown, findings: Array<Finding>): Agent | undefined => {
  const file = decode(value, findings)
  if (file === undefined) return undefined
  const declaration = readDeclaration(file, findings)
  const { tsGrammar, ...params } = file.inferParams ?? {}
  const { system, assistant, stop } = file.template ?? {}
  const model = Predicate.isObject(file.model) ? file.model.name : file.model
  const variables = readVariables(file, findings)
  const declared = [...variables, ...(declaration.parameters ?? [])].map(({ name }) => name)
  checkPlaceholders(file, ["prompt", "skills", ...declared], findings)
  checkSampling(params, findings)
  if (file.router === undefined && file.description?.includes("routing agent"))
    findings.push(
      warning(
        "odd-value",
        ["description"],
        "a description does not make an agent a router",
        'write "router: true", or false',
      ),
    )
  checkReferences(model, ["model"], findings)
  if (!mayUsePrompt(file.prompt)) {
    findings.push(
      warning("odd-value", ["prompt"], "the template has no {prompt}, so the caller's prompt is not sent"),
    )
  }
  return {
    form: "agent",
    ...declaration,
    output: readGrammar(tsGrammar, file, findings) ?? declaration.output,
    prompt: file.prompt,
    system,
    prefill: assistant,
    shots: (file.shots ?? []).map((shot) => ({ user: String(shot.user), assistant: String(shot.assistant) })),
    includes: readIncludes(file),
    variables,
    model: Predicate.isString(model) || Predicate.isNumber(model) ? String(model) : undefined,
    backend: file.backend,
    ctx: file.ctx !== undefined && file.ctx >= 1 ? Math.floor(file.ctx) : undefined,
    params: stop === undefined ? params : { ...params, stop: [...new Set([params.stop ?? [], stop].flat())] },
    tools: (["toolsList", "tools"] as const).flatMap((key) =>
      (file[key] ?? []).map((text, i) => ({ ...readToolName(text), at: [key, i] })),
    ),
    toolSearch: file.toolSearch ?? false,
    mcp: readServers(file.mcp, ["mcp"], findings),
    skills:
      file.skills === "auto" ? "auto" : (file.skills ?? []).map((name, i) => ({ name, at: ["skills", i] })),
    role: file.role,
    router: file.router ?? false,
    partial: file.partial ?? false,
    before: readSteps(file.workflow?.before ?? [], ["workflow", "before"], findings),
    after: readSteps(file.workflow?.after ?? [], ["workflow", "after"], findings),
  }
}
