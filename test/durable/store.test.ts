import { Effect } from "effect"
import { Features, Runs } from "featuresmith"
import { spawnSync } from "node:child_process"
import { describe, expect, it } from "vitest"
import { durable, step, steps } from "../support/durable.ts"
import { modelServer } from "../support/model-server.ts"
import { bin, project } from "../support/project.ts"

describe("the store", () => {
  it("prunes old finished runs, and never unfinished ones", async () => {
    const p = project({
      "featuresmith.yml": "runs: { keep: 1 }",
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
    expect(p.sql("SELECT count(DISTINCT run) AS n FROM entry", "runs.db")).toEqual([{ n: 3 }])
  })

  it("is left alone when it comes from a later release, or is damaged", async () => {
    const p = project({ "actions/ok.js": step("ok") })
    await durable(p, Features.run("ok"))
    expect(p.sql("PRAGMA user_version", "runs.db")).toEqual([{ user_version: 2 }])
    p.sql("PRAGMA user_version = 99", "runs.db")
    expect(await durable(p, Features.run("ok"), "next")).toMatchObject({
      _tag: "StorageError",
      message: expect.stringContaining("format 99"),
    })
    p.write({ ".featuresmith/runs.db": "x".repeat(5000) })
    expect([
      (await durable(p, Features.run("ok"))).message,
      p.read(".featuresmith/runs.db").length,
      p.lines("log"),
    ]).toEqual([expect.stringMatching(/damaged[^]*move it aside[^]*\.recover/), 5000, ["ok"]])
  })

  it("is not made by reading", async () => {
    const p = project()
    expect([
      await p.json(["runs", "list"]),
      (await p.cli(["runs", "show", "x"])).status,
      p.has(".featuresmith/runs.db"),
    ]).toEqual([[], 1, false])
  })

  it("says which run is damaged, and repeats none of it", async () => {
    const p = project({ "actions/big.js": step("big", "'x'.repeat(5000)") })
    for (const [id, damage] of [
      ["entry", "value = '{' WHERE key LIKE '/%'"],
      ["part", "value = replace(value, 'xx', 'xy') WHERE key LIKE 'part:%'"],
    ]) {
      await durable(p, Features.run("big"), id)
      p.sql(`UPDATE entry SET ${damage}`, "runs.db")
      expect((await durable(p, Features.run("big"), id)).message).toContain(`run ${id} is damaged`)
    }
    expect(p.lines("log")).toHaveLength(2)
  })

  it("holds no API key, not even within bytes, and gives it back on a resume", async () => {
    const key = "sk-canary-0123456789"
    const p = project({
      ...(await modelServer([])).config(`apiKey: ${key}`),
      "actions/leak.js": step("leak", `[Buffer.from("a ${key}"), { ["${key}"]: 1 }]`),
    })
    expect(await durable(p, Features.run("leak"))).toEqual(await durable(p, Features.run("leak")))
    const stored = JSON.stringify(p.sql("SELECT * FROM entry", "runs.db"))
    for (const form of [key, Buffer.from(`a ${key}`).toString("base64")]) expect(stored).not.toContain(form)
    expect(p.lines("log")).toEqual(["leak"])
  })

  it("grows in line with a conversation", async () => {
    const server = await modelServer(["word ".repeat(200)])
    const storedBy = async (turns: number) => {
      const p = project({ ...server.config(), "agents/a.yml": 'prompt: "{prompt}"' })
      const chat = Effect.gen(function* () {
        let history
        for (let i = 0; i < turns; i++)
          history = ((yield* Features.run("a", [`turn ${i}`], { history })) as any).history
      })
      await durable(p, chat)
      return p.sql("SELECT sum(length(key) + length(value)) AS size FROM entry", "runs.db")[0].size
    }
    expect((await storedBy(100)) / (await storedBy(10))).toBeLessThan(12)
  })

  const canTrace = spawnSync("strace", ["true"]).status === 0
  it.runIf(canTrace).each([
    ["", true],
    ["runs: { sync: false }", false],
  ])("syncs a finished action before the next starts (%j)", async (config, synced) => {
    const p = project({
      "featuresmith.yml": config,
      ...steps("a"),
      "workflows/w.yml": "steps: [{ action: a }, { action: a }, { action: a }]",
    })
    const tracing = ["-f", "-y", "-o", "trace", "-e", "trace=fsync,fdatasync,write"]
    await p.spawn("strace", [...tracing, process.execPath, bin, "run", "w"]).ended
    const order = p
      .lines("trace")
      .map((line) => (/sync\(.*owners\//.test(line) ? "s" : /write\(.*\/log>/.test(line) ? "a" : ""))
    expect(/as+as+as/.test(order.join(""))).toBe(synced)
  })
})
