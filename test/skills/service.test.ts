import { Effect } from "effect"
import { Features, Skills } from "featuresmith"
import { symlinkSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { calls, modelServer, status, toolResults } from "../support/model-server.ts"
import { project } from "../support/project.ts"

const skills = {
  "skills/pdf/SKILL.md": "---\nname: pdf\ndescription: Merge and split PDF documents\n---\nUse qpdf. {x}",
  "skills/pdf/references/flags.md": "Flags.",
  "skills/pdf/.env": "SECRET",
  "skills/pdf-forms/SKILL.md": "---\nname: pdf-forms\ndescription: Fill in a form\n---\nForms.",
  ".agents/skills/sql/SKILL.md":
    "---\nname: sql\ndescription: Tune slow database queries\n---\nExplain first.",
}
const extraFolder = "skills: [.agents/skills]\n"
const newSkill = {
  name: "Flaky Tests",
  description: "Deal with: flaky tests\n---\nx",
  content: "Rerun once.",
  triggers: ["flaky"],
  roles: ["tester"],
}

describe("skills in agents", () => {
  it("are listed, and load on demand from their own folder only", async () => {
    const outside = ["../../../secret", "/etc/hostname", "link", ".env"].map((file): [string, object] => [
      "load-skill",
      { name: "pdf", file },
    ])
    const server = await modelServer([
      calls(
        ["load-skill", { name: "sql" }],
        ["load-skill", { name: "pdf", file: "references/flags.md" }],
        ...outside,
      ),
      "ok",
    ])
    const p = project({
      ...server.config("", extraFolder),
      ...skills,
      secret: "SECRET",
      "agents/a.yml":
        'prompt: "{prompt}"\ntemplate: { system: "Have:\\n{skills}" }\nskills: [sql, pdf, absent]',
    })
    symlinkSync(p.path("secret"), p.path("features/skills/pdf/link"))
    await p.run("a", ["go"])
    expect(server.requests[0].messages[0].content).toBe(
      "Have:\n- **sql**: Tune slow database queries\n- **pdf**: Merge and split PDF documents",
    )
    expect(toolResults(server.requests[1])).toEqual([
      "Explain first.",
      "Flags.",
      ...outside.map(() => expect.stringContaining("has no file")),
    ])
  })

  it("are drawn in by %name", async () => {
    const server = await modelServer(["ok"])
    const p = project({
      ...server.config("", extraFolder),
      ...skills,
      "agents/a.yml": 'prompt: "{prompt}"\ntemplate: { system: S }\nvariables: { optional: [x] }',
    })
    await p.run("a", ["%pdf, %pdf-forms. 5%pdf %pdfs %sql$"], { promptSkills: ["pdf", "pdf-forms", "sql"] })
    expect(server.requests[0].messages.map(({ content }: any) => content)).toEqual([
      "S\n\nExplain first.",
      "Use qpdf. {x}, Forms.. 5%pdf %pdfs ",
    ])
  })

  it("are offered by fit under skills: auto, and not listed when none fits", async () => {
    const server = await modelServer(["ok"])
    const p = project({
      ...server.config("", extraFolder),
      ...skills,
      "agents/a.yml": 'prompt: "{prompt}"\nskills: auto',
    })
    await p.run("a", ["Why is this database query slow?"])
    await p.run("a", ["Plan a picnic and split the bill between friends"])
    expect(server.requests[0].messages[0].content.match(/\*\*.+\*\*/g)).toEqual(["**sql**"])
    expect(server.requests[1].messages).toHaveLength(1)
  })

  it("can be learned by an agent, and loaded in the same run", async () => {
    const server = await modelServer([
      calls(["learn-skill", newSkill]),
      calls(["load-skill", { name: "flaky-tests" }]),
      "ok",
    ])
    const p = project({
      ...server.config(),
      "agents/a.yml": 'prompt: "{prompt}"\ntools: [learn-skill, load-skill]',
    })
    await p.run("a", ["go"])
    expect(toolResults(server.requests[2])[1]).toBe("Rerun once.")
  })
})

describe("learning", () => {
  it("writes a standard skill at low, which is found at once", async () => {
    const p = project()
    const found = await p.use(
      Skills.use((service) =>
        Effect.andThen(service.learn(newSkill), service.match("a flaky one", "tester")),
      ),
    )
    expect(found).toMatchObject([
      {
        score: 0.8,
        skill: {
          id: "flaky-tests",
          confidence: "low",
          content: "Rerun once.",
          description: "Deal with: flaky tests --- x",
        },
      },
    ])
    expect((await p.cli(["check", "--strict"])).status).toBe(0)
  })

  it("never writes over a skill or a group, or outside the folder", async () => {
    const p = project({
      ...skills,
      "featuresmith.yml": extraFolder,
      "skills/group/inner/SKILL.md": "x",
      "outside/.keep": "",
    })
    symlinkSync(p.path("outside"), p.path("features/skills/linked"))
    const tagFor = (name: string) =>
      p.use(
        Skills.use((service) =>
          Effect.map(Effect.flip(service.learn({ ...newSkill, name })), ({ _tag }) => _tag),
        ),
      )
    for (const name of ["PDF", "sql", "group", "linked"]) expect(await tagFor(name)).toBe("SkillExists")
    for (const name of ["../x", "/tmp/x", "a/b", ".", ""]) expect(await tagFor(name)).toBe("InvalidInput")
  })

  it("lets one of several processes learn a name", async () => {
    const p = project()
    const ended = await Promise.all(
      [1, 2, 3, 4].map((n) =>
        p.cli(["skills", "learn", "one", "--description", "d"], { stdin: `Body ${n}` }),
      ),
    )
    expect(ended.map(({ status }) => status).sort((a, b) => a! - b!)).toEqual([0, 1, 1, 1])
    expect(p.read("features/skills/one/SKILL.md")).toContain(
      `Body ${ended.findIndex(({ status }) => status === 0) + 1}`,
    )
  })
})

describe("confidence", () => {
  const confirm = (p: ReturnType<typeof project>, name: string, ...runIds: Array<string>) =>
    p.use(
      Skills.use((service) =>
        Effect.forEach(runIds, (runId) =>
          Effect.map(service.confirm(name, { runId }), ({ confidence }) => confidence),
        ),
      ),
    )

  it("rises with distinct runs, and survives a rebuilt index", async () => {
    const p = project(skills)
    expect(await confirm(p, "pdf", "1", "1", "2", "3")).toEqual(["low", "low", "medium", "medium"])
    p.remove(".featuresmith/index.db")
    expect(await confirm(p, "pdf", "4", "5")).toEqual(["medium", "high"])
  })

  it.each([
    [
      "\uFEFF---\r\nname: 's'  # c\r\nconfidence: \"low\" # why\r\nz: 1\r\n---\r\nconfidence: low\r\n",
      "\uFEFF---\r\nname: 's'  # c\r\nconfidence: medium # why\r\nz: 1\r\n---\r\nconfidence: low\r\n",
    ],
    [
      "---\nmetadata:\n  a: b\n  confidence: low\n---\nB",
      "---\nmetadata:\n  a: b\n  confidence: medium\n---\nB",
    ],
    ["---\nname: s\n---\nB", "---\nname: s\nconfidence: medium\n---\nB"],
    ["# S\n**Confidence:** low (new)\n", "# S\n**Confidence:** medium (new)\n"],
    ["Body", "---\nconfidence: medium\n---\nBody"],
  ])("changes one line of %j", async (before, after) => {
    const p = project({ "featuresmith.yml": "confidence: { medium: 1 }", "skills/s/SKILL.md": before })
    await confirm(p, "s", "1")
    expect(p.read("features/skills/s/SKILL.md")).toBe(after)
  })

  it("is kept aside for a plugin's skill, and never falls", async () => {
    const p = project({
      "featuresmith.yml": "plugins: [pack]",
      "node_modules/pack/features/skills/s/SKILL.md": "---\ntriggers: [t]\n---\nB",
    })
    await p.use(Skills.use((service) => Effect.andThen(service.promote("s"), service.promote("s", "medium"))))
    expect(p.read("node_modules/pack/features/skills/s/SKILL.md")).toBe("---\ntriggers: [t]\n---\nB")
    expect((await p.cli(["skills", "match", "t"])).stdout).toBe(
      "🟢 s (score: 50%, confidence: high)\n   triggers: t\n",
    )
  })

  it("loses nothing to concurrent writers", async () => {
    const p = project(skills)
    const ended = await Promise.all(
      [1, 2, 3, 4, 5, 6].map((n) => p.cli(["skills", "confirm", "pdf", "--run-id", `r${n}`])),
    )
    expect(ended.map(({ status }) => status)).toEqual(Array(6).fill(0))
    expect(await p.json(["skills", "confirm", "pdf", "--run-id", "r1"])).toMatchObject({
      runs: 6,
      confidence: "high",
    })
  })
})

describe("searching by meaning", () => {
  it("blends embeddings in, and asks only once for each text", async () => {
    const vector = (text: string) => (/database|sluggish/.test(text) ? [3, 0] : [0, 2])
    const server = await modelServer((body) =>
      status(200, {
        data: body.input.map((text: string, index: number) => ({ index, embedding: vector(text) })).reverse(),
      }),
    )
    const p = project({ ...server.config("", `${extraFolder}embeddings: { model: mini }`), ...skills })
    const search = () => p.json(["skills", "search", "everything is sluggish"])
    expect(await search()).toMatchObject([{ skill: { id: "sql" }, reason: "similar meaning: 1.00" }])
    p.write({ "skills/new/SKILL.md": "---\ndescription: Other\n---\nB" })
    await search()
    expect(server.requests.map(({ input }) => input.length)).toEqual([3, 1, 1, 1])
  })
})

describe("check --strict", () => {
  it("holds skills to the standard, which a plain check does not", async () => {
    const p = project({
      "skills/s/SKILL.md": "---\nname: Other Name\ntriggers: [x]\nmetadata: { n: 1 }\n---\nB",
    })
    expect(await p.use(Features.use(({ diagnostics }) => diagnostics))).toEqual([])
    expect((await p.json(["check", "--strict"])).map(({ code, line }: any) => `${code} ${line}`)).toEqual(
      [1, 2, 2, 3, 4].map((line) => `skill-standard ${line}`),
    )
  })
})
