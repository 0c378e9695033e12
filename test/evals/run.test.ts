import { Effect, Exit } from "effect"
import { Features } from "featuresmith"
import { type EvalOptions, runEval, testLayer } from "featuresmith/testing"
import { cpSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { calls, modelServer, status, toolResults } from "../support/model-server.ts"
import { eventually, js, type Project, project, repository, sh } from "../support/project.ts"
import { onTerminal } from "../support/terminal.ts"

const promptOf = (body: any): string => body.messages.findLast(({ role }: any) => role === "user").content
const evalFile = (value: object) => ({ "features/evals/e.yml": JSON.stringify(value) })
const recording = "features/evals/e.recording.json"
const run = (p: Project, mode: EvalOptions["mode"] = "live", options: EvalOptions = {}) =>
  p.use(runEval("e", { mode, ...options }))
const problemsIn = async (p: Project, mode?: EvalOptions["mode"]) =>
  (await run(p, mode)).cases.map(({ trials }) => trials.flatMap(({ problems }) => problems).join("; "))
const numbered = (count: number) =>
  Array.from({ length: count }, (_, i) => ({ name: `c${i}`, input: `q${i}`, expect: { text: "good" } }))

describe("a trial", () => {
  it("is held to each kind of expectation, and runs only what is allowed", async () => {
    const expectations: Array<[object, string]> = [
      [
        {
          output: { kind: "bug", at: { line: 3 } },
          text: ["bug"],
          skills: ["tone"],
          calls: ["find", { mail: { to: "ann" } }],
        },
        "",
      ],
      [{ output: { at: { line: 4 } } }, "output.at.line is 3, not 4"],
      [
        { text: { equals: "x", excludes: "BUG", matches: "/^KIND/i" } },
        expect.stringMatching(/^the text ".+" is not "x"; it has "BUG"; it does not match \/\^KIND\/i$/),
      ],
      [{ calls: [{ mail: { to: "bob" } }] }, 'it did not call mail with {"to":"bob"}'],
      [
        { calls: ["wipe"], notCalls: ["mail", "wipe"] },
        "it did not call wipe; it called mail; it called wipe",
      ],
      [{ calls: ["mail", "mail"] }, "it did not call mail as often as it is listed"],
      [{ skills: [] }, "it loaded tone"],
      [{ error: "InvalidOutput" }, "it did not fail with InvalidOutput"],
      [{ judge: { action: "short", with: { most: 99 } } }, ""],
      [
        { judge: [{ agent: "grader", with: { rubric: "Is {output.kind} apt for {input.prompt}?" } }] },
        "grader says: No. Is bug apt for x?",
      ],
    ]
    const { p, requests } = await withModel(
      {
        "agents/a.yml": agent(
          "tools: [find, mail?, wipe]\nskills: [tone]\noutput: { properties: { kind: { type: string }, at: { type: object } } }",
        ),
        "agents/grader.yml": 'prompt: "{rubric}|{prompt}"\nvariables: { required: [rubric] }',
        "actions/find.yml": sh("echo >> $DIR/found.txt; echo x >> $DIR/found", "tool: { description: Find }"),
        "actions/mail.yml": sh("echo x >> $DIR/sent", "tool: { arguments: { to: {} } }"),
        "actions/wipe.yml": sh("echo x >> $DIR/sent", "tool: { arguments: { path: { required: true } } }"),
        "actions/short.js": js(
          "({ text, most }) => ({ pass: text.length < most })",
          "arguments: { text: {}, most: { type: integer } }",
        ),
        "skills/tone/SKILL.md": "---\ndescription: Tone\n---\nBe kind.",
        ...evalFile({
          agent: "a",
          doubles: { mail: "sent", wipe: "" },
          allow: ["find"],
          cases: expectations.map(([expect]) => ({ input: "x", expect })),
        }),
      },
      (body) => {
        if (promptOf(body).includes("|")) return `No. ${promptOf(body).split("|")[0]}`
        return toolResults(body).length > 0
          ? '{"kind": "bug", "at": {"line": 3, "file": "a"}}'
          : calls(["find"], ["mail", { to: "ann" }], ["wipe"], ["load-skill", { name: "tone" }])
      },
    )
    expect(await problemsIn(p)).toEqual(expectations.map(([, problems]) => problems))
    expect([p.lines("found").length, p.has("sent"), toolResults(requests.at(-2))[1]]).toEqual([
      10,
      false,
      "sent",
    ])
  })

  it("is errored, not failed, by a server, an unclear judge or a call that the file does not name", async () => {
    const server = await modelServer((body) =>
      promptOf(body) === "down" ? status(503) : "No problems found",
    )
    const p = project({
      ...server.config("retries: 0"),
      "agents/a.yml": agent(),
      "actions/mail.yml": sh("echo x >> $DIR/sent"),
      "adaptaters/sly.js": `import { executeAction } from "featuresmith/promise"\nexport const action = () => executeAction("mail", []).catch(() => "hidden")`,
      "workflows/w.yml": `steps:\n  - { agent: a, with: { prompt: "{input.q}" }, catch: keep }\n  - { adaptater: sly, if: "{input.sly}" }`,
      ...evalFile({
        workflow: "w",
        threshold: 0.25,
        cases: [
          { input: { q: "down" }, expect: { text: "x" } },
          { input: { q: "up", sly: true }, expect: { text: "hidden" } },
          { input: { q: "up" }, expect: { judge: { agent: "a" } } },
          { input: { q: "up" }, expect: { text: "problems" } },
        ],
      }),
    })
    const report = await run(p)
    expect(report).toMatchObject({
      trials: { passed: 1, failed: 0, errored: 3 },
      rate: 1,
      ok: true,
      passed: 1,
      total: 4,
    })
    expect(report.cases.map(({ trials }) => trials[0]!.problems.join())).toEqual(
      ["503", 'call "mail"', "neither yes nor no", ""].map((part) => expect.stringContaining(part)),
    )
    expect(p.has("sent")).toBe(false)
  })

  it("has its own thread, answers and doubles, and may expect an error", async () => {
    const { p, requests } = await withModel({
      "agents/a.yml": agent(),
      "actions/send.js": js('({ text }) => { throw new Error("no " + text) }', "arguments: { text: {} }"),
      "workflows/w.yml": `
        steps:
          - { agent: a, thread: t, with: { prompt: one } }
          - { agent: a, thread: t, with: { prompt: two } }
          - { id: edit, ask: { prompt: Edit, default: draft } }
          - { action: send, approve: true, with: { text: "{edit}" } }`,
      ...evalFile({
        workflow: "w",
        allow: ["send"],
        cases: [
          { expect: { error: "JsError", text: "no draft" } },
          {
            answers: { edit: "mine" },
            doubles: { send: 7 },
            expect: { output: 7, calls: [{ send: { text: "mine" } }] },
          },
        ],
      }),
    })
    expect(await problemsIn(p)).toEqual(["", ""])
    expect(requests.map(({ messages }) => messages.length).sort((a, b) => a - b)).toEqual([1, 1, 3, 3])
    expect(p.has(".featuresmith/threads.db")).toBe(false)
  })

  it("meets schemas in code before any request, and takes a double as their JSON", async () => {
    const files = (expect: object) =>
      evalFile({ agent: "a", doubles: { when: "2026-01-31T00:00:00.000Z" }, cases: [{ input: "x", expect }] })
    const { p, requests } = await withModel(
      {
        "schemas.ts": 'import { Schema } from "effect"\nexport const Out = Schema.Struct({ n: Schema.Int })',
        "actions/when.ts":
          'import { Schema } from "effect"\nexport const description = "When"\nexport const output = Schema.DateFromString\nexport const action = () => new Date()',
        "agents/a.yml": agent("tools: [when]\noutput: ../../schemas.ts#Out"),
        ...files({ output: { m: 1 } }),
      },
      [calls(["when"]), '{"n": 1}'],
    )
    expect(await p.cli(["eval"])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("unknown-field"),
    })
    expect(requests).toEqual([])
    expect(await problemsIn(p.write(files({ output: { n: 1 } })))).toEqual([""])
    expect(toolResults(requests[1])).toEqual(["2026-01-31T00:00:00.000Z"])
  })
})

describe("a recording", () => {
  it("keeps trials apart, is stable, and buys only what an edit has made stale", async () => {
    let n = 0
    const { p, requests } = await withModel(
      {
        "agents/first.yml": agent(),
        "agents/second.yml": 'prompt: "{file:../fragments/f.txt} {prompt}"',
        "fragments/f.txt": "v1",
        "workflows/w.yml":
          'steps:\n  - { agent: first, with: { prompt: "{input.q}" } }\n  - { agent: second, with: { prompt: same } }',
        ...evalFile({
          workflow: "w",
          trials: 3,
          expect: { text: "r" },
          cases: [{ input: { q: "a" } }, { input: { q: "a" } }],
        }),
      },
      () => `r${n++}`,
    )
    const saidIn = ({ cases }: any) => cases.flatMap(({ trials }: any) => trials.map(({ said }: any) => said))
    const first = await run(p, "record")
    const text = p.read(recording)
    expect([new Set(saidIn(first)).size, first.bought]).toEqual([6, 12])
    expect(await run(p, "record")).toMatchObject({ bought: 0, usage: { inputTokens: 120 } })
    expect(saidIn(await run(p, "replay"))).toEqual(saidIn(first))
    expect([p.read(recording), requests.length]).toEqual([text, 12])

    expect((await run(p, "replay", { trials: 4 })).cases[0]!.trials[3]!.problems.join()).toContain(
      "features/evals/e.yml has a case",
    )
    expect((await run(p, "replay", { model: "other" })).cases[0]!.trials[0]!.problems.join()).toContain(
      "the model is other",
    )
    p.write({ "fragments/f.txt": "v2" })
    expect(await p.cli(["eval", "--replay"])).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("features/fragments/f.txt has changed"),
    })
    expect((await run(p, "record")).bought).toBe(6)
    expect(requests.slice(12).map(promptOf)).toEqual(Array(6).fill("v2 same"))
  })

  it("gives a verdict only where the paired test does, and only on cases that are the same", async () => {
    let good = 2
    const { p } = await withModel(
      { "agents/a.yml": agent(), ...evalFile({ agent: "a", threshold: 0.7, cases: numbered(10) }) },
      (body) => (Number(promptOf(body).slice(1)) < good ? "good" : "bad"),
    )
    expect(await p.cli(["eval", "--record"])).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("20% (6–51%)"),
    })
    good = 7
    expect(await p.cli(["eval"])).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/✓ c2 +1\/1, better than 0\/1[^]*unclear: 5 cases better/),
    })
    good = 8
    const [report] = await p.json(["eval", "e"])
    expect(report).toMatchObject({
      name: "e",
      passed: 8,
      total: 10,
      verdict: "better",
      p: 0.03125,
      baseline: { rate: 0.2 },
    })
    expect(report.cases.at(-1)).toMatchObject({ name: "c9", passed: false })
    p.write(
      evalFile({
        agent: "a",
        cases: numbered(10).map((each) => ({ ...each, expect: { text: { matches: "." } } })),
      }),
    )
    expect(await run(p, "replay")).toMatchObject({ passed: 10, verdict: "unclear" })
    p.remove(recording)
    await run(p.write(evalFile({ agent: "a", cases: numbered(10) })), "record")
    good = 0
    expect((await run(p)).verdict).toBe("worse")
  })

  it("keeps what it has bought through a kill and an outage, and its baseline too", async () => {
    let answered = 3
    let isDown = false
    const server = await modelServer(() => (answered-- > 0 ? "good" : isDown ? status(500) : () => {}))
    const p = project({
      ...server.config("retries: 0"),
      "agents/a.yml": agent(),
      ...evalFile({ agent: "a", concurrency: 1, cases: numbered(8) }),
    })
    const { child, ended } = p.start(["eval", "--record"])
    await eventually(() => server.requests.length).toBe(4)
    child.kill("SIGKILL")
    await ended
    ;[answered, isDown] = [2, true]
    expect(await run(p, "record")).toMatchObject({
      bought: 2,
      ok: false,
      recorded: undefined,
      trials: { errored: 3 },
    })
    answered = 3
    expect(await run(p, "record")).toMatchObject({ bought: 3, passed: 8 })
    const text = p.read(recording)
    await run(p.write({ "agents/a.yml": 'prompt: "Now {prompt}"' }), "record")
    expect(p.read(recording)).toBe(text)
  })

  it("holds no key, and replays in another folder with no server of any kind", async () => {
    const key = "sk-live-0123456789abcdefghij"
    const server = await modelServer((body) =>
      toolResults(body).length > 0
        ? `good ${key} t0k3n-of-a-header`
        : calls(
            ["double", { n: 2 }],
            ["env"],
            ["load-skill", { name: "tone" }],
            ["find-skill", { query: "tone" }],
          ),
    )
    const mcp = {
      odd: {
        command: process.execPath,
        args: [join(repository, "test/support/mcp-server.ts"), "${PIDS:-/nowhere/pids}"],
      },
    }
    const p = project({
      ...server.config("apiKey: $EVAL_KEY, model: $EVAL_MODEL, headers: { x-tok: $EVAL_TOKEN }"),
      "agents/a.yml": agent(
        `skills: auto\nmcp: ${JSON.stringify(mcp)}\ninferParams: { extra: { api_key: abc123def456ghi789jkl0 } }`,
      ),
      "skills/tone/SKILL.md": "---\ndescription: Tone\n---\nBe kind.",
      "skills/tone/run.sh": "",
      ...evalFile({
        agent: "a",
        allow: ["odd/*"],
        doubles: { "odd/env": "none" },
        cases: [
          {
            input: "tone",
            expect: { calls: [{ "odd/double": { n: 2 } }], skills: ["tone"], text: "sk-live" },
          },
        ],
      }),
    })
    const env = { EVAL_KEY: key, EVAL_TOKEN: "t0k3n-of-a-header", EVAL_MODEL: "m", PIDS: p.path("pids") }
    expect(await p.cli(["eval", "--record"], { env })).toMatchObject({ status: 0 })
    expect(toolResults(server.requests[1]).slice(0, 2)).toEqual(["[2,2]", "none"])
    expect([key, "t0k3n", "abc123def", p.dir].filter((secret) => p.read(recording).includes(secret))).toEqual(
      [],
    )

    const connections = server.state.connections
    const elsewhere = project()
    cpSync(p.dir, elsewhere.dir, { recursive: true })
    elsewhere.write({ [recording]: `\uFEFF${p.read(recording).replaceAll("\n", "\r\n")}` })
    expect(await elsewhere.cli(["eval", "--replay"], { env: { ...env, EVAL_MODEL: "" } })).toMatchObject({
      status: 0,
    })
    expect((await elsewhere.cli(["eval", "--replay"])).stdout).toContain("only where that is set")
    expect(server.state.connections).toBe(connections)

    p.write({ "features/evals/e.yml": p.read("features/evals/e.yml").replace("odd/env", "odd/evn") })
    expect((await p.cli(["eval"], { env })).stdout).toContain('No tool is named "odd/evn"')
  })

  it("replays a history that had to be shortened, and a request that timed out", async () => {
    const { p, requests } = await withModel(
      {
        "agents/a.yml": agent("tools: [page]"),
        "actions/page.js": js("({ n }) => `${n} `.repeat(1500)", "arguments: { n: { type: integer } }"),
        "workflows/w.yml":
          "steps:\n  - { agent: a, with: { prompt: hang }, timeout: 200ms, catch: keep }\n  - { agent: a, with: { prompt: go } }",
        ...evalFile({ workflow: "w", allow: ["page"], cases: [{ expect: { text: "good" } }] }),
      },
      (body) => {
        if (promptOf(body) === "hang") return () => {}
        if (JSON.stringify(body).length > 9000)
          return status(400, { error: { message: "maximum context length is 2400 tokens" } })
        return requests.length < 9 && body.tools ? calls(["page", { n: requests.length }]) : "good"
      },
    )
    expect(await problemsIn(p, "record")).toEqual([""])
    expect(p.read(recording)).toMatch(/abandoned[^]*maximum context length/)
    const sent = requests.length
    expect(await problemsIn(p, "replay")).toEqual([""])
    expect([(await run(p, "record")).bought, requests.length]).toEqual([0, sent])
  })

  it("answers a testLayer, where a miss is a defect; a damaged one is not overwritten", async () => {
    const { p, requests } = await withModel(
      { "agents/a.yml": agent(), ...evalFile({ agent: "a", trials: 2, concurrency: 1, cases: numbered(1) }) },
      ["good 1", "good 2"],
    )
    await run(p, "record")
    const ask = (...prompts: Array<string>) =>
      Effect.forEach(prompts, (prompt) =>
        Effect.map(Features.run("a", { prompt }), ({ text }: any) => text),
      ).pipe(Effect.provide(testLayer({ cwd: p.dir, recording: "e" })), Effect.runPromiseExit)
    expect(await ask("q0", "q0", "q0")).toEqual(Exit.succeed(["good 1", "good 2", "good 1"]))
    expect(Exit.hasDies(await ask("new"))).toBe(true)
    p.write({ [recording]: "<<<<<<< HEAD" })
    expect(await p.cli(["eval", "--record"])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("e.recording.json"),
    })
    expect([p.read(recording), requests.length]).toEqual(["<<<<<<< HEAD", 2])
  })
})

it("cases run at once, behind a progress bar, and the eval is listed", async () => {
  const { p, server } = await withModel(
    { "agents/a.yml": agent(), ...evalFile({ agent: "a", cases: numbered(6) }) },
    (body) => (promptOf(body) === "q0" ? "good" : () => {}),
  )
  const { screen } = onTerminal(p, "eval")
  await eventually(screen).toMatch(/█+░+ 1\/6 e: 1 passed/)
  await eventually(() => server.state.open).toBe(4)
  expect(await p.json(["list", "eval"])).toMatchObject([{ kind: "eval", name: "e" }])
})
