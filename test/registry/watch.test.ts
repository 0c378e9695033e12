import { Effect, Fiber, Logger, Layer, ManagedRuntime } from "effect"
import { Features } from "featuresmith"
import { renameSync } from "node:fs"
import { describe, expect, it, onTestFinished } from "vitest"
import { eventually, js, project, type Project } from "../support/project.ts"

const watching = (p: Project) => {
  const logged: Array<string> = []
  const logger = Logger.layer([Logger.make(({ message }) => void logged.push(String(message)))])
  const runtime = ManagedRuntime.make(Layer.provide(p.layer({ watch: true }), logger))
  onTestFinished(() => runtime.dispose())
  return {
    runtime,
    logged,
    run: (name: string) =>
      runtime.runPromise(Effect.catch(Features.run(name), (error) => Effect.succeed(error._tag))),
  }
}

describe("watching", () => {
  it("picks up added, edited and deleted features, in a root that does not exist yet", async () => {
    const p = project()
    const { run } = watching(p)
    expect(await run("a")).toBe("FeatureNotFound")
    p.write({ "actions/a.js": js("() => 1") })
    await eventually(() => run("a")).toBe(1)
    p.write({ "draft.js": js("() => 2") })
    renameSync(p.path("draft.js"), p.path("features/actions/a.js"))
    await eventually(() => run("a")).toBe(2)
    p.remove("features/actions")
    await eventually(() => run("a")).toBe("FeatureNotFound")
    p.write({ "actions/a.js": js("() => 3") })
    await eventually(() => run("a")).toBe(3)
    p.write({ "actions/a.js": js("() => 4") })
    await eventually(() => run("a")).toBe(4)
  })

  it("follows a folder whose hidden parent is made, removed or moved", async () => {
    const p = project({ "featuresmith.yml": "skills: .claude/skills" })
    const { run } = watching(p)
    for (const leave of [
      () => p.remove(".claude"),
      () => renameSync(p.path(".claude"), p.path(".old")),
      () => {},
    ]) {
      await eventually(() => run("s")).toBe("FeatureNotFound")
      p.write({ ".claude/skills/s/SKILL.md": "Back" })
      await eventually(() => run("s")).toBe("Back")
      leave()
    }
  })

  it("reloads a helper's helper, and leaves other modules their state", async () => {
    const p = project({
      "actions/a.ts":
        'import { n } from "../../lib/one.ts"\nimport { next } from "./_count.js"\nexport const action = () => `${n} ${next() > 1}`',
      "actions/_count.js": "let count = 0\nexport const next = () => ++count",
      "lib/one.ts": 'export { n } from "./two.js"',
      "lib/two.js": "export const n = 1",
    })
    const { run } = watching(p)
    expect(await run("a")).toBe("1 false")
    p.write({ "lib/two.js": "export const n = 2" })
    await eventually(() => run("a")).toBe("2 true")
  })

  it("reports a broken edit and goes on", async () => {
    const p = project({ "actions/a.js": js("() => 1") })
    const { run, logged } = watching(p)
    await run("a")
    p.write({ "actions/a.js": "export const action = (" })
    await eventually(() => logged.join()).toMatch(/a\.js:1:/)
    p.write({ "actions/a.js": js("() => 2") })
    await eventually(() => run("a")).toBe(2)
  })

  it("leaves a run in flight the definitions that it began with", async () => {
    const p = project({
      "actions/wait.js": js(
        'async () => { fs.writeFileSync("$DIR/started", ""); while (!fs.existsSync("$DIR/go")) await new Promise((r) => setTimeout(r, 5)) }',
      ),
      "actions/say.yml": "args: [echo, old]",
      "workflows/w.yml": "steps: [{ action: wait }, { action: say }]",
    })
    const { run, runtime } = watching(p)
    const inFlight = runtime.runFork(Features.run("w"))
    await eventually(() => p.has("started")).toBe(true)
    p.write({ "actions/say.yml": "args: [echo, new]" })
    await eventually(() => run("say")).toBe("new")
    p.write({ go: "" })
    expect(await Effect.runPromise(Fiber.join(inFlight))).toBe("old")
  })

  it("regenerates the bindings under codegen --watch", async () => {
    const p = project({ "actions/a.js": js("() => 1", "arguments: { before: {} }") })
    const { child, output, ended } = p.start(["codegen", "--watch"])
    await eventually(() => output.stderr).toContain("Watching")
    p.write({ "actions/a.js": "export const action = (" })
    await eventually(() => output.stderr).toContain("script-syntax")
    p.write({ "actions/a.js": js("() => 1", "arguments: { after: {} }") })
    await eventually(() => p.read("features.gen.ts")).toContain("readonly after?: string")
    child.kill("SIGINT")
    expect((await ended).status).toBe(130)
  })
})
