/** `npm run bench [-- WORD…]`: featuresmith beside its peers, as a Markdown table. Words choose the rows. */
import { build } from "esbuild"
import { spawnSync } from "node:child_process"
import { appendFileSync, rmSync } from "node:fs"
import { cpus } from "node:os"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { bundledPrograms, callFeatures, mixedFeatures, writeFiles } from "./fixtures.ts"
import {
  bin,
  interleave,
  prepare,
  projects,
  showMillis,
  startWorker,
  stripFile,
  timeProcess,
  withoutTypes,
  type Worker,
} from "./harness.ts"
import { burst } from "./work.ts"

const modelUrl = await prepare()
const python = process.env.BENCH_PYTHON ?? ""
const calls = writeFiles(join(projects, "calls"), Object.entries(callFeatures(modelUrl, python)))
timeProcess([bin, "codegen", "--embed"], /0 errors/, calls)
stripFile(join(calls, "features.gen.ts"), join(calls, "features.gen.js"))

type Medians = Map<string, number>
/** So many times as fast as the best of the others, or within so many times of the floor. */
type Target = { readonly faster: number } | { readonly within: number }

const report = (work: string, medians: Medians, target: Target, show = showMillis): void => {
  const [[, ours = NaN] = [], ...others] = medians
  const floor = others.find(([name]) => name.startsWith("floor"))?.[1] ?? NaN
  const peers = others
    .filter(([name]) => !name.startsWith("floor"))
    .sort((a, b) => (a[1] || Infinity) - (b[1] || Infinity))
  const best = peers[0]?.[1] ?? floor
  const [ratio, goal, met] =
    "faster" in target
      ? [`${(best / ours).toFixed(2)}x better`, `${target.faster}x`, best / ours >= target.faster]
      : [`${(ours / floor).toFixed(2)}x the floor`, `${target.within}x`, ours / floor <= target.within]
  const listed = peers
    .map(([name, value]) => `${name} ${value ? show(value) : "**could not run**"}`)
    .join(", ")
  // The peer that is missing may be the fastest.
  const isPartial = "faster" in target && peers.some(([, value]) => !value)
  const verdict = ratio.startsWith("NaN")
    ? `| ${goal}: not measured`
    : `${ratio} | ${goal}: ${met ? (isPartial ? "met, of the peers that ran" : "met") : "**missed**"}`
  console.log(`| ${work} | ${show(ours)} | ${listed} | ${floor ? show(floor) : ""} | ${verdict} |`)
}

/** Each contender gets a new process, which lasts for the row. */
const inWorkers = async <A>(
  contenders: ReadonlyArray<string>,
  use: (
    race: (
      rounds: { warmUps: number; rounds: number },
      ask: (worker: Worker) => Promise<number>,
    ) => Promise<Medians>,
  ) => Promise<A>,
): Promise<A> => {
  const workers = new Map<string, Worker>()
  for (const name of contenders) workers.set(name, await startWorker(name))
  const result = await use((rounds, ask) =>
    interleave(contenders, rounds, (name) => {
      const worker = workers.get(name)
      return worker ? ask(worker) : NaN
    }),
  )
  for (const worker of workers.values()) worker.stop()
  return result
}

const agents = ["featuresmith", "ai-sdk", "openai-agents", "langgraph", "mastra", "floor"]
const steady = { warmUps: 10, rounds: 15 }
const starts = { warmUps: 2, rounds: 21 }
const few = { warmUps: 2, rounds: 7 }

const rows: Record<string, () => Promise<void>> = {
  agent: () =>
    inWorkers(agents, async (race) =>
      report("Agent run with five tool rounds", await race(steady, ({ ask }) => ask("toolRun")), {
        faster: 4,
      }),
    ),
  stream: () =>
    inWorkers(agents, async (race) =>
      report("Streaming, per chunk", await race(few, ({ ask }) => ask("chunk")), { within: 1.4 }),
    ),
  burst: () =>
    inWorkers(agents, async (race) => {
      report(
        `${burst} agent runs at once`,
        await race(few, ({ ask }) => ask("burst")),
        { faster: 4 },
        (millis) => `${Math.round((burst * 1000) / millis)} runs/s`,
      )
      report(
        "Peak memory in them",
        await race({ warmUps: 0, rounds: 1 }, ({ ask }) => ask("memory")),
        { faster: 2.5 },
        (size) => `${Math.round(size)} MB`,
      )
    }),
  step: () =>
    inWorkers(["featuresmith", "mastra", "langgraph"], async (race) =>
      report("Workflow step", await race(steady, ({ ask }) => ask("step", false)), { faster: 4 }),
    ),
  recorded: async () => {
    for (const recording of ["synced", "unsynced"] as const)
      // Mastra's store has no setting that syncs each step.
      await inWorkers(
        ["featuresmith", ...(recording === "synced" ? [] : ["mastra"]), "langgraph", "floor"],
        async (race) =>
          report(
            `Recorded workflow step, ${recording}`,
            await race(steady, ({ ask }) => ask("step", recording)),
            { faster: 4 },
          ),
      )
  },
  python: () =>
    inWorkers(["featuresmith", "floor"], async (race) => {
      const hasPandas = spawnSync(python, ["-c", "import pandas"]).status === 0
      for (const [name, imports] of [
        ["bare", "no imports"],
        ["stdlib", "five standard imports"],
        ...(hasPandas ? [["frames", "pandas"] as const] : []),
      ] as const) {
        report(
          `Python, ${imports}, calls 200 ms apart`,
          await race({ warmUps: 2, rounds: 11 }, ({ ask }) => ask("action", name, 1, 200)),
          { faster: 3 },
        )
        report(
          `Python, ${imports}, back to back`,
          await race({ warmUps: 1, rounds: 5 }, ({ ask }) =>
            ask("action", name, name === "frames" ? 5 : 20, 500),
          ),
          { faster: 1 },
        )
      }
    }),
  shell: () =>
    inWorkers(["featuresmith", "floor"], async (race) =>
      report("Shell action", await race(steady, ({ ask }) => ask("action", "shell", 30, 0)), { within: 1.2 }),
    ),
  discovery: async () => {
    const count = 10_000
    const project = writeFiles(join(projects, "large"), [["featuresmith.yml", ""], ...mixedFeatures(count)])
    const scans = (floor: string, before: () => void): Promise<Medians> =>
      interleave(["featuresmith-discovery", floor], { warmUps: 1, rounds: 7 }, async (name) => {
        const worker = await startWorker(name)
        if (name !== floor) before()
        await sleep(50)
        return worker.ask("discover", project, count).finally(worker.stop)
      })
    report(
      "Discovery of 10,000 features, first time",
      await scans("floor-parse", () =>
        rmSync(join(project, ".featuresmith"), { recursive: true, force: true }),
      ),
      { within: 1.5 },
    )
    report("The same, nothing changed", await scans("floor-stat", () => {}), { within: 4 })
    report(
      "The same, one file changed",
      await scans("floor-stat", () => appendFileSync(join(project, "features/agents/f1.yml"), "# edited\n")),
      { within: 4 },
    )
  },
  skills: () =>
    inWorkers(["featuresmith-skills", "squad"], async (race) =>
      report("`matchSkills`, 10,000 skills", await race(steady, ({ ask }) => ask("match")), { faster: 10 }),
    ),
  start: async () => {
    const project = writeFiles(join(projects, "hundred"), [["featuresmith.yml", ""], ...mixedFeatures(100)])
    const imports =
      'import "effect/Effect"\nimport "effect/Schema"\nimport "@effect/sql-sqlite-node/SqliteClient"\n'
    writeFiles(project, [["floor.js", `${imports}console.log("ready")`]])
    const floor = (): number => timeProcess(["floor.js"], /^ready/, project)
    const firstCall = withoutTypes("first-call.ts", [
      "work.ts",
      ...agents.map((name) => `contenders/${name}.ts`),
    ])
    report(
      "CLI: start and run a JS action, 100 features",
      await interleave(["featuresmith", "floor"], starts, (name) =>
        name === "floor" ? floor() : timeProcess([bin, "run", "f0", "x"], /^x\n$/, project),
      ),
      { within: 1.3 },
    )
    report(
      "Library: import and first agent call",
      await interleave(agents, starts, (name) =>
        name === "floor" ? floor() : timeProcess([firstCall, name], /^100\n/),
      ),
      { within: 1.3 },
    )
  },
  bundled: async () => {
    const programs = new Map([
      ["featuresmith", join(calls, "main.js")],
      ["ai-sdk", join(calls, "ai-sdk.js")],
    ])
    writeFiles(calls, Object.entries(bundledPrograms))
    for (const splitting of [false, true]) {
      const outdir = join(calls, `bundles-${splitting}`)
      for (const [out, path] of programs)
        await build({
          entryPoints: [{ in: path, out }],
          outdir,
          outExtension: { ".js": ".mjs" },
          splitting,
          bundle: true,
          platform: "node",
          format: "esm",
        })
      report(
        splitting
          ? "The same, with code splitting"
          : "A process with one agent call, each bundled as one file",
        await interleave([...programs.keys()], starts, (name) =>
          timeProcess([join(outdir, `${name}.mjs`)], /^100\n/),
        ),
        { faster: 1.4 },
      )
    }
  },
}

console.log(`Node ${process.versions.node}, ${cpus().length} × ${cpus()[0]?.model}\n`)
console.log("| Work | featuresmith | Peers | Floor | Ratio | Target |\n|---|---|---|---|---|---|")
const chosen = process.argv.slice(2)
for (const [name, run] of Object.entries(rows)) if (chosen.length === 0 || chosen.includes(name)) await run()
rmSync(projects, { recursive: true })
