/** The ways in which a finished step could run again. They are tried on one machine and on a cluster. */
import { expect, it } from "vitest"
import { step, steps } from "./durable.ts"
import { calls, modelServer, status, toolResults } from "./model-server.ts"
import { type Ended, type Files, js, type Project } from "./project.ts"

export interface Site {
  p: Project
  cli: (...args: Array<string>) => Promise<Ended>
  deploy: (files: Files) => Promise<unknown>
}

const gated = (...before: Array<string>) => ({
  ...steps("ship"),
  "workflows/gate.yml": "steps: [{ action: ship, with: [], approve: true }]",
  "workflows/w.yml": `steps: [${before.join()}, { workflow: gate, with: [] }]`,
})

/** An action made of other features, which ends by waiting for approval. */
const program = (body: string) => ({
  ...gated(),
  "actions/program.js": `
    import { Effect } from "effect"
    import { Features } from "featuresmith"
    const { run } = Features
    export const action = () => Effect.tap(${body}, () => run("gate"))`,
  "workflows/w.yml": "steps: [{ action: program }]",
})

const keyed = (name: string, body = "") =>
  js(
    `async (_, { idempotencyKey }) => { ${body}; fs.appendFileSync("$DIR/log", "${name}\\n"); fs.appendFileSync("$DIR/keys", idempotencyKey + "\\n"); return "ok" }`,
    `description: ${name}`,
  )

export const finishedStepsNeverRunAgain = (setUp: (files: Files) => Promise<Site>) => {
  const waiting = async (files: Files, ...input: Array<string>) => {
    const site = await setUp(files)
    expect(await site.cli("run", "w", ...input, "--run-id", "r")).toMatchObject({ status: 3 })
    return { ...site, approve: () => site.cli("runs", "approve", "r") }
  }

  it("after an edit of its helper and its description, which is named", async () => {
    const charge = (description: string) =>
      `/*\n# tool\ndescription: ${description}\n*/\nimport "./_help.js"\n${step("charge", "1")}`
    const { p, deploy, approve } = await waiting({
      ...gated("{ action: charge }"),
      "actions/charge.js": charge("Charges"),
      "actions/_help.js": "",
    })
    await deploy({ "actions/charge.js": charge("Takes money"), "actions/_help.js": "// A comment" })
    expect(await approve()).toMatchObject({ status: 0, stderr: expect.stringContaining("and kept: charge") })
    expect(p.lines("log")).toEqual(["charge", "ship"])
  })

  it("after an agent that it has nothing to do with is reworded", async () => {
    const { p, deploy, approve } = await waiting({
      ...gated("{ action: charge }"),
      ...steps("charge"),
      "agents/a.yml": 'prompt: "{prompt}"',
    })
    await deploy({ "agents/a.yml": 'prompt: "Please, {prompt}"' })
    expect([(await approve()).status, p.lines("log")]).toEqual([0, ["charge", "ship"]])
  })

  it("when the failure that led to it has gone", async () => {
    const { p, approve } = await waiting({
      ...program('Effect.catchTag(run("card"), "JsError", () => run("invoice"))'),
      ...steps("card", "invoice"),
      "fail-card": "",
    })
    p.remove("fail-card")
    expect([(await approve()).stdout, p.lines("log")]).toEqual(["invoice\n", ["card", "invoice", "ship"]])
  })

  it("when it lost a race that it would now win", async () => {
    const { p, approve } = await waiting({
      ...program('Effect.race(run("slow"), Effect.delay(run("quick"), 200))'),
      ...steps("quick"),
      "actions/slow.js": step("slow", 'fs.existsSync("$DIR/mended") ? "slow" : new Promise(() => {})'),
    })
    p.write({ mended: "" })
    expect([(await approve()).stdout, p.lines("log")]).toEqual(["quick\n", ["slow", "quick", "ship"]])
  })

  it.each(["new URL('http://a.example')", "new (class Receipt {})()", "() => {}"])(
    "when its result holds %s",
    async (receipt) => {
      const { p, approve } = await waiting({
        ...gated("{ action: charge, approve: true }", "{ action: mail }"),
        ...steps("mail"),
        "actions/charge.js": step("charge", `({ receipt: ${receipt} })`),
      })
      expect([(await approve()).status, (await approve()).status]).toEqual([3, 0])
      expect(p.lines("log")).toEqual(["charge", "mail", "ship"])
    },
  )

  it("when its result holds a placeholder key, which no prompt loses", async () => {
    const server = await modelServer(["no"])
    const { p, approve } = await waiting({
      ...server.config("apiKey: anything"),
      ...gated("{ action: ask }", "{ agent: a }"),
      "actions/ask.js": step("ask", "'Is there anything else?'"),
      "agents/a.yml": 'prompt: "{prompt}"',
    })
    await approve()
    expect([p.lines("log"), server.requests.map(({ messages }) => messages[0].content)]).toEqual([
      ["ask", "ship"],
      ["Is there anything else?"],
    ])
  })

  it("when its agent has learnt a skill since", async () => {
    const skill = {
      name: "refunds",
      description: "How to refund an order",
      content: "Refund it",
      triggers: ["refund"],
    }
    const server = await modelServer(
      (body) =>
        [calls(["refund"]), calls(["learn-skill", skill]), calls(["ship"])][toolResults(body).length] ??
        "done",
    )
    const { p, approve } = await waiting(
      {
        ...server.config(),
        ...steps("ship"),
        "actions/refund.js": keyed("refund"),
        "agents/a.yml": 'prompt: "{prompt}"\nskills: auto\ntools: [refund, learn-skill, ship?]',
        "workflows/w.yml": "steps: [{ agent: a }]",
      },
      "refund my order",
    )
    expect([p.has("features/skills/refunds/SKILL.md"), (await approve()).stdout]).toEqual([true, "done\n"])
    expect([p.lines("log"), server.requests.length]).toEqual([["refund", "ship"], 4])
    expect(
      new Set(server.requests.map(({ tools, messages }) => JSON.stringify([tools, messages[0]]))).size,
    ).toBe(1)
  })

  it("when the agent that called it is retried", async () => {
    const busy = status(503, {}, { "retry-after": "0" })
    const server = await modelServer([calls(["refund"]), busy, busy, busy, busy, "done"])
    const { p, cli } = await setUp({
      ...server.config(),
      "actions/refund.js": keyed("refund"),
      "agents/a.yml": 'prompt: "{prompt}"\ntools: [refund]',
      "workflows/w.yml": "steps: [{ agent: a, retry: 1 }]",
    })
    expect([(await cli("run", "w", "go")).stdout, p.lines("log"), server.requests.length]).toEqual([
      "done\n",
      ["refund"],
      6,
    ])
  })

  it("when it outlives its timeout, and is retried", async () => {
    const { p, cli } = await setUp({
      "actions/pay.js": keyed("pay", "await new Promise((r) => setTimeout(r, 900))"),
      "workflows/w.yml": "steps: [{ action: pay, timeout: 400 ms, retry: 2 }]",
    })
    expect([(await cli("run", "w")).stdout, p.lines("log")]).toEqual(["ok\n", ["pay"]])
  })

  it("when its run's id is used for another input", async () => {
    const { p, cli } = await setUp({ "actions/pay.js": step("pay") })
    const pay = async (amount: string) => (await cli("run", "pay", amount, "--run-id", "r")).status
    expect([await pay("1"), await pay("1"), await pay("2"), p.lines("log")]).toEqual([0, 0, 1, ["pay"]])
  })

  it("unless it is named in a redo", async () => {
    const { p, cli } = await setUp({
      ...steps("a", "b"),
      "workflows/w.yml": "steps: [{ action: a }, { action: b }]",
    })
    await cli("run", "w", "--run-id", "r")
    expect([(await cli("runs", "resume", "r", "--redo", "a")).stdout, p.lines("log")]).toEqual([
      "b\n",
      ["a", "b", "a"],
    ])
  })

  it("when a later step has failed, which alone is tried again, under its key", async () => {
    const { p, cli } = await setUp({
      ...steps("charge"),
      "actions/mail.js": keyed(
        "mail",
        'fs.appendFileSync("$DIR/keys", idempotencyKey + "\\n"); fs.readFileSync("$DIR/mended")',
      ),
      "workflows/w.yml": "steps: [{ action: charge }, { action: mail }]",
    })
    expect((await cli("run", "w", "--run-id", "r")).status).toBe(1)
    p.write({ mended: "" })
    expect([(await cli("runs", "resume", "r")).status, p.lines("log")]).toEqual([0, ["charge", "mail"]])
    expect(new Set(p.lines("keys")).size).toBe(1)
  })
}
