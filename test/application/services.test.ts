/** An application's services, as actions get them through each interface. */
import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { Context, Effect } from "effect"
import { Features, Runs } from "featuresmith"
import { expect, it, onTestFinished } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { calls, toolResults } from "../support/model-server.ts"
import { bin, project } from "../support/project.ts"
import { userService } from "../support/services.ts"

class User extends Context.Service<User, { readonly name: string }>()("User") {}

it("come from the caller's context at each call, through tools, steps and promises", async () => {
  const { p } = await withModel(
    {
      ...userService,
      "actions/relay.js":
        'import { executeAction } from "featuresmith/promise"\nexport const action = () => executeAction("whoami")',
      "workflows/w.yml": "tool: {}\nsteps: [{ action: relay }]",
      "agents/a.yml": agent("tools: [w]"),
    },
    (body) => toolResults(body)[0] ?? calls(["w"]),
  )
  const names = Array.from({ length: 20 }, (_, i) => `user ${i}`)
  const replies: Array<any> = await p.use(
    Effect.forEach(names, (name) => Effect.provideService(Features.run("a", "hi"), User, { name }), {
      concurrency: "unbounded",
    }),
  )
  expect(replies.map(({ text }) => text)).toEqual(names)
})

it("are those of the caller that resumes a run", async () => {
  const p = project({
    ...userService,
    "workflows/w.yml":
      'steps: [{ id: a, action: whoami }, { id: b, action: whoami, approve: true }]\nresult: "{a} {b}"',
  })
  await p.use(
    Features.run("w").pipe(
      Features.durable("r"),
      Effect.provideService(User, { name: "first" }),
      Effect.flip,
    ),
  )
  const resumed = Effect.andThen(Runs.approve("r"), Runs.resume("r"))
  expect(await p.use(Effect.provideService(resumed, User, { name: "second" }))).toBe("first second")
})

it("give an action a scope of its own", async () => {
  const p = project({
    "actions/a.ts": `
      import { Effect } from "effect"
      import { appendFileSync } from "node:fs"
      const log = (line: string) => Effect.sync(() => appendFileSync("$DIR/log", line + "\\n"))
      export const action = () => Effect.acquireRelease(log("open"), () => log("close"))`,
    "workflows/w.yml": "steps: [{ action: a }, { action: a }]",
  })
  await p.run("w")
  expect(p.lines("log")).toEqual(["open", "close", "open", "close"])
})

const configured = {
  ...userService,
  "featuresmith.yml": "layer: ./src/live.ts#Live",
  "workflows/w.yml": "steps: [{ action: whoami, approve: true }]",
}

it("come from the config's layer on the command line, which builds it only to run a feature", async () => {
  const p = project(configured)
  for (const args of [
    ["check"],
    ["codegen"],
    ["list"],
    ["show", "whoami"],
    ["runs", "list"],
    ["run", "whoami", "--help"],
  ])
    expect(await p.cli(args)).toMatchObject({ status: 0 })
  expect(p.lines("log")).toEqual([])
  expect((await p.cli(["run", "whoami"])).stdout).toBe("configured\n")
  expect(p.lines("log")).toEqual(["open", "close"])
  await p.cli(["run", "w", "--run-id", "r"])
  expect((await p.cli(["runs", "approve", "r"])).stdout).toBe("configured\n")
})

it("come from it in the MCP server and the Promise API, built once", async () => {
  const p = project({
    ...configured,
    "main.mjs": `
      import { executeAction } from "featuresmith/promise"
      process.stderr.write(await executeAction("whoami") + await executeAction("whoami"))`,
  }).link()
  expect(await p.node(["main.mjs"])).toMatchObject({ status: 0, stderr: "configuredconfigured" })
  expect(p.lines("log")).toEqual(["open", "close"])

  const client = new Client({ name: "test", version: "1" })
  onTestFinished(() => client.close())
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [bin, "mcp"], cwd: p.dir, stderr: "ignore" }),
  )
  for (let i = 0; i < 2; i++)
    expect((await client.callTool({ name: "whoami" })).content).toEqual([
      { type: "text", text: "configured" },
    ])
  expect(p.lines("log").slice(2)).toEqual(["open"])
})

it("say what is wrong with the config's layer, or that there is none", async () => {
  const p = project(userService)
  expect((await p.cli(["run", "whoami"])).stderr).toMatch(/Service not found: User.*layer: /s)
  p.write({ "featuresmith.yml": "layer: ./src/live.ts#Liv" })
  expect(await p.problems()).toEqual(["error missing-export featuresmith.yml:1:1"])
  p.write({ "featuresmith.yml": "layer: ./src/gone.ts#Live" })
  expect(await p.problems()).toEqual(["error unresolved-import featuresmith.yml:1:1"])
  p.write({ "featuresmith.yml": "layer: ./src/live.ts#User" })
  expect((await p.cli(["run", "whoami"])).stderr).toContain("it is not a Layer")
  p.write({
    "featuresmith.yml": "layer: src/down.ts#Down",
    "src/down.ts":
      'import { Effect, Layer } from "effect"\nexport const Down = Layer.effectDiscard(Effect.fail(new Error("postgres://me:secret@db is down")))',
  })
  expect(await p.cli(["run", "whoami"])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("postgres://me:<redacted>@db is down"),
  })
})
