/** When Edit, Write and Bash ask, what they show, and that they do just that, once. */
import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { Effect } from "effect"
import { Approval, type ApprovalRequest, Features, type Verdict } from "featuresmith"
import { describe, expect, it, onTestFinished } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { calls, toolResults } from "../support/model-server.ts"
import { bin, eventually, type Files, type Project } from "../support/project.ts"

type ToolCall = [name: string, args: unknown]

const edit = { file_path: "a.txt", old_string: "one", new_string: "one more" }
const diff = "--- a.txt\n+++ a.txt\n@@ -1,2 +1,2 @@\n-one\n+one more\n two\n"
const logging = { command: "echo ran >> log" }

const calling = (toolCalls: Array<ToolCall>, files: Files = {}, config = "") =>
  withModel(
    { "a.txt": "one\ntwo\n", "agents/a.yml": agent("tools: [Edit, Write, Bash]"), ...files },
    (body) => (toolResults(body).length > 0 ? "done" : calls(...toolCalls)),
    config,
  )

/** The requests of one run. */
const asked = async (p: Project, answer: (nth: number) => Verdict, name = "a") => {
  const requests: Array<ApprovalRequest> = []
  const approval = Approval.layer((request) => Effect.as(Effect.yieldNow, answer(requests.push(request))))
  await p.use(Effect.provide(Features.run(name, { prompt: "go" }), approval))
  return requests
}

describe("asking", () => {
  const all: Array<ToolCall> = [
    ["Edit", edit],
    ["Write", { file_path: "b.txt", content: "new\n" }],
    ["Bash", logging],
  ]

  it("shows each diff and command", async () => {
    const { p } = await calling(all)
    expect(await asked(p, () => true)).toMatchObject([
      { name: "Edit", from: "a", toolCallId: "call_0", input: edit, diff },
      { name: "Write", diff: "--- /dev/null\n+++ b.txt\n@@ -0,0 +1,1 @@\n+new\n" },
      { name: "Bash", command: expect.arrayContaining([logging.command]) },
    ])
    expect([p.read("a.txt"), p.read("b.txt"), p.lines("log")]).toEqual(["one more\ntwo\n", "new\n", ["ran"]])
  })

  it("does nothing after a no, or with nobody to ask", async () => {
    const { p, requests } = await calling(all)
    expect(await asked(p, () => false)).toHaveLength(3)
    await p.run("a", { prompt: "go" })
    expect(toolResults(requests.at(-1))).toEqual(Array(3).fill(expect.stringContaining("nobody to ask")))
    expect([p.read("a.txt"), p.has("b.txt"), p.has("log")]).toEqual(["one\ntwo\n", false, false])
  })

  it("is left out for what the config allows, unless the agent has a ?", async () => {
    const { p } = await calling(
      all,
      { "agents/a.yml": agent("tools: [Edit?, Write, Bash]") },
      "workspace: { allow: [Edit, Write] }",
    )
    expect(await asked(p, () => true)).toMatchObject([{ diff }, { name: "Bash" }])
  })

  it("is left out for a call that would fail or change nothing", async () => {
    const { p, requests } = await calling([
      ["Edit", { ...edit, old_string: "absent" }],
      ["Write", { file_path: ".env", content: "" }],
      ["Write", { file_path: "a.txt", content: "one\ntwo\n" }],
      ["Bash", { command: " " }],
    ])
    expect(await asked(p, () => true)).toEqual([])
    expect(toolResults(requests[1]).join()).toMatch(/is not in a.txt.*\.env file.*already has.*is empty/)
  })

  it.each<[string, Files]>([
    ["a workflow", { "workflows/inner.yml": `steps: [{ action: Bash, with: ${JSON.stringify(logging)} }]` }],
    [
      "a script",
      {
        "actions/inner.js": `import { Features } from "featuresmith"\nexport const action = () => Features.run("Bash", ${JSON.stringify(logging)})`,
      },
    ],
  ])("reaches into %s that a model calls, though not one that the user does", async (_, files) => {
    const { p } = await calling([["inner", {}]], { ...files, "agents/a.yml": agent("tools: [inner]") })
    expect([await asked(p, () => false), p.has("log")]).toMatchObject([
      [{ name: "Bash", from: "inner" }],
      false,
    ])
    await p.run("inner")
    expect(p.lines("log")).toEqual(["ran"])
  })

  it("is not lost in a project's copy of a built-in", async () => {
    const { p } = await calling([["mine", logging]], {
      "agents/a.yml": agent("tools: [mine]"),
      "actions/mine.js":
        '/*\n# tool\narguments: { command: {} }\n*/\nimport { workspaceAction } from "featuresmith"\nexport const action = workspaceAction("Bash")',
    })
    await p.run("a", { prompt: "go" })
    expect(p.has("log")).toBe(false)
  })

  it("covers a step that comes after an agent", async () => {
    const { p } = await withModel({
      "agents/a.yml": agent(),
      "workflows/w.yml":
        'steps: [{ id: said, agent: a }, { action: Write, with: { file_path: b.txt, content: "{said.text}" } }]',
    })
    expect([await asked(p, () => true, "w"), p.read("b.txt")]).toMatchObject([[{ name: "Write" }], "done"])
  })

  it("shows all of a change that is too large to compare", async () => {
    const { p } = await calling([["Write", { file_path: "a.txt", content: "x\n".repeat(3000) }]])
    expect((await asked(p, () => true))[0]?.diff).toBe(
      `--- a.txt\n+++ a.txt\n@@ -1,2 +1,3000 @@\n-one\n-two\n${"+x\n".repeat(3000)}`,
    )
  })
})

describe("what is applied is what was shown", () => {
  it.each(["a", "retried"])("a file that changes meanwhile is asked about again (%s)", async (name) => {
    const { p } = await calling([["Write", { file_path: "a.txt", content: "mine\n" }]], {
      "workflows/retried.yml": "steps: [{ agent: a, retry: 1 }]",
    })
    const requests = await asked(p, (nth) => nth === 1 && Boolean(p.write({ "a.txt": "theirs\n" })), name)
    expect([requests.length, requests[1]?.diff, p.read("a.txt")]).toEqual([
      2,
      expect.stringContaining("-theirs"),
      "theirs\n",
    ])
  })

  it("a change elsewhere in the file is kept", async () => {
    const rest = "\n".repeat(9)
    const { p } = await calling([["Edit", edit]], { "a.txt": `one${rest}end` })
    expect(await asked(p, () => Boolean(p.write({ "a.txt": `one${rest}theirs` })))).toHaveLength(1)
    expect(p.read("a.txt")).toBe(`one more${rest}theirs`)
  })

  it("an edited input is applied, within the same bounds", async () => {
    const { p, requests } = await calling([
      ["Edit", edit],
      ["Write", { file_path: "b.txt", content: "" }],
    ])
    const edits = [
      { ...edit, new_string: "1" },
      { file_path: ".git/config", content: "" },
    ]
    await asked(p, (nth) => ({ input: edits[nth - 1] }))
    expect([p.read("a.txt"), p.has("b.txt"), p.has(".git")]).toEqual(["1\ntwo\n", false, false])
    expect(toolResults(requests[1]).join()).toMatch(/The user changed.*never write/)
  })

  it("edits that wait together lose nothing", async () => {
    const step = (word: string) =>
      `{ action: Edit, approve: true, with: { file_path: a.txt, old_string: ${word}, new_string: ${word}s } }`
    const { p } = await calling([], {
      "workflows/w.yml": `steps: [{ parallel: [${step("one")}, ${step("two")}] }]`,
    })
    await asked(p, () => true, "w")
    expect(p.read("a.txt")).toBe("ones\ntwos\n")
  })
})

describe("a recorded run", () => {
  it("shows the diff, is approved in other processes, and repeats nothing", async () => {
    const { p } = await calling([
      ["Edit", { ...edit, new_string: "one\u001b[2K more" }],
      ["Bash", logging],
    ])
    expect((await p.cli(["run", "a", "go", "--run-id", "r"])).status).toBe(3)
    const { stdout, stderr } = await p.cli(["runs", "show", "r"])
    expect(stdout + stderr).toContain("    -one\n    +one\\u001b[2K more\n")
    expect(await p.cli(["runs", "approve", "r"])).toMatchObject({
      status: 3,
      stderr: expect.stringContaining("-c -- 'echo ran >> log'"),
    })
    expect((await p.cli(["runs", "approve", "r"])).stdout).toBe("done\n")
    expect([p.read("a.txt"), p.lines("log")]).toEqual(["one\u001b[2K more\ntwo\n", ["ran"]])
  })

  it("waits again if the file has changed since it asked", async () => {
    const { p } = await calling([["Edit", edit]])
    await p.cli(["run", "a", "go", "--run-id", "r"])
    p.write({ "a.txt": "one\nthree\n" })
    expect([(await p.cli(["runs", "approve", "r"])).status, p.read("a.txt")]).toEqual([3, "one\nthree\n"])
    expect((await p.json(["runs", "show", "r"])).approvals).toMatchObject([
      { diff: expect.stringContaining(" three") },
    ])
    await p.cli(["runs", "approve", "r", "--input", JSON.stringify({ ...edit, new_string: "1" })])
    expect(p.read("a.txt")).toBe("1\nthree\n")
  })

  it("keeps its workspace when it is approved from another folder", async () => {
    const { p } = await calling([["Bash", logging]], { "sub/a": "" })
    await p.cli(["run", "a", "go", "--run-id", "r"], { cwd: "sub" })
    expect((await p.cli(["runs", "approve", "r"])).stderr).toContain("Bash in sub with")
    expect([p.lines("sub/log"), p.has("log")]).toEqual([["ran"], false])
  })

  it("waits again if the workspace has moved", async () => {
    const { p, server } = await calling([["Bash", logging]], { "sub/a": "" })
    await p.cli(["run", "a", "go", "--run-id", "r"])
    p.write(server.config("", "workspace: { folder: sub }"))
    expect([(await p.cli(["runs", "approve", "r"])).status, p.has("sub/log")]).toEqual([3, false])
  })

  it.each(["SIGKILL", "SIGINT"] as const)("tells the model of a command that %s cut off", async (signal) => {
    const { p, requests } = await calling([["Bash", { command: "echo ran >> log; sleep 600" }]])
    const { child, ended } = p.start(["run", "a", "go", "--run-id", "r", "--yes"])
    await eventually(() => p.lines("log")).toEqual(["ran"])
    child.kill(signal)
    await ended
    expect([(await p.cli(["runs", "resume", "r"])).stdout, p.lines("log")]).toEqual(["done\n", ["ran"]])
    expect(toolResults(requests.at(-1))[0]).toContain("may have taken effect")
  })

  it("runs a step again after a failure, and on a redo", async () => {
    const { p } = await calling([], {
      "workflows/w.yml": 'steps: [{ id: s, action: Bash, with: { command: "echo ran >> log; test -e ok" } }]',
    })
    expect((await p.cli(["run", "w", "--run-id", "r"])).status).toBe(1)
    p.write({ ok: "" })
    for (const redo of [[], ["--redo", "s"], ["--redo", "s"]])
      expect(await p.cli(["runs", "resume", "r", ...redo])).toMatchObject({ status: 0 })
    expect(p.lines("log")).toHaveLength(4)
  })
})

describe("over MCP", () => {
  const connect = async (p: Project, capabilities: object, ...flags: Array<string>) => {
    const client = new Client({ name: "test", version: "1" }, { capabilities })
    onTestFinished(() => client.close())
    await client.connect(
      new StdioClientTransport({
        command: process.execPath,
        args: [bin, "mcp", ...flags],
        cwd: p.dir,
        stderr: "ignore",
      }),
    )
    return client
  }

  it("only a tool that is named is served, and it is refused where nobody can be asked", async () => {
    const { p } = await calling([])
    const client = await connect(p, {}, "--tool", "Bash")
    expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(["Bash"])
    expect([await client.callTool({ name: "Bash", arguments: logging }), p.has("log")]).toMatchObject([
      { isError: true },
      false,
    ])
  })

  it("the client's user is shown the diff", async () => {
    const { p } = await calling([])
    const client = await connect(p, { elicitation: {} }, "--tool", "Edit")
    const messages: Array<string> = []
    client.setRequestHandler("elicitation/create", ({ params }) => {
      messages.push(params.message)
      return { action: "accept", content: {} }
    })
    await client.callTool({ name: "Edit", arguments: edit })
    expect([messages, p.read("a.txt")]).toEqual([[expect.stringContaining(diff)], "one more\ntwo\n"])
  })
})
