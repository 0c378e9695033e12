/** A run that has taken a branch or a catch, resumed after an edit or with a redo. */
import { Features, Runs, Threads } from "featuresmith"
import { describe, expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { durable, ranIn } from "../support/durable.ts"
import { modelServer, status } from "../support/model-server.ts"
import { js, type Project, project } from "../support/project.ts"

const act = js(
  `({ what }) => { if (fs.existsSync("$DIR/fail-" + what)) throw new Error("told to fail"); fs.appendFileSync("$DIR/log", what + "\\n"); return what }`,
  "arguments: { what: {} }",
)
const does = (id: string, what = id) => ({ id, action: "act", with: { what } })
const flow = (...steps: Array<object>) => ({
  "actions/act.js": act,
  "workflows/w.yml": JSON.stringify({ steps }),
})
const run = (p: Project, redo?: "changed" | Array<string>) =>
  durable(p, Features.run("w", { mode: "staging", never: "" }), "r", redo)
const reading = { if: "{input.never}", ...does("reader", "{input.mode}") }

describe("after an edit", () => {
  const cases = (staging: Array<object>, prod?: Array<object>) => ({
    switch: "{input.mode}",
    cases: { prod, staging },
  })
  const resumed = async (before: Array<object>, after: Array<object>) => {
    const p = project({ ...flow(reading, ...before), "fail-staging": "" })
    await run(p)
    p.write(flow(reading, ...after)).remove("fail-staging")
    const { reason, step } = await run(p)
    return [p.lines("log"), reason && `${reason} ${step}`]
  }

  it("a new case with the same ids is not taken for the one that ran", async () => {
    const edited = cases([does("n", "told staging"), does("staging")], [does("n", "told prod"), does("prod")])
    expect(await resumed([cases([does("n"), does("staging")])], [edited])).toEqual([
      ["n", "staging"],
      undefined,
    ])
  })

  it("a finished step goes on in the case that the value picks", async () => {
    const edited = cases([does("n"), does("staging")], [does("prod")])
    expect(await resumed([does("n"), does("staging")], [edited])).toEqual([["n", "staging"], undefined])
  })

  it.each([
    ["case", [cases([does("n"), does("staging")], [does("n"), does("prod")])]],
    ["block", [{ if: "{input.never}", steps: [does("n"), does("prod")] }, does("staging")]],
  ])("a finished step does not draw the run into another %s", async (_, after) => {
    expect(await resumed([does("n"), does("staging")], after)).toEqual([["n"], "Mismatch n"])
  })
})

describe("a caught failure", () => {
  const order = { steps: [does("charge"), does("ship")] }
  const guarded = { ...order, catch: [does("refund")] }

  it("has its catch run again when a redo fails again", async () => {
    const p = project({ ...flow(reading, guarded), "fail-ship": "" })
    await run(p)
    expect(await ranIn(p, () => run(p, ["charge", "ship"]))).toEqual(["charge", "refund"])
    expect(await ranIn(p, () => run(p))).toEqual([])
  })

  it("keeps the catch of a later round when the first is redone", async () => {
    const pay = { ...does("pay", "pay{n.name}"), catch: [does("refund", "refund{n.name}")] }
    const p = project({
      "actions/next.js": js(
        '({ after }) => after ? { name: "B", isLast: true } : { name: fs.readFileSync("$DIR/first", "utf8"), isLast: false }',
        "arguments: { after: {} }",
      ),
      ...flow(reading, {
        repeat: [{ id: "n", action: "next", with: { after: "{previous.n.name}" } }, pay],
        until: "{n.isLast}",
        max: 2,
      }),
      first: "A",
      "fail-payA": "",
      "fail-payB": "",
    })
    await run(p)
    await run(p.write({ first: "C" }), ["n"])
    expect(p.lines("log")).toEqual(["refundA", "refundB", "payC"])
  })

  it("holds up no other step of its block once its catch is gone, but does its own items", async () => {
    const items = { id: "pay", action: "act", each: ["A", "B"], with: { what: "{item}" } }
    const block = { steps: [items, does("ship")] }
    const p = project({
      ...flow(reading, { ...block, catch: "keep" }, does("last")),
      "fail-B": "",
      "fail-ship": "",
      "fail-last": "",
    })
    await run(p)
    p.write(flow(reading, block, does("last"))).remove("fail-B")
    expect(await run(p)).toMatchObject({ reason: "Mismatch", step: "pay" })
    await run(p, ["pay"])
    p.remove("fail-ship")
    expect(await ranIn(p, () => run(p))).toEqual(["ship"])
  })

  it("is not tried again because its catch is gone", async () => {
    const p = project({ ...flow(reading, guarded, does("last")), "fail-ship": "", "fail-last": "" })
    await run(p)
    p.write(flow(reading, order, does("last"))).remove("fail-ship")
    expect([await run(p), p.lines("log")]).toMatchObject([
      { reason: "Mismatch", step: "ship" },
      ["charge", "refund"],
    ])
    expect(await run(p, "changed")).toMatchObject({ reason: "Mismatch", step: "ship" })
    expect(await ranIn(p, () => run(p, ["charge", "ship"]))).toEqual(["charge", "ship"])
  })
})

it("a redo that changed nothing does not keep later steps from the next one", async () => {
  const p = project({
    "actions/price.js": js('() => fs.readFileSync("$DIR/price", "utf8")'),
    ...flow(reading, { id: "price", action: "price", with: [] }, does("pay", "pay {price}")),
    price: "3",
  })
  await run(p)
  expect([await run(p, ["price"]), await run(p.write({ price: "4" }), ["price"])]).toEqual(["pay 3", "pay 4"])
})

it("a redo of what has changed takes a case that is new", async () => {
  const choice = (cases: object) => flow(reading, { switch: "{input.mode}", cases, default: [does("other")] })
  const p = project(choice({ prod: [does("prod")] }))
  await run(p)
  p.write(choice({ prod: [does("prod")], staging: [does("staging")] }))
  expect([await run(p), await run(p, "changed")]).toEqual(["other", "staging"])
})

it("a redo with another thread writes to that one", async () => {
  const { p } = await withModel(
    { "agents/a.yml": agent(), ...flow({ agent: "a", with: { prompt: "hi" }, thread: true }) },
    ["reply"],
  )
  await p.cli(["run", "w", "--run-id", "r", "--thread", "one"])
  await p.cli(["run", "w", "--run-id", "r", "--thread", "two", "--redo-changed"])
  expect(await p.use(Threads.use((threads) => threads.read("two")))).toHaveLength(2)
})

it("the timeline names the fallback's model for its reply", async () => {
  const [down, up] = [await modelServer([status(503)]), await modelServer(["reply"])]
  const backends = {
    a: { url: down.url, model: "first", fallback: "b", retries: 0 },
    b: { url: up.url, model: "second" },
  }
  const p = project({ "agents/a.yml": agent(), "featuresmith.yml": JSON.stringify({ backends }) })
  await durable(p, Features.run("a", ["hi"]))
  expect((await p.use(Runs.show("r"))).steps.map(({ name }) => name)).toEqual(["a", "second"])
})
