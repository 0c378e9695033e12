import { loadSkillsFromDirectory, parseFrontmatter, parseSkillFile, SkillRegistry } from "featuresmith/skills"
import { describe, expect, it } from "vitest"
import { project } from "../support/project.ts"
import { seeded } from "../support/random.ts"

const skill = (id: string, triggers: Array<string>, agentRoles: Array<string> = [], more = {}) => ({
  id,
  name: id,
  domain: "general",
  content: id,
  triggers,
  agentRoles,
  ...more,
})

const registryOf = (...skills: Array<ReturnType<typeof skill>>) => {
  const registry = new SkillRegistry()
  for (const each of skills) registry.registerSkill(each)
  return registry
}

const parse = (raw: string) => {
  const codes: Array<string> = []
  return {
    skill: parseSkillFile("id", raw, {
      onDiagnostic: ({ severity, code, line }) => codes.push(`${severity} ${code} ${line}`),
    }),
    codes,
  }
}

describe("reading a skill", () => {
  it.each([
    [
      "\uFEFF---\r\nname: A\r\ndescription: y\r\n---\r\nBody\r\n",
      { name: "A", description: "y", content: "Body" },
    ],
    [
      "\n---  \ndescription: >-\n  one\n  two\n--- \n\nBody",
      { name: "id", description: "one two", content: "Body" },
    ],
    [
      "---\ntriggers:\n  - a b\n  - 3\nroles: x, y\ntags: { k: [t] }\nconfidence: 'HIGH'\n---\nBody",
      { triggers: ["a b", "3"], agentRoles: ["x", "y"], tags: ["t"], confidence: "high" },
    ],
    [
      "---\nmetadata: { triggers: 'a, b', confidence: medium }\n---\nBody",
      { triggers: ["a", "b"], confidence: "medium" },
    ],
    [
      "# Title\n\n**Confidence:** medium\n\n---\nrule: x\n---",
      { name: "id", domain: "general", confidence: "medium", triggers: [] },
    ],
    ["---\n---\nBody", { content: "Body", confidence: "low" }],
  ])("%j", (raw, expected) => {
    expect(parse(raw)).toMatchObject({ skill: expected, codes: [] })
  })

  it("reads a loose value as text, with a located warning", () => {
    expect(
      parse(
        "---\nname: a\ndescription: Use when: asked\n  or told\nargument-hint: [x] text\ntriggers: [t]\n---\nBody",
      ),
    ).toMatchObject({
      skill: { description: "Use when: asked or told", triggers: ["t"] },
      codes: ["warning skill-front-matter 3"],
    })
  })

  it.each([
    "---js\n{ name: (globalThis.evaluated = true) }\n---\nBody",
    "---javascript\n{}\n---\nBody",
    "---\nname: a\nBody",
    "---\n- a\n---\nBody",
    "---\nname: a\n---",
    "",
  ])("says why %j does not load", (raw) => {
    expect(parse(raw)).toMatchObject({
      skill: undefined,
      codes: [expect.stringMatching(/^error skill-front-matter/)],
    })
    expect(globalThis).not.toHaveProperty("evaluated")
  })

  it("gives front matter as text and lists", () => {
    expect(parseFrontmatter("---\nname: 'A'\nn: 1\ntriggers: [a, b]\n---\n\nBody\n")).toEqual({
      meta: { name: "A", n: "1", triggers: ["a", "b"] },
      body: "Body",
    })
    expect(parseFrontmatter("Only a body")).toEqual({ meta: {}, body: "Only a body" })
  })

  it("loads a folder and its groups, past what is broken", () => {
    const p = project({
      "s/b/SKILL.md": "B",
      "s/group/a/skill.md": "A",
      "s/bad/SKILL.md": "---\nx",
      "s/stray.txt": "",
    })
    const heard: Array<string> = []
    expect(
      loadSkillsFromDirectory(p.path("s"), { onDiagnostic: ({ code }) => heard.push(code) }).map(
        ({ id }) => id,
      ),
    ).toEqual(["b", "a"])
    expect([heard, loadSkillsFromDirectory(p.path("absent"))]).toEqual([
      ["skipped-file", "skill-front-matter"],
      [],
    ])
  })
})

describe("matchSkills", () => {
  it("has Squad's scores, reasons and order", () => {
    const registry = registryOf(
      skill("role", [], ["Dev"]),
      skill("one", ["Types"]),
      skill("all", ["generics", "typescript", "types"], ["dev"]),
      skill("none", ["x"]),
      skill("tie", ["add"]),
    )
    expect(
      registry
        .matchSkills("Add TypeScript generics", "DEV")
        .map(({ skill, score, reason }) => [skill.id, score, reason]),
    ).toEqual([
      ["all", 1, "triggers: generics, typescript, types; role affinity: DEV"],
      ["one", 0.5, "triggers: Types"],
      ["tie", 0.5, "triggers: add"],
      ["role", 0.3, "role affinity: DEV"],
    ])
  })

  it.each([
    ["test", "run the tests", true],
    ["art", "restart it", false],
    ["script", "TypeScript", true],
    ["parser", "XMLParser", true],
    ["ml", "XML", false],
    ["case", "snake_case", true],
    ["c++", "Fix my C++ build", true],
    [".net", "an ASP.NET app", true],
    ["code review", "a Code\n review", true],
    ["测试", "请运行测试用例", true],
    ["api", "调用API接口", true],
    ["été", "l'Été".normalize("NFD"), true],
    ["tude", "étude", false],
    ["", "anything", false],
  ])("%j in %j: %s", (trigger, task, found) => {
    expect(registryOf(skill("s", [trigger])).matchSkills(task, "r")).toHaveLength(Number(found))
  })

  it("agrees with the formula on random skills", () => {
    const { many, pick, text } = seeded(7)
    const word = () => text(["a", "b", "c"], 3)
    const skills = many(200, 200, (i) =>
      skill(
        `s${i}`,
        many(0, 4, word),
        many(0, 2, () => pick(["x", "y"])),
      ),
    )
    const registry = registryOf(...skills)
    for (const task of many(100, 100, () => many(1, 4, word).join(" "))) {
      const expected = skills
        .map(
          ({ id, triggers, agentRoles }) =>
            [
              id,
              Math.min(0.5 * triggers.filter((trigger) => ` ${task}`.includes(` ${trigger}`)).length, 0.7) +
                (agentRoles.includes("x") ? 0.3 : 0),
            ] as const,
        )
        .filter(([, score]) => score > 0)
        .sort((a, b) => b[1] - a[1])
      expect(registry.matchSkills(task, "x").map(({ skill, score }) => [skill.id, score])).toEqual(expected)
    }
  })

  it("follows registering and unregistering", () => {
    const registry = registryOf(skill("a", ["old"]), skill("b", ["new"]))
    expect(registry.matchSkills("old")).toHaveLength(1)
    registry.registerSkill(skill("a", ["new"]))
    expect(registry.matchSkills("old new").map(({ skill }) => skill.id)).toEqual(["a", "b"])
    expect([
      registry.unregisterSkill("a"),
      registry.unregisterSkill("a"),
      registry.size,
      registry.loadSkill("b"),
      registry.getSkill("a"),
    ]).toEqual([true, false, 1, "b", undefined])
  })
})

describe("searchSkills", () => {
  const about = (id: string, description: string, more = {}) => skill(id, [], [], { description, ...more })
  const ids = (registry: SkillRegistry, task: string, options = {}) =>
    registry.searchSkills(task, options).map(({ skill }) => skill.id)

  it("finds skills without triggers, by name, description, tags and headings", () => {
    const registry = registryOf(
      about("PdfTools", "Merge and split documents"),
      about("db", "Write database migrations", { tags: ["postgres"] }),
      about("ops", "Run things", { content: "# Ops\n## Rotating certificates" }),
      about("zh", "数据库迁移指南"),
    )
    expect(
      ["splitting a pdf", "migrate it", "Postgres", "rotate a certificate", "如何迁移", "what is the"].map(
        (task) => ids(registry, task),
      ),
    ).toEqual([["PdfTools"], ["db"], ["db"], ["ops"], ["zh"], []])
    expect(registry.searchSkills("merging documents")[0]).toMatchObject({
      reason: "words: merging, documents",
      score: expect.toSatisfy((score) => score > 0 && score < 1),
    })
  })

  it("boosts by role and confidence, which never match by themselves", () => {
    const registry = registryOf(
      about("a1", "Review code"),
      about("a2", "Review code", { confidence: "high" }),
      about("a3", "Review code", { agentRoles: ["lead"] }),
    )
    expect([
      ids(registry, "review", { role: "Lead" }),
      ids(registry, "review", { limit: 1 }),
      ids(registry, "bake bread", { role: "lead" }),
    ]).toEqual([["a3", "a2", "a1"], ["a2"], []])
  })
})
