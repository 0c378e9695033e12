/** JSON Schema as Zod, Pydantic and MCP servers write it. */
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { calls, toolResults } from "../support/model-server.ts"
import { js, project, repository } from "../support/project.ts"

const node = {
  type: "object",
  properties: { name: { type: "string" }, children: { type: "array", items: { $ref: "#/$defs/Node" } } },
  required: ["name"],
}
const base = { $defs: { Base: { properties: { id: { type: "integer" } }, required: ["id"] } } }

const cases: Array<[what: string, schema: object, good: unknown, bad: unknown, said: string]> = [
  [
    "Pydantic's time",
    { type: "string", format: "date-time" },
    "2020-01-01T01:02:03",
    "2020-13-01T01:02:03",
    "format date-time",
  ],
  ["its duration", { type: "string", format: "duration" }, "PT1.5S", "PT", "format duration"],
  [
    "a URL as people write it",
    { type: "string", format: "uri" },
    "https://a.example/Köln?a[]=1",
    "a b",
    "format uri",
  ],
  ["a format", { type: "string", format: "email" }, "a@b.example", "x", "expected format email"],
  [
    "another",
    { type: "string", format: "date-time" },
    "2020-01-01T00:00:00Z",
    "yesterday",
    "format date-time",
  ],
  [
    "$ref beside properties",
    { ...base, $ref: "#/$defs/Base", properties: { n: { type: "number" } } },
    { id: 1, n: 2 },
    { id: "x", n: 2 },
    'id": expected integer',
  ],
  [
    "recursion",
    { $defs: { Node: node }, $ref: "#/$defs/Node" },
    { name: "a", children: [{ name: "b" }] },
    { name: "a", children: [{ name: "b", children: [{}] }] },
    'children[0].children[0].name" is missing',
  ],
  ["recursion to the root", { type: "array", items: { $ref: "#" } }, [[[]]], [[null]], "[0][0]"],
  [
    "propertyNames",
    { type: "object", propertyNames: { maxLength: 2 } },
    { ab: 1 },
    { abc: 1 },
    "maxLength 2",
  ],
  [
    "prefixItems",
    { type: "array", prefixItems: [{ type: "null" }], items: false },
    [null],
    [null, 1],
    '[1]" is not allowed',
  ],
  [
    "draft 7's tuple",
    { type: "array", items: [{ type: "null" }], additionalItems: false },
    [null],
    [null, 1],
    '[1]" is not allowed',
  ],
  [
    "a needless escape",
    { type: "string", pattern: String.raw`^\d{3}\-\d{4}$` },
    "555-1234",
    "5551234",
    "expected pattern",
  ],
  [
    "Python's pattern",
    { type: "string", pattern: String.raw`\A(?P<word>[\w-.]+)\Z` },
    "a-b.c",
    "a b",
    "expected pattern",
  ],
  [
    "a condition",
    { type: "object", if: { required: ["a"] }, ...JSON.parse('{"then": {"required": ["b"]}}') },
    { c: 1 },
    { a: 1 },
    'b" is missing',
  ],
  ["nullable", { type: "integer", nullable: true }, null, {}, "expected integer | null"],
  ["draft 4's bound", { type: "number", minimum: 0, exclusiveMinimum: true }, 1, 0, "exclusiveMinimum 0"],
  [
    "uniqueItems",
    { type: "array", uniqueItems: true },
    Array.from({ length: 50_000 }, (_, i) => i),
    [
      { a: 1, b: 2 },
      { b: 2, a: 1 },
    ],
    "an item twice",
  ],
  [
    "a pattern that backtracks",
    { type: "string", pattern: String.raw`^(\w+\s?)*$` },
    "two words",
    `${"a".repeat(46)}!`,
    "took more than",
  ],
  [
    "one for keys",
    { type: "object", patternProperties: { "^(a+)+$": {} } },
    { aa: 1 },
    { [`${"a".repeat(60)}!`]: 1 },
    "took more than",
  ],
]

it.each(cases)("an argument and an output are held to %s", async (_, schema, good, bad, said) => {
  const p = project({
    "actions/in.js": js("({ v }) => v", `arguments: { v: ${JSON.stringify(schema)} }`),
    "actions/out.js": js("([v]) => v", `output: ${JSON.stringify(schema)}`),
  })
  expect([await p.problems(), await p.run("in", { v: good }), await p.run("out", [good])]).toEqual([
    [],
    good,
    good,
  ])
  for (const { message } of [await p.fail("in", { v: bad }), await p.fail("out", [bad])])
    expect(message).toContain(said)
})

it("defaults, slips and nulls are seen to within unions and at every level of a recursion", async () => {
  const pet = (kind: string, more: object) => ({
    properties: { kind: { const: kind, default: kind }, ...more },
  })
  const Tree = {
    properties: {
      n: { type: "integer", default: 7 },
      note: { type: "string" },
      pet: { oneOf: [pet("cat", { lives: { default: 9 } }), pet("dog", { bark: { default: true } })] },
      next: { anyOf: [{ $ref: "#/$defs/Tree" }, { type: "null" }] },
    },
  }
  const p = project({
    "actions/t.js": js(
      "({ v }) => v",
      `arguments: { v: ${JSON.stringify({ $defs: { Tree }, $ref: "#/$defs/Tree" })} }`,
    ),
  })
  const nested = (leaf: object, own: object) =>
    Array.from({ length: 60 }).reduce((next) => ({ ...own, next }), leaf)
  expect(
    await p.run("t", { v: nested({ n: "2", note: null, pet: { kind: "dog" }, next: null }, {}) }),
  ).toEqual(nested({ n: 2, pet: { kind: "dog", bark: true }, next: null }, { n: 7 }))
})

it("references that double at each level cost no more than a refusal", async () => {
  const level = (i: number) => [
    `d${i}`,
    i < 40 ? { allOf: [{ $ref: `#/$defs/d${i + 1}` }, { $ref: `#/$defs/d${i + 1}` }] } : {},
  ]
  const $defs = Object.fromEntries(Array.from({ length: 41 }, (_, i) => level(i)))
  const p = project({
    "actions/out.js": js("() => 1", `output: ${JSON.stringify({ $defs, $ref: "#/$defs/d0" })}`),
  })
  expect((await p.fail("out")).message).toContain("took more than")
})

it("a model is shown references that lead somewhere, and a binding gets the types behind them", async () => {
  const { p, requests } = await withModel({
    "package.json": '{ "type": "module" }',
    "actions/t.js": js("() => 1", `arguments: ${JSON.stringify({ tree: cases[6]![1], both: cases[5]![1] })}`),
    "agents/a.yml": agent("tools: [t]"),
    "main.ts": `
      import { actions } from "./features.gen.ts"
      actions.t({ tree: { name: "a", children: [{ name: "b" }] }, both: { id: 1, n: 2 } })
      // @ts-expect-error It needs an id
      actions.t({ both: { n: 2 } })`,
  })
  await p.link().run("a", ["go"])
  const { tree } = requests[0].tools[0].function.parameters.properties
  expect([tree.properties.children.items, Object.keys(tree.$defs)]).toEqual([
    { $ref: "#/properties/tree/$defs/Node" },
    ["Node"],
  ])
  await p.cli(["codegen"])
  expect(await p.typeErrors()).toBe("")
})

describe("an MCP tool", () => {
  const toldAfter = async (properties: object, given: object, answer?: object) => {
    const args = [
      join(repository, "test/support/schema-server.ts"),
      ...[{ type: "object", properties }, answer ?? []].flat().map((part) => JSON.stringify(part)),
    ]
    const files = {
      "agents/a.yml": agent(`mcp: ${JSON.stringify({ s: { command: process.execPath, args } })}`),
    }
    const { p } = await withModel(files, (body) => toolResults(body)[0] ?? calls(["t", given]))
    return (await p.run("a", ["go"])).text
  }

  it.each([
    [{ x: { type: "string", default: null } }, {}, {}],
    [{ x: { type: "string", default: null } }, { x: null }, {}],
    [{ x: { type: "integer", default: 3 } }, {}, {}],
    [{ x: { type: "string", nullable: true } }, { x: null }, { x: null }],
    [{ x: true }, { x: [1] }, { x: [1] }],
    [{ x: { anyOf: [{ type: "integer" }, { type: "null" }] } }, { x: "3" }, { x: 3 }],
    [{ x: { type: "mystery", pattern: "(" } }, { x: 1 }, { x: 1 }],
  ])("with %j is callable with %j", async (properties, given, sent) => {
    expect(await toldAfter(properties, given)).toBe(JSON.stringify(sent))
  })

  it("is sent a long integer whole, and the model is not shown a rounded one or what is for the user", async () => {
    expect(await toldAfter({ id: { type: "integer" } }, '{"id": 1234567890123456789}' as any)).toBe(
      '{"id":1234567890123456789}',
    )
    const content = [{ type: "text", text: "private", annotations: { audience: ["user"] } }]
    expect(await toldAfter({}, {}, { content, structuredContent: { id: 2 ** 60 } })).toMatch(
      /^\{"id":"<about .*digits were lost>"\}$/,
    )
  })

  it("is not called with what its schema forbids", async () => {
    expect(await toldAfter({ x: { type: "array", items: { $ref: "#" } } }, { x: [{ x: [1] }] })).toContain(
      '"x[0].x[0]": expected object',
    )
  })

  it.each([
    ["2 rows", { rows: [1, 2], more: false }, '2 rows\n{"rows":[1,2],"more":false}'],
    ['{ "rows": [1] }', { rows: [1] }, '{ "rows": [1] }'],
    ["plain", { result: "plain" }, "plain"],
  ])("shows the model %j with its structured content, once", async (text, structuredContent, told) => {
    expect(await toldAfter({}, {}, { content: [{ type: "text", text }], structuredContent })).toBe(told)
  })
})
