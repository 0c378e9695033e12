/** Folders as people really keep them: Python modules beside scripts, and collections of skills. */
import { loadSkillsFromDirectory, parseSkillFile } from "featuresmith/skills"
import { describe, expect, it } from "vitest"
import { project, python } from "../support/project.ts"

describe("a Python file beside a script", () => {
  it("is a helper for as long as one imports it", async () => {
    const p = project({
      "actions/a.py": "from helpers import x\nimport json, shared as s\nprint(x)",
      "actions/helpers.py": "x = 1",
      "actions/shared.py": "",
    })
    await new Promise((resolve) => setTimeout(resolve, 50))
    expect([await p.usable(), await p.problems(), await p.run("a")]).toEqual([["action/a"], [], "1"])
    p.write({ "actions/a.py": "import shared" })
    expect(await p.usable()).toEqual(["action/a", "action/helpers"])
    expect(p.sql("SELECT name FROM action WHERE ext = 'py' ORDER BY name")).toEqual([
      { name: "a" },
      { name: "helpers" },
    ])
  })

  it("stays an action if it has a header or a main guard", async () => {
    const p = project({
      "actions/a.py": "import b, c",
      "actions/b.py": python("", "description: B"),
      "actions/c.py": "if __name__ == '__main__': pass",
    })
    expect(await p.usable()).toEqual(["action/a", "action/b", "action/c"])
  })

  it.each(["email", "random"])("is warned of when it is named %s", async (name) => {
    const p = project({ [`actions/${name}.py`]: "print(1)", "actions/b.py": `import ${name}` })
    expect([await p.problems(), await p.usable()]).toEqual([
      [`warning shadows-module actions/${name}.py:1:1`],
      ["action/b", `action/${name}`],
    ])
  })
})

it.each([
  ["[vitest, *.test.ts, coverage]", ["vitest", "*.test.ts", "coverage"]],
  ["[c#, @types/node, !important, a: b, 1.10]", ["c#", "@types/node", "!important", "a: b", "1.10"]],
  ["[\"a, b\", 'c', it's]", ["a, b", "c", "it's"]],
  ["\n  - *.md\n  - plain", ["*.md", "plain"]],
])("a skill's triggers %j are read as words", (written, triggers) => {
  expect(parseSkillFile("s", `---\nname: S\ntriggers: ${written}\n---\nBody`)?.triggers).toEqual(triggers)
})

it.each([
  "Disable-Model-Invocation: true",
  "disable_model_invocation: true",
  "metadata: { disableModelInvocation: true }",
])("a skill's keys may be spelt as in %j", (line) => {
  expect(parseSkillFile("s", `---\nName: S\nExamples: [one]\n${line}\n---\nBody`)).toMatchObject({
    name: "S",
    examples: ["one"],
    disableModelInvocation: true,
  })
})

it("a skill does not load without a restriction that stands below a comment", async () => {
  const p = project({ "skills/s/SKILL.md": "<!-- Mine -->\n---\ndisable-model-invocation: true\n---\nBody" })
  expect(await p.problems()).toEqual(["error skill-front-matter skills/s/SKILL.md:2:1"])
})

describe("a collection of skills", () => {
  const files = {
    "skills/a/skills/deploy/SKILL.md": "With Docker\n",
    "skills/b/skills/deploy/SKILL.md": "With Docker\r\n",
    "skills/c/skills/deploy/SKILL.md": "With Helm",
    "skills/d/skills/deploy/SKILL.md": "With Docker\n",
    "skills/d/skills/deploy/run.sh": "its own",
    "skills/office/SKILL.md": "All formats",
    "skills/office/notes.txt": "Bundled",
    "skills/office/formats/pdf/SKILL.md": "PDF",
    "skills/.curated/lint/SKILL.md": "Lint",
  }
  const names = ["c.deploy", "d.deploy", "deploy", "lint", "office", "pdf"]

  it("loses none: copies are one, and namesakes, nested and hidden ones can each be reached", async () => {
    const p = project(files)
    expect(await p.usable()).toEqual(names.map((name) => `skill/${name}`))
    expect([await p.run("skill/deploy"), await p.run("skill/c.deploy"), await p.run("skill/pdf")]).toEqual([
      "With Docker",
      "With Helm",
      "PDF",
    ])
    expect(await p.problems()).toEqual(
      ["c", "d"].map((group) => `warning duplicate-name skills/${group}/skills/deploy/SKILL.md:1:1`),
    )
    expect(
      loadSkillsFromDirectory(p.path("features/skills"))
        .map(({ id }) => id)
        .sort(),
    ).toEqual(names)
  })

  it("keeps the index right when a namesake goes", async () => {
    const p = project(files)
    await new Promise((resolve) => setTimeout(resolve, 50))
    await p.usable()
    for (const group of ["a", "b", "d"]) p.remove(`features/skills/${group}`)
    expect([await p.run("skill/deploy"), p.sql("SELECT name FROM skill WHERE name LIKE '%deploy'")]).toEqual([
      "With Helm",
      [{ name: "deploy" }],
    ])
  })
})
