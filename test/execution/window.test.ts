import { Effect } from "effect"
import { ContextPolicy, Features } from "featuresmith"
import { describe, expect, it } from "vitest"
import { withModel } from "../support/agents.ts"
import { durable } from "../support/durable.ts"
import { calls, status, toolResults } from "../support/model-server.ts"
import { isSummary, reader, readsPages, refusals, tokensIn, windowed } from "../support/window.ts"

const extendsTheLast = (body: any, i: number, all: Array<any>) =>
  i > 0 && JSON.stringify(body.messages).startsWith(JSON.stringify(all[i - 1].messages).slice(0, -1))

const recallIn = (body: any): string => body.tools.at(-1).function.name

describe("a conversation that outgrows the window", () => {
  it.each(Object.keys(refusals))(
    "runs a hundred turns in 8k with no configuration, on %s",
    async (server) => {
      const { script, accepted } = windowed(8192, readsPages(100), refusals[server])
      const { p, requests } = await withModel(reader(), script)
      const { text, history } = await p.run("a", ["THE TASK"])
      expect([text, new Set(p.lines("log")).size, p.lines("log").length]).toEqual(["done", 100, 100])
      expect(requests.filter((body) => tokensIn(body) > 8192).length).toBeLessThan(4)
      for (const [turn, { messages }] of accepted.entries()) {
        expect([messages[0].content, messages[1].content]).toEqual([
          "THE RULES",
          expect.stringContaining("THE TASK"),
        ])
        if (turn > 0) expect(messages.at(-1).content).toContain(`middle-${turn - 1} `)
      }
      expect(JSON.stringify(history).match(/middle-\d+/g)).toHaveLength(100)
    },
  )

  it("hides nothing while it fits, and then keeps the prefix for most requests", async () => {
    const { script, accepted } = windowed(Infinity, readsPages(100))
    const { p } = await withModel(reader("ctx: 32768"), script)
    await p.run("a", ["go"])
    expect(JSON.stringify(accepted.slice(0, 16))).not.toContain("hidden")
    expect(Math.max(...accepted.map(tokensIn))).toBeLessThan(32_768)
    expect(accepted.filter(extendsTheLast).length / accepted.length).toBeGreaterThanOrEqual(0.85)
  })

  it("shows the head and tail of a large result, and recalls the rest without running the tool", async () => {
    const { script, accepted } = windowed(Infinity, (turn, body) => {
      if (turn === 0) return calls(["read", { page: 7, size: 120_000 }])
      if (turn === 1) return calls([recallIn(body), { search: "middle-7" }])
      const [, part, offset] = /part (\S+) .*?offset (\d+)/.exec(toolResults(body)[1]!)!
      return turn === 2 ? calls([recallIn(body), { part, offset: Number(offset) }]) : "done"
    })
    const { p } = await withModel(reader("ctx: 16384"), script)
    await p.run("a", ["go"])
    const [shortened] = toolResults(accepted[1])
    expect(shortened).toMatch(/^start-7 [^]*characters hidden[^]*end-7$/)
    expect(shortened).not.toContain("middle-7")
    expect([toolResults(accepted[3]).at(-1), p.lines("log")]).toEqual([
      expect.stringContaining("middle-7"),
      ["7"],
    ])
  })

  it("summarises what hiding cannot shrink, and keeps the task and a loaded skill", async () => {
    const { script, accepted } = windowed(4096, (turn) =>
      turn === 0 ? calls(["load-skill", { name: "style" }]) : readsPages(80)(turn),
    )
    const { p, requests } = await withModel(
      {
        ...reader("skills: [style]"),
        "skills/style/SKILL.md": "---\nname: style\ndescription: House style\n---\nNO ADVERBS",
      },
      script,
    )
    await p.run("a", ["THE TASK"])
    expect(requests.some(isSummary)).toBe(true)
    expect(JSON.stringify(accepted.at(-1))).toMatch(/THE RULES.*THE TASK.*Pages were read.*NO ADVERBS/)
  })

  it.each([10, 45, 70])("sends the same bytes when it is resumed at turn %i", async (stop) => {
    const sent = async (stopAt: number) => {
      let [turn, hasStopped] = [0, false]
      const { script, accepted } = windowed(4096, () => {
        if (turn !== stopAt || hasStopped) return readsPages(80)(turn++)
        hasStopped = true
        accepted.pop()
        return status(401)
      })
      const { p, requests } = await withModel(reader(), script)
      const run = () => durable(p, Features.run("a", ["go"]))
      if (stopAt >= 0) expect(await run()).toMatchObject({ _tag: "HttpError" })
      const { text, usage } = await run()
      return {
        text,
        usage,
        ran: p.lines("log"),
        bytes: accepted.map((body) => JSON.stringify(body)),
        summaries: requests.filter(isSummary).length,
      }
    }
    expect(await sent(stop)).toEqual(await sent(-1))
  })

  it.each([
    ["a refusal", "", 1],
    ["ctx, before a server can cut it", "ctx: 2048", 0],
  ])("fails with ContextOverflow when the task alone is too large, by %s", async (_, more, sent) => {
    const { p, requests } = await withModel(reader(more), windowed(2048, () => "done").script)
    expect(await p.fail("a", ["word ".repeat(5000)])).toMatchObject({ _tag: "ContextOverflow", window: 2048 })
    expect(requests).toHaveLength(sent)
  })

  it("follows the application's own policy", async () => {
    const { script, accepted } = windowed(Infinity, readsPages(8))
    const { p } = await withModel(reader("ctx: 4096"), script)
    const lastRound = ContextPolicy.layer(({ history, task }) =>
      Effect.succeed({ turns: [history[task]!, ...history.slice(-2)] }),
    )
    await p.use(Effect.provide(Features.run("a", ["go"]), lastRound))
    expect(accepted.at(-1).messages.map(({ role }: any) => role)).toEqual([
      "system",
      "user",
      "assistant",
      "tool",
    ])
  })
})
