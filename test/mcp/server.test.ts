import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js"
import { StdioClientTransport as OldStdio } from "@modelcontextprotocol/sdk/client/stdio.js"
import { StreamableHTTPClientTransport as OldHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js"
import { statSync } from "node:fs"
import { request } from "node:http"
import { describe, expect, it, onTestFinished } from "vitest"
import { modelServer } from "../support/model-server.ts"
import { bin, eventually, expectEnded, js, project, type Project, python, sh } from "../support/project.ts"

const setUp = async () =>
  project({
    ...(await modelServer(['{"ok": true}'])).config(),
    "actions/noisy.js": `import { execSync } from "node:child_process"\n${js(
      `({ n }) => { console.log("log"); fs.writeSync(1, "raw"); execSync("echo child; cat", { stdio: "inherit" }); return n * 2 }`,
      "description: Doubles\narguments: { n: { type: number, required: true } }\noutput: { type: number }",
    )}`,
    "actions/upper.py": python("print(sys.argv[1].upper())", "arguments: { text: {} }"),
    "actions/echo.yml": "tool: { arguments: { text: {} } }\ncmd: echo",
    "actions/long.yml": sh("echo $$ > $DIR/pids; sleep 60", "tool: {}"),
    "actions/private.js": js("() => 1"),
    "workflows/flow.yml": "tool: { arguments: { text: {} } }\nsteps: [{ action: echo }, { action: upper }]",
    "workflows/guarded.yml": "tool: {}\nsteps: [{ action: long, approve: true }]",
    "agents/judge.yml": 'prompt: "{prompt}"\ntool: {}\noutput: { properties: { ok: { type: boolean } } }',
    "skills/notes/SKILL.md": "---\ndescription: Takes notes\n---\nWrite it down.",
    "skills/notes/references/more.md": "More.",
  })

const listening = async (p: Project, env = {}, ...flags: Array<string>) => {
  const { output } = p.start(["mcp", "--http", "--port", "0", ...flags], { env })
  await eventually(() => output.stderr).toContain("/mcp")
  return new URL(/http\S+mcp/.exec(output.stderr)![0])
}

const bearer = (p: Project) => ({ authorization: `Bearer ${p.read(".featuresmith/mcp-token").trim()}` })

const info = { name: "test", version: "1" }
const launch = (p: Project, ...args: Array<string>) => ({
  command: process.execPath,
  args: [bin, "mcp", ...args],
  cwd: p.dir,
  stderr: "ignore" as const,
})

const connect = async (p: Project, sdk: string, over: string, ...args: Array<string>) => {
  const client: any =
    sdk === "1.x" ? new OldClient(info) : new Client(info, { versionNegotiation: { mode: "auto" } })
  const [Stdio, Http] =
    sdk === "1.x" ? [OldStdio, OldHttp] : [StdioClientTransport, StreamableHTTPClientTransport]
  await client.connect(
    over === "stdio"
      ? new Stdio(launch(p, ...args))
      : new Http(await listening(p), { requestInit: { headers: bearer(p) } }),
  )
  onTestFinished(() => client.close())
  const call = (name: string, args = {}, options = {}) =>
    client.callTool({ name, arguments: args }, ...(sdk === "1.x" ? [undefined, options] : [options]))
  return {
    client,
    call,
    names: async () => (await client.listTools()).tools.map(({ name }: any) => name).sort(),
  }
}

describe("featuresmith mcp", () => {
  it.each([
    ["current", "stdio"],
    ["current", "http"],
    ["1.x", "stdio"],
    ["1.x", "http"],
  ])("serves every form of tool to the %s SDK over %s", async (sdk, over) => {
    const p = await setUp()
    const { client, call, names } = await connect(p, sdk, over)
    const text = async (name: string, args = {}) => (await call(name, args)).content[0].text
    expect(await names()).toEqual(["echo", "flow", "guarded", "judge", "long", "noisy", "upper"])
    expect([await text("upper", { text: "a" }), await text("echo", { text: "b" })]).toEqual(["A", "b"])
    if (over === "stdio") expect((await call("noisy", { n: 2 })).structuredContent).toEqual({ result: 4 })
    expect((await call("judge", { prompt: "x" })).structuredContent).toEqual({ ok: true })

    const progress: Array<string> = []
    expect(
      (await call("flow", { text: "c" }, { onprogress: ({ message }: any) => progress.push(message) }))
        .content[0].text,
    ).toBe("C")
    expect(progress).toContain("flow: echo")

    for (const [name, args, words] of [
      ["noisy", {}, "missing"],
      ["flow", { text: "-n" }, "as an option"],
      ["guarded", {}, "nobody to ask"],
    ] as const) {
      expect(await call(name, args)).toMatchObject({
        isError: true,
        content: [{ text: expect.stringContaining(words) }],
      })
    }
    for (const name of ["private", "load-skill"]) await expect(call(name)).rejects.toThrow("No tool")
    expect(p.has("pids")).toBe(false)

    const abort = new AbortController()
    const cancelled = call("long", {}, { signal: abort.signal }).catch(() => "cancelled")
    await eventually(() => p.lines("pids")).toHaveLength(1)
    abort.abort()
    expect(await cancelled).toBe("cancelled")
    await expectEnded(p.lines("pids"))

    expect(
      (await client.getPrompt({ name: "notes", arguments: { task: "Now." } })).messages[0].content.text,
    ).toBe("Write it down.\n\nNow.")
    expect((await client.listResources()).resources).toMatchObject([
      { uri: "skill://notes/SKILL.md", description: "Takes notes" },
    ])
    expect((await client.readResource({ uri: "skill://notes/references/more.md" })).contents[0].text).toBe(
      "More.",
    )
    await expect(client.readResource({ uri: "skill://notes/..%2F..%2Factions%2Fecho.yml" })).rejects.toThrow()
  })

  it("serves a built-in when it is named, and follows edits", async () => {
    const p = project({ "actions/a.js": js("() => 'old'", "description: d") })
    const { client, call, names } = await connect(p, "1.x", "stdio", "--tool", "load-skill")
    const notified: Array<string> = []
    client.fallbackNotificationHandler = async ({ method }: any) => notified.push(method)
    expect([await names(), (await call("a")).content[0].text]).toEqual([["a", "load-skill"], "old"])
    p.write({ "actions/a.js": js("() => 'new'", "description: d"), "actions/b.yml": "tool: {}\ncmd: echo" })
    await eventually(names).toEqual(["a", "b", "load-skill"])
    expect((await call("a")).content[0].text).toBe("new")
    expect(notified).toContain("notifications/tools/list_changed")
  })

  it("exits when stdin closes, ending the call in flight", async () => {
    const p = await setUp()
    const { child, ended } = p.start(["mcp"])
    const send = (id: number, method: string, params: object) =>
      child.stdin!.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`)
    send(1, "initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: info })
    send(2, "tools/call", { name: "long" })
    await eventually(() => p.lines("pids")).toHaveLength(1)
    child.stdin!.end()
    expect((await ended).status).toBe(0)
    await expectEnded(p.lines("pids"))
  })

  it("checks Host, Origin and the token over HTTP", async () => {
    const p = await setUp()
    const url = await listening(p, { FEATURESMITH_MCP_TOKEN: "secret" })
    const body = JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method: "initialize",
      params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: info },
    })
    const statusWith = (more: object) =>
      new Promise((resolve) => {
        const headers = {
          "content-type": "application/json",
          accept: "application/json, text/event-stream",
          authorization: "Bearer secret",
          ...more,
        }
        request(url, { method: "POST", headers }, (response) => resolve(response.destroy().statusCode)).end(
          body,
        )
      })
    const tried = [
      {},
      { host: "evil.example" },
      { origin: "http://evil.example" },
      { authorization: "Bearer wrong" },
    ]
    expect([url.hostname, ...(await Promise.all(tried.map(statusWith)))]).toEqual([
      "127.0.0.1",
      200,
      403,
      403,
      401,
    ])
    expect(await p.cli(["mcp", "--http", "--host", "0.0.0.0"])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("needs a token"),
    })
  })
})

describe("featuresmith mcp --http", () => {
  const post = (url: URL, headers: object, message: object, signal?: AbortSignal) =>
    fetch(url, {
      method: "POST",
      signal,
      headers: {
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
        ...headers,
      },
      body: JSON.stringify({ jsonrpc: "2.0", id: 1, ...message }),
    })
  const initialize = {
    method: "initialize",
    params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: info },
  }
  const session = async (url: URL, p: Project) => {
    const response = await post(url, bearer(p), initialize)
    await response.text()
    return { ...bearer(p), "mcp-session-id": response.headers.get("mcp-session-id") }
  }
  const call = (name: string) => ({ id: 2, method: "tools/call", params: { name } })

  it("needs a token by default, which only the owner can read and which outlasts a restart", async () => {
    const p = await setUp()
    const statusWith = async (url: URL, headers: object) => (await post(url, headers, initialize)).status
    const url = await listening(p)
    const token = bearer(p)
    expect([await statusWith(url, {}), await statusWith(await listening(p), token)]).toEqual([401, 200])
    expect(statSync(p.path(".featuresmith/mcp-token")).mode & 0o77).toBe(0)
    expect(await statusWith(await listening(p, {}, "--no-token"), {})).toBe(200)
  })

  it("keeps a session that is in a call, however many others come", async () => {
    const p = (await setUp()).write({
      "actions/wait.yml": sh(
        "touch $DIR/begun; until test -f $DIR/go; do sleep 0.05; done; echo finished",
        "tool: {}",
      ),
    })
    const url = await listening(p)
    const waiting = post(url, await session(url, p), call("wait"))
    await eventually(() => p.has("begun")).toBe(true)
    for (let i = 0; i < 260; i++) await session(url, p)
    p.write({ go: "" })
    expect(await (await waiting).text()).toContain("finished")
  })

  it("ends the calls of clients that have gone", async () => {
    const p = (await setUp()).write({ "actions/long.yml": sh("echo $$ >> $DIR/pids; sleep 60", "tool: {}") })
    const url = await listening(p)
    const gone = new AbortController()
    for (let i = 0; i < 20; i++)
      void post(url, await session(url, p), call("long"), gone.signal)
        .then((response) => response.text())
        .catch(() => {})
    await eventually(() => p.lines("pids")).toHaveLength(20)
    gone.abort()
    await expectEnded(p.lines("pids"))
  })
})

it("tells a client that there was a defect, and not what it said", async () => {
  const p = (await setUp()).write({
    "actions/dies.js": `import { Effect } from "effect"\n${js("() => Effect.die('internals')", "description: Dies")}`,
  })
  const { isError, content } = await (await connect(p, "current", "stdio")).call("dies")
  expect([isError, content[0].text]).toEqual([true, "dies ended with a defect, which is in the server's log"])
})
