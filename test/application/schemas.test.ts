/** Inputs and outputs that are declared in code, with Effect Schema and with Zod. */
import { Client } from "@modelcontextprotocol/client"
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio"
import { Effect } from "effect"
import { Features } from "featuresmith"
import { describe, expect, it, onTestFinished } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { durable } from "../support/durable.ts"
import { calls, toolResults } from "../support/model-server.ts"
import { bin, js, project, python } from "../support/project.ts"

const libraries = {
  Effect: `
    import { Effect, Schema } from "effect"
    export const Query = Schema.Struct({
      at: Schema.Date.annotate({ description: "When" }),
      days: Schema.Number.check(Schema.makeFilter((n) => n !== 13 || "is unlucky")),
      nonce: Schema.String.pipe(Schema.withDecodingDefaultKey(Effect.sync(() => crypto.randomUUID()))),
    })
    export class Slot extends Schema.Class<Slot>("Slot")({ at: Schema.Date, nonce: Schema.String, note: Schema.optional(Schema.String) }) {}
    export const slot = (at: Date, nonce: string) => Object.assign(new Slot({ at, nonce, note: undefined }), { secret: 1 })`,
  Zod: `
    import { z } from "zod"
    const date = z.string().transform((text) => new Date(text)).refine(async (at) => !Number.isNaN(+at), "is no date")
    export const Query = z.object({
      at: z.string().describe("When").transform((text) => new Date(text)),
      days: z.number().refine((n) => n !== 13, "is unlucky"),
      nonce: z.string().default(() => crypto.randomUUID()),
    })
    export const Slot = z.object({ at: date, nonce: z.string(), note: z.string().optional() })
    export const slot = (at: Date, nonce: string) => ({ at: at.toISOString(), nonce, secret: 1 })`,
}

const [day1, day3] = ["2030-01-01T00:00:00.000Z", "2030-01-03T00:00:00.000Z"]

describe.each(Object.entries(libraries))("%s", (_, schemas) => {
  const files = {
    "src/schemas.ts": schemas,
    "actions/later.ts": `
      import { appendFileSync } from "node:fs"
      import { Query, Slot, slot } from "../../src/schemas"
      appendFileSync("$DIR/loads", "x\\n")
      export const description = ["Moves", "a date"].join(" ")
      export const input = Query
      export const output = Slot
      export const action = ({ at, days, nonce }: any) => {
        appendFileSync("$DIR/log", "later\\n")
        return days < 0 ? { at: 1 } : slot(new Date(at.getTime() + days * 86_400_000), nonce)
      }`,
    "workflows/twice.yml": `
      tool: {}
      output: ../../src/schemas.ts#Slot
      steps:
        - { id: first, action: later, with: { at: "{input.from}", days: "{input.step}" } }
        - { action: later, approve: true, with: { at: "{first.at}", days: "{input.step}", nonce: n } }`,
  }

  it("is not loaded by discovery", async () => {
    const p = project(files).link()
    for (const args of [["check"], ["codegen"], ["list"], ["show", "later"], ["graph", "twice"]])
      expect(await p.cli(args)).toMatchObject({ status: 0 })
    expect(p.has("loads")).toBe(false)
  })

  it("decodes for the function and for the caller, and fills in its own defaults", async () => {
    const p = project(files).link()
    const [one, two] = await Promise.all([1, 2].map(() => p.run("later", { at: day1, days: 2 })))
    expect(one.at).toEqual(new Date(day3))
    expect(one.nonce).not.toBe(two.nonce)
    expect(await p.fail("later", { at: day1, days: 13 })).toMatchObject({
      _tag: "InvalidInput",
      message: expect.stringContaining('"days": is unlucky'),
    })
    expect((await p.fail("later", { at: day1, days: "many" })).message).toMatch(/"days".*number/)
    expect((await p.fail("later", { at: day1, dayz: 1 })).message).toContain('no argument "dayz"')
    expect(await p.fail("later", { at: day1, days: -1 })).toMatchObject({ _tag: "InvalidOutput" })
  })

  it("is encoded on the command line, which takes its fields as flags", async () => {
    const p = project(files).link()
    expect((await p.cli(["run", "later", "--help"])).stdout).toMatch(/Moves a date.*--at.*When/s)
    expect(await p.json(["run", "later", day1, "--days", "2", "--nonce", "1.10"])).toEqual({
      at: day3,
      nonce: "1.10",
    })
    expect(await p.json(["run", "twice", "--from", day1, "--step", "1", "--yes"])).toEqual({
      at: day3,
      nonce: "n",
    })
  })

  it("is shown to a model, whose slips are mended and who sees no field that it strips", async () => {
    const { p, requests } = await withModel({ ...files, "agents/a.yml": agent("tools: [later]") }, [
      calls(["later", { at: day1, days: 13 }], ["later", { at: day1, days: "2", nonce: "n" }]),
      "done",
    ])
    await p.link().run("a", "go")
    expect(requests[0].tools[0].function).toMatchObject({
      description: "Moves a date",
      parameters: {
        properties: { at: { description: "When" }, days: { type: "number" } },
        required: ["at", "days"],
      },
    })
    const [refused, moved] = toolResults(requests[1])
    expect([refused, JSON.parse(moved!)]).toEqual([
      expect.stringContaining("is unlucky"),
      { at: day3, nonce: "n" },
    ])
  })

  it("is served over MCP", async () => {
    const p = project(files).link()
    const client = new Client({ name: "test", version: "1" })
    onTestFinished(() => client.close())
    await client.connect(
      new StdioClientTransport({
        command: process.execPath,
        args: [bin, "mcp"],
        cwd: p.dir,
        stderr: "ignore",
      }),
    )
    expect((await client.listTools()).tools).toMatchObject([
      {
        name: "twice",
        inputSchema: { properties: { step: { type: "number" } }, required: ["from", "step"] },
      },
      { name: "later", outputSchema: { required: ["at", "nonce"] } },
    ])
    const { structuredContent } = await client.callTool({
      name: "later",
      arguments: { at: day1, days: 2, nonce: "n" },
    })
    expect(structuredContent).toEqual({ at: day3, nonce: "n" })
  })

  it("is recorded without what it strips, and decoded after a resume", async () => {
    const p = project(files).link()
    const run = Features.run("twice", { from: day1, step: 1 })
    expect(await durable(p, run)).toMatchObject({ _tag: "RunSuspended" })
    await p.cli(["runs", "approve", "r"])
    const results = [await durable(p, run), await durable(p, run)]
    expect(results.map(({ at }) => at)).toEqual([new Date(day3), new Date(day3)])
    expect(p.lines("log")).toEqual(["later", "later"])
    expect(JSON.stringify(p.sql("SELECT value FROM entry", "runs.db"))).not.toMatch(/lost|secret/)
  })

  it("is an agent's output, which is asked for again until it decodes", async () => {
    const { p, requests } = await withModel(
      { ...files, "agents/a.yml": agent("output: ../../src/schemas.ts#Slot") },
      ['{"at": "soon", "nonce": "n"}', `{"at": "${day1}", "nonce": "n"}`],
    )
    expect((await p.link().run("a", "go")).output.at).toEqual(new Date(day1))
    expect(requests[0].response_format.json_schema.schema).toMatchObject({
      type: "object",
      properties: { at: { type: "string" }, nonce: { type: "string" } },
    })
    expect(requests[1].messages.at(-1).content).toContain('"at"')
    expect((await p.json(["run", "a", "go"])).output).toEqual({ at: day1, nonce: "n" })
  })

  it("is the output of a Python script", async () => {
    const body = `print(json.dumps({"at": "${day1}", "nonce": "n", "secret": 1}))`
    const p = project({ ...files, "actions/py.py": python(body, "output: ../../src/schemas.ts#Slot") }).link()
    expect([(await p.run("py")).at, await p.json(["run", "py"])]).toEqual([
      new Date(day1),
      { at: day1, nonce: "n" },
    ])
  })
})

const coded = (input: string, imports = 'import { Schema } from "effect"\nimport { z } from "zod"') =>
  `${imports}\nexport const input = ${input}\nexport const action = (given: unknown) => given`

it("leaves the judgement to the schema where JSON Schema would differ", async () => {
  const p = project({
    "actions/loose.ts": coded(
      "z.object({ code: z.string().regex(/^[a-z]+\\-$/i), name: z.string().trim().max(2) })",
    ),
    "actions/dated.ts": coded("Schema.Struct({ at: Schema.Date, big: Schema.BigInt })"),
    "actions/none.ts": coded("Schema.Struct({})"),
    "actions/tree.ts": coded(
      "z.object({ name: z.string(), get children() { return z.array(input).optional() } })",
    ),
  }).link()
  expect(await p.run("loose", { code: "ABC-", name: " ab " })).toEqual({ code: "ABC-", name: "ab" })
  const dated = { at: new Date(day1), big: 2n ** 70n }
  expect([await p.run("dated", dated), await p.run("dated", { at: day1, big: String(dated.big) })]).toEqual([
    dated,
    dated,
  ])
  expect(await p.run("none")).toEqual({})
  const tree = { name: "a", children: [{ name: "b", children: [] }] }
  expect(await p.run("tree", tree)).toEqual(tree)
  expect((await p.fail("tree", { name: "a", children: [{}] })).message).toContain("children[0].name")
})

it("refuses a schema that cannot serve, before any step runs", async () => {
  const p = project({
    "actions/first.js": js('() => fs.writeFileSync("$DIR/ran", "")'),
    "actions/text.ts": coded("Schema.String"),
    "actions/odd.ts": coded("new Map()"),
    "actions/bare.ts": coded(
      '{ "~standard": { version: 1, vendor: "own", validate: (value: unknown) => ({ value }) } }',
    ),
    "workflows/w.yml": "steps: [{ action: first }, { action: text }]",
    "agents/a.yml": agent("tools: [odd]"),
  }).link()
  expect(await p.fail("w")).toMatchObject({
    _tag: "FeatureNotFound",
    message: expect.stringMatching(/text\.ts.*one object with named fields/),
  })
  expect(p.has("ran")).toBe(false)
  expect((await p.fail("a", "go")).message).toContain("neither an Effect Schema nor a Standard Schema")
  expect((await p.fail("bare")).message).toContain("cannot give its JSON Schema")
})

it("reports what discovery can tell of one", async () => {
  const p = project({
    "features/schemas.ts": 'import "./gone"\nexport const Triage = 1',
    "agents/a.yml": agent("output: ../schemas.ts#Triag"),
    "agents/b.yml": agent("output: ../absent.ts#Triage"),
    "agents/c.yml": agent("output: string"),
    "actions/both.ts": `/*\n# tool\narguments: { a: {} }\n*/\n${coded("Schema.Struct({})", 'import { Schema } from "effect"')}`,
    "actions/plain.js": 'export const output = "./out"\nexport const action = () => output',
  })
  expect(await p.problems()).toEqual([
    "error bad-header actions/both.ts:6:8",
    "error missing-export agents/a.yml:2:1",
    "error unresolved-import agents/b.yml:2:1",
    "error invalid-value agents/c.yml:2:1",
    "error unresolved-import schemas.ts:1:8",
  ])
  expect(await p.run("plain")).toBe("./out")
})

it("holds a double to the schema, and needs none of the action's services", async () => {
  const p = project({
    "package.json": '{ "type": "module" }',
    "src/schemas.ts": libraries.Effect,
    "actions/find.ts": `
      import { FileSystem } from "effect"
      export { Slot as output } from "../../src/schemas.ts"
      export const action = () => FileSystem.FileSystem.useSync((): never => { throw new Error("real") })`,
    "agents/a.yml": agent("output: ../../src/schemas.ts#Slot"),
    "workflows/w.yml":
      'steps: [{ id: f, action: find }, { id: a, agent: a, with: { prompt: "{f.at}" } }]\nresult: ["{f.at}", "{a.output.at}"]',
    "main.ts": `
      import { Effect } from "effect"
      import { double, reply, testLayer } from "featuresmith/testing"
      import { actions, agents, workflows } from "./features.gen.ts"
      import { Slot } from "./src/schemas.ts"
      const slot = new Slot({ at: new Date(0), nonce: "" })
      const doubles = [double(actions.find, () => slot), double(agents.a, () => reply({ output: slot }))]
      const all = Effect.all([workflows.w(), actions.find()])
      const [carried, found] = await all.pipe(Effect.provide(testLayer({ doubles })), Effect.runPromise)
      console.log(...carried, found instanceof Slot)`,
  }).link()
  await p.cli(["codegen"])
  expect([await p.typeErrors(), (await p.node(["main.ts"])).stdout]).toEqual([
    "",
    `${new Date(0).toISOString()} ${new Date(0).toISOString()} true\n`,
  ])
})

it("names a finished step whose schema's file has changed", async () => {
  const p = project({
    "src/s.ts": libraries.Effect,
    "actions/a.py": python(`print('{"at": "${day1}", "nonce": ""}')`, "output: ../../src/s.ts#Slot"),
  })
  await p.use(Effect.asVoid(Features.durable("r")(Features.run("a"))))
  p.write({ "src/s.ts": `${libraries.Effect}\n// edited` })
  expect((await p.json(["runs", "show", "r"])).changed).toHaveLength(1)
})

it("parses a result once, for steps, callers and resumes alike", async () => {
  const output = `z.preprocess((raw: any) => ({ ...raw, mail: raw.address }), z.object({
    id: z.string().default(() => crypto.randomUUID()), ok: z.stringbool(), mail: z.string(), pw: z.string(), n: z.number().catch(1),
  }).transform(({ pw, ...others }) => others))`
  const { p } = await withModel(
    {
      "src/s.ts": `import { z } from "zod"\nexport const output = ${output}\nexport class Box { constructor(readonly n: number) {}\n twice() { return 2 * this.n } }\nexport const boxed = z.number().transform((n) => new Box(n))`,
      "actions/draft.ts":
        'export { output } from "../../src/s.ts"\nexport const action = () => ({ ok: "no", address: "a", pw: "secret", n: "lots" })',
      "actions/box.ts": 'export { boxed as output } from "../../src/s.ts"\nexport const action = () => 2',
      "actions/star.ts": 'export * from "../../src/s.ts"\nexport const action = () => ({ pw: "secret" })',
      "agents/a.yml": agent("output: ../../src/s.ts#output"),
      "workflows/w.yml":
        'steps: [{ id: d, action: draft }, { id: a, agent: a, with: { prompt: go } }]\nresult: ["{d}", "{a.output}"]',
    },
    ['{"ok": "no", "mail": "", "address": "a", "pw": "secret", "n": "lots"}'],
  )
  const parsed = { id: expect.any(String), ok: false, mail: "a", n: 1 }
  expect(await p.link().json(["run", "w"])).toEqual([parsed, parsed])
  const all = Effect.all([Features.run("draft"), Effect.map(Features.run("box"), (box: any) => box.twice())])
  const first = await durable(p, all)
  expect([first, await durable(p, all)]).toEqual([[parsed, 4], first])
  expect((await p.fail("star")).message).toContain("export it by name")
})
