/** A value crosses each edge exactly, or fails there with its place named. */
import { Effect } from "effect"
import { Features } from "featuresmith"
import { describe, expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { steps } from "../support/durable.ts"
import { calls, toolResults } from "../support/model-server.ts"
import { js, project, python } from "../support/project.ts"
import { seeded } from "../support/random.ts"

const echoing = (body: any) => toolResults(body)[0] ?? body.messages[0].content

/** The source of a value, and its JSON; `undefined` for what has none. */
const leaves: Array<[source: string, json: string | undefined]> = [
  ["12345678901234567891n", "12345678901234567891"],
  ["2 ** 53 - 1", "9007199254740991"],
  ["-0", "-0"],
  ["6.022e23", "6.022e+23"],
  ["5e-324", "5e-324"],
  ["null", "null"],
  ["true", "true"],
  ['"a\\ud800é\\u0000"', '"a\\ud800é\\u0000"'],
  ["new Date(0)", '"1970-01-01T00:00:00.000Z"'],
  ['new URL("http://a.example/?q")', '"http://a.example/?q"'],
  ['new URLSearchParams("a=1&a=2")', '"a=1&a=2"'],
  ["/a+/gi", '"/a+/gi"'],
  ['new Map([["a", 1]])', '{"a":1}'],
  ["new Map([[1, 2]])", "[[1,2]]"],
  ["new Set([1, 2])", "[1,2]"],
  ["Buffer.from([255, 0])", '"/wA="'],
  ["Uint8Array.of(1).buffer", '"AQ=="'],
  ["new DataView(Uint8Array.of(1).buffer)", '"AQ=="'],
  ["Float64Array.of(0.1)", "[0.1]"],
  ["BigInt64Array.of(2n ** 62n)", "[4611686018427387904]"],
  ['new RangeError("no")', '{"name":"RangeError","message":"no"}'],
  ['Object("boxed")', '"boxed"'],
  ["Object.assign(Object.create(null), { a: 1 })", '{"a":1}'],
  ["new (class { a = 1 })()", '{"a":1}'],
  ...[
    "NaN",
    "-Infinity",
    "new Date(NaN)",
    "() => 1",
    "Symbol()",
    "new WeakMap()",
    "new WeakRef({})",
    "Promise.resolve()",
    "[1].values()",
    "new Headers({ a: 'b' })",
    "new Blob(['a'])",
    "new SharedArrayBuffer(1)",
    "new (class { #hidden = 1 })()",
    "((o) => (o.self = o))({})",
  ].map((source): [string, undefined] => [source, undefined]),
]

it("generated values have one form for a model, an argument, a template and --json, or none for any", async () => {
  const { pick, many } = seeded(14)
  const sound = leaves.filter(([, json]) => json !== undefined)
  const cases = leaves.map(([source, json]) => {
    const before = many(0, 2, () => pick(sound))
    const wrap = (column: 0 | 1, leaf: string) =>
      `{"list":[${[...before.map((each) => each[column]), `{"here":${leaf}}`].join()}]}`
    return { source: wrap(0, source), json: json && wrap(1, json), place: `"list[${before.length}].here` }
  })
  const { p } = await withModel(
    {
      "actions/make.js": js(
        `({ i }) => [${cases.map(({ source }) => `() => (${source})`).join()}][i]()`,
        "arguments: { i: { type: integer } }",
      ),
      "actions/argv.py": python("print('>' + sys.argv[1])"),
      "agents/tool.yml": agent("tools: [make]"),
      "agents/fill.yml": 'prompt: "{v}"\nvariables: { required: [v] }',
      "workflows/argv.yml": 'steps: [{ id: v, action: make }, { action: argv, with: ["{v}"] }]',
      "workflows/text.yml": 'steps: [{ id: v, action: make }]\nresult: ">{v}"',
    },
    (body) =>
      body.tools && !toolResults(body)[0] ? calls(["make", { i: body.messages[0].content }]) : echoing(body),
  )
  const said = (run: Effect.Effect<any, any, any>) =>
    Effect.match(run, {
      onSuccess: (value) => (value.text ?? value).replace(/^>/, ""),
      onFailure: ({ message }) => message,
    })
  const edges = (i: number) =>
    Effect.all([
      said(Features.run("tool", [String(i)])),
      said(Features.run("workflow/argv", { i })),
      said(Features.run("text", { i })),
      said(
        Effect.flatMap(Features.run("make", { i }), (v) => Features.run("fill", {}, { variables: { v } })),
      ),
      Effect.promise(() =>
        p
          .cli(["run", "make", String(i), "--json"])
          .then(({ stdout, stderr }) => stdout.replace(/\s/g, "") || stderr),
      ),
    ])
  const seen = await p.use(Effect.forEach(cases, (_, i) => edges(i), { concurrency: 2 }))
  for (const [i, { source, json, place }] of cases.entries())
    expect([source, seen[i]]).toEqual([source, Array(5).fill(json ?? expect.stringContaining(place))])
})

it("on its own a value is its text, and half a surrogate pair is no argument", async () => {
  const p = project({ "actions/say.yml": "args: [echo]" })
  expect(await p.run("say", [new Date(0), NaN, -0, 10n ** 20n])).toBe(
    "1970-01-01T00:00:00.000Z NaN -0 100000000000000000000",
  )
  expect((await p.fail("say", ["a", "b\udc00"])).message).toContain(
    "argument 2, character 2 is half a surrogate pair",
  )
})

it.each([
  ["{ type: string }", '{"id": 1.10}', '"1.10"'],
  ["{ type: string }", "[1.10]", '"1.10"'],
  ["{ type: string }", "1e3", '"1e3"'],
  ["{ type: number }", '{"id": 1.10}', "1.1"],
  ["{ type: array, items: { type: string } }", '{"id": [1.10, 2.0]}', '["1.10","2.0"]'],
])("a number in --input keeps its digits where text is wanted: %s, %s", async (schema, input, expected) => {
  const p = project({ "actions/t.js": js("({ id }) => JSON.stringify(id)", `arguments: { id: ${schema} }`) })
  expect((await p.cli(["run", "t", "--input", input])).stdout).toBe(`${expected}\n`)
})

describe("a number from a model", () => {
  const tool = (type: string) => ({
    "actions/t.js": js("({ id }) => `${typeof id} ${id}`", `arguments: { id: { type: ${type} } }`),
    "agents/a.yml": agent("tools: [t]"),
  })

  it.each([
    ["string", "1234567890123456789", "string 1234567890123456789"],
    ["string", "1.10", "string 1.10"],
    ["number", "1.10", "number 1.1"],
    ["integer", "2.0", "number 2"],
    ["integer", "1234567890123456789", expect.stringContaining('"id" is too long an integer')],
    ["number", '"1234567890123456789"', expect.stringContaining("[Error]")],
    ["number", "1e400", expect.stringContaining("[Error]")],
  ])("for a %s, %s", async (type, digits, expected) => {
    const { p } = await withModel(
      tool(type),
      (body) => toolResults(body)[0] ?? calls(["t", `{"id": ${digits}}`]),
    )
    expect((await p.run("a", ["go"])).text).toEqual(expected)
  })

  it("goes back to it with the same digits, also where the server sent an object", async () => {
    const chunk =
      '{"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"t","arguments":{"id":1234567890123456789}}}]},"finish_reason":"tool_calls"}]}'
    const { p, requests } = await withModel(
      tool("string"),
      (body) => toolResults(body)[0] ?? [chunk, "[DONE]"],
    )
    expect((await p.run("a", ["go"])).text).toBe("string 1234567890123456789")
    expect(requests[1].messages[1].tool_calls[0].function.arguments).toBe('{"id":1234567890123456789}')
  })
})

describe("what Python prints", () => {
  const printing = (text: string, header?: string) =>
    project({
      "actions/s.py": python(`print(${JSON.stringify(text)})`, header),
      ...steps("alarm"),
      "workflows/w.yml": 'steps: [{ id: s, action: s }, { action: alarm, with: [], if: "{s.alert}" }]',
      "workflows/each.yml": 'steps: [{ id: s, action: s }, { action: alarm, each: "{s.alerts}" }]',
    })

  it("is its value, with special floats and long integers", async () => {
    const p = printing(
      '{"alert": true, "a": NaN, "b": 6.022e23, "c": -Infinity, "d": 1234567890123456789, "e": "NaN"}',
    )
    expect(await p.run("s")).toEqual({
      alert: true,
      a: NaN,
      b: 6.022e23,
      c: -Infinity,
      d: 1234567890123456789n,
      e: "NaN",
    })
    expect(await p.run("w")).toBe("alarm")
  })

  it("has no fields when a log line comes first", async () => {
    const p = printing('connecting\n{"alert": true}')
    for (const name of ["w", "each"])
      expect((await p.fail(name)).message).toMatch(/\{s\.alerts?\} asks for the field.*stderr/s)
  })

  it("is exact or refused under an output", async () => {
    const under = (type: string, value: string) =>
      printing(`{"id": ${value}}`, `output: { properties: { id: { type: ${type} } } }`)
    expect(await under("string", "1234567890123456789").run("s")).toEqual({ id: "1234567890123456789" })
    expect(await under("string", "null").run("s")).toEqual({})
    for (const value of ["1234567890123456789", "NaN"])
      expect((await under("number", value).fail("s")).message).toContain('"id" is')
  })
})

it("what a script makes of an agent's reply is its own value", async () => {
  const { p } = await withModel({
    "agents/a.yml": agent(),
    "actions/score.js": js("([reply]) => ({ ...reply, score: 1 })"),
    "workflows/w.yml":
      'steps: [{ id: r, agent: a }, { id: s, action: score, with: ["{r}"] }]\nresult: ["{s.score}", "as text: {s}"]',
  })
  expect(await p.run("w", ["go"])).toEqual([1, expect.stringContaining('"score":1')])
})

it("a variable is checked wherever it comes from", async () => {
  const { p, requests } = await withModel({
    "agents/a.yml":
      'prompt: "{tone} {n}"\nvariables: { optional: { tone: { enum: [kind] }, n: { type: integer, maximum: 3 } } }',
    "actions/set.js": js("(_, { variables }) => { variables.n = 9 }"),
    "workflows/w.yml": "steps: [{ action: set }, { agent: a, with: {} }]",
  })
  expect((await p.fail("a", {}, { variables: { tone: "bogus" } })).message).toContain(
    '"tone": expected "kind", got "bogus"',
  )
  expect((await p.fail("w")).message).toContain('"n": expected maximum 3')
  expect([
    (await p.cli(["run", "a", "--var", "n=2", "--var", "tone=kind"], { stdin: "" })).status,
    requests.map(echoing),
  ]).toEqual([0, ["kind 2"]])
})

it("images that a step attaches go to the next agent alone, and a caller's to all", async () => {
  const { p, requests } = await withModel({
    "a.png": "x",
    "agents/a.yml": agent(),
    ...steps("between"),
    "workflows/two.yml": "steps: [{ action: between }, { agent: a }, { agent: a }]",
    "workflows/w.yml": "steps: [{ adaptater: imgs2base64 }, { workflow: two }, { agent: a }]",
  })
  await p.run("w", [p.path("a.png"), "look"])
  await p.run("two", [], { params: { images: ["AAAA"] } })
  expect(requests.map((body) => JSON.stringify(body).includes("image_url"))).toEqual([
    true,
    false,
    false,
    true,
    true,
  ])
})
