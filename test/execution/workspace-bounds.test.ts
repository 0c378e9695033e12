/** Each way out of the workspace, and to what it protects. */
import { execFileSync } from "node:child_process"
import { linkSync, readdirSync, symlinkSync } from "node:fs"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { agent } from "../support/agents.ts"
import { type Files, type Project, project, repository } from "../support/project.ts"

const secret = "Canary"

const why = async (p: Project, name: string, input: object): Promise<string> =>
  (await p.fail(name, input)).message

const expectBarred = async (p: Project, path: string, words: string) => {
  const inputs = {
    Read: { file_path: path },
    Grep: { pattern: ".", path },
    Glob: { pattern: "*", path },
    Edit: { file_path: path, old_string: secret, new_string: "x" },
    Write: { file_path: path, content: "x" },
  }
  for (const [name, input] of Object.entries(inputs)) expect(await why(p, name, input), name).toContain(words)
}

describe("outside the workspace", () => {
  const confined = () => {
    const p = project({
      "featuresmith.yml": "workspace: { folder: in }",
      "in/sub/a": "own",
      "out/s": secret,
      "in-2/s": secret,
    })
    const links = {
      file: "../out/s",
      folder: p.path("out"),
      chain: "file",
      dangling: "../out/new",
      "dangling-folder": "../out/none/deeper",
      "sub/up": "../..",
      inner: "sub/a",
      "inner-new": "sub/new",
      loop: "loop",
    }
    for (const [name, target] of Object.entries(links)) symlinkSync(target, p.path("in", name))
    return p
  }

  it.each([
    ["..", "../out/s"],
    [".. after a folder", "sub/../../out/s"],
    [".. after a folder that does not exist", "none/../../out/s"],
    ["an absolute path", "$DIR/out/s"],
    ["a folder whose name starts the same", "$DIR/in-2/s"],
    ["the home folder", "~/out/s"],
    ["a link to a file", "file"],
    ["a link to a link", "chain"],
    ["a link to a folder", "folder/s"],
    ["a link in the middle", "sub/up/out/s"],
    ["a new file behind a link", "folder/new/file"],
    ["a dangling link", "dangling"],
    ["a dangling link to a folder", "dangling-folder/file"],
  ])("is not reached by %s", async (_, path) => {
    const p = confined()
    vi.stubEnv("HOME", p.dir)
    onTestFinished(() => void vi.unstubAllEnvs())
    await expectBarred(p, path.replace("$DIR", p.dir), "outside the workspace")
    expect([readdirSync(p.path("out")), p.read("out/s")]).toEqual([["s"], secret])
  })

  it.each(["../out/*", "$DIR/out/*", "$DIR/**", "folder/*", "*/../../out/*", "{..,sub}/out/*", "sub/up/**"])(
    "is not listed by the pattern %s",
    async (pattern) => {
      const p = confined()
      expect(await why(p, "Glob", { pattern: pattern.replace("$DIR", p.dir) })).toMatch(
        /outside the workspace|has a "\.\."/,
      )
    },
  )

  it("is not walked into, while links within the workspace work", async () => {
    const p = confined()
    expect(await p.run("Grep", { pattern: ".", output_mode: "content" })).toBe("inner:1:own\nsub/a:1:own")
    expect((await p.run("Glob", { pattern: "**" })).split("\n").sort()).toEqual(["inner", "sub/a"])
    for (const file_path of ["inner", "inner-new"]) await p.run("Write", { file_path, content: "new" })
    expect([p.read("in/sub/a"), p.read("in/sub/new")]).toEqual(["new", "new"])
    await expectBarred(p, "loop", "a loop of links")
    await expectBarred(p, "a\0b", "control character")
  })

  it("is not written through a hard link", async () => {
    const p = confined()
    linkSync(p.path("out/s"), p.path("in/hard"))
    await p.run("Write", { file_path: "hard", content: "new" })
    expect([p.read("in/hard"), p.read("out/s")]).toEqual(["new", secret])
  })

  it("a workspace that is itself a link works by both names", async () => {
    const p = confined().write({ "featuresmith.yml": "workspace: { folder: alias }" })
    symlinkSync("in", p.path("alias"))
    for (const folder of ["in", "alias"])
      expect(await p.run("Read", { file_path: p.path(folder, "sub/a") })).toContain("own")
  })

  it("a skill's file is left to load-skill", async () => {
    const p = confined().write({ "skills/s/SKILL.md": "---\ndescription: S\n---\nBody" })
    expect(await why(p, "Read", { file_path: p.path("features/skills/s/SKILL.md") })).toContain("load-skill")
  })
})

it("a pipe is neither waited on nor replaced", async () => {
  const p = project({ "d/a": "own" })
  execFileSync("mkfifo", [p.path("pipe"), p.path("d/.gitignore")])
  expect(await why(p, "Read", { file_path: "pipe" })).toContain("not a regular file")
  expect(await why(p, "Write", { file_path: "pipe", content: "" })).toContain("not a regular file")
  expect(await p.run("Grep", { pattern: "" })).toBe("d/a")
})

describe("secrets", () => {
  const withSecrets = () => {
    const names = [
      ".env",
      ".env.local",
      "sub/.env",
      "sub/.ENV.production",
      "prod.env",
      ".envrc",
      "state/token",
      "sub/.featuresmith/token",
      "real",
    ]
    const p = project({
      "featuresmith.yml": "stateDir: state",
      ".env.example": "sample",
      ...Object.fromEntries(names.map((name) => [name, secret])),
    })
    for (const [name, target] of Object.entries({
      link: "sub/.env",
      "state-link": "state",
      ".env.linked": "real",
    }))
      symlinkSync(target, p.path(name))
    linkSync(p.path(".env"), p.path("hard"))
    linkSync(p.path("state/token"), p.path("hard-state"))
    return p
  }

  it.each([
    ".env",
    ".env.local",
    "sub/../.env",
    "sub/.ENV.production",
    "prod.env",
    ".envrc",
    "new/.env",
    ".env.",
    "link",
    "hard",
    "real",
    ".env.linked",
  ])("%s is an .env file", (path) => expectBarred(withSecrets(), path, ".env file"))

  it.each(["state", "state/token", "STATE/new", "state-link/token", "sub/.featuresmith/token", "hard-state"])(
    "%s is state",
    (path) => expectBarred(withSecrets(), path, "state"),
  )

  it("an .env that is a dangling link is not given a target", async () => {
    const p = project()
    symlinkSync("settings", p.path(".env"))
    expect(await why(p, "Write", { file_path: "settings", content: "A=1" })).toContain("never write")
  })

  it("no search finds them", async () => {
    const p = withSecrets()
    expect(await p.run("Grep", { pattern: secret, glob: "{*,.env*}" })).toBe("[No matches]")
    expect((await p.run("Glob", { pattern: "**" })).split("\n").sort()).toEqual([
      ".env.example",
      "featuresmith.yml",
    ])
  })

  it("a key in the config cannot be guessed by pattern", async () => {
    const p = project({
      "featuresmith.yml": 'backends: { a: { url: "http://localhost:1/v1", apiKey: sk-Key-0123456789 } }',
    })
    expect(await p.run("Grep", { pattern: "sk-Key-0" })).toBe("[No matches]")
  })
})

describe("what runs as code", () => {
  const files: Files = {
    "featuresmith.yml": `
      features: [features, later]
      skills: my-skills
      agentFolders: .claude/agents
      bindings: src/bound.ts
      layer: ./src/live.ts#Live`,
    "src/live.ts": 'import "./db"',
    "src/db/index.ts": 'import "some-package"',
    "src/helper.ts": 'import "./deep.js"\nimport "./missing"',
    "src/deep.ts": "",
    "src/schemas.ts": "export const Out = 1",
    "actions/a.ts": 'import "../../src/helper.ts"\nexport const action = () => 1',
    "actions/b.yml": "args: [sh, scripts/b.sh]",
    "actions/c.yml": "cmd: ./scripts/c",
    "actions/d.yml": "args: [cat, notes.txt]",
    "agents/a.yml": 'prompt: "{file:../../prompts/tone.md} {prompt}"\noutput: ../../src/schemas.ts#Out',
    "agents/b.yml": agent("mcp: { s: { command: node, args: [scripts/server.js] } }"),
    "prompts/tone.md": "Calm",
    "shared/linked.js": "export const action = () => 1",
    "shared/flows/w.yml": "steps: [{ action: a }]",
    "tools/env/pyvenv.cfg": "",
  }
  const guarded = () => {
    const p = project(files)
    symlinkSync("../../shared/linked.js", p.path("features/actions/linked.js"))
    symlinkSync("../shared/flows", p.path("features/workflows"))
    symlinkSync("features", p.path("alias"))
    return p
  }

  it.each(
    [
      ["featuresmith.yml", "featuresmith.yaml", "FeatureSmith.YML", "sub/featuresmith.yml", ".mcp.json"],
      ["features/actions/new.js", "FEATURES/actions/new.js", "alias/actions/new.js", "later/actions/new.js"],
      ["my-skills/new/SKILL.md", ".claude/agents/new.md", "shared/linked.js", "shared/flows/new.yml"],
      [
        ".git/hooks/pre-commit",
        ".GIT/config",
        ".git./config",
        ".g\u200cit/config",
        "sub/.git",
        "sub/node_modules/m/index.js",
      ],
      [
        "src/bound.ts",
        "src/features.embed.ts",
        "src/live.ts",
        "src/db/index.ts",
        "src/db.ts",
        "src/db/package.json",
      ],
      [
        "src/helper.ts",
        "src/deep.ts",
        "src/deep.js",
        "src/missing.ts",
        "src/missing/index.js",
        "src/schemas.ts",
      ],
      [
        "package.json",
        "src/tsconfig.json",
        "scripts/b.sh",
        "scripts/c",
        "scripts/server.js",
        "prompts/tone.md",
      ],
      [".venv/bin/python", "venv/lib/a.pth", "tools/env/lib/a.pth", "other/pyvenv.cfg"],
    ].flat(),
  )("%s is not written", async (file_path) => {
    const p = guarded()
    const before = p.has(file_path) && p.read(file_path)
    expect(await why(p, "Write", { file_path, content: "x" })).toContain("never write")
    expect(p.has(file_path) && p.read(file_path)).toBe(before)
  })

  it("it can be read, and what lies beside it can be written", async () => {
    const p = guarded()
    expect(await p.run("Read", { file_path: "features/actions/c.yml" })).toContain("cmd:")
    for (const file_path of [
      "notes.txt",
      ".gitignore",
      ".github/a.yml",
      "src/app.ts",
      "src/deep.test.ts",
      "src/db/rows.ts",
      "src/features/a.ts",
      "features.md",
      "web/package.json",
    ])
      expect(await p.run("Write", { file_path, content: "x" })).toBe(`Created ${file_path}`)
  })

  it("nor is featuresmith itself, where it is linked from within the workspace", async () => {
    const p = project({ "featuresmith.yml": `workspace: { folder: ${JSON.stringify(repository)} }` })
    for (const file_path of ["package.json", "dist/bin.js", "builtin/actions/Bash.js"])
      expect(await why(p, "Edit", { file_path, old_string: secret, new_string: "" })).toContain("never write")
  })

  it("a folder with no project cannot be given one", async () => {
    const p = project()
    for (const file_path of ["featuresmith.yml", "features/actions/a.js"])
      expect(await why(p, "Write", { file_path, content: "x" })).toContain("never write")
    expect(await p.run("Write", { file_path: "package.json", content: "{}" })).toBe("Created package.json")
  })
})
