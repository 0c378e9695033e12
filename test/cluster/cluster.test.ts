import { Effect } from "effect"
import { Cluster } from "featuresmith/cluster"
import { afterAll, beforeAll, expect, it } from "vitest"
import { calls, modelServer, toolResults } from "../support/model-server.ts"
import { eventually, expectEnded, js, project, type Project, sh } from "../support/project.ts"
import { freePort, startPostgres } from "./postgres.ts"

let postgres: Awaited<ReturnType<typeof startPostgres>>
beforeAll(async () => void (postgres = await startPostgres()))
afterAll(() => postgres.stop())

const newCluster = () => {
  const url = postgres.newDatabase()
  const env = { FEATURESMITH_CLUSTER_URL: url }
  const worker = async (p: Project) => {
    const started = p.start(["worker", "--port", String(await freePort())], { env })
    await eventually(() => started.output.stderr).toContain("Worker ready on 127.0.0.1")
    return started
  }
  return { url, worker, cli: (p: Project, ...args: Array<string>) => p.cli([...args, "--cluster"], { env }) }
}

it("finishes 200 runs though a worker is killed, and repeats no finished step", async () => {
  const p = project({
    "actions/step.js": js(
      `async ({ run, n }) => {
        fs.appendFileSync("$DIR/log", JSON.stringify({ run, n, pid: process.pid, at: Date.now() }) + "\\n")
        await new Promise((resolve) => setTimeout(resolve, 400))
        return n
      }`,
      "arguments: { run: { type: integer }, n: { type: integer } }",
    ),
    "workflows/w.yml":
      'steps: [{ action: step, each: [1, 2, 3, 4], with: { run: "{input.run}", n: "{item}" } }]',
  })
  const { url, worker } = newCluster()
  const [victim] = [await worker(p), await worker(p)]
  const log = () => p.lines("log").map((line) => JSON.parse(line))
  let killedAt = 0
  const results = await Effect.gen(function* () {
    const cluster = yield* Cluster
    yield* Effect.sleep("2 seconds")
    const runs = yield* Effect.forEach(
      Array.from({ length: 200 }),
      (_, run) => cluster.submit("w", { run }),
      { concurrency: 8 },
    )
    yield* Effect.promise(() =>
      eventually(
        () => log().filter(({ pid, n }) => pid === victim.child.pid && n === 3).length,
      ).toBeGreaterThan(10),
    )
    victim.child.kill("SIGKILL")
    killedAt = Date.now()
    return yield* Effect.forEach(runs, (run) => cluster.await(run))
  }).pipe(Effect.provide(Cluster.layer({ url })), p.use)
  expect(results).toEqual(Array(200).fill([1, 2, 3, 4]))

  const byRun = Object.values(Object.groupBy(log(), ({ run }) => run)).map((starts) => starts!)
  const moved = byRun.filter(
    (starts) => starts[0].pid === victim.child.pid && starts.at(-1).pid !== victim.child.pid,
  )
  expect(moved.length).toBeGreaterThan(0)
  for (const starts of byRun) {
    const inFlight = starts.findLast(({ pid }) => pid === victim.child.pid)
    const others = starts.filter((start) => start !== inFlight).map(({ n }) => n)
    expect(others.filter((n) => n !== inFlight?.n)).toEqual([1, 2, 3, 4].filter((n) => n !== inFlight?.n))
    expect(others.filter((n) => n === inFlight?.n).length).toBeLessThanOrEqual(1)
  }
  const resumed = moved.map((starts) => starts.find(({ pid }) => pid !== victim.child.pid).at - killedAt)
  console.log(
    `Fail-over: ${moved.length} runs moved, the first after ${Math.min(...resumed)} ms and the last after ${Math.max(...resumed)} ms`,
  )
})

it("submits, awaits, approves, rejects and cancels from any process", async () => {
  const server = await modelServer((body) => toolResults(body)[0] ?? calls(["send", { args: ["mail"] }]))
  const p = project({
    ...server.config(),
    "actions/send.yml": sh('echo "$1" >> $DIR/log; echo "sent $1"'),
    "actions/long.yml": sh("echo $$ > $DIR/pids; sleep 60"),
    "actions/bad.yml": sh("echo why >&2; exit 1"),
    "agents/a.yml": 'prompt: "{prompt}"\ntools: [send?]',
    "workflows/w.yml": "steps: [{ action: send, approve: true }, { agent: a }]",
  })
  const { worker, cli } = newCluster()
  expect((await cli(p, "run", "w", "x", "--run-id", "r", "--detach")).stdout).toBe("r\n")
  const first = await worker(p)
  expect((await cli(p, "runs", "resume", "r")).status).toBe(3)
  expect(await cli(p, "runs", "approve", "r")).toMatchObject({
    status: 3,
    stderr: expect.stringContaining("mail"),
  })
  first.child.kill("SIGINT")
  expect((await first.ended).status).toBe(130)
  await worker(p)
  expect(await cli(p, "runs", "approve", "r")).toMatchObject({ status: 0, stdout: "sent mail\n" })
  expect([p.lines("log"), server.requests.length]).toEqual([["x", "mail"], 2])

  for (const [id, verb] of [
    ["no", "reject"],
    ["stop", "cancel"],
  ] as const) {
    expect((await cli(p, "run", "w", "y", "--run-id", id)).status).toBe(3)
    await cli(p, "runs", verb, id)
    expect(await cli(p, "runs", "resume", id)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(`was ${verb}`),
    })
  }
  await cli(p, "run", "long", "--run-id", "long", "--detach")
  await eventually(() => p.lines("pids")).toHaveLength(1)
  await cli(p, "runs", "cancel", "long")
  await expectEnded(p.lines("pids"))
  expect(await cli(p, "run", "bad")).toMatchObject({ status: 1, stderr: expect.stringContaining("why") })
  expect(
    JSON.parse((await cli(p, "runs", "list", "--json")).stdout).map(({ status }: any) => status),
  ).toEqual(["failed", "cancelled", "cancelled", "rejected", "done"])
  expect([p.lines("log").length, (await cli(p, "runs", "show", "absent")).status]).toEqual([2, 1])
})

it("does not run a job on a worker whose files differ, wherever its folder is", async () => {
  const files = {
    "actions/a.yml": "args: [echo, same]",
    "actions/b.yml": "args: [echo, one]",
    "workflows/w.yml": "steps: [{ action: b }]",
  }
  const [submitter, elsewhere] = [project(files), project({ ...files, "actions/b.yml": "args: [echo, two]" })]
  const { worker, cli } = newCluster()
  await worker(elsewhere)
  expect((await cli(submitter, "run", "a")).stdout).toBe("same\n")
  expect(await cli(submitter, "run", "w")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("differ from the submitter's: action/b"),
  })
})

it("says so when the database cannot be reached, without its password", async () => {
  const env = { FEATURESMITH_CLUSTER_URL: `postgres://test:hunter2@127.0.0.1:${await freePort()}/x` }
  const { status, stderr } = await project().cli(["runs", "list", "--cluster"], { env })
  expect([status, stderr]).toEqual([1, expect.stringContaining("The cluster is not available")])
  expect(stderr).not.toContain("hunter2")
})
