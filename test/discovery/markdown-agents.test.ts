import { Effect } from "effect"
import { Approval, Features } from "featuresmith"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { calls, modelServer, toolResults } from "../support/model-server.ts"
import { type Files, js, project, repository } from "../support/project.ts"

const md = (front: string, body = "You help.") => `---\n${front}\n---\n\n${body}\n`
const toolsIn = (request: any): Array<string> => (request.tools ?? []).map((tool: any) => tool.function.name)
const server = (label = "") => ({
  command: process.execPath,
  args: [join(repository, "test/support/mcp-server.ts"), "$DIR/pids", label],
})
const mcpJson = {
  ".mcp.json": JSON.stringify({
    mcpServers: { odd: server(), broken: { url: 3 }, off: { ...server(), disabled: true } },
  }),
}

const toolsOf = async (front: string, files: Files = {}) => {
  const { p, requests } = await withModel({ "agents/a.md": md(front), ...files })
  await p.run("a", { prompt: "go" })
  return toolsIn(requests[0])
}

describe("a Markdown agent", () => {
  it("sends its body as it is written, and takes our own keys", async () => {
    const body = "Keep {prompt}, {who}, ${HOME}, {file:x}, %tone and postgres://me:secret@host/db."
    const front = `prompt: "For {who}: {prompt}"\nvariables: { required: [who] }\ntemplate: { system: "Be {who}." }\ntemperature: 0\noutput: { properties: { n: { type: integer, required: true } } }`
    const { p, requests } = await withModel(
      { "agents/team/a.md": md(front, body), "skills/tone/SKILL.md": md("description: Tone") },
      ['{"n":1}'],
    )
    expect((await p.run("a", { prompt: "go", who: "Ann" })).output).toEqual({ n: 1 })
    expect(requests[0].messages[0].content.split("\n\n").slice(0, 2)).toEqual([body, "Be Ann."])
    expect(requests[0]).toMatchObject({ temperature: 0, messages: [{}, { content: "For Ann: go" }] })
    expect(await p.problems()).toEqual(["warning odd-value agents/team/a.md:9:16"])
  })

  it("is found in roots and agentFolders, among other Markdown, and is bound and indexed", async () => {
    const p = project({
      "package.json": '{ "type": "module" }',
      "featuresmith.yml": "agentFolders: plugins",
      "features/top.agent.md": "No front matter.",
      "agents/README.md": md("title: Ours"),
      "agents/own.yml": 'prompt: "{file:own.md}"',
      "agents/own.md": "{prompt}",
      "agents/stray.md": "A note.",
      "plugins/a/agents/Review.AGENT.MD": md('description: "*/ `x`"\noutput: { type: integer }'),
      "plugins/b/agents/Review.md": md("description: Another"),
      "plugins/c/agents/Review.md": md("description: Another"),
      "plugins/a/commands/ship.md": md("description: A command"),
      "plugins/a/skills/x/SKILL.md": md("description: A skill"),
      "main.ts": `import { Effect } from "effect"\nimport { agents } from "./features.gen.ts"
        export const n: Effect.Effect<number, unknown, unknown> = Effect.map(agents.Review({ prompt: "" }), (r) => r.output)`,
    }).link()
    expect(await p.usable()).toEqual(["agent/Review", "agent/b.Review", "agent/own", "agent/top"])
    expect(await p.problems()).toEqual([
      "warning skipped-file agents/stray.md:1:1",
      "warning duplicate-name plugins/b/agents/Review.md:1:1",
    ])
    expect((await p.cli(["codegen"])).status).toBe(0)
    expect(await p.typeErrors()).toBe("")
    expect(p.sql("SELECT ext FROM agent WHERE name = 'b.Review'")).toEqual([{ ext: "md" }])
  })

  it.each([
    ["CRLF and a BOM", `\uFEFF${md("description: Plain\ntools: Read").replaceAll("\n", "\r\n")}`, "Plain"],
    ["other case", md("Description: Plain\nTools: read"), "Plain"],
    ["a colon", md("description: Use when: asked\ntools: Read"), "Use when: asked"],
    [
      "examples at the margin",
      md('description: Use it. Examples:\n\n<example>\nContext: x\nuser: "hi"\n</example>\ntools: Read'),
      'Use it. Examples:\n\n<example>\nContext: x\nuser: "hi"\n</example>',
    ],
  ])("reads front matter with %s", async (_, text, description) => {
    const p = project({ "agents/a.md": text })
    expect(await p.json(["show", "a"])).toMatchObject({ description, tools: ["Read"] })
  })

  it("searches, reads and edits a folder with Copilot's names for those tools", async () => {
    const { p, requests } = await withModel(
      { "agents/fix.agent.md": md("tools: [search, edit/editFiles, problems]"), "site/a.txt": "Helo\n" },
      [
        calls(["Grep", { pattern: "Helo", path: "site" }], ["Read", { file_path: "site/a.txt" }]),
        calls(["Edit", { file_path: "site/a.txt", old_string: "Helo", new_string: "Hello" }]),
        "done",
      ],
    )
    expect(await p.cli(["run", "fix", "go", "--yes"])).toMatchObject({ status: 0 })
    expect(toolResults(requests[1])).toEqual(["site/a.txt", expect.stringContaining("Helo")])
    expect(p.read("site/a.txt")).toBe("Hello\n")
  })

  it.each([
    md("tools: Bash\ndescription: Helps\n  disallowedTools: Bash"),
    md("tools: Bash\ndescription: Helps\nreadonly = true"),
    md("tools: Bash\ndisable: true"),
    `<!-- A note -->\n${md("disable-model-invocation: true")}`,
    `# A title\n\n${md("maxTurns: 1")}`,
  ])("does not run without the restriction in %j", async (text) => {
    const p = project({ "agents/a.agent.md": text })
    expect([await p.usable(), (await p.problems()).length > 0]).toEqual([[], true])
  })

  it.each(['["*", !Bash]', "\n  - '*'\n  - !Bash"])("has no Bash with tools: %j", async (tools) => {
    const { stdout } = await project({ "agents/a.md": md(`tools: ${tools}`) }).cli(["show", "a", "--json"])
    expect(stdout).not.toContain('"Bash"')
  })

  it("stops after its maxTurns", async () => {
    const { p, requests } = await withModel({ "agents/a.md": md("tools: Glob\nmaxTurns: 2") }, [
      calls(["Glob", { pattern: "*" }]),
    ])
    expect(await p.fail("a", { prompt: "go" })).toMatchObject({ _tag: "LimitExceeded", maximum: 2 })
    expect(requests).toHaveLength(2)
  })

  it("cannot be picked by a model under disable-model-invocation, but can be listed", async () => {
    const { p, requests } = await withModel(
      {
        "agents/boss.yml": agent("tools: [run-agent, a]"),
        "agents/a.md": md("description: Private\ndisable-model-invocation: true"),
      },
      [calls(["run-agent", { name: "a", prompt: "x" }], ["a", { prompt: "x" }]), "mine", "done"],
    )
    await p.run("boss", { prompt: "go" })
    expect(toolResults(requests[2])).toEqual([expect.stringContaining("disable-model-invocation"), "mine"])
    expect(await p.problems()).toEqual([])
  })
})

describe("its tools", () => {
  const all = ["Read", "Glob", "Grep", "Edit", "Write", "Bash"]
  it.each([
    ["description: none", []],
    ["tools:", []],
    ["tools: Read, Grep, WebFetch", ["Read", "Grep"]],
    ["tools: *", all],
    ["tools: ['search/codebase', 'edit/editFiles', 'execute/runInTerminal', 'read/problems']", all],
    ["tools: [read/terminalLastCommand, execute/getTerminalOutput, web/fetch]", []],
    ["tools: '*'\ndisallowedTools: Write, shell", ["Read", "Glob", "Grep", "Edit"]],
    ["tools: '*'\ndisallowed-tools: [edit, 'Bash(*)']", ["Read", "Glob", "Grep"]],
    ["tools: Read\ndisallowedTools: Bash(rm:*)", ["Read"]],
    ["tools: '*'\npermissionMode: plan", ["Read", "Glob", "Grep"]],
    ["tools: { read: true, bash: true, write: false }\npermission: { bash: deny }", ["Read"]],
    ["tools: Agent(b, c), Read\ndisallowedTools: Agent(c)", ["b", "Read"]],
    ["tools: [agent]\nagents: [b]", ["b"]],
    ["tools: b, Read\ndisallowedTools: Task", ["Read"]],
    ["tools: view", ["view"]],
    ...["Bash Write", "Bash;Write", "\n  Bash\n  Write", ">\n  Bash\n  Write", "\n  -Bash\n  -Write"].map(
      (denied): [string, Array<string>] => [`tools: Read, Write, Bash\ndisallowedTools: ${denied}`, ["Read"]],
    ),
    ['tools: "*, !Bash, -edit"', ["Read", "Glob", "Grep"]],
    ["tools: Read, Bash\npermission: { bash: Deny, read: Allow }\nhandoffs: []", ["Read"]],
    ["tools: Read, load-skill, find-skill\ndisallowedTools: Skill", ["Read"]],
  ])("for %j", async (front, expected) => {
    const others = {
      "agents/b.md": md("name: b"),
      "agents/c.md": md("name: c"),
      "actions/view.js": js("() => 1", "description: Ours"),
    }
    expect(await toolsOf(front, others)).toEqual(expected)
  })

  const own = `mcp-servers: ${JSON.stringify({ mine: { type: "local", ...server(), tools: ["env", "tree"] } })}`
  it.each([
    ["tools: Read", ["Read"]],
    ["tools: mcp__odd__double, odd/env", ["double", "env"]],
    [
      "tools: ['odd/*']\ndisallowedTools: mcp__odd__die, hang, odd/slow",
      ["tree", "double", "who_am_i", "env", "refuse"],
    ],
    ["mcp: [odd]\ndisallowedTools: mcp__*", []],
    ["mcp: { odd: { tools: [tree] } }", ["tree"]],
    [
      "tools: mcp__odd\npermission: { odd_die: deny }\ndisallowedTools: mcp__ODD__hang, mcp__odd__Slow, who_am_i",
      ["tree", "double", "env", "refuse"],
    ],
    ["tools: mcp__odd, Read\npermission: { 'odd_*': deny, 'broken_*': deny }", ["Read"]],
    ["tools: mcp__off, Read", ["Read"]],
    ["mcp: [off]", []],
    [own, ["tree", "env"]],
    [`${own}\ntools: [read]`, ["Read"]],
    [`${own}\ntools: [mine/env, mine/die]`, ["env"]],
  ])("of MCP servers, for %j", async (front, expected) => {
    expect(await toolsOf(front, mcpJson)).toEqual(expected)
  })

  it.each([
    ["{ bash: ask, odd_env: Ask }", ["Bash", "env"]],
    ["{ 'odd_*': ask }", ["env", "who.am.i"]],
  ])("ask under permission: %s", async (rules, expected) => {
    const { p } = await withModel(
      { "agents/a.md": md(`tools: Bash, mcp__odd\npermission: ${rules}`), ...mcpJson },
      [calls(["Bash", { command: "true" }], ["env"], ["who_am_i"]), "done"],
      "workspace: { allow: [Bash] }",
    )
    const asked: Array<string> = []
    const approval = Approval.layer(({ name }) => Effect.sync(() => asked.push(name) > 0))
    await p.use(Effect.provide(Features.run("a", { prompt: "go" }), approval))
    expect(asked.sort()).toEqual(expected)
  })

  it("are held against a server's list, where a denial names none of them", async () => {
    const denying = (name: string) => md(`mcp: [odd]\ndisallowedTools: WebFetch, Edit, ${name}`)
    const { p } = await withModel({
      "agents/near.md": denying("mcp__odd__duoble"),
      "agents/bare.md": denying("duoble"),
      "agents/far.md": denying("mcp__odd__truncate"),
      ...mcpJson,
    })
    for (const name of ["near", "bare"])
      expect((await p.fail(name, { prompt: "go" })).message).toContain('did you mean "double"?')
    const { status, stdout, stderr } = await p.cli(["run", "far", "go"])
    expect([status, stdout + stderr, stderr.match(/restricts "\w+"/g)]).toEqual([
      0,
      expect.not.stringContaining("WebFetch"),
      ['restricts "mcp__odd__truncate"'],
    ])
  })

  it("of a server get Copilot's secrets from the environment", async () => {
    const env = { A: "${{ secrets.FIRST }}", B: "COPILOT_MCP_SECOND" }
    const { p, requests } = await withModel(
      { "agents/a.md": md(`mcp-servers: ${JSON.stringify({ mine: { ...server(), env } })}`) },
      [calls(["env"]), "done"],
    )
    await p.cli(["run", "a", "go"], { env: { FIRST: "one", COPILOT_MCP_SECOND: "two" } })
    expect(JSON.parse(toolResults(requests[1])[0]!)).toMatchObject({ A: "one", B: "two" })
  })

  it.each([
    ["tools: Read, Wrte, WebFetch", "warning unknown-tool", 2],
    ["tools:\n  - Read\n  - Bash(git diff:*, git log:*)", "error unenforceable", 4],
    ["tools: Bash\ndisallowedTools: Bash(rm:*)", "error unenforceable", 3],
    ["tools: Write\ndisallowedTools: Wirte", "error unknown-tool", 3],
    ["tools: Write\ndisalowedTools: Write", "error unenforceable", 3],
    ["mcp: [odd]\ndisallowedTools: mcp__odd__d*", "error unenforceable", 3],
    ["tools: run-agent\ndisallowedTools: Agent(b)", "error unenforceable", 3],
    ["tools: Bash\npermission:\n  bash: { 'git *': allow }", "error unenforceable", 4],
    ["mcp: [odd]\npermissionMode: plan", "error unenforceable", 3],
    ["permissionMode: bypassPermissions", "warning odd-value", 2],
    ["permissionMode: paln", "error unenforceable", 2],
    ["hooks:\n  PreToolUse: [{ matcher: Bash }]", "error unenforceable", 2],
    ["hooks:\n  Stop: []", "warning unknown-key", 2],
    ["isolation: worktree", "error unenforceable", 2],
    ["maxTurns: many", "error invalid-value", 2],
    ["tools: 3", "error invalid-value", 2],
    ["mcp:\n  - odd\n  - od", "error unknown-server", 4],
    ["mcp: [broken]", "error unknown-server", 2],
    ["mcp-servers:\n  x: { url: 'https://x.example/${input:key}' }", "error invalid-value", 3],
    ["model: GPT-4.1", "warning unknown-model", 2],
    ["flavour: mint", "warning unknown-key", 2],
    ["tools: Bash\npermission: { bash: dney }", "error unenforceable", 3],
    ["tools: run-agent\npermission: { task: { b: deny } }", "error unenforceable", 3],
    ["mcp: [odd]\npermission: { 'odd_d*': deny }", "error unenforceable", 3],
    ["mcp: [odd]\ndisallowedTools: mcp__od__die", "error unknown-server", 3],
    ["mcp: [off]", "warning odd-value", 2],
    ["skills: auto\ndisallowedTools: Skill", "error unenforceable", 3],
    ["skills: auto\ndisallowedTools: find-skill", "error unenforceable", 3],
    ["tools: Bash\ndescription: >\n  Helps\n  disallowedTools: Bash", "error agent-front-matter", 5],
  ])("are checked, for %j", async (front, problem, line) => {
    const p = project({ "agents/a.md": md(front), ...mcpJson })
    expect((await p.problems()).map((each) => each.replace(/:\d+$/, ""))).toEqual([
      `${problem} agents/a.md:${line}`,
    ])
  })

  it("of .mcp.json come along into an embedded catalog, but not with a key", async () => {
    const { p, requests } = await withModel({
      ...mcpJson,
      "package.json": '{ "type": "module" }',
      "agents/a.md": md(
        "tools: odd/*, search\ndisallowedTools: Glob, Grep, tree, odd/die, hang, slow, refuse, who.am.i",
      ),
    })
    expect((await p.link().cli(["codegen", "--embed"])).status).toBe(0)
    p.write({
      ".mcp.json": JSON.stringify({ odd: { ...server(), env: { TOKEN: "abc123def456ghi789jkl0" } } }),
    })
    expect((await p.cli(["codegen", "--embed"])).stderr).toContain("embedded-key")
    p.remove(".mcp.json")
    const { catalog } = await import(p.path("features.embed.ts"))
    await p.use(Features.run("a", { prompt: "go" }), { catalog })
    expect(toolsIn(requests[0])).toEqual(["Read", "double", "env"])
  })
})

describe("plugins with agents of one name", () => {
  const lead = md("description: Leads\ntools: Agent(reviewer)")
  const same = md('prompt: "{file:ctx.txt} {prompt}"')
  const files = {
    "pl/alpha/agents/reviewer.md": md("description: Changes\ntools: Bash"),
    "pl/beta/agents/reviewer.md": md("description: Reads\ntools: Read"),
    "pl/gamma/agents/reviewer.md": md("description: Reads\ntools: Read"),
    "pl/alpha/agents/lead.md": lead,
    "pl/beta/agents/lead.md": lead,
    "pl/gamma/agents/chief.md": lead,
    "pl/beta/agents/alone.md": md("tools: Agent(reviewer), Read\ndisallowedTools: reviewer"),
  }

  it("each get their own", async () => {
    const p = project({ "featuresmith.yml": "agentFolders: pl", ...files })
    const shown = await Promise.all(
      ["lead", "beta.lead", "chief", "alone"].map((name) => p.json(["show", name])),
    )
    expect(shown.map(({ tools }) => tools)).toEqual([
      ["reviewer"],
      ["beta.reviewer"],
      ["beta.reviewer"],
      ["Read"],
    ])
  })

  it("do not get another folder's", async () => {
    const p = project({ "featuresmith.yml": "agentFolders: [pl/alpha, pl/gamma]", ...files })
    expect(await p.problems()).toContainEqual(expect.stringMatching(/^error duplicate-name .*chief.md:3/))
  })

  it("are copies only if what they include is the same too", async () => {
    const texts = Object.entries({ a: "one", b: "two", c: "one" }).flatMap(([plugin, text]) => [
      [`agents/${plugin}/same.md`, same],
      [`agents/${plugin}/ctx.txt`, text],
    ])
    expect(await project(Object.fromEntries(texts)).usable()).toEqual(["agent/b.same", "agent/same"])
  })
})

it("a model's name resolves through the config, else to the backend's own", async () => {
  const [home, away] = [await modelServer(["home"]), await modelServer(["away"])]
  const p = project({
    "featuresmith.yml": `
      backends:
        local: { url: "${home.url}", model: own }
        far: { url: "${away.url}", model: far-own }
      models:
        sonnet: { backend: far, model: big }
        claude-haiku-4.5: { backend: far }
        small: { model: tiny }`,
    "agents/alias.md": md("model: Sonnet"),
    "agents/list.md": md("model: [GPT-5, 'Claude Haiku 4.5 (copilot)']"),
    "agents/other.md": md("model: opus"),
    "agents/exact.md": md("model: qwen\nbackend: far"),
    "agents/yaml.yml": agent("model: small"),
  })
  const used = async (name: string, options = {}) => {
    const { text } = await p.run(name, { prompt: "go" }, options)
    return `${text} ${(text === "home" ? home : away).requests.at(-1).model}`
  }
  expect([
    await used("alias"),
    await used("list"),
    await used("other"),
    await used("exact"),
    await used("yaml"),
    await used("yaml", { model: "sonnet" }),
    await used("alias", { backend: "local" }),
    await used("alias", { model: "named" }),
  ]).toEqual([
    "away big",
    "away far-own",
    "home own",
    "away qwen",
    "home tiny",
    "away big",
    "home own",
    "home named",
  ])
  expect(await p.problems()).toEqual([])
})
