import { Effect, Result } from "effect"
import { Answers, Features } from "featuresmith"
import { describe, expect, it } from "vitest"
import { js, project } from "../support/project.ts"
import { seeded } from "../support/random.ts"

const takesDefaults = Answers.layer(() => Effect.succeedSome(undefined))

const features = {
  "actions/scan.js": js(
    "() => ({})",
    "output: { properties: { files: { items: { type: string }, required: true }, count: { type: integer, required: true }, note: { type: string } } }",
  ),
  "actions/open.js": js(
    "() => 1",
    "arguments: { path: { required: true }, lines: { type: integer, minimum: 1 }, mode: { enum: [r, w] } }",
  ),
  "actions/loose.js": js("() => 1"),
  "agents/judge.yml":
    'prompt: "{prompt} {language}"\nvariables: { required: [language] }\noutput: { properties: { verdict: { type: string, required: true } } }',
}

/** The steps start on line 4. */
const workflow = (...steps: Array<string>) =>
  project({
    ...features,
    "workflows/w.yml": `tool: { arguments: { base: { required: true }, maybe: {}, flag: { type: boolean }, sure: { type: boolean, required: true }, mode: { enum: [r, w], required: true } } }\nsteps:\n  - { id: s, action: scan }\n${steps.map((step) => `  - ${step}\n`).join("")}`,
  })

describe("the data-flow check", () => {
  it.each([
    ["unknown-input", 4, ['{ action: open, with: { path: "{input.bsae}" } }'], /did you mean "base"/],
    ["unknown-step", 4, ['{ action: open, with: { path: "x {base}" } }'], /\{input\.base\}/],
    ["unknown-step", 4, ['{ action: open, with: { path: "{item}" } }'], /"each"/],
    ["later-step", 4, ['{ action: open, with: { path: "{z}" } }', "{ id: z, action: loose }"], /move "z"/],
    [
      "sibling-step",
      6,
      ['parallel:\n    - { id: a, action: loose }\n    - { action: open, with: { path: "{a}" } }'],
      /parallel/,
    ],
    [
      "sibling-step",
      5,
      ['parallel:\n    - { action: open, with: { path: "{a}" } }\n    - { id: a, action: loose }'],
      /parallel/,
    ],
    ["invalid-value", 4, ["{ action: loose, with: [12345678901234567891] }"], /quote it/],
    ["unknown-field", 4, ['{ action: open, with: { path: "{s.fils.0}" } }'], /did you mean "files"/],
    [
      "unknown-field",
      5,
      ["{ id: j, agent: judge }", '{ action: open, with: { path: "{j.verdict}" } }'],
      /\{j\.output\.verdict\}/,
    ],
    ["missing-argument", 4, ["{ action: open, with: { lines: 3 } }"], /"path"/],
    ["missing-argument", 4, ["{ agent: judge, with: { prompt: x } }"], /"language"/],
    ["unknown-argument", 4, ["{ action: open, with: { path: x, line: 3 } }"], /did you mean "lines"/],
    ["type-mismatch", 4, ['{ action: open, with: { path: "{s.count}" } }'], /needs string, but gets integer/],
    ["type-mismatch", 4, ["{ action: open, with: { path: x, mode: a } }"], /"r" \| "w"/],
    ["type-mismatch", 4, ["{ action: open, with: { path: x, lines: 0 } }"], /expected minimum 1/],
    ["type-mismatch", 4, ['{ action: open, with: { path: "{input.maybe}" } }'], /may be absent/],
    ["type-mismatch", 5, ["{ id: j, agent: judge }", '{ action: open, with: { path: "{j}" } }'], /\.text/],
    ["not-a-list", 4, ['{ action: loose, each: "{s.count}" }'], /needs a list/],
    [
      "maybe-skipped",
      5,
      ['{ id: t, action: loose, if: "{input.flag}" }', '{ action: open, with: { path: "{t}" } }'],
      /may skip/,
    ],
    [
      "maybe-skipped",
      5,
      ['{ id: t, action: scan, if: "{input.flag}" }', '{ action: loose, each: "{t.files}" }'],
      /may skip/,
    ],
    ["missing-case", 4, ['{ switch: "{input.sure}", cases: { true: [] } }'], /"false"/],
    ["missing-case", 4, ['{ switch: "{input.mode}", cases: { r: [] } }'], /"w"/],
    ["missing-case", 4, ['{ switch: "{input.flag}", cases: { true: [], false: [] } }'], /may be absent/],
    [
      "impossible-case",
      7,
      ['switch: "{input.mode}"\n    default: []\n    cases:\n      ww: []'],
      /did you mean "w"/,
    ],
    ["impossible-case", 4, ['{ switch: "{s.count}", cases: { one: [] }, default: [] }'], /never "one"/],
    ["impossible-case", 4, ["{ action: loose, catch: keep, only: [JsEror] }"], /did you mean "JsError"/],
    ["impossible-case", 4, ["{ action: loose, catch: keep, only: [Aborted] }"], /never caught/],
    ["type-mismatch", 4, ['{ switch: "{s.files}", cases: {} }'], /needs text/],
    ["type-mismatch", 4, ['{ repeat: [{ id: t, action: scan }], until: "{t}", max: 2 }'], /always holds/],
    [
      "type-mismatch",
      5,
      [
        'repeat:\n      - { id: t, action: open, with: { path: "{previous.u.files.0}" } }\n      - { id: u, action: scan }\n    until: "{t}"\n    max: 2',
      ],
      /may be absent/,
    ],
    ["type-mismatch", 4, ['{ ask: { prompt: x, default: "{s.count}" } }'], /"default" needs string/],
    [
      "unknown-field",
      4,
      ['{ action: loose, catch: [{ action: loose, with: ["{error.mesage}"] }] }'],
      /did you mean "message"/,
    ],
    ["unknown-step", 4, ['{ action: loose, with: ["{error.message}"] }'], /only within "catch"/],
    [
      "inner-step",
      5,
      ["{ steps: [{ id: t, action: scan }] }", '{ action: loose, with: ["{t}"] }'],
      /inside another block/,
    ],
    [
      "maybe-skipped",
      5,
      ['{ id: t, action: loose, unless: "{input.flag}" }', '{ action: open, with: { path: "{t}" } }'],
      /may skip/,
    ],
    ["invalid-value", 4, ['{ repeat: [{ id: t, action: loose }], until: "{t}" }'], /needs "max"/],
    ["invalid-value", 4, ["{ action: loose, only: [JsError] }"], /belongs on a step with "catch"/],
    [
      "type-mismatch",
      5,
      ["{ id: q, ask: { prompt: Sure? } }", '{ action: loose, if: "{q}" }'],
      /even if it is "no"/,
    ],
    [
      "type-mismatch",
      4,
      ['{ repeat: [{ id: j, agent: judge }], until: "{j.text}", max: 2 }'],
      /a model's text/,
    ],
    ["invalid-value", 4, ['{ switch: "{input.base}", cases: { 1.10: [] } }'], /"1.10"/],
    ["duplicate-id", 4, ["{ id: s, action: loose }"], /"s"/],
  ])("reports %s on line %i for %j", async (code, line, steps, words) => {
    const found = await workflow(...steps).diagnostics()
    expect(found).toMatchObject([{ severity: "error", code, line }])
    expect(`${found[0]?.message} ${found[0]?.fix}`).toMatch(words)
  })

  it.each([
    [
      [
        "{ id: u, action: loose }",
        '{ action: open, with: { path: "{u.any.thing}", lines: "{u}" } }',
        '{ action: loose, each: "{u}" }',
      ],
    ],
    [["{ agent: judge }", "{ action: open }"]],
    [
      [
        '{ id: t, action: loose, if: "{input.flag}" }',
        '{ action: open, if: "{input.flag}", with: { path: "{t}" } }',
      ],
    ],
    [
      [
        '{ id: t, action: scan, if: "{input.flag}" }',
        '{ action: open, if: "{t}", each: "{t.files}", with: { path: "{item}" } }',
      ],
    ],
    [
      [
        '{ id: t, action: scan, if: "{input.flag}" }',
        '{ action: open, with: { path: x, lines: "{t.count}" } }',
      ],
    ],
    [['{ action: open, if: "{s.note}", with: { path: "{s.note}" } }']],
    [["{ action: open, with: { path: '{\"a\": 1} {{literal}} {s.files.length} {s.files[0]}' } }"]],
  ])("accepts %j", async (steps) => {
    expect(await workflow(...steps).problems()).toEqual([])
  })

  it("validates at run time what it could not know", async () => {
    const p = project({
      ...features,
      "workflows/w.yml": 'steps:\n  - { id: u, action: loose }\n  - { action: open, with: { path: "{u}" } }',
    })
    expect(await p.fail("w")).toMatchObject({ _tag: "StepError", step: 2, reason: { _tag: "InvalidInput" } })
  })

  it("accepts only workflows that run, and whose results have the inferred types", async () => {
    const { pick, many, chance } = seeded(5)
    const point = {
      type: "object",
      properties: { n: { type: "integer" }, label: { type: "string" } },
      required: ["n"],
    }
    const kinds: Record<string, [schema: object, samples: Array<unknown>]> = {
      text: [{ type: "string" }, ["", "x"]],
      mode: [{ enum: ["r", "w"] }, ["r", "w"]],
      whole: [{ type: "integer" }, [0, 3]],
      real: [{ type: "number" }, [1.5]],
      flag: [{ type: "boolean" }, [true, false]],
      texts: [{ type: "array", items: { type: "string" } }, [[], ["a", "b"]]],
      point: [point, [{ n: 1 }, { n: 2, label: "l" }]],
      points: [{ type: "array", items: point }, [[{ n: 1 }, { n: 2, label: "l" }]]],
    }
    const names = Object.keys(kinds)
    const argument = (kind: string, required: boolean) =>
      required && !("required" in kinds[kind]![0]) ? { ...kinds[kind]![0], required } : kinds[kind]![0]
    const files: Record<string, string> = { "actions/fails.yml": "args: ['false']" }
    for (const from of names) {
      for (const to of names) {
        const header = {
          arguments: { value: argument(from, true), extra: argument(to, false) },
          output: kinds[to]![0],
        }
        files[`actions/${from}-${to}.js`] = js(
          `() => ${JSON.stringify(pick(kinds[to]![1]))}`,
          JSON.stringify(header),
        )
      }
    }
    const inputs = Object.fromEntries(
      names.flatMap((kind) => [
        [kind, argument(kind, true)],
        [`${kind}_maybe`, argument(kind, false)],
      ]),
    )
    const count = 1500
    for (let i = 0; i < count; i++) {
      const roots = Object.keys(inputs).map((name) => `input.${name}`)
      const reference = (among = roots) =>
        `{${pick(chance(0.5) ? among.slice(-2) : among)}${chance(0.2) ? pick([".n", ".label", ".length"]) : ""}}`
      const step = (id: string) => {
        const each = chance(0.2) ? pick(["{input.texts}", "{input.points}", reference()]) : undefined
        const [from, to] = [pick(names), pick(names)]
        const value = pick([
          `{input.${from}}`,
          `{input.${from}}`,
          reference(each ? ["item"] : roots),
          `as ${reference()}`,
          pick(kinds[pick(names)]![1]),
          { n: reference() },
        ])
        return {
          id,
          action: `${from}-${to}`,
          each,
          if: chance(0.25) ? reference() : undefined,
          with: { value, extra: chance(0.15) ? reference() : undefined },
        }
      }
      const steps = many(1, 3, (n) => {
        const branches = chance(0.2) ? [step(`a${n}`), step(`b${n}`)] : undefined
        const seeing = (root: string, id: string) => {
          roots.push(root)
          const inner = step(id)
          roots.pop()
          return inner
        }
        const block = pick([
          () => ({ switch: "{input.mode}", cases: { r: [step("x")], w: many(0, 1, () => step("x")) } }),
          () => ({ switch: reference(), cases: { true: [step("x")] }, default: [step("x")] }),
          () => ({
            repeat: [seeing("previous.x", "x")],
            until: "{input.flag}",
            max: 2,
            only: ["RoundsExceeded"],
            catch: "keep",
          }),
          () => ({
            steps: [{ action: "fails" }],
            only: ["ShellError"],
            catch: [seeing("error.exitCode", "x")],
          }),
          () => ({
            ask: { prompt: `Is it ${reference()}?`, default: "{input.whole}", output: { type: "integer" } },
          }),
          () => ({ steps: [step("x")], unless: reference() }),
        ])
        const made = branches
          ? { parallel: branches }
          : chance(0.4)
            ? { id: `s${n}`, ...block() }
            : step(`s${n}`)
        roots.push(...(branches ? [`a${n}`, `b${n}`] : [`s${n}`]))
        return made
      })
      files[`workflows/w${i}.yml`] = JSON.stringify({
        tool: { arguments: inputs },
        steps,
        result: pick([undefined, reference(), { a: reference(), b: [reference()] }]),
      })
    }
    const p = project(files).link()
    const accepted = (await p.usable())
      .filter((key) => key.startsWith("workflow/"))
      .map((key) => key.slice("workflow/".length))
    expect(accepted.length).toBeGreaterThan(100)
    expect(accepted.length).toBeLessThan(count / 2)

    const outcomes = await p.use(
      Effect.forEach([...accepted, ...accepted], (name) => {
        const input = Object.fromEntries(
          Object.keys(inputs).flatMap((key) =>
            key.endsWith("_maybe") && chance(0.6) ? [] : [[key, pick(kinds[key.split("_")[0]!]![1])]],
          ),
        )
        return Effect.map(
          Effect.result(Effect.provide(Features.run(name, { ...input, point: { n: 1 } }), takesDefaults)),
          (outcome) => ({
            name,
            outcome,
          }),
        )
      }),
    )
    expect(
      outcomes.flatMap(({ name, outcome }) =>
        Result.isFailure(outcome) ? `${outcome.failure.message} ${files[`workflows/${name}.yml`]}` : [],
      ),
    ).toEqual([])

    const literal = (value: unknown) =>
      JSON.stringify(value, (_, member) => member ?? "__undefined").replaceAll('"__undefined"', "undefined")
    const claims = outcomes.map(
      ({ name, outcome }, i) =>
        `const r${i}: Effect.Success<ReturnType<typeof workflows.${name}>> = ${literal(Result.getOrThrow(outcome))}`,
    )
    p.write({
      "claims.ts": `import type { Effect } from "effect"\nimport { workflows } from "./features.gen.ts"\n${claims.join("\n")}`,
      "package.json": '{ "type": "module" }',
    })
    await p.cli(["codegen"])
    expect(await p.typeErrors()).toBe("")
  })
})
