/** What the compiler knows of features that are declared in code, and the mistakes that it refuses. */
import { describe, expect, it } from "vitest"
import { agent } from "../support/agents.ts"
import { type Files, project } from "../support/project.ts"

const application = {
  "package.json": '{ "type": "module" }',
  "src/services.ts": `
    import { Context } from "effect"
    export class Db extends Context.Service<Db, { readonly name: string }>()("Db") {}
    export class Mail extends Context.Service<Mail, { readonly from: string }>()("Mail") {}
    export class User extends Context.Service<User, { readonly id: number }>()("User") {}`,
  "src/schemas.ts": `
    import { Schema } from "effect"
    import { z } from "zod"
    export class Customer extends Schema.Class<Customer>("Customer")({
      id: Schema.Int, since: Schema.Date, tags: Schema.Array(Schema.String), phone: Schema.optional(Schema.String),
    }) {}
    export const Triage = z.object({ kind: z.enum(["bug", "question"]), words: z.string().transform((text) => text.split(" ")) })`,
  "actions/find.ts": `
    import { Schema } from "effect"
    import { Customer } from "../../src/schemas.ts"
    import { Db } from "../../src/services.ts"
    export const input = Schema.Struct({ email: Schema.String, limit: Schema.optionalKey(Schema.FiniteFromString) })
    export const output = Customer
    export const action = (_: typeof input.Type) => Db.useSync(() => new Customer({ id: 1, since: new Date(), tags: [] }))`,
  "actions/mail.ts": `
    import { Effect } from "effect"
    import { z } from "zod"
    import { Mail } from "../../src/services.ts"
    export const input = z.object({ to: z.string(), kind: z.enum(["bug", "question"]).optional(), id: z.number().default(0) })
    export const action = ({ to }: z.output<typeof input>) =>
      Effect.acquireRelease(Mail.useSync(({ from }) => ({ from, to, size: "large" })), () => Effect.void)`,
  "actions/me.ts":
    'import { User } from "../../src/services.ts"\nexport const action = () => User.useSync(({ id }) => id)',
  "actions/say.yml":
    "tool: { arguments: { text: { required: true }, size: { enum: [small, large] } } }\ncmd: echo",
  "agents/triage.yml": agent("output: ../../src/schemas.ts#Triage"),
}

const compile = async (files: Files) => {
  const p = project({ ...application, ...files }).link()
  expect((await p.cli(["codegen"])).stderr).toContain("0 errors")
  return p.typeErrors()
}

const prelude = `
  import { Effect, Layer } from "effect"
  import { Features, type InferenceResult, type NeedsOf } from "featuresmith"
  import { toolkit } from "featuresmith/ai"
  import { double, reply, testLayer } from "featuresmith/testing"
  import { expectTypeOf } from "vitest"
  import { actions, agents, workflows } from "./features.gen.ts"
  import { Customer } from "./src/schemas.ts"
  import { Db, Mail, User } from "./src/services.ts"
  type Fn = (...args: never) => Effect.Effect<unknown, unknown, unknown>
  type Needs<B extends Fn> = Effect.Services<ReturnType<B>>
  type Result<B extends Fn> = Effect.Success<ReturnType<B>>
`

it("a binding needs exactly the services that its feature can reach", async () => {
  const errors = await compile({
    "agents/near.yml": agent("tools: [find]"),
    "agents/middle.yml": agent("tools: [near]"),
    "agents/far.yml": agent("tools: [middle?, say]"),
    "agents/ping.yml": agent("tools: [pong, me]"),
    "agents/pong.yml": agent("tools: [ping, pong, inner]"),
    "agents/hooked.yml": agent(
      "workflow: { before: [{ action: me }, { action: say }], after: [{ action: mail, with: { to: a } }] }",
    ),
    "agents/boss.yml": agent("tools: [run-agent]"),
    "workflows/inner.yml": "steps: [{ parallel: [{ action: mail, with: { to: a } }] }]",
    "workflows/outer.yml": "steps: [{ workflow: inner }, { agent: far }]",
    "actions/coded.ts":
      'import { agents } from "../../features.gen.ts"\nexport const action = () => agents.near({ prompt: "" })',
    "types.ts": `${prelude}
      expectTypeOf<Needs<typeof actions.find>>().toEqualTypeOf<Features | Db>()
      expectTypeOf<Needs<typeof actions.mail>>().toEqualTypeOf<Features | Mail>()
      expectTypeOf<Needs<typeof actions.say>>().toEqualTypeOf<Features>()
      expectTypeOf<Needs<typeof actions.coded>>().toEqualTypeOf<Features | Db>()
      expectTypeOf<Needs<typeof agents.triage>>().toEqualTypeOf<Features>()
      expectTypeOf<Needs<typeof agents.far>>().toEqualTypeOf<Features | Db>()
      expectTypeOf<Needs<typeof agents.ping>>().toEqualTypeOf<Features | User | Mail>()
      expectTypeOf<Needs<typeof agents.pong>>().toEqualTypeOf<Features | User | Mail>()
      expectTypeOf<Needs<typeof agents.hooked>>().toEqualTypeOf<Features | User | Mail>()
      expectTypeOf<Needs<typeof agents.boss>>().toEqualTypeOf<Features | Db | User | Mail>()
      expectTypeOf<Needs<typeof workflows.outer>>().toEqualTypeOf<Features | Mail | Db>()
      expectTypeOf<NeedsOf<typeof workflows.outer>>().toEqualTypeOf<Mail | Db>()

      const far = agents.far({ prompt: "" })
      // @ts-expect-error a missing layer
      far.pipe(Effect.provide(Features.layer()), Effect.runPromise)
      far.pipe(Effect.provide([Features.layer(), Layer.succeed(Db, { name: "" })]), Effect.runPromise)
      // @ts-expect-error a toolkit's too
      toolkit([actions.find, "say"]).pipe(Effect.provide(Features.layer()), Effect.runPromise)
      toolkit([actions.say, "say"]).pipe(Effect.provide(Features.layer()), Effect.runPromise)

      const find = double(actions.find, () => new Customer({ id: 1, since: new Date(), tags: [] }))
      far.pipe(Effect.provide(testLayer({ doubles: [find, double(actions.say, () => "")] })), Effect.runPromise)
      // @ts-expect-error no double stands in for Db
      far.pipe(Effect.provide(testLayer()), Effect.runPromise)
      // @ts-expect-error nor for Mail
      workflows.outer().pipe(Effect.provide(testLayer({ doubles: [find] })), Effect.runPromise)`,
  })
  expect(errors).toBe("")
})

it("a binding takes the encoded input and gives the decoded result", async () => {
  const errors = await compile({
    "workflows/flow.yml": `
      steps:
        - { id: found, action: find, with: { email: "{input.address}", limit: "{input.most}" } }
        - { id: sorted, agent: triage, with: { prompt: "{found.since}" } }
        - { id: sent, action: mail, each: "{found.tags}", with: { to: "{item}", kind: "{sorted.output.kind}", id: "{found.id}" } }
        - { action: say, if: "{found.phone}", with: { text: "{found.phone}", size: "{sent.0.size}" } }
        - { action: mail, each: [{ to: a }, { to: b, id: 2 }] }
      result: { since: "{found.since}", words: "{sorted.output.words}" }`,
    "workflows/around.yml": 'steps: [{ workflow: flow, with: { address: "{input.who}" } }]',
    "workflows/bare.yml": "steps: [{ action: find }]\noutput: ../../src/schemas.ts#Customer",
    "types.ts": `${prelude}
      actions.find({ email: "", limit: "3" })
      // @ts-expect-error a decoded value
      actions.find({ email: "", limit: 3 })
      // @ts-expect-error a missing argument
      actions.mail({})
      workflows.flow({ address: "" })
      // @ts-expect-error an input that a step's schema types
      workflows.flow({ address: 1 })
      // @ts-expect-error and requires, through another workflow too
      workflows.around({})
      // @ts-expect-error an input that is forwarded
      workflows.bare({ email: 1 })
      // @ts-expect-error a double gives what the model would
      double(agents.triage, () => reply({ output: { kind: "bug", words: ["a"] } }))
      double(agents.triage, () => reply({ output: { kind: "bug", words: "a" } }))

      expectTypeOf<Result<typeof actions.find>>().toEqualTypeOf<Customer>()
      expectTypeOf<Result<typeof workflows.bare>>().toEqualTypeOf<Customer>()
      expectTypeOf<Result<typeof agents.triage>["output"]>().toEqualTypeOf<{ kind: "bug" | "question"; words: string[] }>()
      expectTypeOf<Result<typeof workflows.flow>>().toEqualTypeOf<{ readonly since: string; readonly words: ReadonlyArray<string> }>()`,
  })
  expect(errors).toBe("")
})

const expectComplaints = async (
  cases: Array<[file: string, text: string, complaint: string]>,
  others: Files = {},
) => {
  const errors = (await compile({ ...others, ...Object.fromEntries(cases) })).split(/^(?=\S)/m)
  for (const [, , complaint] of cases) expect(errors.join("")).toContain(complaint)
  expect(errors.filter((error) => !cases.some(([, , complaint]) => error.includes(complaint)))).toEqual([])
}

describe("the compiler names the feature and the field", () => {
  it("where the data of a workflow does not fit a type in code", async () => {
    const after = (step: string, more = "") =>
      `steps:\n  - { id: found, action: find, with: { email: a } }\n  - { id: next, ${step} }\n${more}`
    await expectComplaints(
      [
        [
          "workflows/a.yml",
          after('action: mail, with: { to: "{found.id}" }'),
          "workflow a, step next: to must be",
        ],
        [
          "workflows/b.yml",
          after('action: say, with: { text: "{found.tags}" }'),
          "workflow b, step next: text must be",
        ],
        [
          "workflows/c.yml",
          after('action: say, with: { text: "Hi {found.nmae}" }'),
          "workflow c, step next: {found} has no field nmae",
        ],
        [
          "workflows/d.yml",
          after("action: mail, with: { id: 1 }"),
          "workflow d, step next lacks the argument to",
        ],
        [
          "workflows/e.yml",
          after("action: mail, with: { to: a, knd: bug }"),
          "workflow e, step next takes no argument knd",
        ],
        [
          "workflows/f.yml",
          after("action: mail, with: { to: a, kind: bgu }"),
          "workflow f, step next: kind must be",
        ],
        [
          "workflows/g.yml",
          after('action: mail, with: { to: "{found.phone}" }'),
          "workflow g, step next: to must be",
        ],
        [
          "workflows/h.yml",
          after('action: say, each: "{found.id}", with: { text: a }'),
          "workflow h, step next: each must be",
        ],
        [
          "workflows/i.yml",
          after("action: mail, each: [{ to: 1 }]"),
          "workflow i, step next: each item must be",
        ],
        [
          "workflows/j.yml",
          after("action: say", "output: ../../src/schemas.ts#Customer"),
          "workflow j, its output must be",
        ],
        ["workflows/k.yml", after("workflow: inner, with: {}"), "workflow k, step next: who must be"],
        [
          "workflows/l.yml",
          'steps: [{ id: n, action: me }, { action: say, with: { text: "{n}" } }]',
          "workflow l, step say: text must be",
        ],
        [
          "agents/m.yml",
          agent("workflow: { after: [{ action: mail, with: { to: 1 } }] }"),
          "agent m, step mail: to must be",
        ],
      ],
      { "workflows/inner.yml": 'steps: [{ action: mail, with: { to: "{input.who}" } }]' },
    )
  })

  const script = (header: string, signature: string, before = "") =>
    `/*\n# tool\n${header}\n*/\n${before}\nexport const action = ${signature}`
  const count = "arguments: { n: { type: integer, required: true }, tags: { items: { enum: [a, b] } } }"

  it("where a declaration disagrees with its function", async () => {
    const schema = 'import { Schema } from "effect"\n'
    await expectComplaints([
      ["actions/a.ts", script(count, "(_: { n: string }) => 1"), "action a: the function takes n as"],
      ["actions/b.ts", script(count, "(_: { tags: string[] }) => 1"), "action b: the function takes tags as"],
      [
        "actions/c.ts",
        script(count, "(_: { m: number }) => 1"),
        "action c: the function needs m, which is not declared",
      ],
      ["actions/d.ts", script(count, "(_: [string]) => 1"), "action d: the list of arguments must be"],
      ["actions/e.ts", script(count, "(_: number) => 1"), "action e: the function takes"],
      [
        "actions/f.ts",
        script("output: { type: string }", "async () => 1"),
        "action f: what the function returns must be",
      ],
      [
        "actions/g.ts",
        script("output: { properties: { a: { required: true, type: string } } }", "() => ({ b: '' })"),
        "action g: what the function",
      ],
      ["actions/h.ts", script("output: { type: string }", "(): void => {}"), "action h: what the function"],
      [
        "actions/i.ts",
        `${schema}export const input = Schema.Struct({ at: Schema.DateFromString })\nexport const action = (_: { at: string }) => 1`,
        "action i: the function takes at as",
      ],
      [
        "actions/j.ts",
        `${schema}export const output = Schema.DateFromString\nexport const action = () => ""`,
        "action j: what the function",
      ],
      [
        "actions/k.ts",
        `${schema}export const input = Schema.Struct({ dryRun: Schema.Boolean })\nexport const action = (_: { dryRun: boolean; dry_run?: boolean }) => 1`,
        "action k: the function reads dry_run",
      ],
      ["agents/l.yml", agent("output: ../../src/services.ts#Db"), "agent l: its output is neither"],
    ])
  })

  it("and not where they only differ in spelling", async () => {
    const verdict =
      "output: { properties: { verdict: { enum: [ship, fix], required: true }, note: { type: string }, more: { type: object } } }"
    const errors = await compile({
      "actions/a.ts": script(
        count,
        "(_: ActionArgs<{ n: number; tags?: string[] }>) => 1",
        'import type { ActionArgs } from "featuresmith"',
      ),
      "actions/b.ts": script(count, "([n]: [number]) => n"),
      "actions/c.ts": script(count, "(args: any, options: any): any => args"),
      "actions/d.ts": script(count, "(args: Record<string, unknown>) => args"),
      "actions/e.ts": script(count, "(_: { tags?: Tag[] }) => 1", 'enum Tag { A = "a", B = "b" }'),
      "actions/f.ts": script("arguments: { a: {}, b: {} }", "(args: string[]) => args"),
      "actions/g.ts": script(
        verdict,
        "() => ({ verdict: 'ship', note: null, more: {} as More, extra: 1 })",
        "interface More { a: 1 }",
      ),
      "actions/h.ts": script(verdict, "(): unknown => 1"),
      "actions/i.ts": script(
        "output: { type: string }",
        "() => agents.infer({ prompt: '' })",
        'import { agents } from "../../features.gen.ts"',
      ),
    })
    expect(errors).toBe("")
  })
})
