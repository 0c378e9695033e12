/** `npm run bench:scale [-- WORD…]`: each piece of work at its usual size and at ten times that. */
import { Effect } from "effect"
import type { InferenceResult } from "featuresmith"
import assert from "node:assert/strict"
import { rmSync, statSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { codedFeatures, header, mixedFeatures, sentence, skill, writeFiles } from "./fixtures.ts"
import { bin, projects, showMillis, timeProcess } from "./harness.ts"
import { inLayer, overMcp, project, type Run, time } from "./projects.ts"

// The packed build is there only now.
const { assistantMessage, Features, userMessage } = await import("featuresmith")
const promise = await import("featuresmith/promise")
const { SkillRegistry } = await import("featuresmith/skills")

const perCall = async (call: () => Promise<unknown>): Promise<number> =>
  (await time(async () => {
    for (let i = 0; i < 500; i++) await call()
  })) / 500

const compiling = (features: Iterable<readonly [string, string]>): Promise<number> => {
  const config = JSON.stringify({
    compilerOptions: { strict: true, module: "nodenext", noEmit: true, skipLibCheck: true, types: [] },
    files: ["features.gen.ts"],
  })
  const cwd = project([["tsconfig.json", config], ...features])
  timeProcess([bin, "codegen"], /0 errors/, cwd)
  return time(() => timeProcess([join(import.meta.dirname, "../node_modules/typescript/bin/tsc")], /^$/, cwd))
}

const fanOut = (): string =>
  project([
    ["features/actions/same.js", "export const action = ([n]) => n"],
    ["features/workflows/all.yml", 'steps: [{ action: same, each: "{input.items}", concurrency: 8 }]'],
  ])
const items = (length: number): object => ({ items: Array.from({ length }, (_, i) => i) })

const registryOf = (size: number): InstanceType<typeof SkillRegistry> => {
  const registry = new SkillRegistry()
  for (let i = 0; i < size; i++) registry.registerSkill({ ...skill(i), description: sentence(i + 3e6, 25) })
  return registry
}

const cases: Array<readonly [work: string, usual: number, measure: (size: number) => Promise<number>]> = [
  [
    "codegen, no index; features",
    1000,
    (size) => {
      const cwd = project(mixedFeatures(size))
      return time(() => {
        rmSync(join(cwd, ".featuresmith"), { recursive: true, force: true })
        timeProcess([bin, "codegen"], /0 errors/, cwd)
      })
    },
  ],
  [
    "check, every agent with a misspelt tool; features",
    1000,
    (size) => {
      const cwd = project(
        Array.from(mixedFeatures(size), ([name, text]) => [
          name,
          text.replace("toolsList:\n  - f", "toolsList:\n  - g"),
        ]),
      )
      return time(() => timeProcess([bin, "check"], /unknown-tool/, cwd))
    },
  ],
  [
    "check of one workflow; steps",
    100,
    (size) => {
      const steps = Array.from(
        { length: size },
        (_, i) => `  - { id: s${i + 1}, adaptater: prequery, with: ["{s${i}.prompt}"] }`,
      )
      const cwd = project([
        ["features/workflows/long.yml", `steps:\n  - { id: s0, adaptater: prequery }\n${steps.join("\n")}`],
      ])
      return time(() => timeProcess([bin, "check"], /0 errors/, cwd))
    },
  ],
  ["tsc over the bindings; features", 200, (size) => compiling(mixedFeatures(size))],
  [
    "tsc over the bindings and the actions, with services and schemas in code; features",
    200,
    (size) => compiling(codedFeatures(size)),
  ],
  [
    "watch, from an edit to its result; features",
    1000,
    (size) => {
      const cwd = project(mixedFeatures(size))
      const edit = async (run: Run, i: number): Promise<void> => {
        writeFiles(cwd, [["features/actions/edited.js", `export const action = () => ${i}`]])
        while ((await run(Effect.orElseSucceed(Features.run("action/edited"), () => -1))) !== i)
          await sleep(2)
      }
      return inLayer(cwd, (run) => time((i) => edit(run, i)), true)
    },
  ],
  [
    "a JS action, Effect API; features",
    1000,
    (size) =>
      inLayer(project(mixedFeatures(size)), (run) => perCall(() => run(Features.run("f0", { path: "x" })))),
  ],
  [
    "a JS action, Promise API; features",
    1000,
    async (size) => {
      process.chdir(project(mixedFeatures(size)))
      await promise.updateAllFeatures(["features"])
      return perCall(() => promise.executeAction("f0", ["x"]))
    },
  ],
  [
    "a JS action, MCP; features",
    1000,
    (size) =>
      overMcp(project(mixedFeatures(size)), (client) =>
        perCall(() => client.callTool({ name: "f0", arguments: { path: "x" } })),
      ),
  ],
  [
    "a JS action, CLI; features",
    1000,
    (size) => {
      const cwd = project(mixedFeatures(size))
      return time(() => timeProcess([bin, "run", "f0", "x"], /^x/, cwd))
    },
  ],
  [
    "searchSkills, first query; skills",
    1000,
    (size) => {
      const registries = Array.from({ length: 6 }, () => registryOf(size))
      return time((i) => registries[i]?.searchSkills(sentence(i, 12)))
    },
  ],
  [
    "searchSkills, later queries; skills",
    1000,
    (size) => {
      const registry = registryOf(size)
      return time((i) => assert.equal(registry.searchSkills(sentence(i, 12)).length, 10))
    },
  ],
  [
    "an agent call; turns of history",
    1000,
    (size) => {
      const history = Array.from({ length: size }, (_, i) =>
        (i % 2 ? assistantMessage : userMessage)(sentence(i, 30)),
      )
      return inLayer(project([["features/agents/a.yml", 'prompt: "{prompt}"']]), (run) =>
        time(() => run(Features.run("a", ["x"], { history }))),
      )
    },
  ],
  [
    "five tool rounds, recorded; characters in each result",
    100_000,
    (size) => {
      const cwd = project([
        ["features/agents/a.yml", 'prompt: "{prompt}"\ntools: [add]'],
        [
          "features/actions/add.js",
          `${header("arguments: { a: {}, b: {} }")}export const action = () => "x".repeat(${size})`,
        ],
      ])
      return inLayer(cwd, (run) =>
        time((i) => run(Features.durable(`r${i}`)(Features.run("a", ["USE_TOOLS"])))),
      )
    },
  ],
  [
    "each; items",
    1000,
    (size) => inLayer(fanOut(), (run) => time(() => run(Features.run("all", items(size))))),
  ],
  [
    "each, recorded; items",
    1000,
    (size) =>
      inLayer(fanOut(), (run) =>
        time((i) => run(Features.durable(`r${i}`)(Features.run("all", items(size))))),
      ),
  ],
  [
    "each, resumed; items",
    1000,
    (size) =>
      inLayer(fanOut(), (run) => time(() => run(Features.durable("r")(Features.run("all", items(size)))))),
  ],
  ...["--messages", "--html=page.html"].map(
    (flag) =>
      [
        `runs show ${flag.replace(/=.*/, "")}, CLI; agent calls`,
        200,
        async (size: number) => {
          const cwd = project([
            ["features/agents/a.yml", 'prompt: "{prompt}"'],
            ["features/workflows/all.yml", 'steps: [{ agent: a, each: "{input.items}", concurrency: 8 }]'],
          ])
          await inLayer(cwd, (run) => run(Features.durable("r")(Features.run("all", items(size)))))
          return time(() => timeProcess([bin, "runs", "show", "r", flag], /word|^$|page/, cwd))
        },
      ] as const,
  ),
  [
    "codegen --embed; Markdown agents",
    200,
    (size) => {
      const agent = (i: number): string =>
        `---\ndescription: ${sentence(i, 20)}\ntools: Read, Grep, Edit\nmodel: sonnet\n---\n${sentence(i, 1000)}`
      const cwd = project(Array.from({ length: size }, (_, i) => [`features/agents/a${i}.md`, agent(i)]))
      return time(() => timeProcess([bin, "codegen", "--embed"], /0 errors/, cwd))
    },
  ],
  [
    "a recorded run and `runs list`, CLI; stored runs",
    1000,
    async (size) => {
      const cwd = fanOut()
      await inLayer(cwd, (run) =>
        run(
          Effect.forEach(Array.from({ length: size }), (_, i) =>
            Features.durable(`r${i}`)(Features.run("all", items(10))),
          ),
        ),
      )
      return time(
        () =>
          timeProcess([bin, "run", "all", "--items", "[1]"], /1/, cwd) +
          timeProcess([bin, "runs", "list"], /done/, cwd),
      )
    },
  ],
]

console.log("| Work; what is counted | Size | Time | At ten times the size | Growth |\n|---|---|---|---|---|")
const chosen = process.argv.slice(2)
for (const [work, usual, measure] of cases.filter(([name]) => chosen.every((word) => name.includes(word)))) {
  const [small, large] = [await measure(usual), await measure(usual * 10)]
  console.log(
    `| ${work} | ${usual.toLocaleString("en")} | ${showMillis(small)} | ${showMillis(large)} | ${(large / small).toFixed(1)}x |`,
  )
}

const storedByChat = async (turns: number): Promise<number> => {
  const cwd = project([["features/agents/a.yml", 'prompt: "{prompt}"']])
  const chat = Effect.gen(function* () {
    let history: InferenceResult["history"] = []
    for (let i = 0; i < turns; i++)
      ({ history } = (yield* Features.run("a", [sentence(i, 150)], { history })) as InferenceResult)
  })
  await inLayer(cwd, (run) => run(Features.durable("r")(chat)))
  return statSync(join(cwd, ".featuresmith", "runs.db")).size
}

const besideVariable = (text: string): Promise<number> =>
  inLayer(fanOut(), (run) =>
    time((i) => run(Features.durable(`r${i}`)(Features.run("all", items(2000), { variables: { text } })))),
  )

const bounds: Record<string, () => Promise<string>> = {
  "A recorded chat of 200 turns, against one of 20": async () => {
    const [short, long] = [await storedByChat(20), await storedByChat(200)]
    return `${Math.round(long / 1000)} kB against ${Math.round(short / 1000)} kB: ${(long / short).toFixed(1)}x | At most 12x`
  },
  "A recorded each of 2,000 items beside a 1 MB variable, against none": async () => {
    const [without, beside] = [
      await besideVariable(""),
      await besideVariable(sentence(0, 200_000).slice(0, 1e6)),
    ]
    return `${showMillis(beside)} against ${showMillis(without)}: ${(beside / without).toFixed(2)}x | At most 2x`
  },
  "A cluster's backlog of 10,000 runs, against one of 200": async () => {
    const cwd = project([
      ["features/actions/nap.js", "export const action = () => new Promise((done) => setTimeout(done, 500))"],
    ])
    const [few, many] = await (await import("./backlog.ts")).drain(cwd, [200, 10_000])
    assert.ok(few && many)
    return `${Math.round(many.rate)} against ${Math.round(few.rate)} runs/s: ${Math.round((100 * many.rate) / few.rate)}%, in ${Math.round(many.megabytes)} MB | At least 80%, under 400 MB`
  },
}

console.log("\n| Work | Measured | Bound |\n|---|---|---|")
for (const [work, measure] of Object.entries(bounds))
  if (chosen.every((word) => work.includes(word))) console.log(`| ${work} | ${await measure()} |`)
rmSync(projects, { recursive: true })
