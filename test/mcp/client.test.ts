import { Effect } from "effect"
import { Features } from "featuresmith"
import { join } from "node:path"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { calls, modelServer, toolResults } from "../support/model-server.ts"
import { eventually, expectEnded, js, project, repository } from "../support/project.ts"

const awkward = (label = "", more: object = {}) => ({
  // Through a shell that stays, as npx does.
  command: "sh",
  arguments: [
    "-c",
    '"$@"; true',
    "sh",
    process.execPath,
    join(repository, "test/support/mcp-server.ts"),
    "$DIR/pids",
    label,
  ],
  ...more,
})
const published = (name: string, ...args: Array<string>) => ({
  command: "sh",
  args: [
    "-c",
    'echo $$ >> $DIR/pids; exec "$@"',
    "sh",
    process.execPath,
    join(repository, "node_modules/@modelcontextprotocol", name, "dist/index.js"),
    ...args,
  ],
})

/** The prompt is the JSON of the rounds of calls to make, and the reply is the JSON of their results. */
const setUp = async (mcp: object, backend = "") => {
  const server = await modelServer((body) => {
    const round = JSON.parse(body.messages.find(({ role }: any) => role === "user").content)[
      body.messages.filter(({ role }: any) => role === "assistant").length
    ]
    return round ? calls(...round) : JSON.stringify(toolResults(body))
  })
  const p = project({
    ...server.config(backend),
    "agents/a.yml": JSON.stringify({ prompt: "{prompt}", mcp }),
    "note.txt": "from disk",
  })
  const ask = (...rounds: Array<Array<unknown>>) =>
    Effect.map(Features.run("a", [JSON.stringify(rounds)]), ({ text }: any): Array<string> =>
      JSON.parse(text),
    )
  return { p, ask, offered: () => server.requests[0].tools.map((tool: any) => tool.function) }
}

describe("an agent's MCP servers", () => {
  it("are started once for a layer, and are gone with their children when it closes", async () => {
    const { p, ask } = await setUp({
      files: published("server-filesystem", "$DIR"),
      all: published("server-everything"),
      old: awkward(),
    })
    const round = [
      ["read_text_file", { path: p.path("note.txt") }],
      ["get-sum", { a: 1, b: "2" }],
      ["double", { n: "3" }],
    ]
    expect(await p.use(Effect.all([ask(round), ask(round)]))).toEqual(
      Array(2).fill(["from disk", expect.stringContaining("3"), "[3,3]"]),
    )
    expect(p.lines("pids")).toHaveLength(3)
    await expectEnded(p.lines("pids"))
  })

  it("keep their schemas whole, and their tools apart", async () => {
    const { p, ask, offered } = await setUp({
      "my server": awkward("1", { tools: ["tree", "who.am.i"] }),
      my_server: awkward("2", { tools: ["who.am.i"] }),
      "my.server": awkward("3", { tools: ["who.am.i"] }),
    })
    const tree = { root: { children: [{ children: [] }] } }
    expect(await p.use(ask([["tree", tree]]))).toEqual([JSON.stringify(tree)])
    const [first, ...others] = offered()
    expect(first.parameters.$defs.node.properties.children.items).toEqual({ $ref: "#/$defs/node" })
    expect(await p.use(ask(others.map(({ name }: any) => [name])))).toEqual([
      "who.am.i 1",
      "who.am.i 2",
      "who.am.i 3",
    ])
  })

  it("obey the allow-list and ?, and report isError as a failure", async () => {
    const { p, ask } = await setUp({ s: awkward("", { tools: ["refuse", "env?", "double"] }) })
    expect(await p.use(ask([["refuse"], ["env"], ["die"], ["double", {}]]))).toEqual(
      [/^\[Error\].*not today/, /nobody to ask/, /no such tool/, /"n" is missing/].map((words) =>
        expect.stringMatching(words),
      ),
    )
  })

  it("get their own env over PATH, and none of our keys", async () => {
    const { p } = await setUp(
      { s: awkward("", { env: { MINE: "$GIVEN", PRICE: "$$5" } }) },
      "apiKey: $MODEL_KEY",
    )
    const { stdout } = await p.cli(["run", "a", '[[["env"]]]'], {
      env: { GIVEN: "yes", MODEL_KEY: "sk-canary-123456" },
    })
    const env = JSON.parse(JSON.parse(stdout)[0])
    expect(env).toMatchObject({ MINE: "yes", PRICE: "$5", PATH: process.env.PATH })
    expect(env).not.toHaveProperty("MODEL_KEY")
  })

  it("may take long while they send progress, but not hang", async () => {
    const { p, ask } = await setUp({ s: awkward("", { timeout: "4 seconds" }) })
    expect(await p.use(ask([["slow"], ["hang"]]))).toEqual([
      "slow ",
      expect.stringMatching(/^\[Error\].*timed out/i),
    ])
  })

  it("are started again after they die", async () => {
    const { p, ask } = await setUp({ s: awkward() })
    expect(await p.use(ask([["die"]], [["double", { n: 1 }]]))).toEqual([
      expect.stringMatching(/^\[Error\]/),
      "[1,1]",
    ])
    await expectEnded(p.lines("pids"))
  })

  it.each([
    [{ command: "no-such-server" }, /ENOENT/],
    [{ command: "sh", args: ["-c", "echo broken config >&2; exit 1"] }, /broken config/],
    [{ command: "sh", args: ["-c", "echo $$ >> $DIR/pids; sleep 60"], timeout: "300ms" }, /timed out/i],
    [awkward("", { tools: ["duble"] }), /did you mean "double"/],
    [awkward("", { env: { A: "$NOT_SET_ANYWHERE" } }), /NOT_SET_ANYWHERE is not set/],
  ])("fail with McpError when they cannot start: %j", async (server, words) => {
    const { p } = await setUp({ s: server })
    expect(await p.fail("a", ["[]"])).toMatchObject({
      _tag: "McpError",
      server: "s",
      message: expect.stringMatching(words),
    })
    await expectEnded(p.lines("pids"))
  })

  it("are reached over HTTP, with headers", async () => {
    const served = project({ "actions/hi.js": js("() => 'over http'", "description: Greets") })
    const { output } = served.start(["mcp", "--http", "--port", "0"], {
      env: { FEATURESMITH_MCP_TOKEN: "token-123456" },
    })
    await eventually(() => output.stderr).toContain("/mcp")
    const { p } = await setUp({
      s: { url: /http\S+mcp/.exec(output.stderr)![0], headers: { Authorization: "Bearer $MCP_AUTH" } },
    })
    const run = (token: string) => p.cli(["run", "a", '[[["hi"]]]'], { env: { MCP_S_AUTH: token } })
    expect(await run("token-123456")).toMatchObject({ status: 0, stdout: '["over http"]\n' })
    expect(await run("wrong")).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('The MCP server "s" failed'),
    })
  })

  it("do not hold a Promise program open", async () => {
    const { p } = await setUp({ s: awkward() })
    p.link().write({
      "main.mjs": `import { executeAgent } from "featuresmith/promise"\nconsole.log((await executeAgent("a", ['[[["double", {"n": 1}]]]'])).text)`,
    })
    expect(await p.node(["main.mjs"])).toMatchObject({ status: 0, stdout: '["[1,1]"]\n' })
    await expectEnded(p.lines("pids"))
  })
})

describe("an MCP server's entry", () => {
  const agentWith = (entry: object) => ({
    "agents/a.yml": JSON.stringify({ prompt: "go", mcp: { awkward: awkward("", entry) } }),
  })

  it.each([[[]], [null]])("allows nothing when its tools are %j", async (tools) => {
    const server = await modelServer(["done"])
    const p = project({ ...server.config(), ...agentWith({ tools }) })
    await p.run("a")
    expect(server.requests[0].tools).toBeUndefined()
    expect((await p.diagnostics()).at(-1)?.message).toBe('no tool of "awkward" is allowed')
  })

  it("knows a credential by its setting too, and within JSON, but shows a path and a plain word", async () => {
    const secret = '/pa"ss\\word-0123'
    onTestFinished(() => void vi.unstubAllEnvs())
    const server = await modelServer((body) => toolResults(body)[0] ?? calls(["env"]))
    const p = project({
      ...server.config(),
      ...agentWith({ env: { DB_PASS: "$ONE", SSH_KEY: "$TWO", SORT_KEY: "$THREE" } }),
    })
    vi.stubEnv("ONE", secret).stubEnv("TWO", p.dir).stubEnv("THREE", "created_at")
    expect(JSON.parse((await p.run("a")).text)).toMatchObject({
      DB_PASS: "<redacted>",
      SSH_KEY: p.dir,
      SORT_KEY: "created_at",
    })
  })

  it("keeps its credentials out of results, and counts as part of its agent's files", async () => {
    vi.stubEnv("SERVICE_TOKEN", "canary-0123456789")
    onTestFinished(() => void vi.unstubAllEnvs())
    const server = await modelServer((body) => toolResults(body)[0] ?? calls(["env"]))
    const p = project(server.config())
    const said = async (MODE: string) => {
      p.write(agentWith({ env: { MODE, TOKEN: "$SERVICE_TOKEN" } }))
      const { text }: any = await p.use(Features.durable("r", { redo: "changed" })(Features.run("a")))
      return JSON.parse(text)
    }
    expect(await said("old")).toMatchObject({ MODE: "old", TOKEN: "<redacted>" })
    expect(await said("new")).toMatchObject({ MODE: "new" })
  })
})
