import { Effect } from "effect"
import { Features, Runs, textOf, Threads } from "featuresmith"
import { describe, expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { durable, steps } from "../support/durable.ts"
import { calls, status, toolResults } from "../support/model-server.ts"
import { eventually } from "../support/project.ts"
import { isSummary, windowed } from "../support/window.ts"

const said = (body: any): Array<string> => body.messages.map(({ content }: any) => content)
const echo = (body: any) => `re ${said(body).at(-1)}`
const on = (thread: string, prompt: string, name = "a") => Features.run(name, [prompt], { thread })
const stored = Effect.map(Threads.read("t"), (messages) => messages.map((message) => textOf(message)))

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

  it("remembers what a tool did in a process that was then killed", async () => {
    const { p, requests } = await withModel({ ...steps("pay"), "agents/a.yml": agent("tools: [pay]") }, [
      calls(["pay"]),
      () => {},
      "ok",
    ])
    const { child, ended } = p.start(["run", "a", "pay me", "--thread", "t"])
    await eventually(() => requests.length).toBe(2)
    child.kill("SIGKILL")
    await ended
    await p.use(on("t", "did you?"))
    expect(toolResults(requests[2])).toEqual(["pay"])
  })

  it("remembers what a tool did while another of its round waits", async () => {
    const { p, requests } = await withModel(
      { ...steps("pay", "ship"), "agents/a.yml": agent("tools: [pay, ship?]") },
      [calls(["pay"], ["ship"]), "ok"],
    )
    await durable(p, on("t", "order"))
    await p.use(on("t", "did you?"))
    expect(toolResults(requests[1])).toEqual(["pay", expect.stringContaining("no result")])
  })

  it("has one exchange from a call that was cut off before any reply, resumed and redone", async () => {
    const stop = new AbortController()
    const { p, requests } = await withModel({ "agents/a.yml": agent() }, [() => stop.abort(), "one", "two"])
    await durable(p, Features.run("a", ["hi"], { thread: "t", signal: stop }))
    await durable(p, on("t", "hi"))
    expect(await p.use(stored)).toEqual(["hi", "one"])
    await durable(p, on("t", "hi"), "r", ["a"])
    expect([await p.use(stored), requests.map(said)]).toEqual([
      ["hi", "two"],
      [["hi"], ["hi"], ["hi"]],
    ])
  })

  it("is refused by a feature that would store nothing in it, before any step", async () => {
    const { p, requests } = await withModel({
      ...steps("pay"),
      "agents/a.yml": agent(),
      "workflows/w.yml": "steps: [{ action: pay }, { agent: a }, { agent: a, thread: own }]",
      "workflows/outer.yml": "steps: [{ action: pay }, { workflow: w, thread: true }]",
    })
    expect(await p.problems()).toEqual(["error invalid-value workflows/outer.yml:1:41"])
    for (const name of ["w", "pay"])
      expect(await p.fail(name, ["hi"], { thread: "t" })).toMatchObject({
        _tag: "InvalidInput",
        message: expect.stringContaining('"thread: true"'),
      })
    expect([p.lines("log"), requests]).toEqual([[], []])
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

  it("parts no result from its call when an earlier exchange has grown during a wait", async () => {
    const { p, requests } = await withModel(
      { ...steps("pay", "look"), "agents/a.yml": agent("tools: [look, pay?]\nctx: 2048") },
      (body) =>
        isSummary(body) || body.messages.at(-1).role === "tool"
          ? "ok"
          : calls([said(body).at(-1)!.endsWith("pay") ? "pay" : "look"]),
    )
    const [first, second] = [on("t", "pay"), on("t", `${"word ".repeat(500)}pay`)]
    await durable(p, first, "first")
    await p.use(on("t", "word ".repeat(1000)))
    await durable(p, second, "second")
    await p.use(
      Effect.forEach(["first", "second"], (id) => Effect.andThen(Runs.approve(id), Runs.resume(id))),
    )
    expect(requests.at(-1).messages.map(({ role }: any) => role)).toEqual(["user", "assistant", "tool"])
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
