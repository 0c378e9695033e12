import { Effect } from "effect"
import { Features, Skills } from "featuresmith"
import { renameSync, symlinkSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { modelServer } from "../support/model-server.ts"
import { project, type Project } from "../support/project.ts"

const clean = (url: string): Record<string, string> => ({
  "featuresmith.yml": `backends:\n  local:\n    url: ${url}\nagents:\n  a:\n    model: m\n`,
  "features/agents/a.yml":
    "prompt: |-\n  One\n  {prompt} {file:../fragments/f.md}\ntools:\n  - js\n  - py\n  - sh\nskills:\n  - s\n",
  "features/fragments/f.md": "Two\nthree",
  "features/workflows/w.yml": "steps:\n  - action: js\n  - action: py\n  - action: sh\n  - agent: a\n",
  "features/actions/js.js":
    "/*\n# tool\ndescription: In JS\narguments:\n  x:\n    required: true\n*/\nexport const action = ({ x }) => `${x}j`\n",
  "features/actions/py.py":
    '"""\n# tool\ndescription: In Python\narguments:\n  x:\n    required: true\n"""\nimport sys\nprint(sys.argv[1] + "p")\n',
  "features/actions/sh.yml": "tool:\n  description: A command\nargs:\n  - echo\n",
  "features/skills/s/SKILL.md":
    "---\nname: s\ndescription: A skill\ntriggers:\n  - go\nconfidence: high\n---\nFirst\nsecond\n",
})

type Edit = (text: string, path: string) => string
const only =
  (ending: RegExp, edit: Edit): Edit =>
  (text, path) =>
    ending.test(path) ? edit(text, path) : text
const scripts = /\.(js|py)$/
const comment = (path: string) =>
  path.endsWith(".js") ? "/*\n * Licence\n */\n// more\n" : "# Licence\n# more\n"

const contents: Record<string, Edit> = {
  BOM: (text) => `\uFEFF${text}`,
  CRLF: (text) => text.replaceAll("\n", "\r\n"),
  CR: (text) => text.replaceAll("\n", "\r"),
  "BOM and CRLF": (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`,
  "no final newline": (text) => text.trimEnd(),
  "blank lines around": only(/yml|js|py|SKILL/, (text) => `\n\n${text}\n\n`),
  "trailing spaces and tabs": (text) => text.replace(/^(?!.*(One|prompt\}|Two|three|First))(.+)$/gm, "$2 \t"),
  "a tab after each colon": only(/yml|js|py|SKILL/, (text) => text.replace(/: (?=\w)/g, ":\t")),
  "wider indentation": only(/yml|js|py|SKILL/, (text) => text.replace(/^ +/gm, "$&$&")),
  "a document marker and a comment": only(/yml$/, (text) => `# note\n---\n${text}`),
  "a shebang": only(scripts, (text) => `#!/usr/bin/env x\n${text}`),
  "a licence": only(scripts, (text, path) => comment(path) + text),
  "a header in another case, on the opening line": only(scripts, (text) =>
    text.replace("\n# tool", " #Tool"),
  ),
  "JSDoc and single quotes": only(scripts, (text) =>
    text
      .replace(/\/\*\n([^]*?)\*\//, (_, body) => `/**\n${body.replace(/^(?=.)/gm, " * ")} */`)
      .replaceAll('"""', "'''"),
  ),
}

const move = (p: Project, from: string, to: string) => renameSync(p.path(from), p.path(to))
const layouts: Record<string, (p: Project) => string | void> = {
  "upper-case extensions": (p) => {
    for (const path of Object.keys(clean("")).filter((name) => /(agents|workflows|actions)\//.test(name)))
      move(
        p,
        path,
        path.replace(/\.\w+$/, (ext) => ext.toUpperCase()),
      )
    move(p, "features/skills/s/SKILL.md", "features/skills/s/Skill.MD")
  },
  "other extensions and folder case": (p) => {
    move(p, "featuresmith.yml", "featuresmith.yaml")
    move(p, "features/agents/a.yml", "features/agents/a.yaml")
    move(p, "features/actions/js.js", "features/actions/js.mjs")
    move(p, "features/actions", "features/Actions")
  },
  "spaces, signs and non-ASCII in the path": (p) => {
    const folder = "my prøject #1 (100%) 日本?"
    p.write({ [`${folder}/.keep`]: "" })
    for (const name of ["features", "featuresmith.yml"]) move(p, name, `${folder}/${name}`)
    return folder
  },
  "a linked root": (p) => {
    move(p, "features", "real")
    symlinkSync(p.path("real"), p.path("features"))
  },
  litter: (p) => {
    for (const folder of ["", "agents/", "skills/", "skills/s/"])
      p.write(
        Object.fromEntries(
          [".DS_Store", "._a.yml", "a.yml~", ".a.yml.swp", "Thumbs.db", "desktop.ini"].map((name) => [
            `features/${folder}${name}`,
            "\0",
          ]),
        ),
      )
  },
}

/** All that the project's files come to: what the model is sent, the skill, and any diagnostics. */
const outcome = async (edit: Edit = (text) => text, rearrange: (p: Project) => string | void = () => {}) => {
  const server = await modelServer(["ok"])
  const p = project(
    Object.fromEntries(
      Object.entries(clean(server.url)).map(([path, text]) => [path, Buffer.from(edit(text, path))]),
    ),
  )
  const cwd = p.path(rearrange(p) ?? "")
  const diagnostics = await p.diagnostics({ cwd })
  if (diagnostics.length > 0) return diagnostics
  const matches = await p.use(
    Effect.andThen(
      Features.run("w", ["x"]),
      Skills.use((skills) => skills.match("go")),
    ),
    { cwd },
  )
  return JSON.parse(JSON.stringify([server.requests, matches]))
}

describe("files as people save them", () => {
  it("start from a sound project", async () => {
    expect(await outcome()).toMatchObject([
      [{ model: "m", messages: [{}, { content: "One\nxjp Two\nthree" }], tools: { length: 4 } }],
      [{ skill: { content: "First\nsecond", confidence: "high" } }],
    ])
  })

  it.each(Object.entries(contents))("give the same result with %s", async (_, edit) => {
    expect(await outcome(edit)).toEqual(await outcome())
  })

  it.each(Object.entries(layouts))("give the same result with %s", async (_, rearrange) => {
    expect(await outcome(undefined, rearrange)).toEqual(await outcome())
  })

  it.each([/agents/, /workflows/, /\.js/, /\.py/, /sh\.yml/, /SKILL/])(
    "name the cause when %s is indented with tabs",
    async (file) => {
      const found = await outcome(
        only(file, (text) => text.replace(/^ +/gm, (spaces) => "\t".repeat(spaces.length / 2))),
      )
      expect(found).toContainEqual(
        expect.objectContaining({ path: expect.stringMatching(file), fix: "indent with spaces" }),
      )
    },
  )

  it("find a name in either Unicode form", async () => {
    const p = project({
      [`actions/${"café".normalize("NFD")}.yml`]: "args: [echo, ok]",
      "workflows/w.yml": "steps: [{ action: café }]",
    })
    expect([await p.run("w"), await p.run("café".normalize("NFD"))]).toEqual(["ok", "ok"])
  })
})

it.each([
  ["description:\u00a0Pasted\nprompt: x", "no-break space"],
  ["```yaml\nprompt: x\n```", "Markdown fence"],
])("text that was pasted from a page names its cause: %j", async (text, cause) => {
  const [first] = await project({ "agents/a.yml": text }).diagnostics()
  expect(first?.fix).toContain(cause)
})
