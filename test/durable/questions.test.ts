import { Client } from "@modelcontextprotocol/client"
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js"
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js"
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js"
import { Effect, Option, Schema } from "effect"
import { Answers, Features, type Question, Runs } from "featuresmith"
import { describe, expect, it, onTestFinished } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { durable, steps } from "../support/durable.ts"
import { calls, toolResults } from "../support/model-server.ts"
import { bin, eventually, js, project } from "../support/project.ts"
import { onTerminal } from "../support/terminal.ts"

const pay = js(
  '({ n }) => { fs.appendFileSync("$DIR/log", "pay " + n + "\\n"); return n }',
  "description: Pays\narguments: { n: { type: integer, required: true } }",
)
const asking = (more = "default: 5, ", step = "") =>
  project({
    ...steps("draft"),
    "actions/pay.js": pay,
    "workflows/w.yml": `
      tool: { description: Pays }
      steps:
        - { id: text, action: draft }
        - { id: amount, ask: { prompt: "How much for {text}?", ${more} output: { type: integer, minimum: 1 } } }
        - { action: pay, with: { n: "{amount}" }, ${step} }`,
  })

describe("ask", () => {
  it("suspends a run, which still waits after a wrong answer", async () => {
    const p = asking("")
    expect(await p.cli(["run", "w", "--run-id", "r", "--yes"])).toMatchObject({
      status: 3,
      stderr: expect.stringMatching(/How much for draft\?[^]*runs answer r/),
    })
    for (const wrong of [
      ["answer", "r", "0"],
      ["answer", "r", "lots"],
      ["approve", "r"],
    ])
      expect(await p.cli(["runs", ...wrong])).toMatchObject({
        status: 1,
        stderr: expect.stringContaining("still waits"),
      })
    expect(await p.use(Runs.show("r"))).toMatchObject({
      status: "waiting",
      approvals: [{ kind: "ask", name: "amount" }],
    })
    expect(await p.cli(["runs", "answer", "r", "12"])).toMatchObject({ status: 0, stdout: "12\n" })
    expect([(await p.cli(["runs", "show", "r"])).stdout, p.lines("log")]).toEqual([
      expect.stringMatching(/ask amount +done/),
      ["draft", "pay 12"],
    ])
  })

  it("takes its default from an approval, and asks anew only in a redo", async () => {
    const p = asking()
    const run = (redo?: Array<string>) => durable(p, Features.run("w"), "r", redo)
    await run()
    await p.use(Runs.approve("r"))
    expect([await run(), await run(["pay"]), await run(["amount"])]).toMatchObject([
      5,
      5,
      { _tag: "RunSuspended" },
    ])
    await p.use(Runs.answer("r", 6))
    expect(await run()).toBe(6)
  })

  it("is asked again when it has become another question", async () => {
    const text = (what: string) =>
      `steps: [{ id: q, ask: { prompt: "Delete ${what}?", output: { type: boolean } } }, { action: wipe, if: "{q}" }]`
    const p = project({ ...steps("wipe"), "fail-wipe": "", "workflows/w.yml": text("staging") })
    await durable(p, Features.run("w"))
    await p.use(Runs.answer("r", true))
    await durable(p, Features.run("w"))
    expect(
      await durable(p.write({ "workflows/w.yml": text("production") }), Features.run("w")),
    ).toMatchObject({
      approvals: [{ question: { prompt: "Delete production?" } }],
    })
  })

  it("is put once for each round, and must be told apart from another that waits", async () => {
    const p = project({
      "workflows/w.yml":
        'steps: [{ repeat: [{ id: ok, ask: { prompt: Good?, output: { type: boolean } } }], until: "{ok}", max: 3 }]',
      "workflows/both.yml": "steps: [{ parallel: [{ ask: { prompt: Same } }, { ask: { prompt: Same } }] }]",
    })
    for (const answer of [false, true]) {
      expect(await durable(p, Features.run("w"))).toMatchObject({ _tag: "RunSuspended" })
      await p.use(Runs.answer("r", answer))
    }
    expect(await durable(p, Features.run("w"))).toEqual({ ok: true })

    const { approvals } = await durable(p, Features.run("both"), "two")
    expect(await p.use(Effect.flip(Runs.answer("two", "x")))).toMatchObject({ reason: "BadAnswer" })
    for (const { id, name } of approvals) await p.use(Runs.answer("two", name, id))
    expect(await durable(p, Features.run("both"), "two")).toEqual(["ask", "ask (2)"])
  })

  it("asks an Answers layer until the answer fits, and fails with nobody to ask", async () => {
    const p = asking()
    const seen: Array<Question> = []
    const person = Answers.layer((question) => Effect.succeedSome(seen.push(question) === 1 ? "many" : 2))
    expect(await p.use(Effect.provide(Features.run("w"), person))).toBe(2)
    expect(seen).toMatchObject([
      { prompt: "How much for draft?", default: 5 },
      { problem: expect.stringContaining("many") },
    ])
    const declining = Effect.provide(
      Features.run("w"),
      Answers.layer(() => Effect.succeed(Option.none())),
    )
    expect([await p.fail("w"), await p.use(Effect.flip(declining))]).toMatchObject([
      { reason: { _tag: "Refused" } },
      { reason: { _tag: "Refused" } },
    ])
  })

  it("asks at the terminal", async () => {
    const p = asking()
    const { screen, type, ended } = onTerminal(p, "run", "w")
    await eventually(screen).toMatch(/How much for draft\?[^]*>$/)
    type("0\n")
    await eventually(screen).toMatch(/minimum 1[^]*>$/)
    type("\n")
    expect([(await ended).status, p.lines("log")]).toEqual([0, ["draft", "pay 5"]])
  })

  describe.each(["1.x", "2.x"])("over MCP, with the %s client", (sdk) => {
    it.each([
      ["accept", ["draft", "pay 7"]],
      ["decline", ["draft"]],
    ] as const)("goes to its user, as does an approval that they %s", async (action, ran) => {
      const p = asking("default: 5, ", "approve: true")
      const [info, capabilities] = [{ name: "test", version: "1" }, { elicitation: {} }]
      const client: any =
        sdk === "1.x"
          ? new OldClient(info, { capabilities })
          : new Client(info, { capabilities, versionNegotiation: { mode: { pin: "2026-07-28" } } })
      onTestFinished(() => client.close())
      client.setRequestHandler(
        sdk === "1.x" ? ElicitRequestSchema : "elicitation/create",
        ({ params }: any) =>
          params.message.startsWith("How much")
            ? { action: "accept", content: { answer: "7" } }
            : { action, content: {} },
      )
      await client.connect(
        new StdioClientTransport({
          command: process.execPath,
          args: [bin, "mcp"],
          cwd: p.dir,
          stderr: "ignore",
        }),
      )
      const { isError = false } = await client.callTool({ name: "w", arguments: {} })
      expect([isError, p.lines("log")]).toEqual([action === "decline", ran])
    })
  })
})

it("Features.ask gives a decoded value, and waits on after one that only its Schema refuses", async () => {
  const p = project(steps("draft"))
  const output = Schema.DateFromString.check(
    Schema.makeFilter((date) => date.getUTCFullYear() > 2000 || "is too early"),
  )
  const program = Effect.andThen(Features.run("draft"), Features.ask({ prompt: "When?", output }))
  expect(await durable(p, program)).toMatchObject({ approvals: [{ question: { prompt: "When?" } }] })
  await p.use(Runs.answer("r", "1999-01-01"))
  expect(await durable(p, program)).toMatchObject({
    approvals: [{ question: { problem: expect.stringContaining("too early") } }],
  })
  await p.use(Runs.answer("r", "2030-01-01"))
  const date = new Date("2030-01-01")
  expect([await durable(p, program), await durable(p, program), p.lines("log")]).toEqual([
    date,
    date,
    ["draft"],
  ])
})

describe("an approval", () => {
  const paying = () =>
    withModel(
      { "actions/pay.js": pay, "agents/a.yml": agent("tools: [pay?]") },
      (body) => toolResults(body)[0] ?? calls(["pay", { n: 900 }]),
    )

  it("can edit the call's input, which is validated", async () => {
    const { p } = await paying()
    await p.cli(["run", "a", "go", "--run-id", "r"])
    expect(await p.cli(["runs", "approve", "r", "--input", '{"n": "few"}'])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("still waits"),
    })
    expect([(await p.cli(["runs", "approve", "r", "--input", '{"n": 9}'])).stdout, p.lines("log")]).toEqual([
      expect.stringMatching(/changed the arguments.*9/),
      ["pay 9"],
    ])
  })

  it("can be refused with feedback for the model", async () => {
    const { p } = await paying()
    await p.cli(["run", "a", "go", "--run-id", "r"])
    expect([(await p.cli(["runs", "reject", "r", "--feedback", "Too much"])).stdout, p.lines("log")]).toEqual(
      [expect.stringContaining("Too much"), []],
    )
  })
})
