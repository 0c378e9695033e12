import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { json } from "node:stream/consumers"
import { describe, expect, it, onTestFinished } from "vitest"
import { withModel } from "../support/agents.ts"
import { type Answer, calls, sse, stream, toolResults } from "../support/model-server.ts"

const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="

/** An MCP server over HTTP, with sessions. `ran` lists the calls that it has carried out. */
const setUp = async (script: Array<Answer>) => {
  const state = {
    sessions: 0,
    current: "",
    ran: [] as Array<string>,
    tools: ["photo", "picky", "grow", "expire"],
  }
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return void response.writeHead(405).end()
    const { id, method, params }: any = await json(request)
    const answer = (fields: object, ...before: Array<object>) =>
      void stream(response).end(
        sse([...before, { id, ...fields }].map((each) => ({ jsonrpc: "2.0", ...each }))),
      )
    if (method === "initialize") {
      state.current = `s${++state.sessions}`
      response.setHeader("mcp-session-id", state.current)
      const capabilities = { tools: { listChanged: true } }
      const serverInfo = { name: "s", version: "1" }
      return answer({
        result: { protocolVersion: "2025-06-18", capabilities, serverInfo, instructions: "Look first." },
      })
    }
    const session = request.headers["mcp-session-id"]
    if (session !== state.current) return void response.writeHead(session ? 404 : 400).end()
    if (id === undefined) return void response.writeHead(202).end()
    if (method === "tools/list")
      return answer({
        result: { tools: state.tools.map((name) => ({ name, inputSchema: { type: "object" } })) },
      })
    const { name } = params
    if (name === "picky") return answer({ error: { code: -32602, message: "a colour is needed" } })
    state.ran.push(name)
    if (name === "expire") state.current = "none"
    if (name === "grow") state.tools.push("fresh")
    const content = [
      name === "photo" ? { type: "image", mimeType: "image/png", data: pixel } : { type: "text", text: name },
    ]
    answer(
      { result: { content } },
      ...(name === "grow" ? [{ method: "notifications/tools/list_changed" }] : []),
    )
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  onTestFinished(() => server.close().closeAllConnections())
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`
  const { p, requests } = await withModel(
    { "agents/a.yml": JSON.stringify({ prompt: "go", mcp: { s: { url } } }) },
    [...script, "done"],
  )
  await p.run("a")
  return { state, requests }
}

describe("an MCP server", () => {
  it("has its instructions and its images shown to the model", async () => {
    const { requests } = await setUp([calls(["photo"])])
    expect(requests[0].messages[0]).toMatchObject({
      role: "system",
      content: expect.stringContaining("Look first."),
    })
    expect(requests[1].messages.at(-1).content.at(-1)).toMatchObject({
      type: "image_url",
      image_url: { url: `data:image/png;base64,${pixel}` },
    })
  })

  it("gets a call once, in a new session, when the old one has expired", async () => {
    const { state, requests } = await setUp([calls(["expire"]), calls(["grow"])])
    expect([state.ran, state.sessions, toolResults(requests[2])]).toEqual([
      ["expire", "grow"],
      2,
      ["expire", "grow"],
    ])
  })

  it("keeps its session when it refuses a call's arguments", async () => {
    const { state, requests } = await setUp([calls(["picky"]), calls(["grow"])])
    expect([state.sessions, toolResults(requests[2])]).toEqual([
      1,
      [expect.stringContaining("a colour is needed"), "grow"],
    ])
  })

  it("has a tool that it adds offered in the next turn", async () => {
    const { state } = await setUp([calls(["grow"]), calls(["fresh"])])
    expect(state.ran).toEqual(["grow", "fresh"])
  })
})
