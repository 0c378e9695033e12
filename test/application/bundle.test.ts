/** Applications as one file, run where there is no project and no node_modules. */
import { build as esbuild } from "esbuild"
import { chmodSync, readdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { build as vite } from "vite"
import { describe, expect, it, onTestFinished } from "vitest"
import { version } from "../../src/platform/package.ts"
import { agent, withModel } from "../support/agents.ts"
import { calls, toolResults } from "../support/model-server.ts"
import { project, type Project, python, repository } from "../support/project.ts"
import { expectTicketsToWork, ticketProject } from "../support/tickets.ts"

const bundlers: Record<
  string,
  (p: Project, entry: string, out: string, banner?: string) => Promise<unknown>
> = {
  esbuild: (p, entry, out, banner = "") =>
    esbuild({
      absWorkingDir: p.dir,
      entryPoints: [entry],
      bundle: true,
      platform: "node",
      format: "esm",
      minify: true,
      keepNames: true,
      banner: { js: banner },
      outfile: join(out, "app.mjs"),
    }),
  Vite: (p, entry, out) =>
    vite({
      root: p.dir,
      logLevel: "error",
      ssr: { noExternal: true },
      build: {
        ssr: entry,
        outDir: out,
        emptyOutDir: false,
        rolldownOptions: { output: { entryFileNames: "app.mjs", codeSplitting: false } },
      },
    }),
}

/** The folder of the bundle alone, which nobody may write. The project is gone by then. */
const deployed = async (p: Project, bundle: (out: string) => Promise<unknown>, env = {}) => {
  expect(await p.cli(["codegen", "--embed"], { env })).toMatchObject({ status: 0 })
  expect(await p.typeErrors()).toBe("")
  const image = project()
  await bundle(image.dir)
  for (const name of readdirSync(p.dir)) p.remove(name)
  chmodSync(image.dir, 0o555)
  onTestFinished(() => chmodSync(image.dir, 0o755))
  return image
}

// For the `ws` of Effect's HTTP server. featuresmith needs none.
const requireBanner =
  'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);'

describe.each(Object.entries(bundlers))("bundled by %s", (_, bundle) => {
  it("the ticket example serves, and records its runs in the state's folder", async () => {
    const p = ticketProject()
    const key = { MODEL_KEY: "sk-Canary-0123456789" }
    const image = await deployed(p, (out) => bundle(p, "src/bundle.ts", out, requireBanner), key)
    await expectTicketsToWork((env) => image.spawn(process.execPath, ["app.mjs"], { env }))
    expect([readdirSync(image.dir), image.read("app.mjs").includes(key.MODEL_KEY)]).toEqual([
      ["app.mjs"],
      false,
    ])
  })

  it("each kind of feature comes along", async () => {
    const server = project()
    const mcp = `mcp: { own: { command: ${JSON.stringify(process.execPath)}, args: [${JSON.stringify(join(repository, "test/support/mcp-server.ts"))}, /dev/null], tools: [refuse] } }`
    const { p } = await withModel(
      {
        "package.json": '{ "type": "module" }',
        "shared/tone.md": "Be calm.",
        "src/errors.ts":
          'import { Data } from "effect"\nexport class Declined extends Data.TaggedError("Declined") {}',
        "actions/pay.ts":
          'import { Declined } from "../../src/errors.js"\nexport const action = () => new Declined().pipe()',
        "actions/twice.py": python(
          "from lib.maths import twice\nprint(twice(sys.argv[1]))",
          "arguments: { text: { pattern: '^a' } }",
        ),
        "actions/lib/maths.py": "def twice(text: str) -> str:\n    return text * 2",
        "actions/say.yml": "cmd: echo",
        "skills/notes/SKILL.md": "---\r\ndescription: Takes notes\r\n---\r\nWrite ${it} `down`.\u2028",
        "skills/notes/references/more.md": "More.",
        "skills/notes/logo.png": new Uint8Array([0xff, 0xfe]),
        "skills/notes/.env": "HIDDEN=Hushed",
        "agents/a.yml": `prompt: "{file:../../shared/tone.md} %notes {prompt}"\ntools: [twice, run-agent]\n${mcp}`,
        "agents/echo.yml": agent(),
        "workflows/w.yml": "steps: [{ action: say }, { action: twice }]",
        "main.ts": `
          import { Effect } from "effect"
          import { Features, Skills } from "featuresmith"
          import { catalog } from "./features.embed.ts"
          import { actions, agents, workflows } from "./features.gen.ts"
          import { Declined } from "./src/errors.ts"
          const all = Effect.all([
            workflows.w(["a"]), workflows.w(["ab"]),
            Effect.map(Effect.flip(actions.twice({ text: "b" })), ({ _tag }) => _tag),
            Effect.map(agents.a({ prompt: "go" }), ({ text }) => text),
            Skills.use((skills) => skills.read("notes", "references/more.md")),
            Effect.map(Skills.use((skills) => skills.promote("notes")), ({ confidence }) => confidence),
            Effect.map(Effect.flip(Skills.use((skills) => skills.learn({ name: "new", description: "New", content: "New" }))), ({ _tag }) => _tag),
            Features.durable("r")(Effect.map(Effect.flip(actions.pay()), (error) => error instanceof Declined)),
            Features.use((features) => features.diagnostics),
          ])
          Effect.runPromise(Effect.provide(all, Features.layer({ catalog, stateDir: process.argv[2] }))).then((results) => console.log(JSON.stringify(results)))`,
      },
      (body) => {
        const prompt = body.messages.at(0).content
        if (!body.tools) return prompt
        const results = toolResults(body)
        return results.length > 0
          ? [prompt, ...results].join("|")
          : calls(["twice", { text: "a" }], ["refuse"], ["run-agent", { name: "echo", prompt: "inner" }])
      },
    )
    const image = await deployed(p.link(), (out) => bundle(p, "main.ts", out))
    expect(image.read("app.mjs").includes("Hushed")).toBe(false)
    for (let i = 0; i < 2; i++) {
      const { stdout, stderr } = await image.node(["app.mjs", server.path("state")], {
        env: { TMPDIR: server.dir },
      })
      expect(stdout, stderr).not.toBe("")
      expect(JSON.parse(stdout)).toEqual([
        "aa",
        "abab",
        "InvalidInput",
        expect.stringMatching(/^Be calm. Write \$\{it\} `down`. go\|aa\|.*refuse.*\|inner$/),
        "More.",
        "high",
        "InvalidInput",
        true,
        [],
      ])
    }
    expect([readdirSync(image.dir), readdirSync(server.dir)]).toEqual([["app.mjs"], ["state"]])
  })
})

it("a split bundle in the workspace does not write its own chunks", async () => {
  const p = project({
    "package.json": '{ "type": "module" }',
    "featuresmith.yml": "",
    "main.js": `
      import { Effect } from "effect"
      import { Features } from "featuresmith"
      import { catalog } from "./features.embed.ts"
      const write = (path) => Effect.catch(Features.run("Write", [path, "x"]), ({ message }) => Effect.succeed(message))
      const all = Effect.forEach(process.argv.slice(2), write)
      console.log(JSON.stringify(await all.pipe(Effect.provide(Features.layer({ catalog })), Effect.runPromise)))`,
  }).link()
  await p.cli(["codegen", "--embed"])
  await esbuild({
    absWorkingDir: p.dir,
    entryPoints: ["main.js"],
    bundle: true,
    splitting: true,
    platform: "node",
    format: "esm",
    outdir: "app",
  })
  const chunk = readdirSync(p.path("app")).find((name) => name.startsWith("chunk-"))
  const { stdout } = await p.node(["app/main.js", `app/${chunk}`, "app/notes.md"])
  expect(JSON.parse(stdout)).toEqual([expect.stringContaining("running program"), "Created app/notes.md"])
})

describe("features.embed.ts", () => {
  const files = {
    "package.json": '{ "type": "module" }',
    "actions/a.yml": "cmd: echo",
    "actions/b.py": python("print(1)"),
  }

  it("is the same in any folder, and is kept up to date once it is there", async () => {
    const [one, two] = [project(files), project(files)]
    await Promise.all([one, two].map((p) => p.cli(["codegen", "--embed"])))
    expect(one.read("features.embed.ts")).toBe(two.read("features.embed.ts"))
    one.write({ "actions/a.yml": "cmd: printf" })
    expect(await one.cli(["codegen", "--check"])).toMatchObject({ status: 1 })
    await one.cli(["codegen"])
    expect(one.read("features.embed.ts")).toContain("printf")
  })

  it("goes on with a run of the same files, and names none as changed", async () => {
    const p = project({
      ...files,
      "workflows/w.yml": "steps: [{ action: b }, { action: a, approve: true }]",
      "main.ts": `
        import { Effect } from "effect"
        import { Features, Runs } from "featuresmith"
        import { catalog } from "./features.embed.ts"
        const program = Effect.all([Effect.map(Runs.show("r"), ({ changed }) => changed), Effect.andThen(Runs.approve("r"), Runs.resume("r"))])
        console.log(await Effect.runPromise(Effect.provide(program, Features.layer({ catalog }))))`,
    }).link()
    await p.cli(["run", "w", "--run-id", "r"])
    await p.cli(["codegen", "--embed"])
    expect(await p.node(["main.ts"])).toMatchObject({ stderr: "", stdout: "[ [], '1' ]\n" })
    writeFileSync(p.path("features.embed.ts"), p.read("features.embed.ts").replace(/format: "/, "$&0"))
    expect((await p.node(["main.ts"])).stderr).toContain("another version of featuresmith")
  })

  const key = "sk-Canary-0123456789"
  it.each([
    ["featuresmith.yml", `backends: { a: { url: "http://a.example", apiKey: ${key} } }`],
    ["featuresmith.yml", `backends: { a: { url: "http://a.example", apiKey: "\${KEY:-${key}}" } }`],
    ["featuresmith.yml", `backends: { a: { url: "http://me:${key}@a.example" } }`],
    [
      "agents/a.yml",
      agent(`mcp: { a: { url: "http://a.example", headers: { Authorization: Bearer ${key} } } }`),
    ],
    ["agents/a.yml", agent(`mcp: { a: { command: a, env: { GITHUB_TOKEN: ${key} } } }`)],
    ["agents/a.yml", agent(`mcp: { a: { command: a, args: [--api-key, ${key}] } }`)],
    ["skills/a/SKILL.md", `Use ${key}`],
  ])("is not written with a key in %s: %s", async (path, text) => {
    const p = project({
      ...files,
      "featuresmith.yml": 'backends: { a: { url: "http://a.example", apiKey: $SET } }',
      [path]: text,
    })
    const { status, stderr } = await p.cli(["codegen", "--embed"], {
      env: path.endsWith(".md") ? { SET: key } : {},
    })
    expect([
      status,
      stderr.includes("embedded-key"),
      stderr.includes(key),
      p.has("features.embed.ts"),
    ]).toEqual([1, true, false, false])
  })

  it("is written with placeholders and variables, and not with a built-in that needs the folders", async () => {
    const p = project({
      ...files,
      "featuresmith.yml": 'backends: { a: { url: "http://a.example/v1alpha1", apiKey: not-needed } }',
      "agents/a.yml": agent(
        'mcp: { a: { url: "http://a.example", headers: { Authorization: Bearer $TOKEN_2 } } }',
      ),
    })
    expect(await p.cli(["codegen", "--embed"])).toMatchObject({ status: 0 })
    p.write({ "agents/b.yml": agent("tools: [read-feature]") })
    expect(await p.cli(["codegen"])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("not-embeddable"),
    })
  })
})

it("knows its version without its package.json", async () => {
  expect(version).toBe((await import("../../package.json")).version)
})
