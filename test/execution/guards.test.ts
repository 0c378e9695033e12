/** What was checked or refused stays so, whichever way a value travels. */
import { Effect } from "effect"
import { Approval, Features } from "featuresmith"
import { expect, it } from "vitest"
import { calls, modelServer, toolResults } from "../support/model-server.ts"
import { js, project, sh } from "../support/project.ts"

const echo = (args: string) => sh('echo "$@"', `tool: { arguments: ${args} }`)

it("a bare step's process gets only values that fit its declaration", async () => {
  const p = project({
    "actions/say.js": js("({ word }) => word"),
    "actions/deploy.yml": echo("{ stage: { enum: [staging, test], required: true } }"),
    "actions/commit.yml": echo("{ stage: { required: true }, message: { required: true } }"),
    "workflows/deploys.yml": "steps: [{ action: say }, { action: deploy }]",
    "workflows/commits.yml": "steps: [{ action: say }, { action: commit }]",
  })
  expect(await p.run("deploys", { stage: "staging", word: "test" })).toBe("test")
  expect(await p.run("deploys", { stage: "staging", word: "production" })).toBe("staging")
  expect(await p.run("commits", { stage: "staging", word: "hello" })).toBe("staging hello")
})

it("a model's text is no option in a hook or after an empty reference, but the author's default is", async () => {
  const server = await modelServer((body) =>
    body.tools ? (toolResults(body)[0] ?? calls(["list"])) : "--version",
  )
  const p = project({
    ...server.config(),
    "actions/list.yml": echo('{ path: { default: "-d" } }'),
    "agents/plain.yml": "prompt: go",
    "agents/tooled.yml": "prompt: go\ntools: [list]",
    "agents/hooked.yml":
      'prompt: go\nworkflow: { after: [{ action: list, with: { path: "{input.text}" } }] }',
    "workflows/joined.yml": `
      tool: { arguments: { dir: {} } }
      steps: [{ id: r, agent: plain, with: {} }, { action: list, with: { path: "{input.dir}{r.text}" } }]`,
  })
  for (const name of ["hooked", "joined"]) expect((await p.fail(name, {})).message).toContain("as an option")
  expect((await p.run("tooled")).text).toBe("-d")
})

it("a refusal is not asked again by a retry further out", async () => {
  const p = project({
    "actions/a.js": js("() => 1"),
    "workflows/inner.yml": "steps: [{ action: a, approve: true }]",
    "workflows/mid.yml": "steps: [{ workflow: inner }]",
    "workflows/outer.yml": "steps: [{ workflow: mid, retry: 3 }]",
  })
  let asked = 0
  const refuseOnce = Approval.layer(() => Effect.sync(() => ++asked > 1))
  await p.use(Features.run("outer").pipe(Effect.flip, Effect.provide(refuseOnce)))
  expect(asked).toBe(1)
})

it("a key that a step returns reaches no prompt, and no part of it an error", async () => {
  const key = `canary-${"0123456789".repeat(7)}`
  const server = await modelServer(["ok"])
  const p = project({
    ...server.config(`apiKey: ${key}`),
    "actions/leak.js": js(`() => "${key}"`),
    "actions/count.js": js("() => 1", "arguments: { n: { type: integer } }"),
    "agents/a.yml": 'prompt: "{prompt}"',
    "workflows/asks.yml": "steps: [{ action: leak }, { agent: a }]",
    "workflows/counts.yml": 'steps: [{ id: k, action: leak }, { action: count, with: { n: "{k}" } }]',
  })
  await p.run("asks")
  expect(server.requests[0].messages).toEqual([{ role: "user", content: "<redacted>" }])
  expect((await p.fail("counts")).message).not.toContain("canary")
})

it("a script that spreads the context after an agent keeps what it adds", async () => {
  const server = await modelServer(["Strip the closing tag (</think>) first."])
  const p = project({
    ...server.config(),
    "agents/a.yml": "prompt: go",
    "adaptaters/count.js": js("(context) => ({ ...context, words: context.text.split(' ').length })"),
    "actions/read.js": js("({ words }) => words"),
    "workflows/w.yml": "steps: [{ agent: a }, { adaptater: count }, { action: read }]",
  })
  expect(await p.run("w")).toBe(6)
})

it("fixed arguments keep their spelling", async () => {
  const p = project({ "actions/a.yml": "args: [echo, 3.10, 0755, 1e3, 12345678901234567890, true]" })
  expect(await p.run("a")).toBe("3.10 0755 1e3 12345678901234567890 true")
})

it("a value that holds itself is a typed error", async () => {
  const cyclic = "{ const self = {}; self.self = self; return { error: self } }"
  const p = project({
    "actions/a.js": js(`() => ${cyclic}`),
    "adaptaters/reports.js": js(`async () => ${cyclic}`),
    "workflows/passes.yml": 'steps: [{ id: a, action: a }, { action: a, with: ["x {a}"] }]',
    "workflows/returns.yml": 'steps: [{ id: a, action: a }]\nresult: "x {a}"',
  })
  const tags = []
  for (const name of ["reports", "passes", "returns"]) tags.push((await p.fail(name))._tag)
  expect(tags).toEqual(["JsError", "StepError", "InvalidInput"])
})

it("a listener of a program's output that throws fails the call", async () => {
  const p = project({
    "main.mjs": `import { execute } from "featuresmith/promise"
    await execute("echo", ["x"], { onStdout: () => { throw new Error("no room") } }).catch((error) => console.log(error.message))`,
  }).link()
  expect(await p.node(["main.mjs"])).toMatchObject({ status: 0, stdout: expect.stringContaining("no room") })
})
