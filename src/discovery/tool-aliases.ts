/** The names that other tools have for the built-in file and shell tools, and for those of MCP servers. */
import type { Agent } from "../definition/feature.ts"

export const readingTools: ReadonlyArray<string> = ["Read", "Glob", "Grep"]
export const workspaceTools: ReadonlyArray<string> = [...readingTools, "Edit", "Write", "Bash"]
export const skillToolNames: ReadonlyArray<string> = ["load-skill", "find-skill"]

/** Those that come with an agent's `skills`. */
export const skillToolsOf = ({ skills }: Agent): ReadonlyArray<string> =>
  skills === "auto" ? skillToolNames : ["load-skill"]

const meanings: ReadonlyArray<readonly [aliases: string, tools: ReadonlyArray<string>]> = [
  ["read readfile view notebookread", ["Read"]],
  ["search codebase", readingTools],
  ["glob filesearch listdirectory list ls", ["Glob"]],
  ["grep textsearch", ["Grep"]],
  ["edit editfiles", ["Edit", "Write"]],
  ["multiedit", ["Edit"]],
  ["write createfile", ["Write"]],
  ["bash execute shell powershell runcommands runinterminal terminalcommand", ["Bash"]],
]
const byAlias = new Map(
  meanings.flatMap(([aliases, tools]) => aliases.split(" ").map((alias) => [alias, tools])),
)

/** VS Code writes a tool after its set, as `edit/editFiles`, and the whole set as `edit` or `edit/*`. */
export const aliasedBy = (name: string): ReadonlyArray<string> | undefined => {
  if (workspaceTools.includes(name)) return [name]
  const alias = name
    .toLowerCase()
    .replace(/\/\*$|_/g, "")
    .replace(/^(read|search|edit|execute|runcommands)\//, "")
  return name === "*" ? workspaceTools : byAlias.get(alias)
}

/** `mcp__server__tool` or `server/tool`. Without a tool, or with `*`, it is all of them. */
export const onServer = (name: string): { readonly server: string; readonly tool: string | undefined } => {
  const [, server = name, tool] = /^mcp__(.+?)(?:__(.+))?$/i.exec(name) ?? /^(.+)\/([^/]+)$/.exec(name) ?? []
  return { server, tool: tool === "*" ? undefined : tool }
}

/** These built-ins run another agent, which no list names. */
export const delegatingTools: ReadonlyArray<string> = ["run-agent", "run-worker", "run-collaborator"]
