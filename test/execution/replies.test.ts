/** What is made of a reply that is not whole, not plain, or the same as the last. */
import { Features } from "featuresmith"
import { readFileSync } from "node:fs"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { durable, steps } from "../support/durable.ts"
import { calls, delta, modelServer, says, toolResults } from "../support/model-server.ts"
import { eventually, js, project } from "../support/project.ts"

const ending = (reason: string, fields: object = { content: "DELETE FROM orders" }) => [
  delta(fields),
  delta({}, reason),
  "[DONE]",
]
const toolCall = (json: string) => ({
  tool_calls: [{ index: 0, id: "a", function: { name: "wipe", arguments: json } }],
})

describe("a reply that is not whole", () => {
  const files = {
    ...steps("wipe"),
    "agents/a.yml": agent("tools: [wipe]"),
    "workflows/w.yml": "steps: [{ agent: a }, { action: wipe }]",
  }

  it.each([
    ["length", ending("length")],
    ["length", ending("MAX_TOKENS")],
    ["content_filter", ending("content_filter")],
    ["refusal", ending("stop", { refusal: "DELETE FROM orders" })],
  ])("reaches no later step: %s (%#)", async (reason, answer) => {
    const { p } = await withModel(files, [answer])
    expect((await p.fail("w", ["go"])).reason).toMatchObject({
      _tag: "IncompleteReply",
      reason,
      text: "DELETE FROM orders",
    })
    expect([(await p.cli(["run", "a", "go"])).status, p.lines("log")]).toEqual([1, []])
  })

  it("is no typed output either", async () => {
    const { p } = await withModel({ "agents/a.yml": agent("output: { type: string }") }, [
      ending("stop", { refusal: "I cannot" }),
    ])
    expect((await p.fail("a", ["go"])).message).toContain("refusal: I cannot")
  })

  it.each(["", '{"args": ["a', "{}"])("runs no tool, even with partial, when cut at %j", async (json) => {
    const { p, requests } = await withModel(files, [ending("length", toolCall(json))])
    expect((await p.fail("a", ["go"], { partial: true })).message).toMatch(/token limit.*wipe has not run/)
    expect([p.lines("log"), requests.length]).toEqual([[], 1])
  })

  it("is accepted where the file, the call or the command line says so", async () => {
    const { p } = await withModel({ ...files, "agents/b.yml": agent("partial: true") }, [ending("length")])
    const cut = { text: "DELETE FROM orders", finishReason: "length" }
    expect([
      await p.run("a", ["go"], { partial: true }),
      await p.run("b", ["go"]),
      await p.json(["run", "a", "go", "--partial"]),
    ]).toMatchObject([cut, cut, cut])
  })

  it("is asked for again by a resume and by a retry", async () => {
    const { p } = await withModel({ ...files, "workflows/w.yml": "steps: [{ agent: a, retry: 1 }]" }, [
      ending("length"),
      "whole",
      ending("length"),
      "again",
    ])
    await durable(p, Features.run("a", ["go"]))
    expect([(await durable(p, Features.run("a", ["go"]))).text, (await p.run("w", ["go"])).text]).toEqual([
      "whole",
      "again",
    ])
  })

  it("fails when the server gave it up", async () => {
    expect((await (await withModel(files, [ending("abort")], "")).p.fail("a", ["go"]))._tag).toBe("HttpError")
  })
})

it("text that follows thinking which the server sent apart is the answer, even under thinkOpen", async () => {
  const server = await modelServer([[delta({ reasoning_content: "hm" }), ...says("a\n</think>\nb")]])
  const p = project({ ...server.config("thinkOpen: true"), "agents/a.yml": agent() })
  expect(await p.run("a", ["go"])).toMatchObject({ thinkingText: "hm", text: "a\n</think>\nb" })
})

it("a description makes no agent a router, and is warned of", async () => {
  const { p } = await withModel(
    { ...steps("t"), "agents/a.yml": agent("description: Not a routing agent\ntools: [t]") },
    [calls(["t"]), "answer"],
  )
  expect([(await p.run("a", ["go"])).text, await p.problems()]).toEqual([
    "answer",
    expect.arrayContaining(["warning odd-value agents/a.yml:2:1"]),
  ])
})

describe("typed output", () => {
  const files = {
    "agents/a.yml": agent(
      "output: { properties: { n: { type: integer, required: true }, note: { type: string } } }",
    ),
  }

  it.each([
    '```json\n{"n": 1}',
    'Here it is: {"n": 1}',
    'Sure [as asked]:\r\n```json\r\n{"n": 1}\r\n```\r\nAnything else?',
    '{"n": 1, "note": null}',
    'The empty `catch (e) {}` is in [1].\n```json\n{"n": 1}\n```',
  ])("is read from %j", async (reply) => {
    const { p, requests } = await withModel(files, [reply])
    expect([(await p.run("a", ["go"])).output, requests.length]).toEqual([{ n: 1 }, 1])
  })

  it.each([
    'Not {"n": 1} but {"n": 2}',
    'Unlike {"n": 1}, it is:\n{"n": 2,}',
    '<think>maybe: {"n": 1}',
    'I would say {"n": 1} if I could.',
    'So: {"drafts": [{"n": 1}, {"n"',
    '{"n": 12345678901234567891}',
  ])("is not guessed from %j", async (reply) =>
    expect((await (await withModel(files, [reply])).p.fail("a", ["go"]))._tag).toBe("InvalidOutput"),
  )
})

it.each(["I cannot answer that, see [1].", "As shown in [1], it is [4, 5,]"])(
  "a list is not taken from the prose %j",
  async (reply) => {
    const { p } = await withModel({ "agents/a.yml": agent("output: { items: { type: integer } }") }, [reply])
    expect((await p.fail("a", ["go"]))._tag).toBe("InvalidOutput")
  },
)

describe("a model that repeats a call", () => {
  const files = (result: string, header = "description: Sends") => ({
    "actions/send.js": js(
      `() => { fs.appendFileSync("$DIR/log", "sent\\n"); const n = fs.readFileSync("$DIR/log").length / 5; return ${result} }`,
      header,
    ),
    ...steps("other"),
    "agents/a.yml": agent("tools: [send, other]"),
  })
  const until = (body: any) => (toolResults(body).at(-1)?.startsWith("ready") ? "done" : calls(["send"]))

  it("is told so, and then stopped", async () => {
    const { p, requests } = await withModel(files("'ok'"), until)
    expect([(await p.fail("a", ["go"])).limit, p.lines("log").length]).toEqual(["repeats", 9])
    expect(toolResults(requests[3]).map((text) => text.includes("same call"))).toEqual([false, false, true])
  })

  it("is stopped when it goes round two calls, and when each gets a new id", async () => {
    const round = await withModel(files("'ok'"), (body) =>
      calls([toolResults(body).length % 2 ? "other" : "send"]),
    )
    const ids = await withModel(files("'id ' + n"), until)
    for (const { p } of [round, ids]) expect((await p.fail("a", ["go"])).limit).toBe("repeats")
    expect([round.p.lines("log").length, ids.p.lines("log").length]).toEqual([10, 33])
  })

  it.each([
    ["n < 8 ? 'pending' : 'ready'", undefined],
    ["n < 30 ? n + '%' : 'ready'", undefined],
    ["n < 60 ? 'pending' : 'ready'", "polling: true"],
  ])("may still poll: %s", async (result, header) => {
    expect((await (await withModel(files(result, header), until)).p.run("a", ["go"])).text).toBe("done")
  })
})

it("tool arguments that are nested 5,000 deep are refused, and the run goes on", async () => {
  const deep = `{"v": ${"[".repeat(5000)}${"]".repeat(5000)}}`
  const files = {
    "actions/t.js": js("() => 1", "arguments: { v: { type: array } }"),
    "agents/a.yml": agent("tools: [t]"),
  }
  const { p } = await withModel(files, (body) => toolResults(body)[0] ?? calls(["t", deep]))
  expect((await durable(p, Features.run("a", ["go"]))).text).toContain("[Error]")
  expect((await p.fail("t", JSON.parse(deep))).message).toContain("nested more than")
})

describe("a server that stays silent", () => {
  it.runIf(process.platform === "linux")("is probed by TCP keep-alive", async () => {
    const { p, server } = await withModel({ "agents/a.yml": agent() }, [() => {}])
    p.start(["run", "a", "go"])
    await eventually(() => server.requests.length).toBe(1)
    const port = Number(new URL(server.url).port).toString(16).toUpperCase().padStart(4, "0")
    const timers = () =>
      readFileSync("/proc/net/tcp", "utf8")
        .split("\n")
        .map((line) => line.trim().split(/ +/))
        .filter((columns) => columns[2]?.endsWith(`:${port}`) && columns[3] === "01")
        .map((columns) => columns[5]?.slice(0, 2))
    await eventually(timers).toEqual(["02"])
  })

  it("is given up on by default", async () => {
    const { p, server } = await withModel({ "agents/a.yml": agent() }, [() => {}])
    const timers = vi.spyOn(globalThis, "setTimeout")
    onTestFinished(() => timers.mockRestore())
    const failed = p.fail("a", ["go"])
    await eventually(() => server.requests.length).toBe(1)
    const [expire, , ...args] = timers.mock.calls.find(([, millis]) => millis === 30 * 60_000)!
    expire(...args)
    expect((await failed).reason).toBe("Silent")
  })
})
