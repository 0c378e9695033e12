import { Effect, Redacted } from "effect"
import { Features, Runs } from "featuresmith"
import { setTimeout as sleep } from "node:timers/promises"
import { describe, expect, it } from "vitest"
import { durable, ranIn, step, steps } from "../support/durable.ts"
import { calls, modelServer, toolResults } from "../support/model-server.ts"
import { js, project, python, sh } from "../support/project.ts"
import { seeded } from "../support/random.ts"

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
      await p.cli(["runs", "show", id])
      const stored = p.sql(
        `SELECT value ->> 'result' ->> 'value' AS result FROM entry JOIN run ON run.number = entry.run
        WHERE id = '${id}' AND key LIKE '/%' AND value ->> 'name' = 'mark' AND value ->> 'kind' = 'action' AND result NOT NULL`,
        "runs.db",
      )
      const recorded = stored.map(({ result }) => result.split(":")[0])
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

  it("keeps a finished call of a tool that its agent has lost since", async () => {
    const server = await modelServer([calls(["one"]), (response) => response.writeHead(400).end(), "ok"])
    const p = project({
      ...server.config(),
      ...steps("one"),
      "agents/a.yml": 'prompt: "{prompt}"\ntools: [one]',
    })
    await durable(p, Features.run("a", ["x"]))
    await durable(p.write({ "agents/a.yml": 'prompt: "{prompt}"' }), Features.run("a", ["x"]))
    // Strict servers refuse a history of calls without tools, so it is told as text.
    expect(server.requests[2].messages.at(-1)).toMatchObject({
      role: "user",
      content: expect.stringMatching(/one[^]*one/),
    })
    expect(p.lines("log")).toEqual(["one"])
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

  it("keeps the finished steps of a workflow that is retried, in a recorded run or not", async () => {
    const p = project({
      ...steps("charge"),
      "actions/flaky.js": step(
        "flaky",
        'fs.readFileSync("$DIR/log", "utf8").endsWith("flaky\\nflaky\\n") || Promise.reject(new Error("later"))',
      ),
      "workflows/inner.yml": "steps: [{ action: charge }, { action: flaky }]",
      "workflows/w.yml": "steps: [{ workflow: inner, retry: 1 }]",
    })
    for (const run of [() => p.run("w"), () => durable(p, Features.run("w"))])
      expect(await ranIn(p, run)).toEqual(["charge", "flaky", "flaky"])
  })

  it("replays a value as itself", async () => {
    const rich =
      "({ when: new Date(5), big: 1n, none: undefined, nan: NaN, map: new Map([[1, new Set([-0])]]), bytes: Buffer.from('a'), $: 'Date', url: new URL('http://a.example'), floats: Float32Array.of(0.5), error: new TypeError('kept') })"
    const p = project({ "actions/rich.js": step("rich", rich) })
    expect(await durable(p, Features.run("rich"))).toStrictEqual(await durable(p, Features.run("rich")))
    expect(p.lines("log")).toEqual(["rich"])
  })

  it("goes on past a result that cannot be rebuilt, and stops where it is needed", async () => {
    const p = project({
      "actions/open.js": step(
        "open",
        "new (class Receipt { id = 7; #total = 9; total() { return this.#total } })()",
      ),
    })
    const read = (use: (receipt: any) => unknown, redo?: Array<string>) =>
      durable(p, Effect.map(Features.run("open"), use), "r", redo)
    expect([await read(({ id }) => id), await read(({ id }) => id)]).toEqual([7, 7])
    expect(await read((receipt) => receipt.total())).toMatchObject({
      reason: "ResultLost",
      step: "open",
      message: expect.stringMatching(/instance of Receipt[^]*--redo open/),
    })
    expect([await read((receipt) => receipt.total(), ["open"]), p.lines("log")]).toEqual([
      9,
      ["open", "open"],
    ])
  })

  it("hands Python its key, through a spare interpreter too", async () => {
    const p = project({ "actions/key.py": python("print(os.environ.get('FEATURESMITH_IDEMPOTENCY_KEY'))") })
    const recorded = Features.durable("r")(
      Effect.all([Features.run("key"), Effect.delay(Features.run("key"), 200)]),
    )
    const [keys, outside] = await p.use(Effect.all([recorded, Effect.delay(Features.run("key"), 200)]))
    expect([new Set([...keys, outside]).size, outside]).toEqual([3, "None"])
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
})

describe("a program", () => {
  const files = { "actions/pay.js": step("pay", "args[0]"), ...steps("mail") }
  const pay = (amount: unknown) => Features.run("pay", [amount])

  it("is refused under the id of one with another input, unless it says to redo", async () => {
    const p = project(files)
    await durable(p, pay(1))
    expect([await durable(p, pay(2)), p.lines("log")]).toMatchObject([{ reason: "Mismatch" }, ["pay"]])
    expect([await durable(p, pay(2), "r", "changed"), await durable(p, pay(2))]).toEqual([2, 2])
    expect(p.lines("log")).toEqual(["pay", "pay"])
  })

  it("stops at a call whose input is not what it was, and takes a call that is added at the end", async () => {
    const p = project(files)
    await durable(p, Effect.all([pay(1), pay(2)]))
    expect(await durable(p, Effect.all([pay(1), pay(3)]))).toMatchObject({ reason: "Mismatch", step: "pay" })
    expect(await durable(p, Effect.all([pay(1), pay(2), Features.run("mail")]))).toEqual([1, 2, "mail"])
    expect(p.lines("log")).toEqual(["pay", "pay", "mail"])
  })

  it("meets a failure that it handled again, as the same typed error", async () => {
    const p = project({
      ...files,
      "actions/card.yml": sh("echo card >> $DIR/log; test -f $DIR/mended || exit 4"),
    })
    const program = Effect.catchTag(Features.run("card"), "ShellError", ({ exitCode }) => pay(exitCode))
    await durable(p, program)
    p.write({ mended: "" })
    expect([await durable(p, program), p.lines("log")]).toEqual([4, ["card", "pay"]])
  })

  it("meets an error of its own class again as that class, in another process too", async () => {
    const p = project({
      "errors.mjs": "export class Declined extends RangeError { code = 51 }",
      "actions/card.js": `import { Declined } from "../../errors.mjs"\n${step("card", 'Promise.reject(new AggregateError([new Declined("no")]))')}`,
      "main.mjs": `
        import { Effect } from "effect"
        import { Features } from "featuresmith"
        import { Declined } from "./errors.mjs"
        const why = ({ cause: { errors: [error] } }) => Effect.succeed([error instanceof Declined, error.code])
        console.log(...await Effect.catchTag(Features.run("card"), "JsError", why).pipe(Features.durable("r"), Effect.provide(Features.layer()), Effect.runPromise))`,
    }).link()
    expect([
      (await p.node(["main.mjs"])).stdout,
      (await p.node(["main.mjs"])).stdout,
      p.lines("log"),
    ]).toEqual(["true 51\n", "true 51\n", ["card"]])
  })

  it("tells inputs apart whose state is hidden", async () => {
    class Account {
      #name: string
      constructor(name: string) {
        this.#name = name
      }
      get name() {
        return this.#name
      }
    }
    for (const hide of [Redacted.make<string>, (name: string) => new Account(name)]) {
      const p = project(steps("who"))
      const said = []
      for (const name of ["ann", "ann", "bob"]) said.push(await durable(p, Features.run("who", [hide(name)])))
      expect(said).toMatchObject(["who", "who", { reason: "Mismatch" }])
    }
  })

  it("does not try a step again after its failure has been cleaned up after, by a resume or a retry", async () => {
    const p = project({
      ...steps("pay", "ship", "refund"),
      "fail-ship": "",
      "actions/saga.js": `
        import { Effect } from "effect"
        import { Features } from "featuresmith"
        export const action = () => Effect.andThen(Features.run("pay"), Effect.tapError(Features.run("ship"), () => Features.run("refund")))`,
      "workflows/w.yml": "steps: [{ action: saga, retry: 1 }]",
    })
    expect(await ranIn(p, () => p.fail("w"))).toEqual(["pay", "ship", "refund"])
    await durable(p, Features.run("saga"))
    p.remove("fail-ship")
    expect(await durable(p, Features.run("saga"))).toMatchObject({
      reason: "Mismatch",
      step: "ship",
      message: expect.stringContaining('"refund"'),
    })
    expect(await ranIn(p, () => durable(p, Features.run("saga"), "r", ["pay", "ship"]))).toEqual([
      "pay",
      "ship",
    ])
  })

  it("is resumed by its id alone, which also gives its input", async () => {
    const p = project({ ...files, "fail-pay": "" })
    await durable(p, pay(5))
    p.remove("fail-pay")
    expect(await p.use(Effect.all([Runs.resume("r"), Runs.show("r")]))).toMatchObject([
      5,
      { status: "done", name: "action/pay", input: [5] },
    ])
    await durable(p, Effect.all([pay(6), pay(7)]), "two")
    expect(await p.use(Effect.all([Effect.flip(Runs.resume("two")), Runs.show("two")]))).toMatchObject([
      { reason: "NotResumable" },
      { input: [6] },
    ])
  })
})
