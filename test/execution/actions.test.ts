import { Effect } from "effect"
import { Features } from "featuresmith"
import { execFileSync } from "node:child_process"
import { describe, expect, it } from "vitest"
import { eventually, expectEnded, js, project, python, sh } from "../support/project.ts"

const three = "arguments: { a: { required: true }, b: {}, n: { type: integer } }"

describe("arguments", () => {
  const files = {
    "actions/both.js": js(
      "(args) => ({ list: [...args], a: args.a, n: args.n, isArray: Array.isArray(args) })",
      three,
    ),
    "actions/argv.py": python("print(json.dumps(sys.argv[1:]))", three),
  }

  it("can be destructured and read by name, however they were given", async () => {
    const p = project(files)
    expect(await p.run("both", ["x", "y", "3", "more"])).toEqual({
      list: ["x", "y", 3, "more"],
      a: "x",
      n: 3,
      isArray: true,
    })
    expect(await p.run("both", { n: 3, b: "y", a: "x" })).toEqual({
      list: ["x", "y", 3],
      a: "x",
      n: 3,
      isArray: false,
    })
  })

  it("reach a process in declared order: an omitted last one is dropped, an inner one is empty", async () => {
    const p = project(files)
    expect([await p.run("argv", { n: 3, a: "x" }), await p.run("argv", { a: "x" })]).toEqual([
      ["x", "", "3"],
      ["x"],
    ])
  })

  it("are checked against every keyword, with all the problems named", async () => {
    const header = `
      arguments:
        id: { pattern: "^[a-z]+$", required: true }
        size: { type: number, maximum: 9, default: 2 }
        tags: { items: { enum: [a, b] }, maxItems: 2 }
        box: { properties: { w: { type: integer, required: true }, unit: { default: cm } }, additionalProperties: false }
        either: { anyOf: [{ type: boolean }, { const: auto }] }`
    const p = project({ "actions/a.js": js("(args) => ({ ...args })", header) })
    expect(await p.run("a", { id: "x", tags: '["a"]', box: { w: "1" }, either: "true", size: null })).toEqual(
      { id: "x", size: 2, tags: ["a"], box: { w: 1, unit: "cm" }, either: true },
    )
    const { _tag, message } = await p.fail("a", { size: 10, tags: ["c"], box: { h: 1 }, either: 1, szie: 1 })
    expect(_tag).toBe("InvalidInput")
    for (const part of [
      '"id" is missing',
      '"size": expected',
      '"tags[0]"',
      '"box.w" is missing',
      '"box.h" is not allowed',
      '"either"',
      'did you mean "size"',
    ])
      expect(message).toContain(part)
  })

  it("stay text: no shell reads them", async () => {
    const p = project({ "actions/say.yml": "args: [printf, '%s']" })
    const text = `$(touch ${p.path("x")}) ; * "a" 'b' \`c\`\n  indented`
    expect([await p.run("say", [text]), p.has("x")]).toEqual([text, false])
  })
})

describe("a declared output", () => {
  it("is enforced, and read as JSON from a process", async () => {
    const output = "output: { properties: { n: { type: integer, required: true } } }"
    const p = project({
      "actions/json.yml": `args: [echo]\n${output}`,
      "actions/wrong.js": js("() => ({ n: 'x' })", output),
      "actions/text.py": python("print('[1]')", "output: { type: string }"),
    })
    expect([await p.run("json", ['{"n": 1}']), await p.run("text")]).toEqual([{ n: 1 }, "[1]"])
    expect(await p.fail("json", ["oops"])).toMatchObject({
      _tag: "InvalidOutput",
      value: "oops",
      message: expect.stringContaining("not JSON"),
    })
    expect(await p.fail("wrong")).toMatchObject({
      _tag: "InvalidOutput",
      message: expect.stringContaining('"n"'),
    })
  })
})

describe("JavaScript features", () => {
  it("are ES modules in a CommonJS project, with require, helpers and Agent Smith's imports", async () => {
    const p = project({
      "package.json": '{ "type": "commonjs" }',
      "actions/a.js": `#!/usr/bin/env node
        import { utils } from "@agent-smith/core"
        import { two } from "./_esm.js"
        import common from "./_common.js"
        export const action = async () => [require("path").sep, two, common, await utils.execute("echo", ["hi"])]`,
      "actions/_esm.js": "export const two = 2",
      "actions/_common.js": "module.exports = 3",
      "actions/UPPER.TS": "export const action = (): number => 1",
    })
    expect([await p.run("a"), await p.run("UPPER")]).toEqual([["/", 2, 3, "hi\n"], 1])
  })

  it("run as cmds in both export shapes", async () => {
    const p = project({
      "cmds/old.js": "export const runCmd = ([a]) => `runCmd ${a}`",
      "cmds/new.js":
        "function run([a]) { return `cmd ${a}` }\nconst cmd = { name: 'new [a]', run }\nexport { cmd }",
      "workflows/w.yml": "steps: [{ cmd: old }, { command: new }]",
    })
    expect(await p.run("w", ["x"])).toBe("cmd runCmd x")
  })

  it.each([
    ["actions/a.js", js("() => { throw new RangeError('thrown') }"), "thrown"],
    ["actions/a.js", js("async () => { throw 'rejected' }"), "rejected"],
    ["actions/a.js", 'import "not-installed"\nexport const action = () => 1', "not-installed"],
    ["actions/a.js", "export const action = 1", "not a function"],
    [
      "actions/a.js",
      'import { Effect } from "effect"\nexport const action = () => Effect.fail("untyped")',
      "untyped",
    ],
    ["adaptaters/a.js", js("() => ({ error: 'reported' })"), "reported"],
  ])("fail with JsError: %s %j", async (name, text, words) => {
    expect(await project({ [name]: text }).fail("a")).toMatchObject({
      _tag: "JsError",
      message: expect.stringContaining(words),
    })
  })

  it("are told of an abort, which also ends what they started", async () => {
    const p = project({
      "actions/a.js": `
        import { execute } from "@agent-smith/core"
        import fs from "fs"
        export async function action(_, { signal }) {
          signal.addEventListener("abort", () => fs.writeFileSync("$DIR/told", ""))
          await execute("sh", ["-c", "echo $$ > $DIR/pids; exec sleep 60"])
        }`,
    })
    const abort = new AbortController()
    const failure = p.fail("a", [], { signal: abort.signal })
    await eventually(() => p.lines("pids")).toHaveLength(1)
    abort.abort()
    expect([(await failure)._tag, p.has("told")]).toEqual(["Aborted", true])
    await expectEnded(p.lines("pids"))
  })

  it("do not start under a signal that has already fired", async () => {
    const p = project({ "actions/a.js": js('() => fs.writeFileSync("$DIR/ran", "")') })
    expect([(await p.fail("a", [], { signal: AbortSignal.abort() }))._tag, p.has("ran")]).toEqual([
      "Aborted",
      false,
    ])
  })
})

describe("processes", () => {
  it("fail on a non-zero exit, a signal, or a program that is missing", async () => {
    const p = project({
      "actions/exit.yml": sh("echo partial; echo why >&2; exit 3"),
      "actions/ok.yml": sh("echo none; exit 1", "okExitCodes: [1]"),
      "actions/killed.yml": sh("kill -KILL $$"),
      "actions/missing.yml": "cmd: no-such-program",
      "actions/raise.py": "print('partial')\nraise ValueError('bad')",
      "actions/pykilled.py": python("print('partial'); os.kill(os.getpid(), 9)"),
    })
    expect(await p.fail("exit")).toMatchObject({
      _tag: "ShellError",
      exitCode: 3,
      stdout: "partial\n",
      stderr: "why\n",
    })
    expect(await p.run("ok")).toBe("none")
    expect(await p.fail("killed")).toMatchObject({ _tag: "ShellError", exitCode: null, signal: "SIGKILL" })
    expect(await p.fail("missing")).toMatchObject({
      _tag: "ShellError",
      message: expect.stringContaining('"no-such-program" was not found'),
    })
    expect(await p.fail("raise")).toMatchObject({
      _tag: "PythonError",
      exitCode: 1,
      traceback: expect.stringMatching(/^Traceback[^]*ValueError: bad/),
    })
    expect(await p.fail("pykilled")).toMatchObject({ _tag: "PythonError", signal: "SIGKILL" })
    expect((await p.fail("exit", ["a\0b"])).message).toContain("NUL")
    expect((await p.fail("exit", ["x".repeat(3_000_000)])).message).toContain("too long")
  })

  it("give their output intact", async () => {
    const p = project({
      "actions/cjk.py": "print('日本語😀' * 100000)",
      "actions/cat.yml": "cmd: cat",
      "actions/blank.py": "print('  a\\n\\n\\nb\\n')",
      "actions/silent.py": "",
      "actions/print.py": python("print(sys.argv[1])"),
      big: "語".repeat(500_000),
    })
    expect((await p.run("cjk")) === "日本語😀".repeat(100_000)).toBe(true)
    expect((await p.run("cat", [p.path("big")])) === p.read("big")).toBe(true)
    expect([await p.run("blank"), await p.run("silent")]).toEqual(["  a\n\n\nb\n", ""])
    for (const text of ["{'not': json}", "7"]) expect(await p.run("print", [text])).toBe(text)
  })

  it("have their stdin closed", async () => {
    expect(await project({ "actions/cat.yml": "cmd: cat" }).run("cat")).toBe("")
  })

  it("are ended at the limit on output", async () => {
    const p = project({
      "featuresmith.yml": "limits: { processOutput: 100000 }",
      "actions/flood.yml": sh("echo $$ > $DIR/pids; exec yes"),
    })
    expect(await p.fail("flood")).toMatchObject({ _tag: "LimitExceeded", limit: "processOutput" })
    await expectEnded(p.lines("pids"))
  })

  // The output blocks until it is read, so the ids appear only once the spawn has returned to its caller.
  const tree = sh(
    "trap '' TERM; head -c 1000000 /dev/zero; echo $$ >> $DIR/pids; sleep 60 & echo $! >> $DIR/pids; wait",
  )

  it("are ended with their grandchildren on a time-out, though they ignore SIGTERM", async () => {
    const p = project({ "actions/tree.yml": tree })
    const started = Effect.promise(() => eventually(() => p.lines("pids")).toHaveLength(2))
    await p.use(Effect.race(Features.run("tree"), started))
    await expectEnded(p.lines("pids"))
  })

  it.runIf(process.platform === "linux")("are ended with a descendant that left their group", async () => {
    const p = project({
      "actions/a.py":
        "import subprocess\nchild = subprocess.Popen(['sleep', '60'], start_new_session=True)\nprint(child.pid, file=open('$DIR/pids', 'w'), flush=True)\nchild.wait()",
    })
    await p.use(
      Effect.race(
        Features.run("a"),
        Effect.promise(() => eventually(() => p.lines("pids")).toHaveLength(1)),
      ),
    )
    await expectEnded(p.lines("pids"))
  })

  it.each([
    ["SIGINT", 130],
    ["SIGKILL", null],
  ] as const)("do not outlive a CLI that gets %s", async (signal, status) => {
    const p = project({ "actions/tree.yml": tree })
    const { child, ended } = p.start(["run", "tree"])
    await eventually(() => p.lines("pids")).toHaveLength(2)
    child.kill(signal)
    expect(await ended).toMatchObject({ status, stderr: "" })
    await expectEnded(p.lines("pids"))
  })

  it("use the project's virtual environment, or the configured interpreter", async () => {
    const p = project({ "actions/prefix.py": python("print(sys.prefix)") })
    execFileSync("python3", ["-m", "venv", "--without-pip", p.path(".venv")])
    expect(await p.run("prefix")).toBe(p.path(".venv"))
    p.write({ "featuresmith.yml": "python: ./nowhere/python" })
    expect(await p.fail("prefix")).toMatchObject({
      _tag: "PythonError",
      message: expect.stringContaining("was not found"),
    })
  })
})

it.each([
  ["sleep 60 & echo $! > $DIR/pids; echo done", "done"],
  [
    "(while :; do echo noise >&2; sleep 0.01; done) & echo $! > $DIR/pids; seq 100000",
    expect.stringMatching(/\n100000$/),
  ],
])(
  "an action ends with its process, and what it left behind with the layer: %s",
  async (script, expected) => {
    const p = project({ "actions/a.yml": sh(script) })
    expect(await p.run("a")).toEqual(expected)
    await expectEnded(p.lines("pids"))
  },
)
