import { Effect, Stream } from "effect"
import { Approval, Features } from "featuresmith"
import { describe, expect, it } from "vitest"
import { modelServer } from "../support/model-server.ts"
import { expectEnded, js, project, python, sh } from "../support/project.ts"

const show = js("(args) => ({ context: { ...args }, iterated: [...args] })")
const same = js(
  "({ value }) => value",
  "arguments: { value: { type: [string, number, boolean, array, object] } }",
)
const pause = "(ms) => new Promise((resolve) => setTimeout(resolve, ms))"

describe("bare steps", () => {
  it("pass the context on, with the newest value winning, and return the last result", async () => {
    const p = project({
      "actions/one.js": js("([first]) => ({ n: 1, first })"),
      "actions/two.js": js("() => ({ n: 2 })"),
      "actions/list.js": js("() => ['x', 'y']"),
      "actions/nothing.js": js("() => {}"),
      "actions/show.js": show,
      "workflows/w.yml":
        "steps: [{ action: one }, { action: two }, { action: list }, { action: nothing }, { action: show }]",
    })
    expect(await p.run("w", ["in"])).toEqual({
      context: { cmdArgs: ["in"], first: "in", n: 2, args: ["x", "y"] },
      iterated: ["x", "y"],
    })
  })

  it("give a script its declared names from the context, the previous output or the input", async () => {
    const p = project({
      "actions/text.js": js("() => 'body'"),
      "actions/save.js": js(
        "({ path, content }) => `${path}=${content}`",
        "arguments: { path: { required: true }, content: { required: true } }",
      ),
      "actions/object.js": js("() => ({ b: 2, a: 1 })"),
      "actions/argv.py": python("print(json.dumps(sys.argv[1:]))", "arguments: { a: {}, b: {} }"),
      "workflows/save.yml": "tool: { arguments: { path: {} } }\nsteps: [{ action: text }, { action: save }]",
      "workflows/argv.yml": "steps: [{ action: object }, { action: argv }]",
      "workflows/renamed.yml": "tool: { arguments: { x: {}, y: {} } }\nsteps: [{ action: argv }]",
    })
    expect(await p.run("workflow/save", { path: "f" })).toBe("f=body")
    expect([await p.run("workflow/argv"), await p.run("renamed", { y: "2", x: "1" })]).toEqual([
      ["1", "2"],
      ["1", "2"],
    ])
  })

  it("feed an agent the previous text, and its variables from the context and from scripts", async () => {
    const server = await modelServer((body) => `<${body.messages[0].content}>`)
    const p = project({
      ...server.config(),
      "adaptaters/prepare.js": js(
        "([q], options) => { options.variables.b = 'B'; return { prompt: q, a: 'A' } }",
      ),
      "adaptaters/shout.js": js("([text]) => text.toUpperCase()"),
      "agents/first.yml": 'prompt: "{prompt} {a} {b} {c}"\nvariables: { required: [a, b, c] }',
      "agents/next.yml": 'prompt: "{prompt}"',
      "workflows/w.yml":
        "steps: [{ adaptater: prepare }, { agent: first }, { task: next }, { adaptater: shout }, { agent: next }]",
    })
    const variables = { c: "C" }
    expect((await p.run("w", ["q"], { variables })).text).toBe("<<<Q A B C>>>")
    expect(variables).toEqual({ c: "C" })
  })
})

describe("named steps", () => {
  it("keep a reference's type, write others as text, and never expand a value", async () => {
    const p = project({
      "actions/same.js": same,
      "workflows/inner.yml": 'steps: [{ action: same, with: { value: "{input.v}" } }]',
      "workflows/w.yml": `
        steps:
          - { id: a, action: same, with: { value: { n: 1, list: [true], text: "{input.text}" } } }
          - { id: b, workflow: inner, with: { v: "{a.list}" } }
        result: { n: "{a.n}", b: "{b}", text: "{a.n}/{a.list}/{a.text}/{{a.n}}" }`,
    })
    expect(await p.run("w", { text: "{a.n} $&" })).toEqual({
      n: 1,
      b: [true],
      text: "1/[true]/{a.n} $&/{a.n}",
    })
  })

  it.each([
    [true, "ran"],
    ["yes", "ran"],
    [[0], "ran"],
    [false, "before"],
    ["false", "before"],
    [0, "before"],
    [[], "before"],
    [undefined, "before"],
  ])("if %j gives %s", async (go, result) => {
    const p = project({
      "actions/same.js": same,
      "workflows/w.yml":
        'steps:\n  - { action: same, with: { value: before } }\n  - { action: same, if: "{input.go}", with: { value: ran } }',
    })
    expect(await p.run("w", { go })).toBe(result)
  })

  it("run each item within the concurrency, and keep their order", async () => {
    const p = project({
      "actions/slow.js": `let now = 0, most = 0\n${js(`async ([n]) => { most = Math.max(most, ++now); await (${pause})(n); now--; return [n, most] }`)}`,
      "workflows/w.yml": 'steps: [{ action: slow, each: "{input.items}", concurrency: 3 }]',
    })
    const results = await p.run("w", { items: [40, 5, 20, 1, 10] })
    expect(results).toEqual([40, 5, 20, 1, 10].map((n) => [n, 3]))
  })

  it("keep variables apart between branches, items and runs", async () => {
    const p = project({
      "actions/mark.js": js(
        `async ([name], { variables }) => { const before = variables.mine; variables.mine = name; await (${pause})(5); return [before, variables.mine] }`,
      ),
      "workflows/w.yml": `
        steps:
          - { action: mark, with: ["{input.name}"] }
          - id: both
            parallel: [{ action: mark, with: [a] }, { action: mark, each: [b, c], concurrency: 2 }]
          - { id: after, action: mark, with: [z] }
        result: ["{both}", "{after}"]`,
    })
    const results = await p.use(
      Effect.forEach(["1", "2"], (name) => Features.run("w", { name }), { concurrency: 2 }),
    )
    expect(results).toEqual(
      ["1", "2"].map((n) => [
        [
          [n, "a"],
          [
            [n, "b"],
            [n, "c"],
          ],
        ],
        [n, "z"],
      ]),
    )
  })

  it("interrupt their siblings and those siblings' processes at the first failure", async () => {
    const p = project({
      "actions/long.yml": sh("echo $$ > $DIR/pids; sleep 60"),
      "actions/fail.yml": sh("until [ -s $DIR/pids ]; do sleep 0.01; done; exit 2"),
      "workflows/w.yml":
        "steps:\n  - adaptater: prequery\n  - parallel: [{ action: long }, { action: fail }]",
    })
    expect(await p.fail("w")).toMatchObject({
      _tag: "StepError",
      step: 2,
      stepName: "fail",
      reason: { _tag: "ShellError", exitCode: 2 },
    })
    await expectEnded(p.lines("pids"))
  })

  it("retry a failure and a time-out, and then give up", async () => {
    const p = project({
      "actions/flaky.yml": sh(
        "echo $$ >> $DIR/pids; case $(wc -l < $DIR/pids) in *1) exit 1;; *2) sleep 60;; esac; echo ok",
      ),
      "actions/hang.js": js("() => new Promise(() => {})"),
      "workflows/w.yml": "steps: [{ action: flaky, retry: 5, timeout: 1 second }]",
      "workflows/late.yml": "steps: [{ action: hang, retry: 1, timeout: 20ms }]",
    })
    expect([await p.run("w"), p.lines("pids").length]).toEqual(["ok", 3])
    await expectEnded(p.lines("pids"))
    expect(await p.fail("late")).toMatchObject({ reason: { _tag: "TimedOut", millis: 20 } })
  })

  it("run only with approval, when they ask for it", async () => {
    const p = project({
      "actions/rm.yml": "args: [echo, removed]",
      "workflows/w.yml": "steps: [{ action: rm, approve: true, retry: 3, with: [x] }]",
    })
    expect(await p.fail("w")).toMatchObject({ reason: { _tag: "Refused" } })
    const asked: Array<unknown> = []
    const yes = Approval.layer((request) => Effect.sync(() => asked.push(request) > 0))
    expect(await p.use(Effect.provide(Features.run("w"), yes))).toBe("removed x")
    expect(asked).toEqual([
      { kind: "action", name: "rm", input: ["x"], command: ["echo", "removed", "x"], from: "w" },
    ])
  })

  it("never let an agent's text become an option, though the author's own may", async () => {
    const server = await modelServer(["--pre=evil"])
    const p = project({
      ...server.config(),
      "agents/a.yml": 'prompt: "{prompt}"',
      "actions/say.yml": "args: [printf, '%s ']",
      "actions/trim.js": js("([text]) => text.trim()"),
      "workflows/bare.yml": "steps: [{ agent: a }, { action: trim }, { action: say }]",
      "workflows/own.yml":
        'steps:\n  - { id: a, agent: a, with: { prompt: x } }\n  - { action: say, with: [-n, "--text={a.text}", "{input.flag}"] }',
    })
    expect(await p.fail("bare", ["x"])).toMatchObject({
      step: 3,
      reason: { _tag: "InvalidInput", message: expect.stringContaining("as an option") },
    })
    expect(await p.run("own", { flag: "-v" })).toBe("-n --text=--pre=evil -v ")
  })

  it("leave Aborted to the call that was given the signal", async () => {
    const p = project({
      "actions/hang.js": js("() => new Promise(() => {})"),
      "workflows/w.yml": "steps: [{ action: hang, retry: 5 }]",
    })
    expect((await p.fail("w", [], { signal: AbortSignal.timeout(200) }))._tag).toBe("Aborted")
  })

  it("are announced as events", async () => {
    const p = project({
      "actions/same.js": same,
      "workflows/inner.yml": "steps: [{ action: same }]",
      "workflows/w.yml": "steps: [{ id: x, workflow: inner }, { action: same, if: false }]",
    })
    const events = await p.use(Stream.runCollect(Features.events(Features.run("w", ["v"]))))
    expect(
      events.map((event: any) =>
        [event._tag, event.from, event.depth, event.step?.label, event.status ?? event.result]
          .join(" ")
          .trim(),
      ),
    ).toEqual([
      "CallStart w 1",
      "StepStart w 1 x",
      "CallStart inner 2",
      "StepStart inner 2 same",
      "CallStart same 3",
      "CallEnd same 3  done",
      "StepEnd inner 2 same done",
      "CallEnd inner 2  done",
      "StepEnd w 1 x done",
      "StepEnd w 1 same skipped",
      "CallEnd w 1  done",
      "Finished    v",
    ])
  })
})
