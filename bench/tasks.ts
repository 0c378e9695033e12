/** A contender's process: it imports the contender named in argv, and times the tasks that it is sent. */
import assert from "node:assert/strict"
import { setTimeout as sleep } from "node:timers/promises"
import { sentence, skill } from "./fixtures.ts"
import {
  burst,
  type Contender,
  type Matcher,
  type Recording,
  streamChunks,
  tally,
  toolRounds,
  workflowSteps,
} from "./work.ts"

const contender: Contender = await import(`./contenders/${process.argv[2]}.ts`)

const time = async (work: () => unknown): Promise<number> => {
  const started = performance.now()
  await work()
  return performance.now() - started
}

const each = async (count: number, work: (i: number) => unknown): Promise<number> =>
  (await time(async () => {
    for (let i = 0; i < count; i++) await work(i)
  })) / count

const toolRun = async (): Promise<void> =>
  assert.equal(await contender.agent("USE_TOOLS"), "word ".repeat(20))

const countingCalls = async (runs: number, measure: () => Promise<number>): Promise<number> => {
  const before = tally.calls
  const millis = await measure()
  assert.equal(tally.calls - before, runs * toolRounds)
  return millis
}

const chains = new Map<Recording, () => Promise<number>>()
let registry: Matcher | undefined

/** Each gives milliseconds, except `memory`, which gives megabytes. */
const tasks = {
  toolRun: () => countingCalls(20, () => each(20, toolRun)),
  chunk: async () =>
    (await time(async () => assert.equal((await contender.agent("STREAM")).length, streamChunks * 5))) /
    streamChunks,
  burst: () => countingCalls(burst, () => time(() => Promise.all(Array.from({ length: burst }, toolRun)))),
  memory: async () => process.resourceUsage().maxRSS / 1024,
  step: async (recording: Recording) => {
    const run = chains.get(recording) ?? (await contender.workflow(recording))
    chains.set(recording, run)
    return (await each(30, async () => assert.equal(await run(), workflowSteps))) / workflowSteps
  },
  action: async (name: string, calls: number, pause: number) => {
    await sleep(pause)
    return each(calls, async (i) => assert.equal(await contender.action(name, `n${i}`), `n${i}`))
  },
  discover: (project: string, count: number) =>
    time(async () => assert.equal(await contender.discover(project), count)),
  match: () => {
    if (registry === undefined) {
      registry = contender.registry()
      for (let i = 0; i < 10_000; i++) registry.registerSkill(skill(i))
    }
    // Every task has the first trigger of some skill, which has the role.
    const queries = Array.from(
      { length: 100 },
      (_, i) => `${sentence(i + 2e6, 7)} ${skill(i * 8).triggers[0]}`,
    )
    return each(queries.length, (i) => {
      const matches = registry?.matchSkills(queries[i] ?? "", "developer") ?? []
      assert.ok(matches.length >= 2500 && (matches[0]?.score ?? 0) >= 0.8)
    })
  },
}

export type Tasks = typeof tasks

process.on("message", async ([name, ...args]: [keyof Tasks, ...Array<never>]) =>
  process.send?.(await Reflect.apply(tasks[name], undefined, args)),
)
process.on("disconnect", () => process.exit())
process.send?.("ready")
