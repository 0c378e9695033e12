/** Takes what a Markdown agent is denied out of what it is granted, and marks what must ask. */
import { error, type Finding } from "../core/finding.ts"
import { nearest } from "../core/suggest.ts"
import type { Agent, GrantedServer, Grants, Markdown, Mention } from "../definition/feature.ts"
import { plainKey } from "../definition/front-matter.ts"
import { delegates, namesIn, somePattern, splitPattern, unenforceable } from "../definition/restrictions.ts"
import { type Election, findTool } from "./entry.ts"
import type { McpFile } from "./mcp-file.ts"
import { afterServer, isSameName, namesTool } from "./server-rules.ts"
import {
  aliasedBy,
  delegatingTools,
  onServer,
  readingTools,
  skillToolNames,
  skillToolsOf,
  workspaceTools,
} from "./tool-aliases.ts"

export interface Scope {
  readonly agent: Agent
  readonly winners: Election["winners"]
  readonly mcpFile: McpFile
  /** What a name in this agent's file stands for. */
  readonly meant: (name: string) => string
}

const namesFeature = (rule: string, tool: string, { winners, meant }: Scope): boolean => {
  if (rule === "*") return true
  if (/^skills?$/i.test(rule) && skillToolNames.includes(tool)) return true
  if (delegates(rule) && (delegatingTools.includes(tool) || findTool(winners, tool)?.file.kind === "agent"))
    return true
  const names = [rule, meant(rule), meant(rule.toLowerCase()), ...(aliasedBy(rule) ?? [])]
  return names.some((name) => plainKey(name) === plainKey(tool))
}

/** A rule that spells its server out is for that one alone. A bare name may be a tool of any. */
const isFor = (rule: string, { name }: GrantedServer): boolean => {
  const { server, tool } = onServer(rule)
  if (tool !== undefined) return server === "*" || isSameName(server, name)
  return server === rule || afterServer(rule, name) !== undefined
}

/** `Bash Write`, `Bash;Write` and `-Bash` are slips for lists, unless a tool has that very name. */
const rulesOf = (
  written: Mention,
  { tools }: Grants,
  scope: Scope,
  findings: Array<Finding>,
): Array<Mention> => {
  const { name, at } = written
  const isName = (text: string): boolean => findTool(scope.winners, text) !== undefined
  const words = isName(name) ? [name] : (name.match(/(?:\s*\([^)]*\)?|[^\s;|(])+/g) ?? [])
  const picksAnyAgent = tools.some((tool) => /^run-(agent|worker)$/.test(tool.name))
  return words.flatMap((word) => {
    const rule = isName(word) ? word : word.replace(/^[-!"']+|["']+$/g, "")
    const { tool, pattern } = splitPattern(rule)
    if (delegates(tool) && pattern && pattern !== somePattern && !picksAnyAgent)
      return namesIn([at, pattern], findings)
    return rule ? { name: rule, at } : []
  })
}

/** Why a rule would not hold, or would miss what it is meant for. */
const faultOf = ({ name, at }: Mention, { tools, mcp }: Grants, scope: Scope): Finding | undefined => {
  const { agent, mcpFile } = scope
  const { tool: rule, pattern } = splitPattern(name)
  const { server, tool } = onServer(rule)
  const forSkills =
    agent.skills.length > 0 && skillToolsOf(agent).find((each) => namesFeature(rule, each, scope))
  if (forSkills)
    return unenforceable(at, `a rule for ${forSkills}, which comes with "skills",`, 'remove it, or "skills"')
  const onServers = mcp.flatMap((each) => (isFor(rule, each) && afterServer(rule, each.name)) || [])
  const applies = onServers.length > 0 || tools.some((each) => namesFeature(rule, each.name, scope))
  // opencode's `other_*` is all of a server that this agent does not have.
  const isWhole = (part: string): boolean => part === "*" || mcpFile.has(part.replace(/_\*$/, ""))
  const parts = onServers.length > 0 ? onServers : tool === undefined ? [server] : []
  if (pattern === undefined ? parts.some((part) => part.includes("*") && !isWhole(part)) : applies)
    return unenforceable(at, `the pattern in ${name}`, 'deny whole tools, or write "?" after one in "tools"')
  if (applies || aliasedBy(rule) || mcpFile.has(server)) return undefined
  const [code, what, known] =
    server === rule
      ? (["unknown-tool", "tool", tools] as const)
      : (["unknown-server", "MCP server", mcp] as const)
  const near = nearest(
    server,
    known.map((each) => each.name),
  )
  return near ? error(code, at, `no ${what} is named "${server}"`, `did you mean "${near}"?`) : undefined
}

const ruledServer = (
  server: GrantedServer,
  denied: ReadonlyArray<string>,
  asked: ReadonlyArray<string>,
): Array<GrantedServer> => {
  const barred = [...(server.barred ?? []), ...denied.filter((rule) => isFor(rule, server))]
  const asking = [...(server.asking ?? []), ...asked.filter((rule) => isFor(rule, server))]
  if (barred.some((rule) => afterServer(rule, server.name) === "*")) return []
  const tools = server.tools?.filter(({ name }) => !barred.some((rule) => namesTool(rule, server.name, name)))
  return [{ ...server, tools, ...(barred.length > 0 && { barred }), ...(asking.length > 0 && { asking }) }]
}

export const restricted = (
  granted: Grants,
  { barred, asking, readOnly }: Markdown,
  scope: Scope,
  findings: Array<Finding>,
): Grants => {
  const checked = (written: ReadonlyArray<Mention>): Array<string> => {
    const rules = written.flatMap((each) => rulesOf(each, granted, scope, findings))
    findings.push(...rules.flatMap((rule) => faultOf(rule, granted, scope) ?? []))
    return rules.map(({ name }) => splitPattern(name).tool)
  }
  const [denied, asked] = [checked(barred), checked(asking)]
  const isAmong = (rules: ReadonlyArray<string>, name: string): boolean =>
    rules.some((rule) => namesFeature(rule, name, scope))
  const tools = granted.tools
    .filter(({ name }) => !isAmong(denied, name))
    .map((tool) => ({ ...tool, ask: tool.ask || isAmong(asked, tool.name) }))
  const mcp = granted.mcp.flatMap((server) => ruledServer(server, denied, asked))
  if (readOnly === undefined) return { tools, mcp }
  const [other] = [...tools.filter(({ name }) => !workspaceTools.includes(name)), ...mcp]
  if (other)
    findings.push(unenforceable(readOnly, `that "${other.name}" only reads`, "remove it, or this key"))
  return { tools: tools.filter(({ name }) => readingTools.includes(name)), mcp }
}
