import { readdirSync, statSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { js, project, python } from "../support/project.ts"
import { awkward, seeded } from "../support/random.ts"

const esm = { "package.json": '{ "type": "module" }' }

const typed = {
  ...esm,
  "actions/echo.yml":
    "tool: { description: Says it, arguments: { text: { required: true }, times: { type: integer, default: 1 } } }\ncmd: echo",
  "actions/list.py": python("print(1)", "output: { items: { type: string } }"),
  "actions/plain.js": js("() => 1"),
  "actions/sum.ts":
    'export const action = async (args: ReadonlyArray<number>) => ({ total: args.length, parts: ["a"] })',
  "actions/composed.ts": `
    import { Data, Effect } from "effect"
    import { actions } from "../../features.gen.ts"
    export class TooLoud extends Data.TaggedError("TooLoud") {}
    export const action = Effect.fn(function* ([text]: [string]) {
      const said = yield* actions.echo({ text })
      return said.endsWith("! 1") ? yield* new TooLoud() : said.length
    })`,
  "actions/needy.ts":
    'import { FileSystem } from "effect"\nexport const action = () => FileSystem.FileSystem.use((fs) => fs.exists("x"))',
  "agents/reviewer.yml": `
    prompt: "{prompt} {language} {tone}"
    variables: { required: [language], optional: { tone: { type: [kind, blunt] } } }
    output: { properties: { verdict: { enum: [ship, fix], required: true } } }`,
  "agents/grammar.yml":
    "prompt: \"{prompt}\"\ninferParams: { tsGrammar: \"interface Grammar { n: number; tags?: Tag[] }; type Tag = 'a' | 'b'\" }",
  "workflows/inner.yml": 'steps:\n  - { action: echo, with: { text: "{input.word}" } }',
  "workflows/outer.yml": `
    tool: { arguments: { go: { type: boolean } } }
    steps:
      - { id: files, action: list }
      - { id: sum, action: sum }
      - parallel:
          - { id: said, workflow: inner, if: "{input.go}", with: { word: hi }, timeout: 1s }
          - { id: reviews, agent: reviewer, each: "{files}", with: { prompt: "{item}", language: ts } }
    result: { said: "{said}", reviews: "{reviews}", total: "{sum.total}" }`,
  "workflows/shell-only.yml": "steps: [{ action: echo }]",
  "skills/notes/SKILL.md": "Body",
}

describe("generated bindings", () => {
  it("have exact input, result and error types", async () => {
    const p = project({
      ...typed,
      "types.ts": `
        import { Effect } from "effect"
        import type * as F from "featuresmith"
        import { double, reply } from "featuresmith/testing"
        import { expectTypeOf } from "vitest"
        import { actions, agents, skills, workflows } from "./features.gen.ts"
        import type { TooLoud } from "./features/actions/composed.ts"

        type Fn = (...args: never) => Effect.Effect<unknown, unknown, unknown>
        type Result<B extends Fn> = Effect.Success<ReturnType<B>>
        type Own<B extends Fn> = Exclude<Effect.Error<ReturnType<B>>, F.CallError>

        // @ts-expect-error a wrong name
        actions.ecko({ text: "x" })
        // @ts-expect-error a missing argument
        actions.echo({})
        // @ts-expect-error no input at all
        actions.echo()
        // @ts-expect-error a mistyped argument
        actions.echo({ text: 1 })
        // @ts-expect-error an unknown argument
        actions.echo({ text: "x", tmes: 2 })
        // @ts-expect-error a missing variable
        agents.reviewer({ prompt: "x" })
        // @ts-expect-error a value outside a variable's list
        agents.reviewer({ prompt: "x", language: "ts", tone: "rude" })
        // @ts-expect-error an error that a shell action cannot raise
        actions.echo({ text: "x" }).pipe(Effect.catchTag("PythonError", () => Effect.void))
        // @ts-expect-error a reason that no step can raise
        workflows["shell-only"](["x"]).pipe(Effect.catchReason("StepError", "HttpError", () => Effect.void))
        // @ts-expect-error an input that is inferred from a step
        workflows.inner({ word: 1 })
        // @ts-expect-error a service that the layer does not give
        actions.needy() satisfies Effect.Effect<unknown, unknown, F.Features>
        // @ts-expect-error a double's result
        double(actions.echo, () => 1)
        // @ts-expect-error a double's typed output
        double(agents.reviewer, () => reply({ output: { verdict: "maybe" } }))

        double(agents.reviewer, ({ language }) => reply({ output: { verdict: language === "ts" ? "ship" : "fix" } }))
        actions.plain()
        actions.plain([1, "a"], { signal: new AbortController(), variables: { a: 1 } })
        workflows["shell-only"]({ text: "x" }).pipe(Effect.catchReason("StepError", "ShellError", ({ exitCode }) => Effect.succeed(exitCode)))

        expectTypeOf<Result<typeof actions.echo>>().toEqualTypeOf<string>()
        expectTypeOf<Own<typeof actions.echo>>().toEqualTypeOf<F.ShellError>()
        expectTypeOf<Result<typeof actions.plain>>().toEqualTypeOf<unknown>()
        expectTypeOf<Result<typeof actions.list>>().toEqualTypeOf<ReadonlyArray<string>>()
        expectTypeOf<Own<typeof actions.list>>().toEqualTypeOf<F.PythonError | F.InvalidOutput>()
        expectTypeOf<Result<typeof actions.sum>>().toEqualTypeOf<{ total: number; parts: string[] }>()
        expectTypeOf<Own<typeof actions.sum>>().toEqualTypeOf<F.JsError>()
        expectTypeOf<Result<typeof actions.composed>>().toEqualTypeOf<number>()
        expectTypeOf<Own<typeof actions.composed>>().toEqualTypeOf<F.JsError | F.ShellError | TooLoud>()
        expectTypeOf<Result<typeof agents.reviewer>["output"]["verdict"]>().toEqualTypeOf<"ship" | "fix">()
        expectTypeOf<Own<typeof agents.reviewer>>().toEqualTypeOf<F.HttpError | F.ContextOverflow | F.IncompleteReply | F.InvalidOutput>()
        expectTypeOf<Result<typeof agents.grammar>["output"]["tags"]>().toEqualTypeOf<ReadonlyArray<"a" | "b"> | undefined>()
        expectTypeOf<Result<typeof skills.notes>>().toEqualTypeOf<string>()
        expectTypeOf<Result<typeof workflows.inner>>().toEqualTypeOf<string>()

        type Outer = Result<typeof workflows.outer>
        expectTypeOf<Outer["said"]>().toEqualTypeOf<string | undefined>()
        expectTypeOf<Outer["total"]>().toEqualTypeOf<number>()
        expectTypeOf<Outer["reviews"][number]["output"]["verdict"]>().toEqualTypeOf<"ship" | "fix">()
        type Reason = Own<typeof workflows.outer>["reason"]
        expectTypeOf<Reason["_tag"]>().toEqualTypeOf<
          "InvalidInput" | "LimitExceeded" | "PythonError" | "JsError" | "HttpError" | "ContextOverflow" | "IncompleteReply" | "InvalidOutput" | "TimedOut" | "StepError"
        >()
        expectTypeOf<Extract<Reason, { _tag: "StepError" }>["reason"]>().toEqualTypeOf<F.InvalidInput | F.LimitExceeded | F.ShellError>()`,
    }).link()
    expect(await p.cli(["codegen"])).toMatchObject({ status: 0 })
    expect(await p.typeErrors()).toBe("")
    expect(p.read("features.gen.ts")).not.toMatch(new RegExp(`\\bany\\b|${p.dir}`))
    expect(p.read("features.gen.ts")).toContain("/** Says it */")
  })

  it("run a workflow written in TypeScript, with its own error, from the CLI and as a step", async () => {
    const p = project({ ...typed, "workflows/via.yml": "steps: [{ action: composed }]" })
    await p.cli(["codegen"])
    expect((await p.cli(["run", "composed", "abc"])).stdout).toBe("5\n")
    expect(await p.fail("via", ["abc!"])).toMatchObject({ _tag: "StepError", reason: { _tag: "TooLoud" } })
    await expect(p.run("needy")).rejects.toThrow("FileSystem")
  })

  it("compile and run whatever names and descriptions hold", async () => {
    const { text } = seeded(1)
    const safe = awkward.filter((piece) => !piece.includes("/"))
    const names = [
      ...new Set([
        "delete",
        "__proto__",
        "constructor",
        "a.b",
        "1",
        "new",
        "feature",
        ...Array.from({ length: 60 }, () => `n${text(safe, 4)}n`),
      ]),
    ]
    const files = names.flatMap((name) => {
      const [description, key, value] = [text([...awkward, "\n", "\r"]), `k${text(awkward)}`, text(awkward)]
      const tool = { description, arguments: { [key]: { description, enum: [value] } } }
      return [
        [`actions/${name}.yml`, JSON.stringify({ tool, args: ["printf", "%s", name] })],
        ...(/[\\#?%]/.test(name) ? [] : [[`adaptaters/${name}.ts`, "export const action = () => 1"]]),
      ]
    })
    const p = project({
      ...esm,
      ...Object.fromEntries(files),
      "main.ts": `
        import { Effect } from "effect"
        import { Features } from "featuresmith"
        import { actions } from "./features.gen.ts"
        const names = ${JSON.stringify(names)} as const
        const all = Effect.forEach(names, (name) => actions[name]())
        console.log(JSON.stringify(await Effect.runPromise(Effect.provide(all, Features.layer()))))`,
    }).link()
    expect(await p.cli(["codegen"])).toMatchObject({ status: 0 })
    expect(await p.typeErrors()).toBe("")
    expect(JSON.parse((await p.node(["main.ts"])).stdout)).toEqual(names)
  })

  it("are the same in any folder and locale, and are written only on a change", async () => {
    const files = Object.entries({
      ...typed,
      "actions/Zebra.yml": "cmd: echo",
      "actions/ärger.yml": "cmd: echo",
      "actions/_x.yml": "cmd: echo",
    })
    const [one, two] = [project(Object.fromEntries(files)), project(Object.fromEntries(files.toReversed()))]
    await Promise.all([
      one.cli(["codegen"], { env: { LC_ALL: "C" } }),
      two.cli(["codegen"], { env: { LC_ALL: "sv_SE.UTF-8" } }),
    ])
    expect(one.read("features.gen.ts")).toBe(two.read("features.gen.ts"))
    const { ino } = statSync(one.path("features.gen.ts"))
    expect((await one.cli(["codegen"])).stderr).toContain("up to date")
    expect(statSync(one.path("features.gen.ts")).ino).toBe(ino)
    expect(readdirSync(one.dir).filter((name) => name.endsWith(".tmp"))).toEqual([])
  })

  it("drop a removed feature, which --check notices without writing", async () => {
    const p = project({ "actions/a.yml": "cmd: echo", "actions/gone.yml": "cmd: echo" })
    await p.cli(["codegen"])
    p.remove("features/actions/gone.yml")
    expect(await p.cli(["codegen", "--check"])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("out of date"),
    })
    expect(p.read("features.gen.ts")).toContain("gone")
    await p.cli(["codegen"])
    expect(p.read("features.gen.ts")).not.toContain("gone")
  })

  it("bind the usable features when others have errors, as .mts in a CommonJS project", async () => {
    const p = project({
      "package.json": '{ "type": "commonjs" }',
      "actions/fine.yml": "cmd: echo",
      "actions/broken.yml": "cmd: [",
    })
    expect(await p.cli(["codegen"])).toMatchObject({
      status: 1,
      stdout: "",
      stderr: expect.stringContaining("yaml-syntax"),
    })
    expect(p.read("features.gen.mts")).toContain("fine")
    expect(p.read("features.gen.mts")).not.toContain("broken")
  })

  it("never replace a file that somebody wrote", async () => {
    const p = project({ "actions/a.yml": "cmd: echo", "index.ts": "// mine" })
    expect((await p.cli(["codegen", "--out", "index.ts"])).status).toBe(1)
    expect(p.read("index.ts")).toBe("// mine")
  })

  it("fail with StaleBinding once the signature changes, and not before", async () => {
    const p = project({
      ...esm,
      "actions/a.js": js("() => 'first'", "arguments: { x: {} }"),
      "main.ts": `
        import { Effect } from "effect"
        import { Features } from "featuresmith"
        import { actions } from "./features.gen.ts"
        const outcome = Effect.catch(actions.a({ x: "" }), (error) => Effect.succeed(error._tag))
        console.log(await Effect.runPromise(Effect.provide(outcome, Features.layer())))`,
    }).link()
    await p.cli(["codegen"])
    p.write({
      "actions/a.js": js("() => 'second'", "description: New words\narguments: { x: { description: New } }"),
    })
    expect((await p.node(["main.ts"])).stdout).toBe("second\n")
    p.write({ "actions/a.js": js("() => 'third'", "arguments: { x: { type: number } }") })
    expect((await p.node(["main.ts"])).stdout).toBe("StaleBinding\n")
  })
})

it("takes the built-ins' types from the package, unless the project replaces one", async () => {
  const p = project({
    ...esm,
    "actions/notify-user.js": js(
      "({ level }) => level",
      "arguments: { level: { type: integer, required: true } }",
    ),
    "main.ts": `
      import { Effect } from "effect"
      import { Features } from "featuresmith"
      import { actions, adaptaters } from "./features.gen.ts"
      // @ts-expect-error It needs a name
      actions["load-skill"]({})
      const both = Effect.all([actions["notify-user"]({ level: 2 }), adaptaters.prequery(["a", "b"])])
      console.log(JSON.stringify(await both.pipe(Effect.provide(Features.layer()), Effect.runPromise)))`,
  }).link()
  await p.cli(["codegen"])
  expect(p.read("features.gen.ts")).not.toMatch(/load-skill|prequery/)
  expect([await p.typeErrors(), (await p.node(["main.ts"])).stdout]).toEqual(["", '[2,{"prompt":"a b"}]\n'])
})
