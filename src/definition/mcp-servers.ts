/** MCP servers, as our files write them and as Claude Code's and Copilot's do. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { error, type Finding, type KeyPath, warning } from "../core/finding.ts"
import { decoder, ignoredKey, millisOf, optional, Scalar, Strings, TimeSpan } from "../schema/decode.ts"
import { checkReferences } from "./environment.ts"
import type { ListedServer, McpServer } from "./feature.ts"
import { isSwitchedOff } from "./restrictions.ts"
import { readToolName } from "./tool.ts"

const ScalarMap = Schema.Record(Schema.String, Scalar)

export const McpEntry = Schema.Struct({
  command: optional(Schema.String, "The program of a stdio server."),
  arguments: optional(Schema.Array(Scalar), "Its arguments."),
  args: optional(Schema.Array(Scalar), "Same as arguments."),
  env: optional(ScalarMap, "Its environment, beside PATH and HOME. $NAME reads yours."),
  url: optional(Schema.String, "The address of a Streamable HTTP server."),
  type: optional(Schema.String, "`sse` for a server of the older HTTP protocol."),
  headers: optional(ScalarMap, "Its request headers. $NAME reads the environment."),
  tools: optional(Strings, "The tools that the agent may call; `name?` asks first. Default: all."),
  timeout: optional(TimeSpan, "How long a request may go without an answer or progress."),
  disabled: optional(Schema.Boolean, "Leaves the server out."),
  enabled: optional(Schema.Boolean, "The opposite of disabled."),
})

const decode = decoder(McpEntry, {
  // A misspelt allow-list would hand the model every tool of the server.
  unknownKey: (key, at, fix) =>
    /tool/i.test(key)
      ? error("unknown-key", at, `unknown key "${key}"`, fix ?? 'write "tools"')
      : ignoredKey(key, at, fix),
})

const transportOf = (entry: typeof McpEntry.Type): McpServer["transport"] | undefined => {
  const { command, url, type, env = {}, headers = {} } = entry
  if (command)
    return { command, args: (entry.arguments ?? entry.args ?? []).map(String), env: Record.map(env, String) }
  return url ? { url, headers: Record.map(headers, String), ...(type === "sse" && { sse: true }) } : undefined
}

const readServer = (
  name: string,
  raw: unknown,
  at: KeyPath,
  findings: Array<Finding>,
): Array<ListedServer> => {
  if (isSwitchedOff(raw)) return [{ name, at, tools: undefined, isDisabled: true }]
  const entry = decode(raw ?? {}, findings, at)
  if (entry === undefined) return []
  const { command, url, env, headers } = entry
  checkReferences({ env, headers, url }, at, findings)
  // A list whose entries are all commented out must not come to allow everything.
  const listed = Predicate.hasProperty(raw, "tools") && raw.tools === null ? [] : entry.tools
  if (listed?.length === 0) {
    const message = `no tool of "${name}" is allowed`
    findings.push(warning("odd-value", [...at, "tools"], message, 'list some, or remove "tools" for all'))
  }
  if (command ? url : !url && (env ?? headers ?? entry.args ?? entry.arguments)) {
    findings.push(error("invalid-value", at, `the MCP server "${name}" needs either "command" or "url"`))
    return []
  }
  const tools = listed?.includes("*") && listed.length === 1 ? undefined : listed?.map(readToolName)
  return [{ name, at, tools, timeout: millisOf(entry.timeout), transport: transportOf(entry) }]
}

/** A map of servers, or a list of such maps and of the names of servers in `.mcp.json`. */
export const readServers = (written: unknown, at: KeyPath, findings: Array<Finding>): Array<ListedServer> => {
  if (Array.isArray(written)) return written.flatMap((item, i) => readServers(item, [...at, i], findings))
  if (Predicate.isString(written)) return readServer(written, {}, at, findings)
  if (Predicate.isObject(written))
    return Object.entries(written).flatMap(([name, raw]) => readServer(name, raw, [...at, name], findings))
  if (Predicate.isNotNullish(written))
    findings.push(error("invalid-value", at, "MCP servers are a map, or a list of names"))
  return []
}

/** Copilot's and VS Code's ways to read the environment become ours. What only an editor can fill in is an error. */
export const withOurReferences = (value: unknown, at: KeyPath, findings: Array<Finding>): unknown => {
  if (Array.isArray(value)) return value.map((item, i) => withOurReferences(item, [...at, i], findings))
  if (Predicate.isObject(value))
    return Record.map(value, (member, key) => withOurReferences(member, [...at, key], findings))
  if (!Predicate.isString(value)) return value
  const text = value.replace(
    /\$\{\{\s*(?:secrets|vars?|env)\.(\w+)\s*\}\}|\$\{env:(\w+)\}/g,
    (_, secret?: string, variable?: string) => `\${${secret ?? variable}}`,
  )
  const [unfilled] = /\$\{\{.*?\}\}|\$\{(input:[^}]*|workspaceFolder|userHome)\}/.exec(text) ?? []
  if (unfilled)
    findings.push(
      error("invalid-value", at, `${unfilled} has no value here`, "write $NAME, and set that variable"),
    )
  return at.at(-2) === "env" && /^COPILOT_MCP_\w+$/.test(text) ? `\${${text}}` : text
}
