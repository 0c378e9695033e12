/** A Markdown agent's rules for MCP tools, which can be held against a server's list only once it is connected. */
import * as Effect from "effect/Effect"
import { McpError } from "../../core/errors.ts"
import type { McpServer } from "../../definition/feature.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import { afterServer, namesTool, nearestTool } from "../../discovery/server-rules.ts"
import { aliasedBy } from "../../discovery/tool-aliases.ts"
import type { McpOffer, McpTool } from "../services.ts"

export interface Served {
  readonly server: McpServer
  readonly offer: McpOffer
  readonly allowed: ReadonlyArray<{ readonly tool: McpTool }>
}

export const isRuled = (server: McpServer, by: "barred" | "asking", tool: string): boolean =>
  server[by]?.some((rule) => namesTool(rule, server.name, tool)) ?? false

/** A misspelt rule would leave the model the very tool that it was meant for. */
export const checkRules: (served: ReadonlyArray<Served>, catalog: Catalog) => Effect.Effect<void, McpError> =
  Effect.fnUntraced(function* (served, catalog) {
    const rulesOf = ({ barred = [], asking = [] }: McpServer): Array<string> => [...barred, ...asking]
    const isUsed = (rule: string): boolean =>
      (aliasedBy(rule) ?? catalog.tool(rule)) !== undefined ||
      served.some(
        ({ server, offer }) =>
          rulesOf(server).includes(rule) &&
          offer.tools.some(({ name }) => namesTool(rule, server.name, name)),
      )
    for (const { server, allowed } of served) {
      const offered = allowed.map(({ tool }) => tool.name)
      for (const rule of rulesOf(server).filter((each) => !isUsed(each))) {
        const message = `The agent restricts "${rule}", which is no tool of the MCP server "${server.name}"`
        const meant = nearestTool(rule, server.name, offered)
        if (meant)
          return yield* new McpError({ server: server.name, message: `${message}; did you mean "${meant}"?` })
        if (afterServer(rule, server.name)) yield* Effect.logWarning(message)
      }
    }
  })
