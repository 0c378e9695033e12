import { symlinkSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { js, project } from "../support/project.ts"

const ok = js("() => 1", "description: Works")

describe("diagnostics", () => {
  it("reports every problem in one pass, each with its place, its line and a fix", async () => {
    const p = project({
      "actions/read.js": ok,
      "agents/a.yml": `
        prompt: "{prompt} {file:../fragments/gone.md}"
        modle: x
        inferParams: { top_p: 20 }
        shots: 3
        tools:
          - raed
        skills: [absent]`,
      "workflows/w.yml": `
        steps:
          - action: read
          - agent: read
          - acton: read`,
    })
    expect(await p.problems()).toEqual([
      "error missing-include agents/a.yml:1:1",
      "warning unknown-key agents/a.yml:2:1",
      "warning odd-value agents/a.yml:3:16",
      "error invalid-value agents/a.yml:4:1",
      "error unknown-tool agents/a.yml:6:5",
      "warning unknown-skill agents/a.yml:7:10",
      "error unknown-feature workflows/w.yml:3:5",
      "error unknown-key workflows/w.yml:4:5",
    ])
    const found = await p.diagnostics()
    expect(found[4]).toMatchObject({ source: "  - raed", fix: 'did you mean "read"?' })
    expect([found[1], found[6], found[7]].map((each) => each?.fix)).toEqual([
      'did you mean "model"?',
      'did you mean "action: read"?',
      'did you mean "action"?',
    ])
  })

  it.each([
    ["agents/a.yml", "prompt: x\n  model: y", "error yaml-syntax agents/a.yml:1:9", /mapping/i],
    [
      "agents/a.yml",
      'prompt: "{prompt}"\ntemplate:\n\tsystem: x',
      "error yaml-syntax agents/a.yml:3:1",
      /tab/i,
    ],
    ["agents/a.yml", "prompt: {prompt}", "error invalid-value agents/a.yml:1:1", /expected string/],
    ["agents/a.yml", "", "error missing-key agents/a.yml:1:1", /"prompt" is missing/],
    ["agents/a.yml", "- a", "error invalid-value agents/a.yml:1:1", /expected object/],
    [
      "agents/a.yml",
      Buffer.from("\ufeffprompt: x", "utf16le"),
      "error unreadable-file agents/a.yml:1:1",
      /UTF-8/,
    ],
    ["actions/a.yml", "tool: { description: x }", "error missing-key actions/a.yml:1:1", /no program/],
    ["actions/a.js", "export function action( {\n", "error script-syntax actions/a.js:2:1", /./],
    ["actions/a.ts", "export function acton(): void {}", "error missing-export actions/a.ts:1:8", /"action"/],
    ["actions/a.js", "export default () => 1", "error missing-export actions/a.js:1:1", /"action"/],
    [
      "actions/a.py",
      '"""\n# tool\narguments:\n  n: { type: nmber }\n"""',
      "error invalid-value actions/a.py:4:8",
      /"number"/,
    ],
    [
      "actions/a.py",
      '"""\n# tool\narguments:\n  n: { type: int }\n"""',
      "warning odd-value actions/a.py:4:8",
      /integer/,
    ],
    ["actions/a.py", '"""\n# tool\ndescription: x', "error bad-header actions/a.py:2:7", /never closed/],
    [
      "actions/a.py",
      "# tool\n# description: x",
      "warning bad-header actions/a.py:1:1",
      /not read as a header/,
    ],
    [
      "actions/a.js",
      js("() => 1", "arguments:\n  n: { $recursiveRef: '#' }"),
      "error unsupported-schema actions/a.js:4:8",
      /"\$recursiveRef"/,
    ],
    [
      "actions/a.js",
      js("() => 1", "arguments:\n  n: { pattern: '(' }"),
      "error unsupported-schema actions/a.js:4:8",
      /regular expression/,
    ],
    [
      "actions/a.js",
      js("() => 1", "output: { $ref: '#/$defs/a' }"),
      "error unsupported-schema actions/a.js:3:11",
      /names nothing/,
    ],
    ["actions/a.sh", "echo", "warning skipped-file actions/a.sh:1:1", /not read/],
    ["actions/sub/a.js", ok, "warning skipped-file actions/sub:1:1", /not searched/],
    ["skills/stray.md", "x", "warning skipped-file skills/stray.md:1:1", /SKILL\.md/],
    ["features/adapters/a.js", ok, "warning misspelt-folder adapters:1:1", /not searched/],
    ["workflows/w.yml", "steps: []", "error invalid-value workflows/w.yml:1:1", /at least one step/],
    [
      "workflows/w.yml",
      "steps:\n  - { adaptater: prequery, timeout: 30 }",
      "error invalid-value workflows/w.yml:2:28",
      /30 seconds/,
    ],
    [
      "workflows/w.yml",
      "steps:\n  - { adaptater: prequery, if: 'a > 1' }",
      "error invalid-value workflows/w.yml:2:28",
      /one reference/,
    ],
    [
      "workflows/w.yml",
      "steps:\n  - adaptater: prequery\n    approve:",
      "error invalid-value workflows/w.yml:3:5",
      /no value/,
    ],
  ])("%s: %j", async (name, text, problem, message) => {
    const p = project({ [name]: text })
    expect(await p.problems()).toEqual([problem])
    expect((await p.diagnostics())[0]?.message).toMatch(message)
  })

  it("makes a broken feature and those that need it unusable, and no others", async () => {
    const p = project({
      "actions/broken.js": "export const action = (",
      "actions/fine.js": ok,
      "workflows/inner.yml": "steps: [{ action: broken }]",
      "agents/outer.yml": 'prompt: "{prompt}"\ntools: [inner]',
      "agents/ping.yml": 'prompt: "{prompt}"\ntool: {}\ntools: [pong, fine]',
      "agents/pong.yml": 'prompt: "{prompt}"\ntool: {}\ntools: [ping]',
    })
    expect(await p.usable()).toEqual(["action/fine", "agent/ping", "agent/pong"])
    expect(await p.problems()).toContain("error broken-dependency agents/outer.yml:2:9")
    expect(await p.fail("outer")).toMatchObject({
      _tag: "FeatureNotFound",
      message: expect.stringMatching(/needs action\/broken[^]*broken\.js:1:/),
    })
    expect((await p.fail("fnie")).message).toContain('did you mean "fine"?')
  })

  it("finds cycles among workflows, and through an agent's hooks", async () => {
    const p = project({
      "workflows/a.yml": "steps: [{ workflow: b }]",
      "workflows/b.yml": "steps: [{ parallel: [{ workflow: a }] }]",
      "agents/c.yml": 'prompt: "{prompt}"\nworkflow: { before: [{ agent: c }] }',
    })
    expect((await p.diagnostics()).map(({ message }) => message)).toEqual(
      ["c → c", "a → b → a", "b → a → b"].map((way) => `the steps form a cycle: ${way}`),
    )
  })

  it("refuses two files of one name in a root, naming both", async () => {
    const p = project({ "actions/j.js": ok, "actions/j.py": "print(1)" })
    expect(await p.diagnostics()).toMatchObject([
      { code: "duplicate-name", severity: "error", message: expect.stringMatching(/j\.js and .*j\.py/) },
    ])
    expect(await p.usable()).toEqual([])
  })

  it("prefers an earlier root, then plugins, then built-ins, and says so", async () => {
    const p = project({
      "featuresmith.yml": "features: [one, two]\nplugins: [pack, absent]",
      "one/actions/x.js": js("() => 'one'"),
      "two/actions/x.js": js("() => 'two'"),
      "node_modules/pack/dist/actions/x.js": js("() => 'pack'"),
      "node_modules/pack/dist/adaptaters/prequery.js": js("() => 'pack'"),
    })
    expect([await p.run("x"), await p.run("prequery")]).toEqual(["one", "pack"])
    expect((await p.diagnostics()).map(({ code }) => code).sort()).toEqual([
      "missing-root",
      "shadowed",
      "shadowed",
      "shadowed",
    ])
  })

  it("says nothing of helpers, declarations, includes, task plans and litter", async () => {
    const p = project({
      "actions/a.js": 'import "./utils.js"\nimport "./lib/deep.js"\nexport const action = () => 1',
      "actions/utils.js": "export const x = 1",
      "actions/lib/deep.js": "",
      "actions/_shared.ts": "export const y = 1",
      "actions/a.d.ts": "",
      "actions/b.py": "from pkg import tool\nimport _util",
      "actions/_util.py": "",
      "actions/pkg/tool.py": "",
      "agents/c.yml": 'prompt: "{prompt}{file:part.md}"',
      "agents/part.md": "",
      "tasks/plan/goals.md": "",
      ...Object.fromEntries(
        [".DS_Store", "._a.js", "a.js~", ".a.js.swp", "#a.js#", "Thumbs.db", "__pycache__/b.pyc"].map(
          (name) => [`actions/${name}`, "\0"],
        ),
      ),
    })
    expect(await p.problems()).toEqual([])
    expect(await p.usable()).toEqual(["action/a", "action/b", "agent/c"])
  })

  it("never runs a script to discover it", async () => {
    const p = project({
      "cmds/c.js":
        'import fs from "fs"\nfs.writeFileSync("$DIR/ran", "")\nexport const cmd = { name: "c", run() {} }',
      "actions/p.py": 'open("$DIR/ran", "w")',
    })
    expect(await p.usable()).toEqual(["action/p", "cmd/c"])
    expect(p.has("ran")).toBe(false)
  })

  it("follows links, and survives those that loop or lead nowhere", async () => {
    const p = project({
      "elsewhere/real.js": js("() => 'linked'"),
      "elsewhere/s/SKILL.md": "Body",
      "skills/group/child/SKILL.md": "Body",
      "actions/.keep": "",
    })
    symlinkSync(p.path("elsewhere/real.js"), p.path("features/actions/linked.js"))
    symlinkSync(p.path("nowhere"), p.path("features/actions/gone.js"))
    symlinkSync(p.path("elsewhere/s"), p.path("features/skills/s"))
    symlinkSync(p.path("features/skills"), p.path("features/skills/group/loop"))
    expect(await p.usable()).toEqual(["action/linked", "skill/child", "skill/s"])
    expect(await p.run("linked")).toBe("linked")
    expect(await p.problems()).toEqual(["warning skipped-file actions/gone.js:1:1"])
  })
})

describe("the config", () => {
  it("is found from a subfolder, and takes Agent Smith's keys", async () => {
    const p = project({
      "featuresmith.yml":
        "features: [./mine]\nbackends: { default: ollama, local: [ollama] }\ntasks: { a: { model: m } }\nworkspaces: {}\npromptfile: x",
      "mine/agents/a.yml": 'prompt: "{prompt}"',
      "deep/er/.keep": "",
    })
    const { stdout, stderr } = await p.cli(["show", "a", "--json"], { cwd: "deep/er" })
    expect([JSON.parse(stdout), stderr]).toMatchObject([{ backend: "ollama", model: "m" }, ""])
  })

  it("is refused with the place of its fault, and never quotes a key", async () => {
    const p = project({
      "featuresmith.yml": "backends:\n  default: lcal\n  x: { url: nope, apiKey: sk-canary-12345 }",
    })
    const { status, stderr } = await p.cli(["list"])
    expect(status).toBe(1)
    expect(stderr).toMatch(/featuresmith\.yml:2:3[^]*did you mean "local"/)
    expect(stderr).toMatch(/http or https URL[^]*featuresmith\.yml:3:8/)
    expect(stderr).not.toContain("canary")
  })
})
