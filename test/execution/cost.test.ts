import { Effect } from "effect"
import { Features } from "featuresmith"
import { describe, expect, it } from "vitest"
import { agent } from "../support/agents.ts"
import { durable, steps } from "../support/durable.ts"
import { type Answer, calls, delta, modelServer, says, toolResults } from "../support/model-server.ts"
import { type Files, project } from "../support/project.ts"
import { counted } from "../support/window.ts"

const setUp = async (script: (body: any) => Answer, files: Files, backend = "") => {
  const server = await modelServer(script)
  return { p: project({ ...server.config(backend), ...files }), requests: server.requests }
}
const using = (usage: object) => () => [delta({ content: "ok" }, "stop"), { choices: [], usage }, "[DONE]"]
const detailed = {
  prompt_tokens: 1000,
  completion_tokens: 100,
  prompt_tokens_details: { cached_tokens: 800 },
  completion_tokens_details: { reasoning_tokens: 60 },
}
const price = "price: { input: 2, output: 10, cached: 0.5 }"

describe("usage", () => {
  it.each([
    ["the server", { cost: 0.25 }, price, 0.25],
    ["the config", {}, price, 0.0018],
  ])("has cached and reasoning tokens, and a cost from %s", async (_, more, backend, cost) => {
    const { p } = await setUp(using({ ...detailed, ...more }), { "agents/a.yml": agent() }, backend)
    expect((await p.run("a", ["go"])).usage).toMatchObject({
      inputTokens: 1000,
      cachedTokens: 800,
      reasoningTokens: 60,
      cost: expect.closeTo(cost, 8),
    })
  })

  it("has no cost where none is known", async () => {
    const { p } = await setUp(using(detailed), { "agents/a.yml": agent() })
    expect((await p.run("a", ["go"])).usage).not.toHaveProperty("cost")
  })

  it("includes subagents", async () => {
    const { p } = await setUp(
      (body) =>
        counted(
          body.tools && toolResults(body).length === 0 ? calls(["sub", { prompt: "x" }]) : says("ok"),
          100,
        ),
      { "agents/a.yml": agent("tools: [sub]"), "agents/sub.yml": agent("tool: { description: Helps }") },
    )
    expect((await p.run("a", ["go"])).usage).toMatchObject({ inputTokens: 300, outputTokens: 15 })
  })
})

describe("a budget", () => {
  const forever = () => counted(calls(["one"]), 95)
  const looping = (tool = "one") => ({ ...steps("one"), "agents/a.yml": agent(`tools: [${tool}]`) })
  const within = (budget: object, name = "a") => Features.run(name, ["go"], { budget })

  it.each([
    [{ tokens: 300 }, "tokens"],
    [{ cost: 0.0007 }, "cost"],
  ])("of %j ends a run", async (budget, limit) => {
    const { p, requests } = await setUp(forever, looping(), price)
    expect(await p.use(Effect.flip(within(budget)))).toMatchObject({ _tag: "BudgetExceeded", limit })
    expect(requests).toHaveLength(3)
  })

  it("holds where the server counts nothing, or the price is unknown", async () => {
    const { p } = await setUp(() => calls(["one"]), looping())
    for (const budget of [{ tokens: 500 }, { cost: 1 }])
      expect(await p.use(Effect.flip(within(budget)))).toMatchObject({ _tag: "BudgetExceeded" })
  })

  it("holds across resumes", async () => {
    const { p, requests } = await setUp(forever, looping("one?"))
    let ended = await durable(p, within({ tokens: 200 }))
    for (let round = 0; round < 4 && ended._tag === "RunSuspended"; round++) {
      await p.cli(["runs", "approve", "r"])
      ended = await durable(p, within({ tokens: 200 }))
    }
    expect([ended._tag, requests.length]).toEqual(["BudgetExceeded", 2])
  })

  it("holds across a redo", async () => {
    const { p, requests } = await setUp(forever, looping())
    for (const redo of [undefined, ["a"], undefined]) await durable(p, within({ tokens: 200 }), "r", redo)
    expect(requests).toHaveLength(2)
  })

  it("covers all the messages of a chat", async () => {
    const { p, requests } = await setUp(() => "ok", looping())
    const { status } = await p.cli(["run", "a", "--chat", "--budget-tokens", "20"], { stdin: "a\nb\nc\n" })
    expect([status, requests.length]).toEqual([1, 2])
  })

  it("is not retried by a step, nor handed to a model as a tool's failure", async () => {
    const { p, requests } = await setUp(
      (body) => counted(calls([body.tools[0].function.name, { prompt: "x" }]), 95),
      {
        ...steps("one"),
        "agents/sub.yml": agent("tool: { description: Helps }\ntools: [one]"),
        "agents/a.yml": agent("tools: [sub]"),
        "workflows/w.yml": "steps: [{ agent: a, retry: 3 }]",
      },
    )
    expect(JSON.stringify(await p.use(Effect.flip(within({ tokens: 300 }, "w"))))).toContain("BudgetExceeded")
    expect(requests).toHaveLength(3)
  })
})
