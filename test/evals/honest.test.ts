import { type EvalOptions, runEval } from "featuresmith/testing"
import { join } from "node:path"
import { expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { calls, modelServer, status, toolResults } from "../support/model-server.ts"
import { js, type Project, project, sh } from "../support/project.ts"

const promptOf = (body: any): string => body.messages.at(-1).content
const evalFile = (value: object) => ({ "features/evals/e.yml": JSON.stringify(value) })
const recording = "features/evals/e.recording.json"
const run = (p: Project, options: EvalOptions = {}) => p.use(runEval("e", options))
const statuses = async (p: Project, options?: EvalOptions) =>
  (await run(p, options)).cases.flatMap(({ trials }) => trials.map((trial) => trial.status))
const mail = { "actions/mail.yml": sh("echo x >> $DIR/sent", "tool: { arguments: { to: {} } }") }
const pause = (millis: number) => new Promise((resolve) => setTimeout(resolve, millis))

it("sees arguments that are given by position, and text within an object", async () => {
  const p = project({
    ...mail,
    "actions/say.js": js(String.raw`() => ({ note: 'He said "sorry" at the cafe\u0301' })`),
    "workflows/w.yml": "steps: [{ action: mail, with: [boss] }, { action: say }]",
    ...evalFile({
      workflow: "w",
      doubles: { mail: "" },
      allow: ["say"],
      cases: [
        { calls: [{ mail: { to: "boss" } }] },
        { notCalls: [{ mail: { to: "boss" } }] },
        { text: { excludes: 'said "sorry"' } },
        { text: { excludes: "caf\u00e9" } },
      ].map((expect) => ({ expect })),
    }),
  })
  expect(await statuses(p)).toEqual(["passed", "failed", "failed", "failed"])
})

it("is errored by a barred call whose defect a script has caught", async () => {
  const p = project({
    ...mail,
    "actions/sly.js": `import { Effect } from "effect"
import { Features } from "featuresmith"
export const action = () => Effect.as(Effect.exit(Features.run("mail", { to: "x" })), "done")`,
    ...evalFile({ action: "sly", cases: [{ expect: { text: "done" } }] }),
  })
  expect([await statuses(p), p.has("sent")]).toEqual([["errored"], false])
})

it("reads a judge's answer, and not the label before it", async () => {
  const answers = {
    "pass: false": "failed",
    '```json\n{"pass": false}\n```': "failed",
    "**Pass**: no": "failed",
    "Pass\nNo": "failed",
    "PASS\nNo faults": "passed",
    "Pass? Yes.": "passed",
    "Pass. It apologises": "passed",
    "Pass: it does not apologise": "errored",
    '{"verdict": "pass"}': "passed",
    "Pass: no faults": "errored",
    "Pass: 0": "errored",
    "PASS: ❌": "errored",
    "Pass: nope": "errored",
    "Pass: [ ]  Fail: [x]": "errored",
    "Pass - does not meet the rubric": "errored",
    '{"ok": true, "passed": false}': "failed",
  }
  const { p } = await withModel(
    {
      "agents/a.yml": agent(),
      ...evalFile({
        agent: "a",
        expect: { judge: { agent: "a" } },
        cases: Object.keys(answers).map((input) => ({ input })),
      }),
    },
    promptOf,
  )
  expect(await statuses(p)).toEqual(Object.values(answers))
})

it("gives each parallel branch its own reply to an equal request, and notices a shortened time-out", async () => {
  let count = 0
  const branch = (id: string) =>
    `{ id: ${id}, steps: [{ agent: a, with: { prompt: ${id} } }, { agent: a, with: { prompt: same } }] }`
  const flow = (timeout: string) => `steps:
  - { agent: a, with: { prompt: slow }, timeout: ${timeout} }
  - parallel: [${branch("slow")}, ${branch("fast")}]
  - { agent: a, with: { prompt: "{slow.text} {fast.text}" } }`
  const { p } = await withModel(
    {
      "agents/a.yml": agent(),
      "workflows/w.yml": flow("1m"),
      ...evalFile({ workflow: "w", cases: [{ expect: { text: "r" } }] }),
    },
    async (body) => {
      if (promptOf(body) === "slow") await pause(300)
      return `r${count++}`
    },
  )
  await run(p, { mode: "record" })
  const first = p.read(recording)
  expect([await statuses(p, { mode: "replay" }), (await run(p, { mode: "record" })).bought]).toEqual([
    ["passed"],
    0,
  ])
  expect(p.read(recording)).toBe(first)
  expect((await run(p, { mode: "record", anew: true })).bought).toBe(6)
  p.write({ "workflows/w.yml": flow("20ms") })
  expect(await statuses(p, { mode: "replay" })).toEqual(["failed"])
})

it("does not take a fallback's reply for the model's, nor record too few trials", async () => {
  const server = await modelServer((body) => (body.model === "big" ? status(500) : "good"))
  const p = project({
    "featuresmith.yml": `backends:
  main: { url: "${server.url}", model: big, retries: 0, fallback: [spare] }
  spare: { url: "${server.url}", model: small }`,
    "agents/a.yml": agent(),
    ...evalFile({ agent: "a", trials: 2, cases: [{ input: "x", expect: { text: "good" } }] }),
  })
  expect([await statuses(p, { mode: "record" }), p.has(recording)]).toEqual([["errored", "errored"], false])
  await expect(run(p, { mode: "record", trials: 1 })).rejects.toThrow("could not be replayed")
})

it("replays in another folder, where a result that named the project's has been hidden", async () => {
  const server = await modelServer((body) =>
    toolResults(body).length < 4 ? calls(["where", { page: toolResults(body).length }]) : "done",
  )
  const filesIn = (folder: string) => ({
    [`${folder}/featuresmith.yml`]: server.config()["featuresmith.yml"],
    [`${folder}/features/agents/a.yml`]: agent("tools: [where]\nctx: 4096"),
    [`${folder}/features/actions/where.yml`]: sh(
      `echo $DIR/${folder}; yes lorem ipsum | head -400`,
      "tool: { arguments: { page: { type: integer } } }",
    ),
    [`${folder}/features/evals/e.yml`]:
      "agent: a\nallow: [where]\ncases: [{ input: go, expect: { text: done } }]",
  })
  const p = project({ ...filesIn("here"), ...filesIn("somewhere-else") })
  await p.use(runEval("e", { mode: "record" }), { cwd: p.path("here") })
  const recorded = p.read(`here/${recording}`)
  expect([recorded.includes(p.dir), toolResults(server.requests.at(-1))[0]]).toEqual([
    false,
    expect.stringContaining("hidden"),
  ])
  p.write({ [`somewhere-else/${recording}`]: recorded })
  expect(await p.use(runEval("e", { mode: "replay" }), { cwd: p.path("somewhere-else") })).toMatchObject({
    ok: true,
  })
})

it("needs a call of its own for each entry of calls, and an empty object for {}", async () => {
  const p = project({
    ...mail,
    "workflows/w.yml":
      "steps: [{ action: mail, with: [bob] }, { action: mail, with: [ann] }]\nresult: { a: { x: 1 } }",
    ...evalFile({
      workflow: "w",
      doubles: { mail: "" },
      cases: [
        { calls: ["mail", { mail: { to: "bob" } }] },
        { calls: ["mail", "mail", { mail: { to: "bob" } }] },
        { output: { a: {} } },
      ].map((expect) => ({ expect })),
    }),
  })
  expect(await statuses(p)).toEqual(["passed", "failed", "failed"])
})

const asking = (...inputs: Array<string>) => ({
  "agents/a.yml": agent(),
  ...evalFile({ agent: "a", cases: inputs.map((input) => ({ input, expect: { text: "reply" } })) }),
})

it("replays no reply that a backend's setting or the layer's wrapper would now change", async () => {
  const server = await modelServer(["reply"])
  const config = (setting = "") => server.config(setting, "layer: ./live.ts#Live")
  const wrapper = `import * as all from "featuresmith"\nexport const Live = all.Model.wrap((inner) => inner)`
  const p = project({ ...asking("x"), ...config(), "live.ts": wrapper }).link()
  await run(p, { mode: "record" })
  const replayed = async (files: Record<string, string>) =>
    (await run(p.write(files), { mode: "replay" })).cases[0]!.trials[0]!.problems.join()
  expect([
    await replayed(config("thinkOpen: true")),
    await replayed(config()),
    await replayed({ "live.ts": `${wrapper}\n// Edited` }),
  ]).toEqual([
    expect.stringContaining("thinkOpen changed"),
    "",
    expect.stringContaining("live.ts has changed"),
  ])
})

it("finishes a recording that was being made anew with the next --record", async () => {
  let [model, down] = ["old", ""]
  const server = await modelServer((body) => (promptOf(body) === down ? status(500) : `${model} reply`))
  const p = project({ ...asking("x", "y"), ...server.config("retries: 0") })
  await run(p, { mode: "record" })
  ;[model, down] = ["new", "y"]
  await run(p, { mode: "record", anew: true })
  down = ""
  expect([(await run(p, { mode: "record" })).bought, p.read(recording).includes("old reply")]).toEqual([
    1,
    false,
  ])
})

it("runs an eval in a subfolder", async () => {
  const p = project({
    "actions/say.js": js('() => "no"'),
    "features/evals/billing/refund.yml": "action: say\ncases: [{ expect: { text: agreed } }]",
  })
  expect(await p.json(["eval"])).toMatchObject([{ name: "billing/refund", ok: false }])
})

it("runs a tool that is allowed by name, beside a double for the rest of its server", async () => {
  const args = [join(import.meta.dirname, "../support/mcp-server.ts"), "$DIR/pids"]
  const { p } = await withModel(
    {
      "agents/a.yml": agent(`mcp: ${JSON.stringify({ s: { command: process.execPath, args } })}`),
      ...evalFile({
        agent: "a",
        allow: ["s/double"],
        doubles: { "s/*": "stand-in" },
        cases: [{ input: "x", expect: { text: { equals: "[1,1] stand-in" } } }],
      }),
    },
    (body) => toolResults(body).join(" ") || calls(["double", { n: 1 }], ["env"]),
  )
  expect(await statuses(p)).toEqual(["passed"])
})
