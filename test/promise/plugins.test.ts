/** What Agent Smith's published plugins rely on. */
import * as api from "featuresmith/promise"
import { describe, expect, it } from "vitest"
import { providedNames } from "../../src/definition/agent-smith-imports.ts"
import { agent, withModel } from "../support/agents.ts"
import { steps } from "../support/durable.ts"
import { calls, modelServer, toolResults } from "../support/model-server.ts"
import { js, project, python } from "../support/project.ts"

const program = (body: string) => ({ "main.mjs": `import * as api from "featuresmith/promise"\n${body}` })

describe("the built-ins", () => {
  it("infer, and attach one image", async () => {
    const { p, requests } = await withModel({
      "a.png": Buffer.from("\x89PNG", "latin1"),
      "workflows/q.yml": "steps: [{ adaptater: prequery }, { agent: infer }]",
      "workflows/look.yml":
        "tool: { arguments: { prompt: {}, path: {} } }\nsteps: [{ adaptater: img2base64 }, { agent: read-image-agent }]",
    })
    await p.run("q", ["a", "b"])
    await p.run("look", { prompt: "What?", path: p.path("a.png") })
    expect(requests.map(({ messages }) => messages.at(-1).content)).toMatchObject([
      "a b",
      [{ text: "What?" }, { type: "image_url" }],
    ])
    expect((await p.fail("look", { prompt: "What?", path: p.path("featuresmith.yml") })).message).toContain(
      "is not a PNG",
    )
  })

  it("ask for a query over the index, and show a feature", async () => {
    const files = {
      "workflows/db.yml": "steps: [{ adaptater: agent-smith-db-getschema }, { agent: agent-smith-sql }]",
    }
    const { p, requests } = await withModel(files)
    await p.run("db", ["How many agents?"])
    expect(requests[0].messages[1].content).toMatch(/CREATE TABLE "agent"[^]*How many agents\?/)
    expect(await p.run("show-feature", { name: "db", type: "workflow" })).toBe(files["workflows/db.yml"])
  })

  it.each([
    ["`charts`", "Use bars.\n\nDraw a chart"],
    ["none", "Draw a chart"],
  ])("route a request to the skill %s", async (choice, prompt) => {
    const { p, requests } = await withModel(
      {
        "skills/charts/SKILL.md": "---\ndescription: Draw a chart\ntriggers: [chart]\n---\nUse bars.",
        "agents/a.yml": agent(
          "workflow: { before: [{ agent: agent-smith-help-route-skill }, { adaptater: load-route-skill }] }",
        ),
      },
      [choice, "done"],
    )
    await p.run("a", ["Draw a chart"])
    expect(requests.map(({ messages }) => messages.at(-1).content)).toEqual([
      expect.stringContaining("**charts**"),
      prompt,
    ])
  })

  it("give a collaborator its caller's system text, tools and sampling, approvals included", async () => {
    const { p, requests } = await withModel(
      {
        ...steps("send"),
        "agents/collaborator.yml": 'prompt: "As {role}: {prompt}"\nvariables: { required: [role] }',
        "agents/a.yml": agent(
          "template: { system: Lead }\ninferParams: { temperature: 0.3 }\ntools: [send?, run-collaborator]",
        ),
      },
      [calls(["run-collaborator", { role: "tester", prompt: "Try" }]), calls(["send"]), "refused", "done"],
    )
    await p.run("a", ["go"])
    expect(requests[1]).toMatchObject({
      temperature: 0.3,
      tools: requests[0].tools,
      messages: [{ content: "Lead" }, { content: "go" }, { content: "As tester: Try" }],
    })
    expect([toolResults(requests[2])[0], p.lines("log")]).toEqual([expect.stringContaining("refused"), []])
  })
})

it("a plugin's broken feature is a warning, until the project uses it", async () => {
  const p = project({
    "featuresmith.yml": "plugins: [kit]",
    "node_modules/kit/dist/workflows/broken.yml": "steps: [{ agent: absent }]",
    "node_modules/kit/dist/workflows/outer.yml": "steps: [{ workflow: broken }]",
    "node_modules/kit/dist/actions/stray.js": "export const other = 1",
    ...steps("mine"),
  })
  expect(await p.cli(["codegen"])).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("0 errors, 3 warnings"),
  })
  p.write({ "workflows/uses.yml": "steps: [{ workflow: outer }]" })
  expect(await p.cli(["codegen"])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("3 errors, 1 warning"),
  })
})

describe("what a script imports from @agent-smith/core", () => {
  const using = (names: string, value: string) => ({
    "actions/a.js": `import { ${names} } from "@agent-smith/core"\nexport const action = () => ${value}`,
  })

  it("is there, if it has a meaning here", async () => {
    const p = project(
      using(
        "conf, db",
        '[conf.dbPath, db.readFeature("a", "action").feature.ext, db.readTool("load-skill").type, db.readFeaturePaths(), db.readFeatures().agent.infer.name]',
      ),
    )
    expect([await p.problems(), await p.run("a")]).toEqual([
      [],
      [p.path(".featuresmith/index.db"), "js", "action", [p.path("features")], "infer"],
    ])
  })

  it.each([
    ["McpClient", "McpClient", "1:10"],
    ["db as base", "base.upsertBackends([])", "2:29"],
  ])("is otherwise a located error: %s", async (names, value, place) => {
    expect(await project(using(names, value)).problems()).toEqual([
      `error unsupported-import actions/a.js:${place}`,
    ])
  })

  it("is checked against what is really exported", () => {
    const members = (value: unknown) =>
      typeof value === "function" ? [] : Object.keys(value as object).sort()
    expect(Object.fromEntries(Object.entries(api).map(([name, value]) => [name, members(value)]))).toEqual(
      providedNames,
    )
  })
})

it("a variable that is passed by name wins over a position, and a position over one that is inherited", async () => {
  const { p, requests } = await withModel({
    "agents/a.yml": 'prompt: "{dbpath}"\nvariables: { required: [dbpath] }',
    "actions/forget.js": js("() => ({ prompt: 'p' })"),
    "workflows/read.yml":
      "tool: { arguments: { prompt: {}, dbpath: {} } }\nsteps: [{ action: forget }, { agent: a }]",
    "workflows/outer.yml": "steps: [{ workflow: read, with: [who, inner] }]",
  })
  await p.run("read", ["db", "who"], { variables: { dbpath: "db" } })
  await p.run("outer", [], { variables: { dbpath: "outer" } })
  expect(requests.map(({ messages }) => messages[0].content)).toEqual(["db", "inner"])
})

it("an agent's before steps get its input, which sets none of its settings", async () => {
  const { p, requests } = await withModel({
    "adaptaters/pre.js": js(
      "(args, options) => ({ prompt: [options.urls, args.urls, options.prompt, args[0]].join() })",
    ),
    "agents/a.yml": agent(
      "model: own\ntool: { arguments: { urls: {}, prompt: {}, model: {} } }\nworkflow: { before: [{ adaptater: pre }] }",
    ),
  })
  await p.run("a", { urls: "u", prompt: "p", model: "other" })
  expect(requests[0]).toMatchObject({ model: "own", messages: [{ content: "u,u,p,p" }] })
})

it("roots that a program has registered are there for its later processes", async () => {
  const p = project({
    "elsewhere/actions/far.yml": "args: [echo, far]",
    "actions/near.yml": "args: [echo, near]",
  }).link()
  await p.write(program('await api.updateAllFeatures(["./elsewhere"])')).node(["main.mjs"])
  p.write(program('console.log(await api.executeAction("far"), await api.executeAction("near"))'))
  expect([(await p.node(["main.mjs"])).stdout, p.sql("SELECT name FROM action WHERE name = 'far'")]).toEqual([
    "far near\n",
    [{ name: "far" }],
  ])
})

it("a program can name Agent Smith's config.yml, in code or in the environment", async () => {
  const server = await modelServer(["reached"])
  const setUp = () =>
    project({
      "conf/config.yml": server.config()["featuresmith.yml"],
      ...program('console.log((await api.executeAgent("infer", ["x"])).text)'),
    }).link()
  const p = setUp().write({
    "name.mjs": 'import { conf } from "featuresmith/promise"\nawait conf.updateConfCmd(["conf/config.yml"])',
  })
  await p.node(["name.mjs"])
  const ended = [
    await p.node(["main.mjs"]),
    await setUp().node(["main.mjs"], { env: { FEATURESMITH_CONFIG: "conf/config.yml" } }),
  ]
  expect(ended.map(({ stdout }) => stdout)).toEqual(["reached\n", "reached\n"])
})

it("the command line takes Agent Smith's sampling flags and short forms, unless a feature has its own", async () => {
  const cmd = (options: string) =>
    `export const cmd = { name: "c", options: ${options}, run: (_, o) => [o.model, o.msg, o.top_k].join() }`
  const { p, requests } = await withModel({
    "agents/a.yml": agent(),
    "workflows/w.yml": "steps: [{ agent: a }]",
    "cmds/commit.js": cmd('["all"]'),
    "cmds/own.js": cmd('["all", ["-m, --msg <text>", "A message"]]'),
  })
  await p.cli(["run", "a", "go", "--temperature", "0.1"])
  await p.cli(["run", "w", "go", "-t", "0", "-m", "small", "--mt", "9"])
  expect(requests).toMatchObject([
    { temperature: 0.1 },
    { temperature: 0, model: "small", max_completion_tokens: 9 },
  ])
  expect([
    (await p.cli(["run", "commit", "-m", "big", "-k", "4"])).stdout,
    (await p.cli(["run", "own", "-m", "hi"])).stdout,
  ]).toEqual(["big,,4\n", ",hi,\n"])
})

it("an error keeps Agent Smith's wording within workflows", async () => {
  const p = project({
    "actions/throws.js": js("() => { throw new Error('no') }"),
    "actions/exits.py": python("sys.exit('no')"),
    "workflows/js.yml": "steps: [{ action: throws, with: [x] }]",
    "workflows/py.yml": "steps: [{ action: exits }]",
    "workflows/outer.yml": "steps: [{ workflow: py }]",
    ...program(
      'for (const name of ["js", "outer"]) await api.executeWorkflow(name).catch(({ message }) => console.log(message))',
    ),
  }).link()
  expect((await p.node(["main.mjs"])).stdout).toMatch(
    /^workflow task 1: executing js action:Error: no\. Args: \["x"\]\nworkflow task 1: workflow task 1: python error: /,
  )
})
