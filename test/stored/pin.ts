/**
 * How `format-1/` was made. To add to it, copy this folder into a checkout of commit 2266309, name this file
 * `pin.test.ts` there, and run it with vitest.
 */
import { execFileSync } from "node:child_process"
import { globSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { freePort, startPostgres } from "../cluster/postgres.ts"
import { modelServer } from "../support/model-server.ts"
import { eventually, project } from "../support/project.ts"
import { answer, config, files } from "./project.ts"

const save = (name: string, text: string) => writeFileSync(join(import.meta.dirname, "format-1", name), text)

const dump = (path: string) =>
  execFileSync("python3", [
    "-c",
    "import sqlite3, sys; print(*sqlite3.connect(sys.argv[1]).iterdump(), 'PRAGMA user_version = 1;', sep='\\n')",
    path,
  ]).toString()

const setUp = async () => project({ ...files, ...(await modelServer(answer)).config("", config) }).link()

it("pins runs and evidence", async () => {
  const p = (await setUp()).write({ "fail-bad": "", "fail-card": "", "kill-crash": "" })
  const statuses = []
  for (const line of [
    "run order --amount 5 --run-id step --var who=me",
    "runs approve step",
    "run clerk refund --run-id tool --model big",
    "run talk hello --run-id nested",
    "runs approve nested",
    "run risky --name bad --run-id failed",
    "run risky --name crash --run-id killed",
    "run order --amount 7 --run-id done --yes",
    "skills confirm bisect --run-id monday --note helped",
    "skills confirm packed --promote",
  ])
    statuses.push((await p.cli(line.split(" "))).status)
  expect(statuses).toEqual([3, 3, 3, 3, 3, 1, null, 0, 0, 0])
  expect((await p.node(["program.mjs"])).stdout).toContain("RunSuspended")
  save("runs.sql", dump(p.path(".featuresmith/runs.db")))
  save("evidence.sql", dump(p.path(".featuresmith/evidence.db")))
  save("keys.json", `${JSON.stringify({ bad: p.lines("keys-bad")[0], crash: p.lines("keys-crash")[0] })}\n`)
})

it("pins a cluster", async () => {
  const postgres = await startPostgres()
  onTestFinished(postgres.stop)
  const url = postgres.newDatabase()
  const env = { FEATURESMITH_CLUSTER_URL: url }
  const p = (await setUp()).write({ "fail-bad": "" })
  const worker = p.start(["worker", "--port", String(await freePort())], { env })
  await eventually(() => worker.output.stderr).toContain("ready")
  const cli = async (line: string) => (await p.cli([...line.split(" "), "--cluster"], { env })).status
  const statuses = []
  for (const line of [
    "run order --amount 5 --run-id step",
    "runs approve step",
    "run clerk refund --run-id tool",
    "run echo hi --run-id done",
    "run risky --name bad --run-id failed",
    "run order --amount 6 --run-id rejected",
    "runs reject rejected",
    "runs resume rejected",
  ])
    statuses.push(await cli(line))
  worker.child.kill("SIGINT")
  await worker.ended
  statuses.push(await cli("run note later --run-id queued --detach"))
  expect(statuses).toEqual([3, 3, 3, 0, 1, 3, 0, 1, 0])
  const pgDump = globSync("/usr/lib/postgresql/*/bin/pg_dump").at(-1)!
  const text = execFileSync(pgDump, ["--inserts", "--no-owner", "--exclude-table-data=cluster_locks", url])
  save("cluster.sql", text.toString().replace(/^(--|\\|SET |SELECT pg_catalog.set_config).*\n|^\n/gm, ""))
})
