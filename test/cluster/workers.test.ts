/** What happens to workers and to their database while runs are under way. */
import { Effect } from "effect"
import { setTimeout as sleep } from "node:timers/promises"
import { expect, it } from "vitest"
import { steps, waitForGo } from "../support/durable.ts"
import { eventually, js, project } from "../support/project.ts"
import { newCluster, postgres } from "./support.ts"

/** `runs` runs of three steps, each of which lasts until the file `go` exists and then `millis` more. */
const underLoad = async (runs: number, millis: number, blocking = "") => {
  const p = project({
    "actions/step.js": js(
      `async ({ run, n }, { idempotencyKey: key }) => {
        fs.appendFileSync("$DIR/log", JSON.stringify({ run, n, key, pid: process.pid }) + "\\n")
        ${blocking}
        while (!fs.existsSync("$DIR/go")) await new Promise((resolve) => setTimeout(resolve, 20))
        await new Promise((resolve) => setTimeout(resolve, ${millis}))
        return n
      }`,
      "arguments: { run: { type: integer }, n: { type: integer } }",
    ),
    "workflows/w.yml":
      'steps: [{ action: step, each: [1, 2, 3], with: { run: "{input.run}", n: "{item}" } }]',
  })
  const cluster = newCluster()
  const ids = await cluster.use(p, ({ submit }) =>
    Effect.forEach(Array(runs), (_, run) => submit("w", { run }), { concurrency: 8 }),
  )
  const log = () => p.lines("log").map((line) => JSON.parse(line))
  return {
    log,
    worker: (...flags: Array<string>) => cluster.worker(p, ...flags),
    go: () => p.write({ go: "" }),
    started: (count: number) => eventually(() => log().length).toBeGreaterThanOrEqual(count),
    /** Once all are done: for each step that ran more than once, its starts. */
    repeats: async () => {
      const results = await cluster.use(p, (client) => Effect.forEach(ids, (id) => client.await(id)))
      expect(results).toEqual(Array(runs).fill([1, 2, 3]))
      const byKey = [...Map.groupBy(log(), ({ key }) => key).values()]
      expect(byKey).toHaveLength(3 * runs)
      return byKey.filter((starts) => starts.length > 1)
    },
  }
}

const impatient = ["--takeover-after", "3s"]

it("a worker that joins repeats nothing", async () => {
  const { worker, started, go, repeats, log } = await underLoad(60, 100)
  await worker("--concurrency", "20")
  await started(20)
  await worker()
  await sleep(10_000)
  go()
  expect([await repeats(), new Set(log().map(({ pid }) => pid)).size]).toEqual([[], 2])
})

it("a worker that is told to stop finishes its steps, starts no more, and hands its runs over", async () => {
  const { worker, started, go, repeats, log } = await underLoad(20, 100)
  const leaving = await worker(...impatient)
  await started(20)
  await worker(...impatient)
  leaving.child.kill("SIGTERM")
  await sleep(10_000)
  go()
  await leaving.ended
  expect([await repeats(), log().filter(({ pid }) => pid === leaving.child.pid).length]).toEqual([[], 20])
})

it("a worker that blocks for 20 s repeats nothing", async () => {
  const block = 'if (run === 10 && n === 2) process.getBuiltinModule("child_process").execSync("sleep 20")'
  const { worker, go, repeats } = await underLoad(100, 100, block)
  await Promise.all([worker(), worker()])
  go()
  expect(await repeats()).toEqual([])
})

it("a worker that is paused for 10 s repeats nothing", async () => {
  const { worker, started, go, repeats } = await underLoad(100, 300)
  const [{ child }] = await Promise.all([worker(), worker()])
  go()
  await started(100)
  child.kill("SIGSTOP")
  await sleep(10_000)
  child.kill("SIGCONT")
  expect(await repeats()).toEqual([])
})

it("a worker that is paused past its time loses its runs, and starts no further step of them", async () => {
  const { worker, started, go, repeats, log } = await underLoad(20, 100)
  const { child } = await worker(...impatient)
  await started(20)
  child.kill("SIGSTOP")
  await worker(...impatient)
  await started(40)
  go()
  child.kill("SIGCONT")
  expect((await repeats()).map((starts) => starts.map(({ n }) => n))).toEqual(Array(20).fill([1, 1]))
  expect(log().filter(({ pid }) => pid === child.pid)).toHaveLength(20)
})

it.each([[[]], [impatient]])("PostgreSQL that is down for 10 s repeats nothing: %j", async (flags) => {
  const { worker, started, go, repeats } = await underLoad(150, 300)
  await Promise.all([worker(...flags), worker(...flags)])
  go()
  await started(100)
  postgres.crash()
  await sleep(10_000)
  postgres.start()
  expect(await repeats()).toEqual([])
})

it("a worker that is killed has only its steps in flight run again", async () => {
  const { worker, started, go, repeats, log } = await underLoad(200, 300)
  const [{ child }] = await Promise.all([worker(...impatient), worker(...impatient)])
  go()
  await started(170)
  child.kill("SIGKILL")
  const repeated = await repeats()
  expect(repeated.length).toBeGreaterThan(0)
  for (const starts of repeated)
    expect(starts).toEqual([
      log().findLast(({ pid, run }) => pid === child.pid && run === starts[0].run),
      expect.anything(),
    ])
})

it("a run that kills its workers fails after three takeovers, and takes no other along", async () => {
  const p = project({
    "actions/poison.js": js('() => { fs.createReadStream("$DIR/absent"); return new Promise(() => {}) }'),
    "actions/calm.js": js(
      'async () => { while (!fs.existsSync("$DIR/go")) await new Promise((r) => setTimeout(r, 20)) }',
    ),
  })
  const { worker, cli, sql } = newCluster()
  for (const name of ["calm", "poison"]) await cli(p, "run", name, "--run-id", name, "--detach")
  for (let i = 0; i < 2; i++) await (await worker(p, ...impatient)).ended
  p.write({ go: "" })
  await (
    await worker(p, ...impatient)
  ).ended
  const survivor = await worker(p, ...impatient)
  await eventually(() => sql("SELECT status FROM featuresmith_run ORDER BY id")).toEqual(["done", "failed"])
  expect([(await cli(p, "runs", "show", "poison")).stdout, survivor.child.exitCode]).toEqual([
    expect.stringContaining("lost 3 times"),
    null,
  ])
})

it("time without the database counts against no timeout", async () => {
  const p = project({
    ...steps("backup", "mail"),
    "actions/card.js": waitForGo,
    "actions/pay.js": `
      import { Effect } from "effect"
      import { Features } from "featuresmith"
      export const action = () => Effect.timeoutOrElse(Features.run("card"), { duration: 3000, orElse: () => Features.run("backup") })`,
    "workflows/w.yml": "steps: [{ action: pay, timeout: 4s }, { action: mail, timeout: 1s }]",
  })
  const { worker, cli } = newCluster()
  await worker(p)
  await cli(p, "run", "w", "--run-id", "r", "--detach")
  await eventually(() => p.lines("log")).toEqual(["wait"])
  postgres.crash()
  p.write({ go: "" })
  await sleep(6000)
  postgres.start()
  expect([(await cli(p, "runs", "resume", "r")).stdout, p.lines("log")]).toEqual(["mail\n", ["wait", "mail"]])
})

it("a run goes on when the database fails between its write and its next step", async () => {
  const p = project({
    ...steps("mail"),
    "actions/card.js": waitForGo,
    "workflows/w.yml": "steps: [{ action: card }, { action: mail }]",
  })
  const { worker, cli, sql } = newCluster()
  const { output } = await worker(p)
  await cli(p, "run", "w", "--run-id", "r", "--detach")
  await eventually(() => p.lines("log")).toEqual(["wait"])
  // A write does not name this column, and the check before a step does.
  sql("ALTER TABLE featuresmith_run RENAME status TO away")
  p.write({ go: "" })
  await sleep(1500)
  sql("ALTER TABLE featuresmith_run RENAME away TO status")
  await eventually(() => sql("SELECT status FROM featuresmith_run")).toEqual(["done"])
  expect([p.lines("log"), output.stderr.match(/Waiting for the database/g)?.length]).toEqual([
    ["wait", "mail"],
    1,
  ])
})
