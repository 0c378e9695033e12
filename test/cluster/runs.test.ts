import { Effect } from "effect"
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { finishedStepsNeverRunAgain } from "../support/finished-steps.ts"
import { calls, modelServer, toolResults } from "../support/model-server.ts"
import { eventually, expectEnded, project, sh } from "../support/project.ts"
import { freePort } from "./postgres.ts"
import { newCluster } from "./support.ts"

describe("on a cluster, a finished step does not run again", () =>
  finishedStepsNeverRunAgain(async (files) => {
    const p = project(files).link()
    const { worker, cli } = newCluster()
    const first = await worker(p)
    const deploy = async (edited: typeof files) => {
      first.child.kill("SIGTERM")
      await first.ended
      return worker(p.write(edited))
    }
    return { p, cli: (...args) => cli(p, ...args), deploy }
  }))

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

it("keeps a run for a worker that has the submitter's files, wherever its folder is", async () => {
  const files = {
    "actions/a.yml": "args: [echo, same]",
    "actions/b.yml": "args: [echo, one]",
    "workflows/w.yml": "steps: [{ action: b }]",
  }
  const [submitter, elsewhere] = [project(files), project({ ...files, "actions/b.yml": "args: [echo, two]" })]
  const { worker, cli } = newCluster()
  await worker(elsewhere)
  expect((await cli(submitter, "run", "a")).stdout).toBe("same\n")
  expect(await cli(submitter, "run", "w", "--run-id", "r")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("differ from the submitter's: action/b"),
  })
  await worker(submitter)
  await eventually(async () => (await cli(submitter, "runs", "resume", "r")).stdout).toBe("one\n")
})

it("says so when the database cannot be reached, without its password", async () => {
  const env = { FEATURESMITH_CLUSTER_URL: `postgres://test:hunter2@127.0.0.1:${await freePort()}/x` }
  const { status, stderr } = await project().cli(["runs", "list", "--cluster"], { env })
  expect([status, stderr]).toEqual([1, expect.stringContaining("The cluster is not available")])
  expect(stderr).not.toContain("hunter2")
})

it("prunes old finished runs with their steps, and never unfinished ones", async () => {
  const p = project({
    "featuresmith.yml": "runs: { keep: 1 }",
    "actions/ok.yml": "args: [echo]",
    "actions/bad.yml": "args: ['false']",
  })
  const { worker, cli, sql } = newCluster()
  await worker(p).then(async ({ child, ended }) => {
    for (const [id, name] of Object.entries({ failed: "bad", old: "ok", kept: "ok" }))
      await cli(p, "run", name, "--run-id", id)
    child.kill("SIGTERM")
    await ended
  })
  sql("UPDATE featuresmith_run SET updated = number")
  await worker(p)
  await eventually(() => sql("SELECT id FROM featuresmith_run ORDER BY number")).toEqual(["failed", "kept"])
  expect(sql("SELECT count(DISTINCT run) FROM featuresmith_entry")).toEqual(["2"])
})

it("takes a long id, and refuses one past the limit in a line", async () => {
  const p = project({ "actions/ok.yml": "args: [echo, ok]" })
  const { worker, cli } = newCluster()
  const { output } = await worker(p)
  expect((await cli(p, "run", "ok", "--run-id", "é".repeat(260))).stdout).toBe("ok\n")
  expect((await cli(p, "run", "ok", "--run-id", "x".repeat(501))).stderr).toMatch(
    /^error: .*500 characters.*\n$/,
  )
  expect(output.stderr).toMatch(/^Worker ready.*\n$/)
})

it("costs the database nothing for a run that is queued", async () => {
  const p = project({ "actions/long.yml": sh("sleep 60") })
  const { worker, use, sql } = newCluster()
  await use(p, (cluster) => Effect.forEach(Array(2000), () => cluster.submit("long"), { concurrency: 8 }))
  const running = await worker(p, "--concurrency", "2")
  const commits = () => Number(sql("SELECT txid_current()")[0])
  const before = commits()
  await new Promise((resolve) => setTimeout(resolve, 2000))
  expect(commits() - before).toBeLessThan(200)
  expect(sql("SELECT count(*) FROM featuresmith_run WHERE status = 'queued'")).toEqual(["1998"])
  // The second signal ends the steps in flight.
  running.child.kill("SIGINT")
  await eventually(() => running.output.stderr).toContain("Another Ctrl-C")
  running.child.kill("SIGINT")
  await running.ended
})

it.runIf(process.platform === "linux")("has workers that listen on no port", async () => {
  const { child } = await newCluster().worker(project())
  const sockets = readdirSync(`/proc/${child.pid}/fd`).map((fd) =>
    readlinkSync(`/proc/${child.pid}/fd/${fd}`),
  )
  const inodes = (state: string) =>
    ["tcp", "tcp6"]
      .flatMap((table) =>
        existsSync(`/proc/net/${table}`) ? readFileSync(`/proc/net/${table}`, "utf8").split("\n") : [],
      )
      .map((line) => line.trim().split(/ +/))
      .filter((columns) => columns[3] === state && sockets.includes(`socket:[${columns[9]}]`))
  const [established, listening] = ["01", "0A"]
  expect([inodes(established).length > 0, inodes(listening)]).toEqual([true, []])
})

it("gives actions the config's layer, its own SqlClient too, and decodes a result for the awaiter", async () => {
  const p = project({
    "featuresmith.yml": "layer: ./src/live.ts#Live",
    "src/live.ts": `
      import * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
      export const Live = SqliteClient.layer({ filename: ":memory:" })`,
    "actions/ask.ts": `
      import { Effect, Schema } from "effect"
      import { SqlClient } from "effect/sql"
      export const input = Schema.Struct({ at: Schema.DateFromString })
      export const output = Schema.Struct({ next: Schema.Date, engine: Schema.String })
      export const action = ({ at }: typeof input.Type) =>
        SqlClient.SqlClient.use((sql) => Effect.as(sql\`SELECT sqlite_version()\`, { next: new Date(+at + 1), engine: "SQLite" }))`,
  }).link()
  const cluster = newCluster()
  await cluster.worker(p)
  const at = new Date(0).toISOString()
  const [result, refusal] = await cluster.use(p, (client) =>
    Effect.all([
      Effect.flatMap(client.submit("ask", { at }), (run) => client.await(run)),
      Effect.flip(client.submit("ask", { at: "soon" })),
    ]),
  )
  expect([result, refusal._tag]).toEqual([{ next: new Date(1), engine: "SQLite" }, "InvalidInput"])
  expect(JSON.parse((await cluster.cli(p, "run", "ask", at)).stdout).next).toBe(new Date(1).toISOString())
})

it("keeps a thread in the database, for every worker", async () => {
  const server = await modelServer(["ok"])
  const files = { ...server.config(), "agents/a.yml": 'prompt: "{prompt}"' }
  const [here, there] = [project(files), project(files)]
  const { worker, cli, use } = newCluster()
  const first = await worker(here)
  await Promise.all(["one", "two"].map((prompt) => cli(here, "run", "a", prompt, "--thread", "t")))
  first.child.kill("SIGTERM")
  await first.ended
  await worker(there)
  await cli(there, "run", "a", "three", "--thread", "t")
  const seen = server.requests[2].messages.map(({ content }: any) => content)
  expect(seen.toSorted()).toEqual(["ok", "ok", "one", "three", "two"])
  expect(await use(here, ({ threads }) => threads.list())).toMatchObject([{ id: "t", messages: 6 }])
  expect(await use(here, ({ threads }) => Effect.andThen(threads.delete("t"), threads.read("t")))).toEqual([])
})

it("keeps a caught failure and a loop's rounds while a question waits, on another worker too", async () => {
  const p = project({
    "actions/card.yml": sh("echo card >> $DIR/log; exit 4"),
    "workflows/w.yml": `
      steps:
        - { action: card, catch: keep }
        - { repeat: [{ id: ok, ask: { prompt: Good?, output: { type: boolean } } }], until: "{ok}", max: 3 }`,
  })
  const { worker, cli } = newCluster()
  const first = await worker(p)
  expect((await cli(p, "run", "w", "--run-id", "r")).status).toBe(3)
  expect((await cli(p, "runs", "answer", "r", "perhaps")).stderr).toContain("still waits")
  expect((await cli(p, "runs", "answer", "r", "false")).status).toBe(3)
  first.child.kill("SIGTERM")
  await first.ended
  await worker(p)
  expect([JSON.parse((await cli(p, "runs", "answer", "r", "true")).stdout), p.lines("log")]).toEqual([
    { ok: true },
    ["card"],
  ])
})

it("shows the messages of a run that a worker has run", async () => {
  const long = "A long reply. ".repeat(99)
  const server = await modelServer([long])
  const p = project({ ...server.config(), "agents/a.yml": 'prompt: "Say {prompt}"' })
  const { worker, cli } = newCluster()
  await worker(p)
  await cli(p, "run", "a", "--input", '{"prompt":"much"}')
  expect(JSON.parse((await cli(p, "runs", "show", "--messages", "--json")).stdout).steps).toMatchObject([
    { kind: "agent", input: { prompt: "much" }, result: long },
    {
      request: { turns: [{ parts: [{ text: "Say much" }] }] },
      reply: { message: { parts: [{ text: long }] } },
    },
  ])
})
