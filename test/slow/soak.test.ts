import { expect, it } from "vitest"
import { calls, delta, modelServer, sse, status, stream, toolResults } from "../support/model-server.ts"
import { expectEnded, js, project, python, repository, sh } from "../support/project.ts"
import { seeded } from "../support/random.ts"

it("10,000 mixed runs with injected faults end with no defect, no process and flat memory", async () => {
  const { pick, chance } = seeded(41)
  const server = await modelServer((body) => {
    if (chance(0.15))
      return pick([
        status(400),
        status(500),
        [{ error: "oom" }],
        () => {},
        (response) => stream(response).write(sse([delta({ content: "a" })]), () => response.destroy()),
      ])
    if (toolResults(body).length > 0) return "done"
    return body.model === "mcp"
      ? calls([chance(0.02) ? "die" : "double", { n: 1 }])
      : calls([pick(["js", "js", "sh", "absent"]), pick([{ mode: "ok" }, { mode: "fail" }, "{"])])
  })
  const mode = "arguments: { mode: {} }"
  const p = project({
    ...server.config("retries: 0, timeout: 300ms"),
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
    "agents/agent.yml": 'prompt: "{prompt}"\ntools: [js, sh]',
    "agents/mcp.yml": `prompt: "{prompt}"\nmodel: mcp\nmcp: { s: { command: "${process.execPath}", args: ["${repository}/test/support/mcp-server.ts", "$DIR/pids"] } }`,
    "workflows/flow.yml":
      "steps: [{ parallel: [{ action: js }, { action: js, each: [ok, ok] }, { agent: agent }] }, { action: js, timeout: 50ms }]",
    "main.mjs": `
      import { Effect } from "effect"
      import { Features } from "featuresmith"
      import { seeded } from "${repository}/test/support/random.ts"
      const { pick, chance, int } = seeded(42)
      const outcomes = {}, heap = []
      const one = (n) => Effect.suspend(() => {
        const mode = pick(["ok", "ok", "ok", "ok", "fail", "hang"])
        const signal = mode === "hang" || chance(0.1) ? AbortSignal.timeout(int(30)) : undefined
        const run = Features.run(pick(["js", "js", "js", "sh", "agent", "agent", "flow", "flow", "mcp", chance(0.2) ? "py" : "js"]), [mode], { signal })
        return Effect.match(chance(0.2) ? Features.durable("r" + n)(run) : run, { onSuccess: () => "ok", onFailure: ({ _tag }) => _tag })
      }).pipe(Effect.map((tag) => (outcomes[tag] = (outcomes[tag] ?? 0) + 1)))
      await Effect.gen(function* () {
        for (let batch = 0; batch < 10; batch++) {
          yield* Effect.forEach(Array.from({ length: 1000 }), (_, i) => one(batch * 1000 + i), { concurrency: 16, discard: true })
          yield* Effect.sleep(100)
          gc()
          heap.push(Math.round(process.memoryUsage().heapUsed / 1e5) / 10)
        }
      }).pipe(Effect.provide(Features.layer()), Effect.runPromise)
      console.log(JSON.stringify({ outcomes, heap }))`,
  }).link()
  const { status: exit, stdout, stderr } = await p.node(["--expose-gc", "main.mjs"])
  expect([exit, stderr]).toEqual([0, ""])
  const { outcomes, heap } = JSON.parse(stdout)
  console.log(outcomes, `heap in MB after each 1,000: ${heap.join(" ")}`)
  expect(Object.keys(outcomes).sort()).toEqual([
    "Aborted",
    "HttpError",
    "JsError",
    "PythonError",
    "ShellError",
    "StepError",
    "ok",
  ])
  expect(heap.at(-1) - heap[3]).toBeLessThan(2)
  await expectEnded(p.lines("pids"))
})
