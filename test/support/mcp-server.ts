/** A stdio server on the 1.x SDK, with a tool for each way that a server can be awkward. */
import { Server } from "@modelcontextprotocol/sdk/server/index.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js"
import { appendFileSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"

const [pids = "", label = ""] = process.argv.slice(2)
appendFileSync(pids, `${process.pid}\n`)
console.log("a banner, which is not part of the protocol")
// It does not end when its stdin does.
setInterval(() => {}, 1000)

const tree = {
  type: "object",
  properties: { root: { $ref: "#/$defs/node" } },
  $defs: {
    node: { type: "object", properties: { children: { type: "array", items: { $ref: "#/$defs/node" } } } },
  },
}
const tools = [
  { name: "tree", inputSchema: tree },
  {
    name: "double",
    inputSchema: { type: "object", properties: { n: { type: "integer" } }, required: ["n"] },
  },
  ...["who.am.i", "env", "refuse", "slow", "hang", "die"].map((name) => ({
    name,
    inputSchema: { type: "object" },
  })),
]

const server = new Server({ name: "awkward", version: "1" }, { capabilities: { tools: {} } })
server.setRequestHandler(ListToolsRequestSchema, ({ params }) =>
  params?.cursor ? { tools: tools.slice(2) } : { tools: tools.slice(0, 2), nextCursor: "rest" },
)
server.setRequestHandler(
  CallToolRequestSchema,
  async ({ params: { name, arguments: args, _meta } }, { sendNotification }) => {
    if (name === "die") process.exit(1)
    if (name === "hang") await new Promise(() => {})
    for (let progress = 0; name === "slow" && progress < 30; progress++) {
      await sleep(150)
      await sendNotification({
        method: "notifications/progress",
        params: { progressToken: _meta!.progressToken!, progress },
      })
    }
    const text =
      {
        tree: JSON.stringify(args),
        double: JSON.stringify([args?.n, args?.n]),
        env: JSON.stringify(process.env),
        refuse: "not today",
      }[name] ?? `${name} ${label}`
    return { content: [{ type: "text", text }], isError: name === "refuse" }
  },
)
await server.connect(new StdioServerTransport())
