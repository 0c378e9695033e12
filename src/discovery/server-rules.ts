/** Which tools of an MCP server a rule names: `mcp__db__drop`, `db/drop`, opencode's `db_drop`, or a bare `drop`. */
import { nearest } from "../core/suggest.ts"

/** Without regard to case or to what parts its words. */
const plain = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}*]+/gu, "_")

export const isSameName = (a: string, b: string): boolean => plain(a) === plain(b)

/** What a rule has after the server's name, if it begins with that. */
export const afterServer = (rule: string, server: string): string | undefined => {
  const prefix = [server, `mcp_${server}`, "*", "mcp_*"]
    .map((name) => plain(`${name}_`))
    .find((each) => plain(`${rule}_`).startsWith(each))
  return prefix && (plain(rule).slice(prefix.length) || "*")
}

/** A tool's own name may begin with its server's, as `git_status` does, so a rule is read both ways. */
export const namesTool = (rule: string, server: string, tool: string): boolean =>
  isSameName(rule, tool) || ["*", plain(tool)].includes(afterServer(rule, server) ?? "")

export const nearestTool = (
  rule: string,
  server: string,
  tools: ReadonlyArray<string>,
): string | undefined => {
  const byPlain = new Map(tools.map((tool) => [plain(tool), tool]))
  const [near] = [afterServer(rule, server) ?? [], plain(rule)]
    .flat()
    .flatMap((name) => nearest(name, byPlain.keys()) ?? [])
  return near && byPlain.get(near)
}
