/** What an agent's `tools` and `mcp` come to, once aliases, `.mcp.json` and what it is denied are taken in. */
import * as Result from "effect/Result"
import { error, type Finding, warning } from "../core/finding.ts"
import { didYouMean } from "../core/suggest.ts"
import type { Agent, Feature, GrantedServer, Grants, ListedServer, McpServer } from "../definition/feature.ts"
import { unenforceable } from "../definition/restrictions.ts"
import { restricted } from "./denials.ts"
import { findTool, toolOrder } from "./entry.ts"
import type { McpFile } from "./mcp-file.ts"
import { checkShadowed, type Kin, siblingNamed } from "./siblings.ts"
import { aliasedBy, onServer } from "./tool-aliases.ts"

type Listed = Agent["tools"][number]

export interface Stock extends Kin {
  readonly mcpFile: McpFile
}

/** Those of `wanted` that `allowed` has too. One asks if either says so. */
const narrowed = (allowed: McpServer["tools"], wanted: McpServer["tools"]): McpServer["tools"] =>
  allowed && wanted
    ? wanted.flatMap(({ name, ask }) =>
        allowed.filter((each) => each.name === name).map((each) => ({ name, ask: ask || each.ask })),
      )
    : (allowed ?? wanted)

const withTransport = (
  listed: ListedServer,
  { mcpFile }: Stock,
  findings: Array<Finding>,
): Array<GrantedServer> => {
  const { name, at, barred, asking } = listed
  const found = listed.transport || listed.isDisabled ? Result.succeed(listed) : mcpFile.server(listed)
  if (Result.isFailure(found)) findings.push(found.failure)
  const { transport, tools, timeout, isDisabled } = Result.getOrUndefined(found) ?? {}
  if (isDisabled)
    findings.push(warning("odd-value", at, `the MCP server "${name}" is disabled, so it is left out`))
  const own = listed.transport ? tools : narrowed(tools, listed.tools)
  return transport
    ? [{ name, at, transport, barred, asking, tools: own, timeout: listed.timeout ?? timeout }]
    : []
}

const toolNames = ({ winners }: Stock): Array<string> =>
  toolOrder.flatMap((kind) => [...winners[kind].keys()])

/** A feature of the very name goes before an alias. */
const featuresFor = (name: string, { winners }: Stock): ReadonlyArray<string> | undefined =>
  findTool(winners, name) ? [name] : aliasedBy(name)

const grantedBy = (agent: Agent, stock: Stock, findings: Array<Finding>): Grants => {
  const tools: Array<Listed> = []
  const unknown: Array<Listed> = []
  const servers = new Map(agent.mcp.map((server) => [server.name, server]))
  const named = new Map<string, Array<Omit<Listed, "name"> & { readonly name: string | undefined }>>()
  for (const listed of agent.tools) {
    const features = servers.has(listed.name) ? undefined : featuresFor(listed.name, stock)
    const owner = agent.mcp.find((each) => each.tools?.some(({ name }) => name === listed.name))
    const { server, tool } = owner ? { server: owner.name, tool: listed.name } : onServer(listed.name)
    if (features) tools.push(...features.map((name) => ({ ...listed, name })))
    else if (tool?.includes("*") || !(servers.has(server) || stock.mcpFile.has(server))) unknown.push(listed)
    else {
      servers.set(server, servers.get(server) ?? { name: server, at: listed.at, tools: undefined })
      named.set(server, [...(named.get(server) ?? []), { ...listed, name: tool }])
    }
  }
  if (unknown[0]) {
    const names = [...new Set(unknown.map(({ name }) => name))]
    const message = `${names.length === 1 ? "a tool is" : `${names.length} tools are`} not known here, and left out: ${names.join(", ")}`
    const fix = names.map((name) => didYouMean(name, toolNames(stock))).find(Boolean)
    findings.push(warning("unknown-tool", unknown[0].at, message, fix))
  }

  const hasAll = agent.tools.some(({ name }) => name === "*")
  const mcp = [...servers.values()].flatMap((listed) => {
    const wanted = named.get(listed.name)
    if (listed.onlyIfListed && !wanted && !hasAll) {
      const message = `"tools" names nothing of the MCP server "${listed.name}", so it is left out`
      findings.push(warning("odd-value", listed.at, message, `add "${listed.name}/*"`))
      return []
    }
    const some = wanted?.flatMap(({ name, ask }) => (name === undefined ? [] : { name, ask })) ?? []
    const isWhole = wanted?.length !== some.length
    if (isWhole && wanted?.some(({ ask }) => ask))
      findings.push(unenforceable(wanted[0]?.at ?? [], '"?" beside a whole server', "name each of its tools"))
    return withTransport(listed, stock, findings).map((server) =>
      isWhole ? server : { ...server, tools: narrowed(server.tools, some) },
    )
  })
  return { tools, mcp }
}

export const grantsOf = (agent: Feature<Agent>, stock: Stock, findings: Array<Finding>): Grants => {
  if (agent.markdown) {
    const meant = (name: string): string => siblingNamed(name, agent, stock)
    const tools = agent.tools.map((tool) => ({ ...tool, name: meant(tool.name) }))
    const granted = grantedBy({ ...agent, tools }, stock, findings)
    const grants = restricted(granted, agent.markdown, { ...stock, agent, meant }, findings)
    findings.push(...grants.tools.flatMap((tool) => checkShadowed(tool, agent, stock)))
    return grants
  }
  for (const { name, at } of agent.tools.filter((each) => !findTool(stock.winners, each.name)))
    findings.push(
      error(
        "unknown-tool",
        at,
        `no action, workflow or agent is named "${name}"`,
        didYouMean(name, toolNames(stock)),
      ),
    )
  return { tools: agent.tools, mcp: agent.mcp.flatMap((listed) => withTransport(listed, stock, findings)) }
}
