/** What a cluster of commit 2266309 stored goes on under this code. */
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { answer, config, files } from "../stored/project.ts"
import { modelServer } from "../support/model-server.ts"
import { project } from "../support/project.ts"
import { newCluster } from "./support.ts"

const upgraded = async () => {
  const server = await modelServer(answer)
  const cluster = newCluster()
  cluster.sql(readFileSync(join(import.meta.dirname, "../stored/format-1/cluster.sql"), "utf8"))
  return {
    ...cluster,
    p: project({ ...files, ...server.config("", config) }).link(),
    requests: server.requests,
  }
}

it("keeps every run, and repeats no step or turn", async () => {
  const { p, cli, worker, requests } = await upgraded()
  const listed = JSON.parse((await cli(p, "runs", "list", "--json")).stdout)
  expect(listed.map(({ id, status }: any) => `${id} ${status}`)).toEqual([
    "queued queued",
    "rejected rejected",
    "failed failed",
    "done done",
    "tool waiting",
    "step waiting",
  ])
  await worker(p)
  const said = []
  for (const line of ["resume queued", "resume done", "approve step", "approve tool", "resume failed"])
    said.push(await cli(p, "runs", ...line.split(" ")).then(({ stdout, stderr }) => stdout.trim() || stderr))
  expect(said).toEqual([
    "later",
    "heard hi",
    'shipped ["a","b","a"] heard r5 for 5',
    "shipped box for undefined after 9 messages",
    JSON.stringify(["ok", "bad"], null, 2),
  ])
  expect([p.lines("log"), requests.length]).toEqual([
    ["note later", 'ship ["a","b","a"] heard r5', "ship box", "flaky bad"],
    1,
  ])
})

it("is not migrated under a worker of that release", async () => {
  const { p, cli, sql } = await upgraded()
  sql("INSERT INTO cluster_runners (address, runner) VALUES ('old:1', '{}')")
  expect((await cli(p, "runs", "list")).stderr).toContain("stop them first")
  expect(sql("SELECT count(*) FROM featuresmith_runs")).toEqual(["6"])
})
