import { Effect } from "effect"
import { Features } from "featuresmith"
import { describe, expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { durable, ranIn, step, steps } from "../support/durable.ts"
import { calls, modelServer, toolResults } from "../support/model-server.ts"
import { project, sh } from "../support/project.ts"

const five = {
  "actions/one.js": step("1"),
  "actions/two.js": step("2"),
  "actions/three.js": `import { value } from "./_value.js"\n${step("3", "value")}`,
  "actions/_value.js": "export const value = 'old'",
  "actions/four.js": step("4"),
  "actions/five.js": step("5"),
  "workflows/w.yml":
    'steps:\n  - action: one\n  - { id: b, action: two }\n  - action: three\n  - action: four\n  - { action: five, with: ["{b}"] }',
}

it("--redo-changed reruns an edited step and what its result changes, and nothing else", async () => {
  const p = project(five)
  const resume = (...flags: Array<string>) => ranIn(p, () => p.cli(["runs", "resume", "r", ...flags]))
  await p.cli(["run", "w", "--run-id", "r"])
  expect(await resume("--redo-changed")).toEqual([])
  p.write({ "actions/_value.js": "export const value = 'new'" })
  expect([await resume(), await resume("--redo-changed", "--dry-run")]).toEqual([[], []])
  expect(await resume("--redo-changed")).toEqual(["3", "4"])
  p.write({ "actions/three.js": step("3", "'new'") })
  expect([await resume("--redo-changed"), await resume("--redo-changed")]).toEqual([["3"], []])
})

it("--redo reruns the step that it names, under a new key, and refuses a name that is none", async () => {
  const p = project({ ...five, "actions/two.js": step("2", "options.idempotencyKey") })
  const { stdout: before } = await p.cli(["run", "w", "--run-id", "r"])
  const { stdout: after } = await p.cli(["runs", "resume", "r", "--redo", "b"])
  expect([after === before, p.lines("log").slice(5)]).toEqual([false, ["2", "3", "5"]])
  expect(await p.cli(["runs", "resume", "r", "--redo", "fourr"])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('did you mean "four"'),
  })
  expect(await p.json(["runs", "show", "r"])).toMatchObject({ status: "done" })
})

it("--dry-run shows what is kept, redone and run", async () => {
  const p = project({ ...five, "fail-4": "" })
  await p.cli(["run", "w", "--run-id", "r"])
  p.write({ "actions/two.js": step("2", "'edited'") })
  const plan = async (...flags: Array<string>) =>
    (await p.json(["runs", "resume", "r", "--dry-run", ...flags])).map(
      ({ step, verdict, changed }: any) => `${verdict} ${step.at(-1)}${changed ? "!" : ""}`,
    )
  expect(await plan()).toEqual(["keep one", "keep b!", "keep three", "run four", "run five"])
  expect(await plan("--redo", "b")).toEqual(["keep one", "redo b!", "check three", "run four", "run five"])
})

it("a redo of what has changed takes in an agent whose include or settings changed, and a Python script whose import did", async () => {
  const server = await modelServer(["ok"])
  const p = project({
    ...server.config(),
    "fragments/f.md": "one",
    "agents/a.yml": 'prompt: "{prompt} {file:../fragments/f.md}"',
    "actions/py.py": "from _lib import value\nprint(value)",
    "actions/_lib.py": "value = 1",
  })
  const run = async () => [
    await durable(p, Effect.andThen(Features.run("a", ["x"]), Features.run("py")), "r", "changed"),
    server.requests.length,
  ]
  expect([await run(), await run()]).toEqual([
    ["1", 1],
    ["1", 1],
  ])
  p.write({ "fragments/f.md": "two", "actions/_lib.py": "value = 22" })
  expect(await run()).toEqual(["22", 2])
  p.write(server.config("", "agents: { a: { temperature: 0 } }"))
  expect(await run()).toEqual(["22", 3])
})

it("a redo goes through a script again, and keeps those of its calls that are unaffected", async () => {
  const p = project({
    "actions/one.js": step("1"),
    "actions/two.js": step("2"),
    "actions/both.js":
      'import { executeAction } from "@agent-smith/core"\nexport const action = async () => executeAction("two", [await executeAction("one")])',
    "fail-2": "",
  })
  await durable(p, Features.run("both"))
  p.remove("fail-2")
  expect([await durable(p, Features.run("both")), p.lines("log")]).toEqual(["12", ["1", "2", "2"]])
  p.write({ "actions/two.js": step("2", "'edited'") })
  expect(await durable(p, Features.run("both"))).toBe("12")
  expect([await durable(p, Features.run("both"), "r", "changed"), p.lines("log")]).toEqual([
    "edited",
    ["1", "2", "2", "2"],
  ])
})

it("one corrected item of 500 is all that a redo runs", async () => {
  const p = project({
    "actions/a.js": step("a"),
    "workflows/all.yml": 'steps: [{ action: a, each: "{input.items}" }]',
  })
  const items = Array.from({ length: 500 }, (_, i) => `item ${i}`)
  await durable(p, Features.run("all", { items }))
  const corrected = Features.run("all", { items: items.with(250, "mended") })
  expect((await durable(p, corrected)).reason).toBe("Mismatch")
  expect((await durable(p, corrected, "r", "changed")).slice(249, 252)).toEqual([
    "item 249a",
    "mendeda",
    "item 251a",
  ])
  expect(p.lines("log")).toHaveLength(501)
})

it("an item that is added to a nested workflow's list runs alone", async () => {
  const outer = (items: string) => ({
    "workflows/w.yml": `steps: [{ workflow: all, with: { items: ${items} } }]`,
  })
  const p = project({
    "actions/a.js": step("a"),
    "workflows/all.yml": 'steps: [{ action: a, each: "{input.items}" }]',
    ...outer("[1, 2]"),
  })
  await durable(p, Features.run("w"))
  p.write(outer("[1, 2, 3]"))
  expect(await ranIn(p, () => durable(p, Features.run("w"), "r", "changed"))).toEqual(["a"])
})

it("a redo outlasts a wait for approval", async () => {
  const p = project({
    ...steps("a", "b"),
    "workflows/w.yml": "steps: [{ action: a, approve: true }, { action: b }]",
  })
  await p.cli(["run", "w", "--run-id", "r", "--yes"])
  expect((await p.cli(["runs", "resume", "r", "--redo", "a", "--redo", "b"])).status).toBe(3)
  expect([(await p.cli(["runs", "approve", "r"])).status, p.lines("log")]).toEqual([0, ["a", "b", "a", "b"]])
})

describe("a workflow that is edited while its run waits", () => {
  const first = "{ id: paid, action: charge, with: [1] }"
  const gate = "{ action: ship, approve: true }"
  const after = async (lines: Array<string>) => {
    const p = project({
      ...steps("charge", "bill", "mail", "ship"),
      "workflows/w.yml": `steps: [${first}, { action: mail }, ${gate}]`,
    })
    await p.cli(["run", "w", "--run-id", "r"])
    p.write({ "workflows/w.yml": `steps: [${[...lines, gate].join()}]` })
    const { stderr } = await p.cli(["runs", "resume", "r", "--yes"])
    return { p, stderr, ran: p.lines("log").slice(2) }
  }

  it.each([
    ["a step renamed", ["{ id: other, action: charge, with: [1] }", "{ action: mail }"], ["ship"]],
    ["other arguments", ["{ id: paid, action: charge, with: [2] }", "{ action: mail }"], ["ship"]],
    ["steps reordered", ["{ action: mail }", first], ["ship"]],
    ["steps made parallel", [`{ parallel: [${first}, { action: mail }] }`], ["ship"]],
    ["a step removed", [first], ["ship"]],
    ["a step added", ["{ action: bill }", first, "{ action: mail }"], ["bill", "ship"]],
  ])("repeats nothing after %s", async (_, lines, expected) => {
    expect((await after(lines)).ran).toEqual(expected)
  })

  it("stops at another feature under a finished step's id, unless the first has been renamed", async () => {
    const { p, stderr } = await after(["{ id: paid, action: bill, with: [1] }", "{ action: mail }"])
    expect(stderr).toContain('stops at "paid"')
    const renamed = project({ ...steps("charge", "ship"), "workflows/w.yml": `steps: [${first}, ${gate}]` })
    await renamed.cli(["run", "w", "--run-id", "r"])
    renamed
      .write({ ...steps("bill"), "workflows/w.yml": `steps: [${first.replace("charge", "bill")}, ${gate}]` })
      .remove("features/actions/charge.js")
    await renamed.cli(["runs", "approve", "r"])
    expect([p.lines("log"), renamed.lines("log")]).toEqual([
      ["charge", "mail"],
      ["charge", "ship"],
    ])
  })

  it("stops at a new step that may be a finished one in another form", async () => {
    const { p, ran, stderr } = await after(["{ action: bill }", "{ action: mail }"])
    expect([ran, stderr]).toEqual([
      [],
      expect.stringMatching(/stops at "bill".*"paid" is gone[^]*--redo bill/),
    ])
    expect(await ranIn(p, () => p.cli(["runs", "resume", "r", "--yes", "--redo", "bill"]))).toEqual([
      "bill",
      "ship",
    ])
  })
})

describe("a redo within an agent", () => {
  const finished = async () => {
    const { p, requests } = await withModel(
      { ...steps("pay", "send", "file"), "agents/a.yml": agent("tools: [pay, send, file]") },
      (body) =>
        [calls(["pay"]), calls(["send"]), calls(["file"])][toolResults(body).length] ??
        toolResults(body).join(),
    )
    await p.cli(["run", "a", "go", "--run-id", "r"])
    return async (files: Record<string, string>, ...flags: Array<string>) => {
      const { stdout } = await p.write(files).cli(["runs", "resume", "r", ...flags])
      return [stdout.trim(), p.lines("log").slice(3), requests.length - 4]
    }
  }

  it("of one tool runs no other, and asks the model nothing if the result is the same", async () =>
    expect(await (await finished())({}, "--redo", "send")).toEqual(["pay,send,file", ["send"], 0]))
  it("asks again from where a result differs, and keeps the calls that are made again", async () =>
    expect(await (await finished())({ "actions/send.js": step("send", "'sent'") }, "--redo-changed")).toEqual(
      ["pay,sent,file", ["send"], 2],
    ))
  it("keeps those calls after the agent is reworded too", async () =>
    expect(
      await (
        await finished()
      )({ "agents/a.yml": 'prompt: "Please {prompt}"\ntools: [pay, send, file]' }, "--redo-changed"),
    ).toEqual(["pay,send,file", [], 4]))
  it("is whole when the agent is named", async () =>
    expect(await (await finished())({}, "--redo", "a")).toEqual([
      "pay,send,file",
      ["pay", "send", "file"],
      4,
    ]))
})

it("a failed step whose input is corrected gets a new key", async () => {
  const p = project({
    "actions/pay.yml": sh('echo $FEATURESMITH_IDEMPOTENCY_KEY >> $DIR/log; test "$1" = good'),
    "workflows/w.yml": "steps: [{ action: pay }]",
  })
  for (const card of ["bad", "bad", "good"])
    await p.cli(["run", "w", card, "--run-id", "r", "--redo-changed"])
  const [first] = p.lines("log")
  expect(p.lines("log").map((key) => key === first)).toEqual([true, true, false])
})
