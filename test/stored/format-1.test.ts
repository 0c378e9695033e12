/** What commit 2266309 stored goes on under this code, and nothing that it finished runs again. */
import { Skills } from "featuresmith"
import { mkdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { expect, it } from "vitest"
import { modelServer } from "../support/model-server.ts"
import { project } from "../support/project.ts"
import { answer, config, files } from "./project.ts"

const pinned = (name: string) => readFileSync(join(import.meta.dirname, "format-1", name), "utf8")

const upgraded = async () => {
  const server = await modelServer(answer)
  const p = project({ ...files, ...server.config("", config) }).link()
  mkdirSync(p.path(".featuresmith"))
  for (const store of ["runs", "evidence"]) {
    using database = new DatabaseSync(p.path(".featuresmith", `${store}.db`))
    database.exec(pinned(`${store}.sql`))
  }
  return { p, requests: server.requests }
}

it("lists every run with its status, approvals and timeline", async () => {
  const { p } = await upgraded()
  expect((await p.json(["runs", "list"])).map(({ id, status }: any) => `${id} ${status}`)).toEqual([
    "code waiting",
    "done done",
    "killed interrupted",
    "failed failed",
    "nested waiting",
    "tool waiting",
    "step waiting",
  ])
  const { approvals, steps } = await p.json(["runs", "show", "tool"])
  expect(approvals).toMatchObject([{ name: "ship", input: { what: "box" }, from: "clerk" }])
  expect(steps.map(({ kind, name }: any) => `${kind} ${name}`)).toEqual([
    "model big",
    "tool charge",
    "action charge",
    "model big",
  ])
  expect((await p.cli(["runs", "show", "tool", "--messages"])).stdout).toContain("action charge  done")
  expect((await p.cli(["runs", "show", "done", "--html", "run.html"])).status).toBe(0)
})

it.each([
  ["step", 'shipped ["a","b","a"] heard r5 for 5', 'ship ["a","b","a"] heard r5', 0],
  ["tool", "shipped box for undefined after 9 messages", "ship box", 1],
  ["nested", "shipped box for undefined after 9 messages", "ship box", 1],
])("finishes the waiting run %s with one approval", async (id, result, ran, turns) => {
  const { p, requests } = await upgraded()
  expect((await p.cli(["runs", "resume", id])).status).toBe(3)
  for (const verb of ["approve", "resume"])
    expect(await p.cli(["runs", verb, id])).toMatchObject({ status: 0, stdout: `${result}\n` })
  expect([p.lines("log"), requests.length]).toEqual([[ran], turns])
})

it("sends a resumed conversation as it was", async () => {
  const { p, requests } = await upgraded()
  await p.cli(["runs", "approve", "tool"])
  expect(requests[0].messages.slice(3)).toMatchObject([
    { role: "user", content: "refund (plain)" },
    { role: "assistant", tool_calls: [{ function: { arguments: '{"amount":"9"}' } }, { id: "call_1" }] },
    { role: "tool", content: '{"receipt":"r9","at":"1970-01-01T00:00:00.000Z"}' },
    { role: "tool", content: expect.stringContaining("no such tool") },
    { role: "assistant", tool_calls: [{ function: { name: "ship" } }] },
    { role: "tool", content: "shipped box for undefined" },
  ])
})

it.each([
  ["failed", "bad"],
  ["killed", "crash"],
])("tries only the last step of the %s run again, under its key", async (id, name) => {
  const { p } = await upgraded()
  expect(await p.json(["runs", "resume", id])).toEqual(["ok", name])
  expect([p.lines("log"), p.lines(`keys-${name}`)]).toEqual([
    [`flaky ${name}`],
    [JSON.parse(pinned("keys.json"))[name]],
  ])
})

it("gives the result of a run that was done", async () => {
  const { p, requests } = await upgraded()
  expect(await p.json(["runs", "resume", "done"])).toBe('shipped ["a","b","a"] heard r7 for 7')
  expect([p.lines("log"), requests]).toEqual([[], []])
})

it("finishes a run that a program made, on the path that it took", async () => {
  const { p, requests } = await upgraded()
  await p.cli(["runs", "approve", "code"])
  expect((await p.node(["program.mjs"])).stdout).toBe("shipped box for undefined after 13 messages\n")
  expect([p.lines("log"), requests.length]).toEqual([["ship box"], 1])
})

it("keeps the evidence for skills, and their promotions", async () => {
  const { p } = await upgraded()
  expect(await p.use(Skills.use((skills) => skills.confirm("bisect", { runId: "tuesday" })))).toMatchObject({
    runs: 2,
    confidence: "medium",
  })
  expect(await p.json(["skills", "search", "plugin"])).toMatchObject([
    { skill: { id: "packed", confidence: "high" } },
  ])
})

it("migrates the evidence whole, and keeps tasks beside it", async () => {
  const { p } = await upgraded()
  const rows = () => ["evidence", "promotion"].map((table) => p.sql(`SELECT * FROM ${table}`, "evidence.db"))
  const before = rows()
  await p.cli(["skills", "confirm", "bisect", "--task", "zanzibar"])
  expect(await p.json(["skills", "search", "zanzibar"])).toMatchObject([{ skill: { id: "bisect" } }])
  expect(rows()).toEqual(before)
})
