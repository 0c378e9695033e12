import { describe, expect, it } from "vitest"
import { stringify } from "yaml"
import { defaultLimits } from "../../src/core/limits.ts"
import { diagnose, parseFeature } from "../../src/definition/parse.ts"
import { piecesOf } from "../../src/definition/reference.ts"
import { fill } from "../../src/definition/template.ts"
import { pack, unpack } from "../../src/durable/codec.ts"
import { rejoin, split } from "../../src/durable/parts.ts"
import { awkward, seeded } from "../support/random.ts"

describe("seeded properties of the parsers", () => {
  it("a header gives back what was written in it", () => {
    const { text, many, pick, chance } = seeded(21)
    const safe = awkward.filter((piece) => !/[/*"]/.test(piece))
    for (let i = 0; i < 400; i++) {
      const declared = many(1, 3, (n) => ({
        name: `a${n}${text(safe, 3)}`,
        description: text(safe),
        required: chance(0.5),
      }))
      const description = text([...safe, "\n"], 20)
      const yaml = stringify({
        description,
        arguments: Object.fromEntries(declared.map(({ name, ...rest }) => [name, rest])),
      })
      const [path, source] = pick([
        [
          "a.js",
          `${pick(["", "// x\n", "#!/bin/x\n"])}/*\n# tool\n${yaml}*/\nexport const action = () => "/*"`,
        ],
        ["a.py", `${pick(["", "# x\n"])}r"""\n# tool\n${yaml}"""\nprint("""# tool""")`],
      ])
      const { definition, findings } = parseFeature(
        { kind: "action", name: "a", path: path! },
        source!,
        defaultLimits,
      )
      expect({
        source,
        findings,
        description: definition?.description,
        parameters: definition?.parameters,
      }).toEqual({
        source,
        findings: [],
        description,
        parameters: declared.map(({ name, description, required }) => ({
          name,
          required,
          schema: { type: "string", description },
        })),
      })
    }
  })

  it("a damaged file gives located findings, never an exception", () => {
    const { int, pick, many } = seeded(22)
    const samples = [
      [
        "agent",
        "a.yml",
        'prompt: "{prompt}"\ntool: { arguments: { a: { items: { enum: [1] }, default: [1] } } }\nvariables:\n  required: [x]\n  optional: { y: { type: [a] } }\nshots: [{ user: u, assistant: a }]\nmcp: { s: { command: c, tools: [t?] } }\nworkflow: { before: [{ action: a }] }\ninferParams: { tsGrammar: "interface Grammar { a: 1 }" }',
      ],
      [
        "workflow",
        "w.yml",
        'steps:\n  - { id: a, action: x, with: { k: "{input.k}" }, retry: 1 }\n  - parallel:\n      - { agent: b, each: [1], timeout: 1s }\noutput: { properties: { a: { required: true } } }',
      ],
      [
        "cmd",
        "c.ts",
        "/*\n# tool\narguments: { a: {} }\n*/\nconst o = [['-a', 'b']]\nexport const cmd = { name: `c`, options: [...o] } as const",
      ],
      ["skill", "SKILL.md", "---\nname: a\ndescription: >\n  b\nmetadata: { triggers: [c] }\n---\nBody"],
    ] as const
    const insertions = [
      ...awkward,
      "\n",
      "[",
      "]",
      "null",
      "- ",
      ": ",
      "&a ",
      "*a",
      "~",
      "true",
      "3",
      "__proto__",
    ]
    for (let i = 0; i < 4000; i++) {
      const [kind, path, sample] = pick(samples)
      const text = many(1, 3, () => 0).reduce((damaged: string) => {
        const words = damaged.split(/\b/)
        return words.toSpliced(int(words.length), int(3), pick(insertions)).join("")
      }, sample)
      const { definition, helper, findings } = parseFeature({ kind, name: "a", path }, text, defaultLimits)
      expect(
        Boolean(definition ?? helper) || findings.some(({ severity }) => severity === "error"),
        text,
      ).toBe(true)
      for (const { line, column } of diagnose(path, text, findings))
        expect(column >= 1 && line >= 1 && line <= text.split("\n").length, text).toBe(true)
    }
  })

  it("a template is its literal text with each value put in once", () => {
    const { text, many, pick } = seeded(23)
    for (let i = 0; i < 1000; i++) {
      const values: Record<string, string> = {
        p: text([...awkward, "{q}", "%s"]),
        q: text([...awkward, "{p}"]),
      }
      const parts = many(1, 6, () => pick([{ name: pick(["p", "q"]) }, { literal: text(awkward) }]))
      const filled = fill(parts.map(({ name, literal }) => literal ?? `{${name}}`).join(""), {
        value: (name) => values[name],
        skill: (name) => (name === "s" ? "SKILL" : undefined),
      })
      expect(filled).toBe(parts.map(({ name, literal }) => literal ?? values[name!]).join(""))
    }
  })

  it("references are found wherever they stand, and the rest is kept", () => {
    const { text, many, pick } = seeded(24)
    for (let i = 0; i < 1000; i++) {
      const pieces = many(1, 5, () =>
        pick([
          many(1, 3, () => pick(["a", "é", "b-c", "_1"])),
          text(awkward.filter((piece) => !piece.includes("{"))),
        ]),
      )
      const source = pieces.map((piece) => (Array.isArray(piece) ? ` {${piece.join(".")}}` : piece)).join("")
      const parts = piecesOf(source)
      expect(
        parts.flatMap((part) => (typeof part === "string" ? [] : [[part.root, ...part.fields]])),
      ).toEqual(pieces.filter(Array.isArray))
      expect(parts.map((part) => (typeof part === "string" ? part : part.source)).join("")).toBe(source)
    }
  })

  it("a stored value reads back as itself", () => {
    const { text, many, pick } = seeded(25)
    const value = (depth: number): unknown => {
      const leaves = [
        null,
        undefined,
        true,
        -0,
        NaN,
        Infinity,
        1.5,
        2n,
        new Date(7),
        new Uint8Array([1]),
        text([...awkward, "\ud800"]),
      ]
      const entries = () =>
        many(0, 3, () => [pick(["$", "value", "__proto__", "a"]), value(depth - 1)] as const)
      return depth === 0
        ? pick(leaves)
        : pick([() => pick(leaves), entries, () => Object.fromEntries(entries()), () => new Map(entries())])()
    }
    const how = { keys: [], standIn: () => expect.unreachable() }
    for (const original of many(1000, 1000, () => [value(3), many(0, 40, () => value(1))])) {
      const parts = new Map<string, string>()
      const stored = split(pack(original, how), (name, part) => parts.set(name, part))
      expect(unpack(rejoin(stored, parts, new Map()), how)).toStrictEqual(original)
    }
  })
})
