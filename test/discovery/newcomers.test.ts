/** Slips that would otherwise run, and give a wrong result without a word. */
import { expect, it } from "vitest"
import { modelServer } from "../support/model-server.ts"
import { type Files, js, project, python } from "../support/project.ts"

const agent = (more: string) => ({ "agents/writer.yml": `prompt: "{prompt}"\n${more}` })
const settings = (text: string) => ({ ...agent(""), "featuresmith.yml": `agents: ${text}` })

it.each<[string, Files]>([
  ['"language"', agent('template: { system: "{langauge}" }\nvariables: { required: [language] }')],
  ['"mcp"', agent("mcpServers: {}")],
  ['"template.system"', agent("system: Be brief")],
  ['"local"', agent("backend: locl")],
  ['"properties"', agent("output: { verdict: { type: string } }")],
  ['"writer"', settings("{ writr: { model: m } }")],
  ['"model"', settings("{ writer: { modle: m } }")],
  ['"local"', settings("{ writer: { backend: locl } }")],
  ["sys.argv", { "actions/a.py": python("def action(text): return text") }],
  ["follow args", { "actions/a.yml": 'tool: { arguments: { who: {} } }\nargs: [echo, "hello {who}"]' }],
])("a warning points to %s", async (fix, files) => {
  expect(await project(files).diagnostics()).toMatchObject([
    { severity: "warning", fix: expect.stringContaining(fix) },
  ])
})

it("the CLI refuses operands that a script would not see, and passes --model to one that takes it", async () => {
  const p = project({
    "actions/car.js": js("({ model }) => model", "arguments: { model: { required: true } }"),
  })
  expect(await p.cli(["run", "car", "Model", "T"])).toMatchObject({ status: 2, stdout: "" })
  expect((await p.cli(["run", "car", "--model", "T"], { stdin: "" })).stdout).toBe("T\n")
})

it("a reference that comes up empty is named", async () => {
  const p = project({
    "actions/a.js": js("() => ({ greeting: 1 })"),
    "actions/b.js": js("() => 1", "arguments: { text: { required: true } }"),
    "workflows/w.yml": 'steps: [{ id: a, action: a }, { action: b, with: { text: "{a.greting}" } }]',
  })
  expect((await p.fail("w")).message).toContain("{a.greting} has no value")
})

it("a backend's model serves the agents that name none", async () => {
  const server = await modelServer(["ok"])
  await project({ ...server.config("model: small"), ...agent("") }).run("writer", ["hi"])
  expect(server.requests[0].model).toBe("small")
})

it("a run that waits says so in JSON, and says why it asks again after an edit", async () => {
  const p = project({
    "actions/a.js": js("() => 1"),
    "workflows/w.yml": "steps: [{ action: a, approve: true }]",
  })
  const { status, runId } = await p.json(["run", "w", "x"])
  expect(status).toBe("waiting")
  p.write({ "actions/a.js": js("() => 2") })
  expect(await p.cli(["runs", "approve", runId])).toMatchObject({
    status: 3,
    stderr: expect.stringContaining("files have changed"),
  })
})
