import { mkdirSync, renameSync, statSync, utimesSync, writeFileSync } from "node:fs"
import { DatabaseSync } from "node:sqlite"
import { setTimeout as sleep } from "node:timers/promises"
import { describe, expect, it } from "vitest"
import { js, project } from "../support/project.ts"

const files = {
  "agents/writer.yml":
    'prompt: "{prompt}"\ncategory: docs\ntool: { description: Writes }\nvariables: { required: { tone: { description: How } } }',
  "actions/writer.js": js("() => 1", "description: Also writes\narguments: { path: { required: true } }"),
  "actions/it's.py": "print(1)",
  "workflows/flow.yml": "steps: [{ action: writer }]",
  "cmds/c.js": 'export const cmd = { name: "c [x]", description: "A cmd", options: ["all"], run() {} }',
  "skills/s/SKILL.md": "---\nname: S\ndescription: A skill\n---\nBody",
}

describe("the index", () => {
  it("has Agent Smith's tables, for plain SQL", async () => {
    const p = project(files)
    await p.usable()
    const variables = '{"required":{"tone":{"type":"string","description":"How"}},"optional":{}}'
    expect(p.sql("SELECT * FROM agent WHERE path NOT LIKE '%builtin%'")).toEqual([
      {
        id: 1,
        name: "writer",
        path: p.path("features/agents"),
        variables,
        ext: "yml",
        type: null,
        category: "docs",
      },
    ])
    expect(p.sql("SELECT ext FROM action WHERE name = 'it''s'")).toEqual([{ ext: "py" }])
    expect(p.sql("SELECT path, variables FROM skill")).toEqual([
      { path: p.path("features/skills/s/SKILL.md"), variables: '{"name":"S","description":"A skill"}' },
    ])
    expect(JSON.parse(p.sql("SELECT variables FROM cmd")[0].variables)).toEqual({
      name: "c [x]",
      description: "A cmd",
      options: ["all"],
    })
    expect(p.sql("SELECT type FROM aliases WHERE name IN ('writer', 'flow') ORDER BY name")).toEqual([
      { type: "workflow" },
      { type: "agent" },
    ])
    expect(
      p.sql("SELECT type, spec ->> '$.arguments.path.required' AS required FROM tool WHERE name = 'writer'"),
    ).toEqual([{ type: "action", required: 1 }])
    expect([statSync(p.path(".featuresmith")).mode & 0o777, p.read(".featuresmith/.gitignore")]).toEqual([
      0o700,
      "*\n",
    ])
  })

  it("follows moves and deletions, and hands on a freed name", async () => {
    const p = project(files)
    await p.usable()
    renameSync(p.path("features/actions/writer.js"), p.path("features/actions/moved.mjs"))
    p.remove("features/skills")
    await p.usable()
    expect(p.sql("SELECT name, ext FROM action WHERE name IN ('writer', 'moved')")).toEqual([
      { name: "moved", ext: "mjs" },
    ])
    expect(p.sql("SELECT type FROM tool WHERE name = 'writer'")).toEqual([{ type: "agent" }])
    expect(p.sql("SELECT * FROM skill")).toEqual([])
  })

  it("misses no edit, though size and time stay the same", async () => {
    const p = project()
    for (let i = 10; i < 40; i++) {
      p.write({ "actions/a.yml": `args: [echo, "${i}"]` })
      utimesSync(p.path("features/actions/a.yml"), 1000, 1000)
      if (i % 10 === 0) await sleep(40)
      expect(await p.run("a")).toBe(String(i))
    }
  })

  it("rereads only what changed", async () => {
    const p = project({
      "actions/a.yml": "args: [echo, file]",
      "actions/b.yml": "args: [echo, file]",
      "actions/c.yml": "args: [echo, index]",
    })
    await sleep(50)
    await p.usable()
    // Only a row that is whole is believed, so `a` gets the whole row of another text.
    p.sql("UPDATE file SET parsed = (SELECT parsed FROM file WHERE name = 'c') WHERE name = 'a'")
    p.write({ "actions/b.yml": "args: [echo, edited]" })
    expect([await p.run("a"), await p.run("b")]).toEqual(["index", "edited"])
  })

  it("does not believe a row that has been altered", async () => {
    const p = project({ "actions/a.yml": "args: [echo, file]" })
    await sleep(50)
    await p.usable()
    p.sql(`UPDATE file SET parsed = replace(parsed, '"file"', '"altered"')`)
    expect(await p.run("a")).toBe("file")
  })

  it("is neither written nor waited for by a start that finds nothing changed", async () => {
    const p = project({ "actions/a.yml": "args: [echo, file]" })
    await sleep(50)
    await p.usable()
    const path = p.path(".featuresmith/index.db")
    const before = statSync(path, { bigint: true }).ctimeNs
    // In the middle of a read, which any writer would have to wait out.
    const reader = new DatabaseSync(path)
    reader.exec("BEGIN; SELECT * FROM file")
    expect((await p.cli(["run", "a"])).stdout).toBe("file\n")
    utimesSync(p.path("features/actions/a.yml"), 1000, 1000)
    expect((await p.cli(["run", "a"])).stdout).toBe("file\n")
    reader.close()
    expect(statSync(path, { bigint: true }).ctimeNs).toBe(before)
  })

  it.each([
    [
      "garbage",
      (p: ReturnType<typeof project>) => writeFileSync(p.path(".featuresmith/index.db"), "x".repeat(9000)),
    ],
    ["another version", (p: ReturnType<typeof project>) => p.sql("PRAGMA user_version = 7")],
    ["a lost table", (p: ReturnType<typeof project>) => p.sql("DROP TABLE agent")],
    ["a lost column", (p: ReturnType<typeof project>) => p.sql("ALTER TABLE file DROP COLUMN parsed")],
    ["a damaged row", (p: ReturnType<typeof project>) => p.sql("UPDATE file SET parsed = '{\"defin'")],
  ])("rebuilds itself after %s", async (_, damage) => {
    const p = project(files)
    await sleep(50)
    const before = await p.usable()
    damage(p)
    expect(await p.usable()).toEqual(before)
    expect(p.sql("SELECT name FROM agent WHERE path NOT LIKE '%builtin%'")).toEqual([{ name: "writer" }])
  })

  it("is done without when it cannot be written", async () => {
    const p = project(files)
    mkdirSync(p.path(".featuresmith/index.db"), { recursive: true })
    expect(await p.run("action/writer", ["x"])).toBe(1)
  })

  it("lets eight processes update one project at once", async () => {
    const p = project(
      Object.fromEntries(Array.from({ length: 200 }, (_, i) => [`actions/a${i}.yml`, "args: [echo]"])),
    )
    const ended = await Promise.all(Array.from({ length: 8 }, () => p.cli(["codegen"])))
    expect(ended.map(({ status }) => status)).toEqual(Array(8).fill(0))
    expect(p.sql("SELECT count(*) AS n FROM action WHERE name GLOB 'a[0-9]*'")).toEqual([{ n: 200 }])
    expect((await p.cli(["codegen", "--check"])).status).toBe(0)
  })
})
