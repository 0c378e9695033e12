import { join } from "node:path"
import { expect, it } from "vitest"
import { modelServer } from "./support/model-server.ts"
import { bin, project, repository } from "./support/project.ts"
import { expectReviewToWork } from "./support/review.ts"
import { expectTicketsToWork, ticketProject } from "./support/tickets.ts"

it("the review example gives the same report in YAML and in TypeScript", async () => {
  const p = project({ "package.json": '{ "type": "module" }' })
  await expectReviewToWork(p, p.cli)
})

it("the ticket example answers over HTTP, and its command line reads the same store", async () => {
  const p = ticketProject()
  const env = await expectTicketsToWork((env) => p.spawn(process.execPath, ["src/main.ts"], { env }))
  expect(JSON.parse((await p.cli(["run", "list-tickets"], { env })).stdout)).toHaveLength(2)
})

it("the ticket example's eval replays what llama.cpp said", async () => {
  expect(await ticketProject().json(["eval", "--replay"])).toMatchObject([
    { name: "triage", ok: true, passed: 8, total: 12, bought: 0, trials: { errored: 0 } },
  ])
})

it("the skills example walks through its six steps", async () => {
  const { stdout } = await project().node([join(repository, "examples/skills/main.ts")])
  expect(stdout).toMatch(/Strict types: 100%[^]*Typed errors: 50%[^]*mon: 🔴[^]*tue: 🟡[^]*fri: 🟢/)
})

it.each([".", "examples/review", "examples/tickets"])(
  "the committed bindings of %s are current",
  async (folder) => {
    const { status } = await project().spawn("sh", [
      "-c",
      'cd "$1" && "$0" "$2" codegen --check',
      process.execPath,
      join(repository, folder),
      bin,
    ]).ended
    expect(status).toBe(0)
  },
)

it("the repository's own features draft a commit message, and chart a folder", async () => {
  const server = await modelServer(['{"subject": "Add a", "body": "It was missing."}'])
  const p = project({
    ...server.config("", `features: [${JSON.stringify(join(repository, "features"))}]`),
    "code/a.ts": "one\n\ntwo",
  })
  await p.spawn("sh", ["-c", "git init -q && git add code"]).ended
  expect((await p.cli(["run", "commit-message"])).stdout).toBe("Add a\n\nIt was missing.\n")
  expect(JSON.stringify(server.requests[0].messages)).toMatch(/short imperative.*\+two/)
  expect((await p.cli(["run", "size", "code"])).stdout).toMatch(/^code +█+ 2\n$/)
})

it("the starting example draws its chart", async () => {
  const { stdout } = await project().spawn("sh", [
    "-c",
    'cd "$1" && "$0" examples/start.ts python',
    process.execPath,
    repository,
  ]).ended
  expect(stdout).toMatch(/^python +█+ \d+\n$/)
})

it("the ticket example triages, routes, revises, lets a person edit after a restart, and sends once", async () => {
  const grade = (ok: boolean) => JSON.stringify({ ok, notes: "Apologise" })
  const { url, requests } = await modelServer([
    '{"kind": "bug"}',
    "Filed.",
    grade(false),
    "Sorry, filed.",
    grade(true),
  ])
  const p = ticketProject()
  const cli = (...args: Array<string>) =>
    p.cli(args, { env: { MODEL_URL: url, TICKETS_DB: p.path(".featuresmith/tickets.db") } })
  const start = () =>
    cli(
      "run",
      "review-ticket",
      "--id",
      "t2",
      "--email",
      "a@example.com",
      "--text",
      "It leaks",
      "--run-id",
      "t2",
    )
  expect(await start()).toMatchObject({ status: 3, stderr: expect.stringContaining("Sorry, filed.") })
  expect(requests[3].messages.at(-1).content).toMatch(/filed as bug t2[^]*Filed\.[^]*Apologise/)
  expect(await cli("runs", "answer", "t2", "So sorry.")).toMatchObject({ status: 0, stdout: "So sorry.\n" })
  expect([(await start()).stdout, requests.length]).toEqual(["So sorry.\n", 5])
  expect(p.sql("SELECT email, reply FROM outbox", "tickets.db")).toEqual([
    { email: "a@example.com", reply: "So sorry." },
  ])
})
