import { Effect } from "effect"
import { Features, Runs } from "featuresmith"
import { describe, expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { durable, ranIn, steps } from "../support/durable.ts"
import { eventually, js, project, sh } from "../support/project.ts"

const features = {
  ...steps("a", "b", "c"),
  "actions/echo.js": js("({ value }) => value", "arguments: { value: { type: [string, number, boolean] } }"),
  "actions/next.js": js(
    '({ n = 0 }) => { fs.appendFileSync("$DIR/log", "next " + n + "\\n"); return { n: n + 1, isEnough: n >= 2 } }',
    "arguments: { n: { type: integer } }\noutput: { properties: { n: { type: integer, required: true }, isEnough: { type: boolean, required: true } } }",
  ),
  "actions/card.yml": sh(
    'echo "card$1" >> $DIR/log; test -f $DIR/mended || { echo declined >&2; exit 4; }; echo paid',
  ),
}
const workflow = (text: string, more = {}) => project({ ...features, "workflows/w.yml": text, ...more })
const run = (input?: unknown) => Features.run("w", input)
const counting = (max: number, more = "") =>
  `{ id: loop, repeat: [{ id: count, action: next, with: { n: "{previous.count.n}" } }], until: "{count.isEnough}", max: ${max}, ${more} }`

describe("switch", () => {
  const routed = (more = "") =>
    `steps:\n  - { switch: "{input.kind}", cases: { one: [{ action: a }], 2: [{ action: b }], true: [{ action: a }, { action: c }] }, ${more} }`

  it.each([
    ["one", "a"],
    ["one\n", "a"],
    [2, "b"],
    [true, "c"],
    ["other", "b"],
  ])("sends %j to %s", async (kind, result) => {
    expect(await workflow(routed("default: [{ action: b }]")).run("w", { kind })).toBe(result)
  })

  it("fails on a value that has no case", async () => {
    const p = workflow(routed())
    expect([(await p.fail("w", { kind: "One" })).message, p.lines("log")]).toEqual([
      expect.stringContaining('is "One", for which there is no case'),
      [],
    ])
  })

  it("keeps to its branch on a resume, however the file reads by then", async () => {
    const text = (first: string, second: string) =>
      `steps:\n  - { switch: "{input.kind}", cases: { ${first}: [{ action: a }, { action: card }], ${second}: [{ action: b }] } }`
    const p = workflow(text("x", "y"))
    await durable(p, run({ kind: "x" }))
    p.write({ "workflows/w.yml": text("y", "x"), mended: "" })
    expect(await ranIn(p, () => durable(p, run({ kind: "x" })))).toEqual([expect.stringMatching(/^card/)])
  })
})

it.each(["", "id: same,"])("a case that is added before a resume moves no other (%j)", async (id) => {
  const text = (...keys: Array<string>) =>
    `steps:\n  - { switch: "{input.kind}", cases: { ${keys.map((key) => `${key}: [{ ${id} action: next, with: {} }, { action: ${key} }]`).join(", ")} } }`
  const p = workflow(text("a", "b"), { "fail-b": "" })
  await durable(p, run({ kind: "b" }))
  p.write({ "workflows/w.yml": text("c", "a", "b") }).remove("fail-b")
  expect(await ranIn(p, () => durable(p, run({ kind: "b" })))).toEqual(["b"])
})

it("unless skips a step", async () => {
  const p = workflow('steps: [{ action: a }, { action: b, unless: "{input.done}" }]')
  expect([await p.run("w", { done: true }), await p.run("w", { done: false })]).toEqual(["a", "b"])
})

describe("repeat", () => {
  it("hands each round the one before, and gives the last", async () => {
    const p = workflow(`steps: [${counting(3)}]`)
    expect([await p.run("w"), p.lines("log")]).toEqual([
      { count: { n: 3, isEnough: true } },
      ["next 0", "next 1", "next 2"],
    ])
  })

  it("fails at max with the last round, which a catch can use", async () => {
    expect(await workflow(`steps: [${counting(2)}]`).fail("w")).toMatchObject({
      reason: { _tag: "RoundsExceeded", last: { count: { n: 2 } } },
    })
    const caught = counting(
      2,
      'only: [RoundsExceeded], catch: [{ action: echo, with: { value: "{error.last.count.n}" } }]',
    )
    expect(await workflow(`steps: [${caught}]`).run("w")).toBe(2)
  })

  it("gives each round of nested loops a key of its own, and repeats none on a resume", async () => {
    const inner = counting(3).replace("repeat: [", "repeat: [{ action: key }, ")
    const p = workflow(
      `steps:\n  - { repeat: [${inner}, { id: outer, action: next, with: { n: "{previous.outer.n}" } }], until: "{outer.isEnough}", max: 3 }\n  - { action: card, with: [] }`,
      { "actions/key.yml": sh('echo "$FEATURESMITH_IDEMPOTENCY_KEY" >> $DIR/keys') },
    )
    await durable(p, run())
    expect(await ranIn(p.write({ mended: "" }), () => durable(p, run()))).toEqual(["card"])
    expect([p.lines("keys").length, new Set(p.lines("keys")).size]).toEqual([9, 9])
  })

  it("takes a finished step that is put in a loop for its first round", async () => {
    const p = workflow("steps: [{ id: count, action: next, with: {} }, { action: card, with: [] }]")
    await durable(p, run())
    p.write({ "workflows/w.yml": `steps: [${counting(3)}, { action: card, with: [] }]` })
    expect(await ranIn(p, () => durable(p, run()))).toEqual(["next 1", "next 2", "card"])
  })
})

describe("catch", () => {
  const report =
    'catch: [{ action: echo, with: { value: "{error._tag} in {error.step}: {error.exitCode} {error.stderr}" } }]'

  it.each([
    ["a step, after its retries", "action: card, retry: 1", ["card", "card"]],
    ["a group", "steps: [{ action: a }, { action: card, with: [] }, { action: b }]", ["a", "card"]],
    ["branches", "parallel: [{ action: card }]", ["card"]],
    ["a workflow", "workflow: inner", ["card"]],
  ])("takes the failure of %s", async (_, step, ran) => {
    const p = workflow(`steps: [{ ${step}, ${report} }]`, {
      "workflows/inner.yml": "steps: [{ action: card }]",
    })
    expect([(await p.run("w")).trim(), p.lines("log")]).toEqual(["ShellError in card: 4 declined", ran])
  })

  it("returns 497 values and three errors of a batch of 500", async () => {
    const p = workflow(
      'steps: [{ action: half, each: "{input.all}", concurrency: 16, with: ["{item}"], catch: keep }]',
      {
        "actions/half.js": js('([n]) => { if (n % 200 === 7) throw new Error("bad " + n); return n / 2 }'),
      },
    )
    const all = Array.from({ length: 500 }, (_, i) => i)
    const expected = all.map((n) =>
      n % 200 === 7
        ? { error: { _tag: "JsError", step: "half", message: expect.stringContaining(`bad ${n}`) } }
        : { value: n / 2 },
    )
    expect(expected.filter((each) => "error" in each)).toHaveLength(3)
    expect([await p.run("w", { all }), await durable(p, run({ all }))]).toEqual([expected, expected])
  })

  it("runs its steps for each item that fails, and for none again on a resume", async () => {
    const p = workflow(
      'steps:\n  - { id: all, action: card, each: [1, 2], with: ["{item}"], catch: [{ action: next, with: { n: "{item}" } }] }\n  - { action: a, approve: true }\nresult: "{all}"',
    )
    expect(await ranIn(p, () => durable(p, run()))).toEqual(["card1", "next 1", "card2", "next 2"])
    await p.write({ mended: "" }).use(Runs.approve("r"))
    expect([await durable(p, run()), p.lines("log").slice(4)]).toMatchObject([[{ n: 2 }, { n: 3 }], ["a"]])
  })

  it.each(["action: card, with: []", "steps: [{ action: card, with: [] }, { action: c }]"])(
    "does not try { %s } again once its fallback has begun, unless a redo names it",
    async (step) => {
      const p = workflow(`steps: [{ ${step}, catch: [{ action: a }, { action: b }] }]`, { "fail-b": "" })
      expect(await durable(p, run())).toMatchObject({
        _tag: "StepError",
        stepName: "b",
        reason: { _tag: "JsError" },
      })
      p.write({ mended: "" }).remove("fail-b")
      expect((await p.use(Runs.plan("r"))).find(({ step }) => step.includes("card"))).toMatchObject({
        verdict: "keep",
      })
      expect(await ranIn(p, () => durable(p, run()))).toEqual(["b"])
      expect(await ranIn(p, () => durable(p, run(), "r", "changed"))).toEqual([])
      expect((await ranIn(p, () => durable(p, run(), "r", ["card"]))).filter((name) => name !== "c")).toEqual(
        ["card"],
      )
    },
  )

  it("does not try a step again that has been put in a block since", async () => {
    const p = workflow("steps: [{ action: card, catch: [{ action: b }] }]", { "fail-b": "" })
    await durable(p, run())
    p.write({
      "workflows/w.yml": "steps: [{ steps: [{ steps: [{ action: card }], catch: [{ action: b }] }] }]",
    })
    expect(await ranIn(p, () => durable(p, run()))).toEqual(["b"])
  })

  it("does not redo a failed step over work that its catch may have undone", async () => {
    const p = workflow(
      "steps: [{ steps: [{ action: a }, { action: card, with: [] }], catch: [{ action: b }] }]",
    )
    await durable(p, run())
    p.write({ mended: "" })
    expect(await durable(p, run(), "r", ["card"])).toMatchObject({ reason: "Mismatch", step: "a" })
    expect(await ranIn(p, () => durable(p, run(), "r", ["a"]))).toEqual(["a", "card"])
  })

  it.each([
    ["action: slow", "late", ["slow"]],
    ["steps: [{ action: slow }]", "a", ["slow", "a"]],
  ])("waits for a script that outlasts the timeout of { %s }", async (step, result, ran) => {
    const p = workflow(`steps: [{ action: slow }, { ${step}, timeout: 30 millis, catch: [{ action: a }] }]`, {
      "actions/slow.js": js(
        'async () => { await new Promise((r) => setTimeout(r, 200)); fs.appendFileSync("$DIR/log", "slow\\n"); return "late" }',
      ),
    })
    // The first step has it loaded before any time is counted.
    expect([await p.run("w"), p.lines("log").slice(1)]).toEqual([result, ran])
  })

  it("keeps what it took across the retries of a step around it", async () => {
    const p = workflow(
      "steps: [{ retry: 1, steps: [{ action: card, catch: [{ action: a }] }, { action: b }] }]",
      { "fail-b": "" },
    )
    expect(await ranIn(p, () => p.fail("w"))).toEqual(["card", "a", "b", "b"])
  })

  it("lets other tags pass, and takes a refusal only by name", async () => {
    const guarded = (more: string) =>
      workflow(`steps: [{ action: card, timeout: 9 seconds, catch: [{ action: a }], ${more} }]`)
    expect(await guarded("only: [TimedOut]").fail("w")).toMatchObject({ reason: { _tag: "ShellError" } })
    expect(await guarded("approve: true").fail("w")).toMatchObject({ reason: { _tag: "Refused" } })
    expect(await guarded("approve: true, only: [Refused]").run("w")).toBe("a")
  })

  it("swallows no defect, wait, abort or spent budget", async () => {
    const { p } = await withModel({
      ...features,
      "actions/defect.js":
        'import { Effect } from "effect"\nexport const action = () => Effect.die("broken")',
      "actions/slow.yml": sh("echo started > $DIR/started; sleep 30"),
      "agents/talk.yml": agent(),
      ...Object.fromEntries(
        Object.entries({
          defect: "action: defect",
          wait: "action: b, approve: true",
          abort: "action: slow",
          budget: "agent: talk",
        }).map(([name, step]) => [`workflows/w-${name}.yml`, `steps: [{ ${step}, catch: [{ action: a }] }]`]),
      ),
    })
    await expect(p.link().run("w-defect")).rejects.toThrow("broken")
    expect(await durable(p, Features.run("w-wait"))).toMatchObject({ _tag: "RunSuspended" })
    expect(
      await p.use(Effect.flip(Features.run("w-budget", ["go"], { budget: { tokens: 0 } }))),
    ).toMatchObject({ _tag: "BudgetExceeded" })
    const signal = new AbortController()
    const aborted = p.use(Effect.flip(Features.run("w-abort", [], { signal })))
    await eventually(() => p.lines("started")).toHaveLength(1)
    signal.abort()
    expect([(await aborted)._tag, p.lines("log")]).toEqual(["Aborted", []])
  })
})

it("a variable that a block sets is there for the steps after it", async () => {
  const p = workflow("steps: [{ steps: [{ action: set }] }, { action: get }]", {
    "actions/set.js": js('(_, options) => void (options.variables.tone = "dry")'),
    "actions/get.js": js("(_, options) => options.variables.tone"),
  })
  expect(await p.run("w")).toBe("dry")
})

it("the graph shows each kind of step", async () => {
  const p = workflow(
    `steps:\n  - ${counting(3)}\n  - { id: kind, ask: { prompt: Which? } }\n  - { switch: "{kind}", unless: "{input.no}", cases: { x: [{ action: card, catch: [{ action: a }] }] } }`,
  )
  const { stdout } = await p.cli(["graph", "w"])
  for (const words of [
    "repeat, at most 3",
    "until {count.isEnough}",
    '|"again"|',
    "ask Which?",
    "switch {kind}",
    '|"x"|',
    '|"catch"|',
    "unless {input.no}",
  ])
    expect(stdout).toContain(words)
})
