import { describe, expect, it } from "vitest"
import { modelServer } from "../support/model-server.ts"
import { bin, js, project } from "../support/project.ts"

const files = {
  "actions/show.js": js(
    "(args, { variables }) => { console.log('noise'); return { ...Object.fromEntries(['a', 'n', 'on'].map((key) => [key, args[key]])), ...variables } }",
    "description: Shows its input\narguments: { a: { description: The first, required: true }, n: { type: integer }, on: { type: boolean } }",
  ),
  "actions/echo.yml": "cmd: echo",
  "agents/a.yml": 'prompt: "<{prompt}>"\ntools: [show?, echo]\nskills: auto\nmcp: { files: { command: x } }',
  "workflows/w.yml":
    'steps:\n  - { id: x, action: echo }\n  - parallel: [{ action: echo, each: [1, 2] }, { agent: a, if: "{x}", approve: true }]',
}

describe("run", () => {
  it.each([
    [["x", "3"], undefined],
    [["--a", "x", "--n", "3"], undefined],
    [["x", "--n=3"], undefined],
    [["--input", '{"a": "x", "n": 3}'], undefined],
    [["--input", '["x", 3]'], undefined],
    [["--input", "-"], '{"a": "x", "n": 3}'],
    [["--n", "3"], "x\n"],
    [["-", "3"], "x"],
    [["x", "3"], "left for the next command"],
  ])("takes %j with stdin %j, and prints only the result", async (args, stdin) => {
    const { stdout, stderr } = await project(files).cli(["run", "show", ...args], { stdin })
    expect([JSON.parse(stdout), stderr]).toEqual([{ a: "x", n: 3 }, "noise\n"])
  })

  it("takes variables, switches, and operands that look like flags", async () => {
    const p = project(files)
    expect(await p.json(["run", "action/show", "x", "--on", "--var", "k=a=b", "--var", "l="])).toEqual({
      a: "x",
      on: true,
      k: "a=b",
      l: "",
    })
    expect((await p.cli(["--features", "features", "run", "echo", "--", "x", "--json"])).stdout).toBe(
      "x --json\n",
    )
  })

  it("adds piped text to an agent's prompt, and keeps a chat", async () => {
    const server = await modelServer((body) => body.messages.map(({ content }: any) => content).join("|"))
    const p = project({ ...server.config(), "agents/a.yml": 'prompt: "<{prompt}>"' })
    expect((await p.cli(["run", "a", "sum", "up"], { stdin: "text\n" })).stdout).toBe("<sum up\n\ntext>\n")
    expect((await p.cli(["run", "a", "--chat"], { stdin: "one\n\ntwo\n" })).stdout).toBe(
      "<one>\n<one>|<one>|two\n",
    )
    expect(await p.json(["run", "a", "hi"])).toMatchObject({ text: "<hi>", usage: { inputTokens: 10 } })
  })

  it("gives a cmd its declared options", async () => {
    const p = project({
      "cmds/tidy.js": `
        const options = ["all", ["-p, --pkg <name>", "The package"], ["--dry-run", "Only say"], ["--no-color", "Plain"], ["--level <n>", "How far", "2"]]
        export const cmd = { name: "tidy [files...]", description: "Tidies", options, run: (args, { variables, params, ...rest }) => ({ args, ...rest }) }`,
    })
    expect(
      await p.json([
        "run",
        "tidy",
        "a",
        "b",
        "-p",
        "core",
        "--dry-run",
        "--temperature",
        "0",
        "--model",
        "m",
      ]),
    ).toEqual({
      args: ["a", "b"],
      pkg: "core",
      dryRun: true,
      color: true,
      level: "2",
      temperature: 0,
      model: "m",
    })
    expect((await p.cli(["run", "tidy", "--help"])).stdout).toMatch(
      /tidy \[files\.\.\.\][^]*--pkg.*The package/,
    )
  })

  it("has help from the feature's own declaration", async () => {
    expect((await project(files).cli(["run", "show", "--help"])).stdout).toMatch(
      /Shows its input[^]*show <a> \[n\] \[on\][^]*--a .*The first \(required\)/,
    )
  })

  it("ends though a script leaves a timer, and quietly when its reader has had enough", async () => {
    const p = project({
      "actions/long.js": js("() => { setInterval(() => {}, 1000); return 'line\\n'.repeat(500000) }"),
    })
    expect((await p.cli(["run", "long"])).stdout).toHaveLength(2_500_001)
    expect(
      await p.spawn("sh", ["-c", '"$0" "$1" run long | head -1', process.execPath, bin]).ended,
    ).toMatchObject({ stdout: "line\n", stderr: "" })
  })
})

describe("exit statuses", () => {
  it.each([
    [["--help"], 0],
    [["--version"], 0],
    [["--completions", "bash"], 0],
    [["run", "absent"], 1],
    [["run", "show", "x", "three"], 1],
    [["nonsense"], 2],
    [["list", "agents"], 2],
    [["run"], 2],
    [["run", "echo", "--nope"], 2],
    [["run", "echo", "--input", "{"], 2],
    [["run", "echo", "--var", "novalue"], 2],
    [["run", "echo", "--chat"], 2],
    [["worker"], 2],
  ])("%j ends with %i", async (args, expected) => {
    const { status, stdout, stderr } = await project(files).cli(args)
    expect([status, stdout !== "", stderr !== ""]).toEqual([expected, expected === 0, expected !== 0])
    expect(stderr).not.toMatch(/\n\s+at /)
  })
})

describe("looking at a project", () => {
  it("lists, shows and checks as JSON", async () => {
    const p = project({ ...files, "actions/broken.yml": "cmd: [" })
    expect(await p.json(["list", "workflow"])).toEqual([
      { kind: "workflow", name: "w", path: p.path("features/workflows/w.yml"), builtin: false },
    ])
    expect((await p.json(["list"])).map(({ name }: any) => name)).not.toContain("broken")
    expect(await p.json(["show", "show"])).toMatchObject({ input: { required: ["a"] }, errors: ["JsError"] })
    expect(await p.json(["check"])).toMatchObject([
      { severity: "error", code: "yaml-syntax", path: p.path("features/actions/broken.yml"), line: 1 },
      { code: "undocumented-tool" },
    ])
  })

  it("marks a problem in its line, in colour only where that is wanted", async () => {
    const p = project({ "workflows/w.yml": "steps:\n  - adaptater: prequry" })
    expect(await p.cli(["check"], { env: { NO_COLOR: "1", FORCE_COLOR: undefined } })).toMatchObject({
      status: 1,
      stdout:
        'error[unknown-feature]: no adaptater is named "prequry"\n --> features/workflows/w.yml:2:5\n2 |   - adaptater: prequry\n  |     ^^^^^^^^^\n  = did you mean "prequery"?\n\n',
    })
  })

  it("draws a workflow and an agent", async () => {
    const p = project(files)
    expect((await p.cli(["graph", "w"])).stdout.split("\n").map((line) => line.trim())).toEqual([
      "flowchart TD",
      'n1(("input"))',
      'n2["x<br>action echo"]',
      "n1 --> n2",
      'n3["action echo<br>each item"]',
      "n2 --> n3",
      'n4(["agent a<br>needs approval"])',
      'n2 -->|"if {x}"| n4',
      'n5(("result"))',
      "n3 --> n5",
      "n4 --> n5",
      "n2 --> n5",
      "",
    ])
    expect((await p.cli(["graph", "a"])).stdout).toMatch(
      /action show[^]*asks first[^]*action echo[^]*mcp files[^]*skill auto/,
    )
  })
})

describe("init", () => {
  it("makes a project that runs at once", async () => {
    const p = project()
    expect((await p.cli(["init"])).status).toBe(0)
    expect((await p.cli(["run", "welcome", "Ada"])).stdout).toMatch(
      /^Hello, Ada! This project runs on Node v/,
    )
    expect([await p.json(["check", "--strict"]), await p.link().typeErrors()]).toEqual([[], ""])
  })

  it("overwrites nothing, and changes nothing the second time", async () => {
    const mine = {
      "featuresmith.yml": "features: [mine]",
      "mine/actions/greet.yml": "cmd: echo",
      ".gitignore": "dist",
      "package.json": '{\n\t"scripts": { "test": "x" }\n}',
    }
    const p = project(mine)
    await p.cli(["init"])
    expect(Object.keys(mine).map(p.read)).toEqual([
      "features: [mine]",
      "cmd: echo",
      "dist\n.featuresmith/\n.env\n",
      '{\n\t"scripts": {\n\t\t"test": "x",\n\t\t"codegen": "featuresmith codegen"\n\t}\n}\n',
    ])
    expect((await p.cli(["init"])).stderr).not.toMatch(/created|updated|written/)
  })
})
