import { Effect, Exit, Fiber } from "effect"
import { Features, Runs } from "featuresmith"
import { readdirSync, utimesSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { durable, step, waitForGo } from "../support/durable.ts"
import { eventually, expectEnded, js, project, sh } from "../support/project.ts"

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

  it("leaves what a killed owner had finished for as long as its run needs it", async () => {
    const p = project({
      ...files,
      "actions/wait.js": js('() => fs.existsSync("$DIR/go") || process.kill(process.pid, "SIGKILL")'),
    })
    await p.cli(["run", "w", "--run-id", "r"])
    const left = () => readdirSync(p.path(".featuresmith/owners"))
    await eventually(left).toHaveLength(1)
    utimesSync(p.path(".featuresmith/owners", left()[0]!), 1000, 1000)
    const another = () => p.cli(["run", "two", "--run-id", crypto.randomUUID()])
    await another()
    p.write({ go: "" })
    await p.cli(["runs", "resume", "r"])
    await another()
    expect([p.lines("log"), left()]).toEqual([["1", "2", "2", "2"], []])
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

  it("starts no step once a cancel has returned", async () => {
    const p = project({ ...files, "actions/wait.js": waitForGo })
    await p.use(
      Effect.gen(function* () {
        const fiber = yield* Effect.forkChild(Features.durable("r")(Features.run("w")))
        yield* Effect.promise(() => eventually(() => p.lines("log")).toEqual(["1", "wait"]))
        yield* Runs.cancel("r")
        p.write({ go: "" })
        yield* Fiber.await(fiber)
      }),
    )
    expect(p.lines("log")).toEqual(["1", "wait"])
  })

  it("refuses an id that another input has used", async () => {
    const p = project({ ...files, go: "" })
    await p.cli(["run", "w", "a", "--run-id", "r"])
    expect(await p.cli(["run", "w", "b", "--run-id", "r"])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("another feature or input"),
    })
  })

  it("holds though an action reads every file of the project", async () => {
    const p = project({
      ...files,
      "actions/one.js": js(`() => {
        for (const entry of fs.readdirSync("$DIR", { recursive: true, withFileTypes: true }))
          try { fs.readFileSync(entry.parentPath + "/" + entry.name) } catch {}
        fs.appendFileSync("$DIR/log", "1\\n")
      }`),
      "workflows/gated.yml": "steps: [{ action: two, approve: true }]",
    })
    const owner = p.start(["run", "w", "--run-id", "r"])
    await eventually(() => p.lines("log")).toEqual(["1", "wait"])
    for (const id of ["a", "b", "c"]) await p.cli(["run", "gated", "--run-id", id])
    expect((await p.cli(["runs", "resume", "r"])).stderr).toContain("another live process")
    p.write({ go: "" })
    await owner.ended
    await p.cli(["runs", "resume", "r"])
    expect([(await p.json(["runs", "list"])).map(({ status }: any) => status), p.lines("log")]).toEqual([
      ["waiting", "waiting", "waiting", "done"],
      ["1", "wait", "2"],
    ])
  })

  it("is one fiber's at a time within a process too", async () => {
    const p = project({ ...files, go: "" })
    const run = Effect.result(Features.durable("r")(Features.run("w")))
    const results = await p.use(Effect.all([run, run], { concurrency: 2 }))
    expect([results.map(({ _tag }) => _tag).sort(), p.lines("log")]).toEqual([
      ["Failure", "Success"],
      ["1", "wait", "2"],
    ])
  })
})
