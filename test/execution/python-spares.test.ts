import { Effect, ManagedRuntime } from "effect"
import { Features } from "featuresmith"
import { execFileSync } from "node:child_process"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { eventually, expectEnded, project, type Project } from "../support/project.ts"

const sparesOf = (p: Project) =>
  execFileSync("ps", ["-A", "-ww", "-o", "pid=,args="], { encoding: "utf8" })
    .split("\n")
    .filter((line) => line.includes("spare.py") && line.includes(p.dir) && !line.includes("bash"))
    .map((line) => line.trim().split(" ")[0]!)

/** `warm` runs the script once a spare is waiting for it. */
const open = (p: Project) => {
  const runtime = ManagedRuntime.make(p.layer())
  onTestFinished(() => runtime.dispose())
  const run = (input?: unknown, name = "a"): Promise<any> =>
    runtime.runPromise(Effect.catch(Features.run(name, input), Effect.succeed))
  const ready = () => eventually(() => sparesOf(p).length).toBeGreaterThan(0)
  return { run, ready, runtime, warm: (input?: unknown) => ready().then(() => run(input)) }
}

describe("a spare interpreter", () => {
  it("runs a script as a fresh one does", async () => {
    const p = project({
      "actions/a.py": `
        """Docs."""
        from __future__ import annotations
        import json, os, pickle, sys
        from sys import argv
        class Point: pass
        pickle.loads(pickle.dumps(Point()))
        fresh = not hasattr(json, "seen")
        json.seen = True
        names = sorted(name for name in globals() if name.startswith("__"))
        environment = {key: value for key, value in os.environ.items() if key not in ("_", "SHLVL")}
        print(json.dumps([os.getpid(), argv, __name__, __file__, __doc__, os.getcwd(), sys.path, environment, names, fresh, sys.stdin.read(), len(sys.meta_path)]))`,
    })
    const { run, ready } = open(p)
    const args = ["", "two words", "é😀", "-u"]
    const [, ...cold] = await run(args)
    await ready()
    const spares = sparesOf(p)
    const [pid, ...warm] = await run(args)
    expect(spares).toContain(String(pid))
    expect(warm).toEqual(cold)
  })

  it.each([
    "raise ValueError('bad')",
    "import sys\nsys.exit(4)",
    "import sys\nsys.exit('said')",
    "import absent_module",
    "def (",
    "import this\nraise SystemExit(1)",
    "import atexit\natexit.register(print, 'bye')\n1 / 0",
  ])("fails as a fresh one does: %j", async (source) => {
    const { run, warm } = open(project({ "actions/a.py": source }))
    const seen = ({ exitCode, stdout, stderr }: any) => ({ exitCode, stdout, stderr })
    const cold = seen(await run())
    expect(cold.exitCode).toBeGreaterThan(0)
    expect(seen(await warm())).toEqual(cold)
  })

  it("sees edited code, a module that now shadows another, and a changed environment", async () => {
    const p = project({
      "actions/a.py":
        "import colorsys, os\nprint(getattr(colorsys, 'mine', 'stock'), os.environ.get('SPARE_TEST'))",
    })
    const { run, ready } = open(p)
    expect(await run()).toBe("stock None")
    await ready()
    p.write({ "actions/colorsys.py": "mine = 'shadow'" })
    expect(await run()).toBe("shadow None")
    await ready()
    process.env.SPARE_TEST = "set"
    onTestFinished(() => {
      delete process.env.SPARE_TEST
    })
    expect(await run()).toBe("shadow set")
    await ready()
    p.write({ "actions/a.py": "print('edited')" })
    expect(await run()).toBe("edited")
  })

  it("never runs the project's own modules ahead of a call", async () => {
    const mark = "open('$DIR/log', 'a').write('imported\\n')"
    const p = project({
      "actions/a.py": "import os\nimport _mine",
      "actions/_mine.py": mark,
      "actions/b.py": "import fractions",
      "actions/numbers.py": mark,
    })
    const { run, ready, runtime } = open(p)
    await run()
    await run([], "b")
    await ready()
    await new Promise((resolve) => setTimeout(resolve, 600))
    await runtime.dispose()
    expect(p.lines("log")).toEqual(["imported", "imported"])
  })

  it("is bounded in number, and gone with the layer", async () => {
    const p = project({
      "featuresmith.yml": "limits: { pythonSpares: 2 }",
      ...Object.fromEntries(["a", "b", "c", "d"].map((name) => [`actions/${name}.py`, ""])),
    })
    const { run, runtime } = open(p)
    for (const name of ["a", "b", "c", "d"]) await run([], name)
    await eventually(() => sparesOf(p)).toHaveLength(2)
    const spares = sparesOf(p)
    await runtime.dispose()
    await expectEnded(spares)
  })

  it("neither holds a program open nor outlives it", async () => {
    const p = project({
      "actions/a.py": "print(1)",
      "main.mjs":
        'import { executeAction } from "featuresmith/promise"\nfor (const _ of [1, 2]) { await executeAction("a"); await new Promise((r) => setTimeout(r, 100)) }',
    }).link()
    expect((await p.node(["main.mjs"])).status).toBe(0)
    await eventually(() => sparesOf(p)).toEqual([])
  })
})

it("a spare flushes the files that a script leaves open", async () => {
  const p = project({
    "actions/a.py": `
      import sys, typing
      class Note:
          def text(self): return "hello"
      typing.List[Note]
      file = open(sys.argv[1], "w")
      file.write(Note().text())`,
  })
  const { run, warm } = open(p)
  await run([p.path("first")])
  await run([p.path("second")])
  await warm([p.path("warm")])
  expect(p.read("warm")).toBe(p.read("first"))
})

describe("an installed package", () => {
  const setUp = (header: string) => {
    const p = project({
      "site-packages/settings.py":
        "import sys\nvalue = open('$DIR/value').read() + ' ' + ' '.join(sys.argv[1:])",
      "actions/a.py": `"""\n# tool\n${header}\n"""\nimport json\nimport settings\nprint(settings.value)`,
      value: "old",
    })
    vi.stubEnv("PYTHONPATH", p.path("site-packages"))
    onTestFinished(() => void vi.unstubAllEnvs())
    return p
  }
  const afterAnEdit = async (p: Project) => {
    const { run, ready } = open(p)
    await run(["x"])
    await ready()
    await new Promise((resolve) => setTimeout(resolve, 1000))
    p.write({ value: "new" })
    return run(["x"])
  }

  it("is imported when the call comes, with the settings and arguments of then", async () =>
    expect(await afterAnEdit(setUp("description: Reads"))).toBe("new x"))
  it("is imported ahead if the header names it", async () =>
    expect(await afterAnEdit(setUp("preload: [settings]"))).toBe("old "))
})
