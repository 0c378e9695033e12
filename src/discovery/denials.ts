/** Takes what a Markdown agent is denied out of what it is granted. */
import { error, type Finding } from "../core/finding.ts"
import { nearest } from "../core/suggest.ts"
import type { Grants, Markdown, Mention } from "../definition/feature.ts"
import { delegates, namesIn, splitPattern, unenforceable } from "../definition/restrictions.ts"
import { type Election, findTool } from "./entry.ts"
import { aliasedBy, onServer, readingTools, workspaceTools } from "./tool-aliases.ts"

const withoutFeatures = ({ tools }: Grants, name: string, winners: Election["winners"]): Grants["tools"] => {
  const names = [name, ...(aliasedBy(name) ?? [])].map((each) => each.toLowerCase())
  const isSubagent = (tool: string): boolean =>
    /^run-(agent|worker|collaborator)$/.test(tool) || findTool(winners, tool)?.file.kind === "agent"
  return tools.filter(
    (tool) =>
      name !== "*" && !names.includes(tool.name.toLowerCase()) && !(delegates(name) && isSubagent(tool.name)),
  )
}

const withoutServed = ({ mcp }: Grants, name: string): Grants["mcp"] => {
  const { server, tool } = onServer(name)
  return mcp.flatMap((each) => {
    const isNamed = server === each.name || server === "*"
    if (isNamed && tool === undefined) return []
    // A bare name may be a tool of any server.
    const barred = isNamed ? tool : server === name ? name : undefined
    return barred ? { ...each, barred: [...(each.barred ?? []), barred] } : each
  })
}

const without = (
  grants: Grants,
  { name, at }: Mention,
  winners: Election["winners"],
  findings: Array<Finding>,
): Grants => {
  const { tool: whole, pattern } = splitPattern(name)
  const left = { tools: withoutFeatures(grants, whole, winners), mcp: withoutServed(grants, whole) }
  const { server, tool } = onServer(whole)
  const applies = left.tools.length < grants.tools.length || grants.mcp.some((each) => each.name === server)
  const isPartial = pattern === undefined ? (tool ?? server).replace(/^\*$/, "").includes("*") : applies
  if (isPartial && (applies || tool === undefined))
    findings.push(
      unenforceable(at, `the pattern in ${name}`, 'deny whole tools, or write "?" after one in "tools"'),
    )
  const meant =
    !applies &&
    !aliasedBy(whole) &&
    nearest(
      whole,
      grants.tools.map((each) => each.name),
    )
  if (meant)
    findings.push(error("unknown-tool", at, `no tool is named "${whole}"`, `did you mean "${meant}"?`))
  return left
}

export const restricted = (
  granted: Grants,
  { barred, readOnly }: Markdown,
  winners: Election["winners"],
  findings: Array<Finding>,
): Grants => {
  const picksAnyAgent = granted.tools.some(({ name }) => /^run-(agent|worker)$/.test(name))
  const { tools, mcp } = barred
    .flatMap((rule) => {
      const { tool, pattern } = splitPattern(rule.name)
      return delegates(tool) && pattern && !picksAnyAgent ? namesIn([rule.at, pattern], findings) : rule
    })
    .reduce((left, rule) => without(left, rule, winners, findings), granted)
  if (readOnly === undefined) return { tools, mcp }
  const [other] = [...tools.filter(({ name }) => !workspaceTools.includes(name)), ...mcp]
  if (other)
    findings.push(unenforceable(readOnly, `that "${other.name}" only reads`, "remove it, or this key"))
  return { tools: tools.filter(({ name }) => readingTools.includes(name)), mcp }
}
