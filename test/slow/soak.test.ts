import { expect, it } from "vitest"
import {
  type Answer,
  calls,
  delta,
  modelServer,
  sse,
  status,
  stream,
  toolResults,
} from "../support/model-server.ts"
import { expectEnded, js, project, python, repository, sh } from "../support/project.ts"
import { seeded } from "../support/random.ts"
import { isSummary } from "../support/window.ts"

/** Calls these one after another, and then answers with all that they gave. */
const inTurn = (body: any, ...toolCalls: Parameters<typeof calls>): Answer => {
  const results = toolResults(body)
  const next = toolCalls[results.length]
  return next ? calls(next) : results.join("|")
}

it("10,000 mixed runs with injected faults end with no defect, no process and flat memory", async () => {
  const { pick, chance } = seeded(41)
  const once = (body: any, answer: () => Answer): Answer => (toolResults(body).length > 0 ? "done" : answer())
  const models: Record<string, (body: any) => Answer> = {
    tools: (body) =>
      once(body, () =>
        calls([pick(["js", "js", "sh", "absent"]), pick([{ mode: "ok" }, { mode: "fail" }, "{"])]),
      ),
    mcp: (body) => once(body, () => calls([chance(0.02) ? "die" : "double", { n: 1 }])),
    echo: (body) =>
      isSummary(body)
        ? "NOTES"
        : JSON.stringify(body.messages).includes("NOTES")
          ? "shortened"
          : `saw ${body.messages.length}`,
    down: () => status(503),
    spare: () => "spare",
    coder: (body) => {
      const file_path = body.messages[1].content
      return inTurn(
        body,
        ["Grep", { pattern: "old", path: file_path }],
        ["Edit", { file_path, old_string: "old", new_string: "new" }],
        ["Read", { file_path }],
        ["Bash", { command: `echo $$ >> ../pids; cat ${file_path}` }],
      )
    },
    skilled: (body) =>
      inTurn(body, ["find-skill", { query: "slow query" }], ["load-skill", { name: "tune" }]),
    typed: () => pick(['{"at":"2030-05-01"}', '{"at":"never"}']),
    steady: (body) => inTurn(body, ["js", { mode: "ok" }]),
  }
  const server = await modelServer((body) =>
    body.model !== "steady" && chance(0.15)
      ? pick([
          status(400),
          status(500),
          [{ error: "oom" }],
          () => {},
          (response) => stream(response).write(sse([delta({ content: "a" })]), () => response.destroy()),
        ])
      : models[body.model]!(body),
  )
  const mode = "arguments: { mode: {} }"
  const backend = `url: "${server.url}", retries: 0, timeout: 300ms, price: { input: 1, output: 2 }`
  const agent = (more: string) => `prompt: "{prompt}"\n${more}`
  const p = project({
    "featuresmith.yml": `
      backends:
        default: local
        local: { ${backend} }
        down: { ${backend}, model: down, fallback: spare }
        spare: { ${backend}, model: spare }
        steady: { url: "${server.url}", model: steady }
      workspace: { folder: ./site, allow: [Bash] }`,
    "site/README": "",
    "actions/js.js": js(
      "({ mode }) => mode === 'fail' ? Promise.reject(new Error('x')) : mode === 'hang' ? new Promise(() => {}) : 'x'.repeat(2000)",
      mode,
    ),
    "actions/sh.yml": sh(
      "echo $$ >> $DIR/pids; case $1 in fail) exit 1;; hang) sleep 60 & echo $! >> $DIR/pids; wait;; esac",
      `tool: { ${mode} }`,
    ),
    "actions/py.py": python(
      "print(os.getpid(), file=open('$DIR/pids', 'a'), flush=True)\nif sys.argv[1] == 'fail': os.kill(os.getpid(), 9)\nif sys.argv[1] == 'hang': __import__('time').sleep(60)",
      mode,
    ),
    "actions/dated.ts": `
      import { Effect, Schema } from "effect"
      export const input = Schema.Struct({ at: Schema.DateFromString })
      export const output = input
      export const action = ({ at }: typeof input.Type) => Effect.succeed({ at: new Date(at.getTime() + 1) })`,
    "agents/agent.yml": agent("model: tools\ntools: [js, sh]"),
    "agents/mcp.yml": agent(
      `model: mcp\nmcp: { s: { command: "${process.execPath}", args: ["${repository}/test/support/mcp-server.ts", "$DIR/pids"] } }`,
    ),
    "agents/echo.yml": agent("model: echo\nctx: 2048"),
    "agents/backed.yml": agent("backend: down"),
    "agents/coder.md":
      "---\ntools: Read, Grep, Edit, Bash\nbackend: local\nmodel: coder\n---\nYou edit files.",
    "agents/skilled.yml": agent("model: skilled\nskills: auto"),
    "agents/typed.yml": agent("model: typed\noutput: ../actions/dated.ts#output"),
    "agents/steady.yml": agent("backend: steady\ntools: [js]"),
    "skills/tune/SKILL.md": "---\ndescription: Tune a slow query\n---\nRead the plan.",
    "workflows/flow.yml":
      "steps: [{ parallel: [{ action: js }, { action: js, each: [ok, ok] }, { agent: agent }] }, { action: js, timeout: 50ms }]",
    "workflows/twice.yml": "steps: [{ agent: echo }, { agent: echo }]",
    "workflows/gated.yml": "steps: [{ action: js, approve: true }]",
    "workflows/control.yml": `
      steps:
        - id: rounds
          repeat: [{ id: enough, ask: { prompt: "Enough? {previous.enough}", output: { type: boolean } } }]
          until: "{enough}"
          max: 3
        - id: chosen
          switch: "{input.mode}"
          cases:
            ok: [{ action: js, with: { mode: fail }, catch: keep }]
          default: [{ action: js, with: { mode: "{input.mode}" }, catch: [{ action: js, with: { mode: fail } }] }]
      result: "{chosen.error._tag}"`,
    "features/evals/steady.yml":
      "agent: steady\ndoubles: { js: doubled }\ncases: [{ input: go, expect: { text: doubled } }]",
    "main.mjs": `
      import { Effect, Option, Stream } from "effect"
      import { Answers, Approval, assistantMessage, Features, Runs, Threads, userMessage } from "featuresmith"
      import { runEval } from "featuresmith/testing"
      import * as fs from "node:fs"
      import { seeded } from "${repository}/test/support/random.ts"
      const { pick, chance, int } = seeded(42)
      const outcomes = {}, succeeded = {}, heap = []
      const long = Array.from({ length: 6 }, () => [userMessage("word ".repeat(300)), assistantMessage("Noted.")]).flat()
      const answering = Effect.provide([
        Answers.layer(() => Effect.sync(() => Option.some(chance(0.6)))),
        Approval.layer(() => Effect.sync(() => chance(0.9))),
      ])
      const plain = (name, worked) => ({ mode, run }) => Effect.map(run(name, [mode]), worked)
      // A recorded run with nobody to ask, which is resumed once it has its answer.
      const waiting = (name, answer, worked) => ({ mode, id, signal }) =>
        Features.run(name, { mode }, { signal }).pipe(
          Features.durable(id),
          Effect.as(false),
          Effect.catchTag("RunSuspended", () =>
            answer(id).pipe(Effect.andThen(Features.durable(id)(Features.run(name, { mode }, { signal }))), Effect.map(worked))),
        )
      // Each has its share of the runs, and gives whether the run did what its kind is about.
      const kinds = {
        js: [24, plain("js", (text) => text.length === 2000)],
        sh: [6, plain("sh", (text) => text === "")],
        py: [1, plain("py", (text) => text === "")],
        agent: [10, plain("agent", ({ text }) => text === "done")],
        flow: [10, plain("flow", (text) => text.length === 2000)],
        mcp: [5, plain("mcp", ({ text }) => text === "done")],
        fallback: [4, plain("backed", ({ text, usage }) => text === "spare" && usage.cost > 0)],
        control: [6, plain("control", (tag) => tag === "JsError")],
        approval: [3, plain("gated", (text) => text.length === 2000)],
        answered: [1, waiting("control", (id) => Runs.answer(id, true), (tag) => tag === "JsError")],
        approved: [1, waiting("gated", Runs.approve, (text) => text.length === 2000)],
        thread: [5, ({ mode, run }) => {
          const thread = "t" + int(50)
          return chance(0.1)
            ? Effect.as(Threads.delete(thread), false)
            : Effect.map(run("echo", [mode], { thread }), ({ text }) => text === "saw 3")
        }],
        budget: [4, ({ mode, run }) => run("twice", [mode], { budget: pick([{ tokens: 10 }, { cost: 1e-5 }, { tokens: 99 }]) }).pipe(
          Effect.as(false),
          Effect.catchTag("BudgetExceeded", ({ usage }) => Effect.succeed(usage.inputTokens === 10)),
        )],
        window: [3, ({ mode, run }) => Effect.map(run("echo", [mode], { history: long }), ({ text }) => text === "shortened")],
        workspace: [2, ({ id, run }) => {
          fs.writeFileSync("site/" + id, "old")
          return Effect.map(run("coder", [id]), ({ text }) => /^r\\d+\\|Edited .*\\|.*new\\|new$/s.test(text))
        }],
        skills: [3, ({ run }) => Effect.map(run("skilled", ["a slow query " + int(1e6)]), ({ text }) => /Tune a slow.*Read the plan/s.test(text))],
        schemas: [5, ({ run }) => run("typed", ["When?"]).pipe(
          Effect.flatMap(({ output }) => Features.run("dated", { at: output.at.toISOString() })),
          Effect.map(({ at }) => at.getUTCMilliseconds() === 1),
        )],
        // Some readers leave before the end.
        events: [6, ({ mode, run }) => Features.events(run("agent", [mode])).pipe(
          Stream.take(pick([3, 1000])),
          Stream.runCollect,
          Effect.map((events) => events.some(({ _tag }) => _tag === "Text") && events.at(-1)._tag === "Finished"),
        )],
        eval: [1, () => Effect.map(runEval("steady", { mode: "replay" }), ({ ok }) => ok)],
      }
      for (const kind in kinds) succeeded[kind] = 0
      const lots = Object.entries(kinds).flatMap(([kind, [share]]) => Array(share).fill(kind))
      const one = (n) => Effect.suspend(() => {
        const [kind, id, mode] = [pick(lots), "r" + n, pick(["ok", "ok", "ok", "ok", "fail", "hang"])]
        const signal = mode === "hang" || chance(0.1) ? AbortSignal.timeout(int(30)) : undefined
        const run = (name, input, options) => {
          const call = answering(Features.run(name, input, { signal, ...options }))
          return chance(0.2) ? Features.durable(id)(call) : call
        }
        return Effect.match(kinds[kind][1]({ mode, id, signal, run }), {
          onSuccess: (worked) => ((succeeded[kind] += worked), "ok"),
          onFailure: ({ _tag }) => _tag,
        })
      }).pipe(Effect.map((tag) => (outcomes[tag] = (outcomes[tag] ?? 0) + 1)))
      await Effect.gen(function* () {
        for (let batch = 0; batch < 10; batch++) {
          yield* Effect.forEach(Array.from({ length: 1000 }), (_, i) => one(batch * 1000 + i), { concurrency: 16, discard: true })
          yield* Effect.sleep(100)
          gc()
          heap.push(Math.round(process.memoryUsage().heapUsed / 1e5) / 10)
        }
      }).pipe(Effect.provide(Features.layer()), Effect.runPromise)
      fs.writeFileSync("figures.json", JSON.stringify({ outcomes, succeeded, heap }))`,
  }).link()
  expect(await p.cli(["eval", "--record"])).toMatchObject({ status: 0 })
  const { status: exit, stdout, stderr } = await p.node(["--expose-gc", "main.mjs"])
  const unexpected = (stdout + stderr).split("\n").filter((line) => !/^$|Asking "spare" instead/.test(line))
  expect([exit, unexpected]).toEqual([0, []])
  const { outcomes, succeeded, heap } = JSON.parse(p.read("figures.json"))
  console.log(outcomes, succeeded, `heap in MB after each 1,000: ${heap.join(" ")}`)
  expect(Object.keys(succeeded).filter((kind) => !(succeeded[kind] > 0))).toEqual([])
  expect(Object.keys(outcomes).sort()).toEqual([
    "Aborted",
    "HttpError",
    "InvalidOutput",
    "JsError",
    "PythonError",
    "ShellError",
    "StepError",
    "ok",
  ])
  // From the lowest, since V8 drops unused code along the way, and that could hide a leak.
  expect(heap.at(-1) - Math.min(...heap.slice(3))).toBeLessThan(2)
  await expectEnded(p.lines("pids"))
})
