import { Effect, Exit, Fiber } from "effect"
import { Features, Runs } from "featuresmith"
import { setTimeout as sleep } from "node:timers/promises"
import { describe, expect, it } from "vitest"
import { calls, modelServer, toolResults } from "../support/model-server.ts"
import { eventually, expectEnded, js, project, type Project, python, sh } from "../support/project.ts"
import { seeded } from "../support/random.ts"

/** An action that logs its name when it runs, and fails while the file `fail-NAME` exists. */
const step = (name: string, result = `[...args].join("") + "${name}"`) =>
  js(
    `(args, options) => { fs.appendFileSync("$DIR/log", "${name}\\n"); if (fs.existsSync("$DIR/fail-${name}")) throw new Error("told to fail"); return ${result} }`,
  )

const waitForGo = js(
  'async () => { fs.appendFileSync("$DIR/log", "wait\\n"); while (!fs.existsSync("$DIR/go")) await new Promise((r) => setTimeout(r, 5)); return "" }',
)

const durable = (p: Project, effect: Effect.Effect<unknown, unknown, any>, id = "r"): Promise<any> =>
  p.use(Effect.catch(Features.durable(id)(effect), Effect.succeed))

/** What ran during `act`. */
const ranIn = async (p: Project, act: () => Promise<unknown>) => {
  const before = p.lines("log").length
  await act()
  return p.lines("log").slice(before)
}

describe("resuming", () => {
  it("gives an undisturbed run's result after SIGKILL at any point, and repeats nothing that was recorded", async () => {
    const server = await modelServer((body) => {
      const done = toolResults(body)
      return done.length < 2 ? calls(["mark", { name: `tool${done.length}` }]) : done.join("+")
    })
    const p = project({
      ...server.config(),
      "actions/mark.js": js(
        `async ({ name }, { runId, idempotencyKey, variables }) => {
          fs.appendFileSync(\`$DIR/\${runId}.log\`, \`\${name} \${idempotencyKey}\\n\`)
          await new Promise((r) => setTimeout(r, 3))
          variables.trail = (variables.trail ?? "") + name[0]
          return name + ":" + variables.trail
        }`,
        "arguments: { name: {} }",
      ),
      "agents/worker.yml": 'prompt: "{prompt}"\ntools: [mark]',
      "workflows/inner.yml":
        "steps: [{ action: mark, with: { name: in1 } }, { action: mark, with: { name: in2 } }]",
      "workflows/w.yml": `
        steps:
          - { id: a, action: mark, with: { name: first } }
          - parallel:
              - { id: b, action: mark, each: [e1, e2, e3, e4], concurrency: 2, with: { name: "{item}" } }
              - { id: c, workflow: inner }
              - { id: d, agent: worker, with: { prompt: "{a}" } }
          - { id: e, action: mark, with: { name: last } }
        result: "{a} {b} {c} {d} {e}"`,
    })
    const { stdout: expected } = await p.cli(["run", "w", "--run-id", "calm"])
    expect(p.lines("calm.log")).toHaveLength(10)
    const { int } = seeded(11)
    const points = Array.from({ length: 20 }, (_, i) => ({ id: `k${i}`, after: 1 + (i % 10), delay: int(6) }))
    const crashAndResume = async ({ id, after, delay }: (typeof points)[number]) => {
      const { child, ended } = p.start(["run", "w", "--run-id", id])
      while (p.lines(`${id}.log`).length < after) await sleep(1)
      await sleep(delay)
      child.kill("SIGKILL")
      await ended
      const stored = p.sql(
        `SELECT value FROM step JOIN run ON run.number = step.run WHERE id = '${id}' AND value LIKE '{"result":"%'`,
        "runs.db",
      )
      const recorded = stored.map(({ value }) => JSON.parse(value).result.split(":")[0])
      expect((await p.cli(["runs", "resume", id])).stdout).toBe(expected)
      const log = p.lines(`${id}.log`)
      for (const name of recorded) expect(log.filter((line) => line.startsWith(`${name} `))).toHaveLength(1)
      // A step that ran twice had the same key both times.
      expect(new Set(log).size).toBe(10)
      return recorded.length
    }
    const counts = await Effect.runPromise(
      Effect.forEach(points, (point) => Effect.promise(() => crashAndResume(point)), { concurrency: 2 }),
    )
    expect(new Set(counts).size).toBeGreaterThan(3)
  })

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

  it("reruns an edited step and what its result changes, and nothing else", async () => {
    const p = project(five)
    const resume = () => ranIn(p, () => p.cli(["runs", "resume", "r"]))
    await p.cli(["run", "w", "--run-id", "r"])
    expect(await resume()).toEqual([])
    p.write({ "actions/_value.js": "export const value = 'new'" })
    expect(await resume()).toEqual(["3", "4"])
    p.write({ "actions/three.js": step("3", "'new'") })
    expect(await resume()).toEqual(["3"])
    p.write({
      "actions/zero.js": step("0", "undefined"),
      "workflows/w.yml": five["workflows/w.yml"].replace(
        "  - action: four",
        "  - action: zero\n  - action: four",
      ),
    })
    expect(await resume()).toEqual(["0"])
  })

  it("goes on from a failed step, in the folder and with the roots that it began with", async () => {
    const p = project({
      "featuresmith.yml": "",
      "sub/own/actions/cwd.yml": sh("test -f ready && pwd"),
      "sub/own/actions/one.js": step("1"),
      "sub/own/workflows/w.yml": "steps: [{ action: one }, { action: cwd }]",
    })
    const { status, stderr } = await p.cli(["run", "w", "--features", "own"], { cwd: "sub" })
    const [, id = ""] = /runs resume (\w+)/.exec(stderr) ?? []
    p.write({ "sub/ready": "" })
    expect([status, (await p.cli(["runs", "resume", id])).stdout, p.lines("log")]).toEqual([
      1,
      `${p.path("sub")}\n`,
      ["1"],
    ])
  })

  it("reruns an agent whose include or settings changed, and a Python script whose import did", async () => {
    const server = await modelServer(["ok"])
    const p = project({
      ...server.config(),
      "fragments/f.md": "one",
      "agents/a.yml": 'prompt: "{prompt} {file:../fragments/f.md}"',
      "actions/py.py": "from _lib import value\nprint(value)",
      "actions/_lib.py": "value = 1",
    })
    const run = async () => [
      await durable(p, Effect.andThen(Features.run("a", ["x"]), Features.run("py"))),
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

  it("keeps an agent's finished turns and tool calls", async () => {
    const server = await modelServer([calls(["one"]), (response) => response.writeHead(400).end(), "ok"])
    const p = project({
      ...server.config(),
      "actions/one.js": step("1"),
      "agents/a.yml": 'prompt: "{prompt}"\ntools: [one]',
    })
    expect((await durable(p, Features.run("a", ["x"])))._tag).toBe("HttpError")
    expect([
      (await durable(p, Features.run("a", ["x"]))).text,
      server.requests.length,
      p.lines("log"),
    ]).toEqual(["ok", 3, ["1"]])
  })

  it("follows the calls of a script, and an edit to what it calls", async () => {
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
    expect([await durable(p, Features.run("both")), p.lines("log")]).toEqual(["edited", ["1", "2", "2", "2"]])
  })

  it("keeps identical calls apart, and takes a retry for the same call", async () => {
    const p = project({
      "actions/count.yml": sh(
        'echo "$FEATURESMITH_IDEMPOTENCY_KEY" >> $DIR/log; n=$(wc -l < $DIR/log); test $n -ne 2 && echo $n',
      ),
    })
    const program = Effect.all([Features.run("count"), Effect.retry(Features.run("count"), { times: 1 })])
    expect([await durable(p, program), await durable(p, program)]).toEqual([
      ["1", "3"],
      ["1", "3"],
    ])
    const [first, second, retried] = p.lines("log")
    expect([first === second, second === retried]).toEqual([false, true])
  })

  it("starts a retried workflow afresh, and resumes its last attempt", async () => {
    const p = project({
      "actions/draw.js": step("draw", 'fs.readFileSync("$DIR/log", "utf8").split("draw").length - 1'),
      "actions/check.js": js("([n]) => { if (n < 2) throw new Error('too low'); return n }"),
      "actions/end.js": step("end"),
      "workflows/inner.yml": "steps: [{ action: draw }, { action: check }]",
      "workflows/w.yml": "steps: [{ workflow: inner, retry: 1 }, { action: end }]",
      "fail-end": "",
    })
    await durable(p, Features.run("w"))
    p.remove("fail-end")
    expect([await durable(p, Features.run("w")), p.lines("log")]).toEqual([
      "2end",
      ["draw", "draw", "end", "end"],
    ])
  })

  it("replays a value as itself, or not at all", async () => {
    const rich =
      "({ when: new Date(5), big: 1n, none: undefined, nan: NaN, map: new Map([[1, new Set([-0])]]), bytes: Buffer.from('a'), $: 'Date' })"
    const p = project({
      "actions/rich.js": step("rich", rich),
      "actions/odd.js": step("odd", "new URL('http://a.example')"),
    })
    const program = Effect.all([Features.run("rich"), Features.run("odd")])
    expect(await durable(p, program)).toStrictEqual(await durable(p, program))
    expect(p.lines("log")).toEqual(["rich", "odd", "odd"])
    expect((await p.use(Runs.show("r"))).steps.map(({ status }) => status)).toEqual(["done", "unrecorded"])
  })

  it("hands Python its key, through a spare interpreter too", async () => {
    const p = project({ "actions/key.py": python("print(os.environ.get('FEATURESMITH_IDEMPOTENCY_KEY'))") })
    const recorded = Features.durable("r")(
      Effect.all([Features.run("key"), Effect.delay(Features.run("key"), 200)]),
    )
    const [keys, outside] = await p.use(Effect.all([recorded, Effect.delay(Features.run("key"), 200)]))
    expect([new Set([...keys, outside]).size, outside]).toEqual([3, "None"])
  })
})

describe("ownership", () => {
  const files = {
    "actions/one.js": step("1"),
    "actions/wait.js": waitForGo,
    "actions/two.js": step("2"),
    "workflows/w.yml": "steps: [{ action: one }, { action: wait }, { action: two }]",
  }

  it("passes to exactly one of two resumes once the owner has died", async () => {
    const p = project(files)
    const owner = p.start(["run", "w", "--run-id", "r"])
    await eventually(() => p.lines("log")).toEqual(["1", "wait"])
    expect(await p.cli(["runs", "resume", "r"])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("another live process"),
    })
    owner.child.kill("SIGKILL")
    await owner.ended
    expect([await p.json(["runs", "list"]), p.lines("log")]).toMatchObject([
      [{ id: "r", status: "interrupted", name: "workflow/w" }],
      ["1", "wait"],
    ])

    const both = [p.cli(["runs", "resume", "r"]), p.cli(["runs", "resume", "r"])]
    expect((await Promise.race(both)).status).toBe(1)
    p.write({ go: "" })
    await Promise.all(both)
    expect(p.lines("log")).toEqual(["1", "wait", "wait", "2"])
  })

  it("lets ten processes record at once", async () => {
    const p = project({ ...files, go: "" })
    const ended = await Promise.all(Array.from({ length: 10 }, (_, i) => p.cli(["run", "w", String(i)])))
    expect(ended.map(({ status }) => status)).toEqual(Array(10).fill(0))
    expect((await p.json(["runs", "list"])).map(({ status }: any) => status)).toEqual(Array(10).fill("done"))
  })

  it("ends with a cancel from elsewhere, for good", async () => {
    const p = project({ "actions/long.yml": sh("echo $$ > $DIR/pids; sleep 60") })
    const exit = await p.use(
      Effect.gen(function* () {
        const fiber = yield* Effect.forkChild(Features.durable("r")(Features.run("long")))
        yield* Effect.promise(() =>
          eventually(() => p.lines("pids"))
            .toHaveLength(1)
            .then(() => p.cli(["runs", "cancel", "r"])),
        )
        return yield* Effect.exit(Effect.flip(Fiber.join(fiber)))
      }),
    )
    expect(Exit.isSuccess(exit) && exit.value).toMatchObject({ _tag: "RunError", reason: "Ended" })
    await expectEnded(p.lines("pids"))
    expect((await durable(p, Features.run("long"))).message).toBe("Run r was cancelled")
  })

  it("refuses an id that another input has used", async () => {
    const p = project({ ...files, go: "" })
    await p.cli(["run", "w", "a", "--run-id", "r"])
    expect(await p.cli(["run", "w", "b", "--run-id", "r"])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("another feature or input"),
    })
  })
})

describe("approval", () => {
  const files = {
    "actions/send.yml": sh('echo "sent $1" >> $DIR/log; echo $1'),
    "actions/slow.js": js(
      'async () => { await new Promise((r) => setTimeout(r, 300)); fs.appendFileSync("$DIR/log", "slow\\n") }',
    ),
    "workflows/w.yml": `
      steps:
        - parallel:
            - { id: a, action: send, with: [x], approve: true }
            - { id: b, action: send, with: [x], approve: true }
            - action: slow
      result: "{a}{b}"`,
  }

  it("suspends once the other branches are done, and goes on from another process", async () => {
    const p = project(files)
    expect(await p.cli(["run", "w", "--run-id", "r"])).toMatchObject({
      status: 3,
      stdout: "",
      stderr: expect.stringContaining("runs approve r"),
    })
    expect([(await p.cli(["runs", "resume", "r"])).status, p.lines("log")]).toEqual([3, ["slow"]])
    expect(await p.cli(["runs", "approve", "r"])).toMatchObject({
      status: 0,
      stdout: "xx\n",
      stderr: expect.stringMatching(/\$ sh -c .* sh x/),
    })
    expect(p.lines("log")).toEqual(["slow", "sent x", "sent x"])
    expect((await p.cli(["runs", "approve", "r"])).stderr).toContain("not waiting")
  })

  it("waits for all when only one is approved", async () => {
    const p = project(files)
    const { approvals } = await durable(p, Features.run("w"))
    await p.use(Runs.approve("r", [approvals[0].id]))
    expect((await durable(p, Features.run("w"))).approvals).toEqual([approvals[1]])
    expect(p.lines("log")).toEqual(["slow", "sent x"])
  })

  it("does not cover what was edited after it was asked for", async () => {
    const p = project(files)
    await p.cli(["run", "w", "--run-id", "r"])
    p.write({ "actions/send.yml": sh("echo other >> $DIR/log") })
    expect([(await p.cli(["runs", "approve", "r"])).status, p.lines("log")]).toEqual([3, ["slow"]])
  })

  it("ends a run that is rejected", async () => {
    const p = project(files)
    await p.cli(["run", "w", "--run-id", "r"])
    expect((await p.cli(["runs", "reject", "r"])).status).toBe(0)
    for (const verb of ["approve", "resume"]) expect((await p.cli(["runs", verb, "r"])).status).toBe(1)
    expect(p.lines("log")).toEqual(["slow"])
  })

  it("suspends for a tool?, without asking the model again", async () => {
    const server = await modelServer([calls(["send", { args: ["mail"] }]), "done"])
    const p = project({
      ...server.config(),
      ...files,
      "agents/a.yml": 'prompt: "{prompt}"\ntools: [send?]',
      "workflows/w.yml": "steps: [{ agent: a, retry: 2 }]",
    })
    expect((await p.cli(["run", "w", "go", "--run-id", "r"])).status).toBe(3)
    expect([(await p.cli(["runs", "approve", "r"])).stdout, server.requests.length, p.lines("log")]).toEqual([
      "done\n",
      2,
      ["sent mail"],
    ])
    const { steps } = await p.json(["runs", "show", "r"])
    expect(steps.filter(({ kind }: any) => kind === "model").at(-1)).toMatchObject({
      status: "done",
      tokens: { inputTokens: 10, outputTokens: 5 },
    })
  })
})

describe("the store", () => {
  it("prunes old finished runs, and never unfinished ones", async () => {
    const p = project({
      "featuresmith.yml": "runs: { keep: 2 }",
      "actions/ok.js": step("ok"),
      "actions/bad.js": step("bad"),
      "fail-bad": "",
    })
    for (const [id, name] of [
      ["failed", "bad"],
      ["old", "ok"],
      ["older", "ok"],
      ["kept", "ok"],
    ])
      await durable(p, Features.run(name!), id)
    p.sql("UPDATE run SET updated = number", "runs.db")
    await durable(p, Features.run("ok"), "new")
    expect((await p.use(Runs.list())).map(({ id }) => id)).toEqual(["new", "kept", "failed"])
    expect(p.sql("SELECT count(DISTINCT run) AS n FROM step", "runs.db")).toEqual([{ n: 3 }])
  })

  it("is left alone when it comes from a later release, or is damaged", async () => {
    const p = project({ "actions/ok.js": step("ok") })
    await durable(p, Features.run("ok"))
    expect(p.sql("PRAGMA user_version", "runs.db")).toEqual([{ user_version: 1 }])
    p.sql("PRAGMA user_version = 99", "runs.db")
    expect(await durable(p, Features.run("ok"), "next")).toMatchObject({
      _tag: "StorageError",
      message: expect.stringContaining("format 99"),
    })
    p.write({ ".featuresmith/runs.db": "x".repeat(5000) })
    expect([
      (await durable(p, Features.run("ok")))._tag,
      p.read(".featuresmith/runs.db").length,
      p.lines("log"),
    ]).toEqual(["StorageError", 5000, ["ok"]])
  })

  it("is not made by reading", async () => {
    const p = project()
    expect([
      await p.json(["runs", "list"]),
      (await p.cli(["runs", "show", "x"])).status,
      p.has(".featuresmith/runs.db"),
    ]).toEqual([[], 1, false])
  })
})

it("a step that changed the variables before its retry keeps its key, and is not repeated", async () => {
  const p = project({
    "actions/pay.js": js(`(_, { variables, idempotencyKey }) => {
      variables.tries = (variables.tries ?? 0) + 1
      const first = !fs.existsSync("$DIR/keys")
      fs.appendFileSync("$DIR/keys", idempotencyKey + "\\n")
      if (first) throw new Error("not yet")
    }`),
    "actions/b.js": step("b"),
    "workflows/w.yml": "steps: [{ action: pay, retry: 1 }, { action: b }]",
    "fail-b": "",
  })
  await durable(p, Features.run("w"))
  p.remove("fail-b")
  expect(await durable(p, Features.run("w"))).toBe("b")
  const [key] = p.lines("keys")
  expect(p.lines("keys")).toEqual([key, key])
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
  expect(await ranIn(p, () => durable(p, Features.run("w")))).toEqual(["a"])
})
