/** A stdio MCP server with one tool, `t`, whose schema is argv's. It answers with its arguments, or argv's result. */
import { createInterface } from "node:readline"

const [inputSchema, answer] = process.argv.slice(2).map((json) => JSON.parse(json))

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line, (_, value, { source }: any) =>
    typeof value === "number" ? JSON.rawJSON(source) : value,
  )
  const results: Record<string, unknown> = {
    initialize: {
      protocolVersion: params?.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "s", version: "1" },
    },
    "tools/list": { tools: [{ name: "t", inputSchema }] },
    "tools/call": answer ?? { content: [{ type: "text", text: JSON.stringify(params?.arguments) }] },
  }
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] }))
}
