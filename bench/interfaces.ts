/** `npm run bench:interfaces [-- WORD…]`: one call of each kind of work, through each interface, at two sizes. */
import { Effect } from "effect"
import assert from "node:assert/strict"
import { rmSync } from "node:fs"
import { join } from "node:path"
import { header, sentence, skill } from "./fixtures.ts"
import { bin, projects, showMillis, timeProcess } from "./harness.ts"
import { inLayer, overMcp, project, time } from "./projects.ts"

// The packed build is there only now.
const { Features } = await import("featuresmith")
const promise = await import("featuresmith/promise")

type File = readonly [path: string, text: string]

interface Work {
  readonly name: string
  readonly usual: number
  /** Among them is the workflow `work`, which takes no input. */
  readonly files: (size: number) => ReadonlyArray<File>
  /** What its result holds. */
  readonly gives: (size: number) => string
  /** Goes before the calls that are timed. */
  readonly setUp?: (size: number) => Effect.Effect<unknown, unknown, InstanceType<typeof Features>>
}

const many = <A>(length: number, make: (i: number) => A): Array<A> =>
  Array.from({ length }, (_, i) => make(i))
const work = (steps: string, result = "{last}"): File => [
  "features/workflows/work.yml",
  `tool: { description: Work }\nsteps: [${steps}]\nresult: "${result}"`,
]
const range = (size: number): File => [
  "features/actions/range.js",
  `export const action = () => Array.from({ length: ${size} }, (_, i) => i)`,
]
const agent = (more = ""): File => ["features/agents/a.yml", `prompt: "{prompt}"\n${more}`]
const sources = (size: number): Array<File> =>
  many(size, (i) => [
    `site/d${i % 50}/f${i}.ts`,
    many(40, (line) => sentence(i * 40 + line, 8)).join("\n") + (i === size - 1 ? "\nneedle" : ""),
  ])
const longFile = (size: number): File => [
  "site/long.txt",
  `${many(size, (i) => sentence(i, 8)).join("\n")}\nneedle`,
]
const chatting: Work["setUp"] = (size) =>
  Effect.forEach(
    many(size, (i) => sentence(i, 40)),
    (prompt) => Features.run("a", { prompt }, { thread: "t" }),
  )

const works: ReadonlyArray<Work> = [
  {
    name: "`repeat`; rounds",
    usual: 100,
    files: (size) => [
      [
        "features/actions/count.js",
        `${header("arguments: { n: { type: integer, default: 0 } }")}export const action = ({ n }) => ({ n: n + 1, done: n + 1 === ${size} })`,
      ],
      work(
        `{ id: last, max: ${size}, until: "{c.done}", repeat: [{ id: c, action: count, with: { n: "{previous.c.n}" } }] }`,
      ),
    ],
    gives: String,
  },
  {
    name: "`switch` and `catch`; items",
    usual: 1000,
    files: (size) => [
      range(size),
      [
        "features/actions/even.js",
        'export const action = ([n]) => { if (n % 2) throw new Error("odd"); return n % 4 }',
      ],
      [
        "features/workflows/one.yml",
        'steps: [{ id: e, action: even, with: ["{input.n}"] }, { switch: "{e}", cases: { 0: [{ action: even, with: [2] }] }, default: [] }]',
      ],
      work(
        '{ id: all, action: range }, { id: last, workflow: one, each: "{all}", with: { n: "{item}" }, catch: keep }',
        `{last.${size - 1}.error._tag}`,
      ),
    ],
    gives: () => "JsError",
  },
  {
    name: "A schema in code; rows",
    usual: 1000,
    files: (size) => [
      [
        "features/actions/rows.ts",
        `import { Effect, Schema } from "effect"
export const output = Schema.Array(Schema.Struct({ id: Schema.Int, at: Schema.DateFromString }))
export const action = () => Effect.succeed(Array.from({ length: ${size} }, (_, id) => ({ id, at: new Date(id) })))`,
      ],
      work("{ id: last, action: rows }", `{last.${size - 1}.at}`),
    ],
    gives: () => "1970",
  },
  {
    name: "A thread; exchanges",
    usual: 100,
    files: () => [agent(), work("{ id: last, agent: a, with: { prompt: Hi }, thread: t }", "{last.text}")],
    setUp: chatting,
    gives: () => "word",
  },
  {
    name: "A thread in a window of 4,096; exchanges",
    usual: 100,
    files: () => [
      agent("ctx: 4096"),
      work("{ id: last, agent: a, with: { prompt: Hi }, thread: t }", "{last.text}"),
    ],
    setUp: chatting,
    gives: () => "word",
  },
  {
    name: "A Markdown agent; words",
    usual: 2000,
    files: (size) => [
      ["features/agents/a.md", `---\ndescription: Helps\ntools: Read, Grep, Glob\n---\n${sentence(0, size)}`],
      work("{ id: last, agent: a, with: { prompt: Hi } }", "{last.text}"),
    ],
    gives: () => "word",
  },
  {
    name: "`skills: auto`; skills",
    usual: 1000,
    files: (size) => [
      ...many(size, (i): File => [
        `features/skills/skill${i}/SKILL.md`,
        `---\nname: skill${i}\ndescription: ${sentence(i + 3e6, 25)}\n---\n${skill(i).content}`,
      ]),
      agent("skills: auto"),
      work(`{ id: last, agent: a, with: { prompt: ${sentence(3e6 + 7, 12)} } }`, "{last.text}"),
    ],
    gives: () => "word",
  },
  {
    name: "`Grep`; files",
    usual: 1000,
    files: (size) => [...sources(size), work("{ id: last, action: Grep, with: { pattern: needle } }")],
    gives: (size) => `f${size - 1}.ts`,
  },
  {
    name: "`Glob`; files",
    usual: 1000,
    files: (size) => [...sources(size), work('{ id: last, action: Glob, with: { pattern: "**/f77.ts" } }')],
    gives: () => "f77.ts",
  },
  {
    name: "`Read`, and two of `Edit`; lines",
    usual: 2000,
    files: (size) => [
      longFile(size),
      work(
        `{ action: Read, with: [long.txt] }, { action: Edit, with: [long.txt, needle, pin!] }, { id: last, action: Edit, with: [long.txt, pin!, needle] }`,
      ),
    ],
    gives: () => "Edited",
  },
]

const interfaces: Record<string, (cwd: string, gives: string) => Promise<number>> = {
  "Effect API": (cwd, gives) => inLayer(cwd, (run) => checked(gives, () => run(Features.run("work")))),
  "Promise API": async (cwd, gives) => {
    process.chdir(cwd)
    await promise.conf.updateConfCmd([join(cwd, "featuresmith.yml")])
    return checked(gives, () => promise.executeWorkflow("work", {}))
  },
  MCP: (cwd, gives) =>
    overMcp(cwd, (client) => checked(gives, () => client.callTool({ name: "work", arguments: {} }))),
  "CLI, recorded": (cwd, gives) => time(() => timeProcess([bin, "run", "work"], new RegExp(gives), cwd)),
}

const checked = (gives: string, call: () => Promise<unknown>): Promise<number> =>
  time(async () => assert.match(JSON.stringify(await call()), new RegExp(gives)))

console.log(`| Work; what is counted | Size | ${Object.keys(interfaces).join(" | ")} |\n${"|---".repeat(6)}|`)
const chosen = process.argv.slice(2)
for (const { name, usual, files, gives, setUp } of works.filter((each) =>
  chosen.every((word) => each.name.includes(word)),
))
  for (const size of [usual, usual * 10]) {
    const cwd = project(files(size), "workspace: { folder: site, allow: [Edit] }")
    if (setUp) await inLayer(cwd, (run) => run(setUp(size)))
    const cells = [size === usual ? name : "", size.toLocaleString("en")]
    for (const measure of Object.values(interfaces)) cells.push(showMillis(await measure(cwd, gives(size))))
    console.log(`| ${cells.join(" | ")} |`)
  }
rmSync(projects, { recursive: true })
