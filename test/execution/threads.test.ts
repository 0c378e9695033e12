import { Effect } from "effect"
import { Features, Threads } from "featuresmith"
import { describe, expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { durable, steps } from "../support/durable.ts"
import { calls, status, toolResults } from "../support/model-server.ts"
import { isSummary, windowed } from "../support/window.ts"

const said = (body: any): Array<string> => body.messages.map(({ content }: any) => content)
const echo = (body: any) => `re ${said(body).at(-1)}`
const on = (thread: string, prompt: string, name = "a") => Features.run(name, [prompt], { thread })

describe("a thread", () => {
  it("outlasts the process, is apart from others, and can be listed and deleted", async () => {
    const { p, requests } = await withModel({ "agents/a.yml": agent() }, echo)
    await p.cli(["run", "a", "one", "--thread", "t"])
    await p.use(on("other", "aside"))
    await p.use(on("t", "two"))
    expect(requests.map(said)).toEqual([["one"], ["aside"], ["one", "re one", "two"]])
    expect(await p.use(Threads.list())).toMatchObject([
      { id: "t", messages: 4 },
      { id: "other", messages: 2 },
    ])
    expect((await p.cli(["threads", "show", "t"])).stdout).toContain("re two")
    expect((await p.cli(["threads", "delete", "t"])).status).toBe(0)
    await p.use(on("t", "three"))
    expect(said(requests.at(-1))).toEqual(["three"])
  })

  it("loses nothing to calls at one time, from one process or several", async () => {
    const { p, requests } = await withModel({ "agents/a.yml": agent() }, echo)
    const prompts = Array.from({ length: 12 }, (_, i) => `p${i}`)
    await Promise.all([
      ...prompts.slice(0, 2).map((prompt) => p.cli(["run", "a", prompt, "--thread", "t"])),
      p.use(Effect.forEach(prompts.slice(2), (prompt) => on("t", prompt), { concurrency: "unbounded" })),
    ])
    await p.use(on("t", "last"))
    const seen = said(requests.at(-1))
    expect(seen).toHaveLength(25)
    for (const prompt of prompts) expect(seen[seen.indexOf(prompt) + 1]).toBe(`re ${prompt}`)
  })

  it("gets an exchange once, however often its run is resumed", async () => {
    const { p, requests } = await withModel(
      { ...steps("pay"), "agents/a.yml": agent("tools: [pay?]") },
      (body) => (said(body).at(-1) === "pay" && body.messages.at(-1).role === "user" ? calls(["pay"]) : "ok"),
    )
    expect(await durable(p, on("t", "pay"))).toMatchObject({ _tag: "RunSuspended" })
    await p.cli(["runs", "approve", "r"])
    await durable(p, on("t", "pay"))
    await p.use(on("t", "next"))
    expect(requests.at(-1).messages.map(({ role }: any) => role)).toEqual([
      "user",
      "assistant",
      "tool",
      "assistant",
      "user",
    ])
    expect(p.lines("log")).toEqual(["pay"])
  })

  it("remembers what a tool did in a call that then failed", async () => {
    const { p, requests } = await withModel({ ...steps("pay"), "agents/a.yml": agent("tools: [pay]") }, [
      calls(["pay"]),
      status(401),
      "ok",
    ])
    await p.use(Effect.flip(on("t", "pay me")))
    await p.use(on("t", "did you?"))
    expect(toolResults(requests[2])).toEqual(["pay"])
  })

  it("goes to no step that does not name it", async () => {
    const { p, requests } = await withModel(
      {
        "agents/a.yml": agent(),
        "workflows/w.yml": "steps: [{ agent: a }, { agent: a, with: { prompt: mine }, thread: true }]",
      },
      echo,
    )
    await p.use(Effect.all([on("t", "one", "w"), on("t", "two", "w")]))
    expect(requests.map(said)).toEqual([["one"], ["mine"], ["two"], ["mine", "re mine", "mine"]])
  })

  it("outgrows the window without being summarised anew at each call", async () => {
    const { script, accepted } = windowed(4096, () => "fine")
    const { p, requests } = await withModel({ "agents/a.yml": agent() }, script)
    const prompts = Array.from({ length: 40 }, (_, i) => `turn ${i} ${"word ".repeat(200)}`)
    await p.use(Effect.forEach(prompts, (prompt) => on("t", prompt)))
    expect(accepted.map((body) => said(body).at(-1))).toEqual(
      prompts.map((prompt) => expect.stringContaining(prompt)),
    )
    expect(requests.filter(isSummary).length).toBeLessThan(12)
    expect(await p.use(Threads.read("t"))).toHaveLength(80)
  })
})
