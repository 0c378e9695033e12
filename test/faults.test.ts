import { Effect, Exit } from "effect"
import { Features } from "featuresmith"
import { spawnSync } from "node:child_process"
import { readdirSync, readFileSync, watch } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { describe, expect, it } from "vitest"
import { calls, modelServer, status, toolResults } from "./support/model-server.ts"
import { bin, eventually, expectEnded, js, project, type Project, python, sh } from "./support/project.ts"
import { seeded } from "./support/random.ts"

const many = (word: string) =>
  Object.fromEntries(
    Array.from({ length: 150 }, (_, i) => [`actions/a${i}.yml`, `description: ${word}\ntool: {}\ncmd: echo`]),
  )

/** Kills the command as soon as it touches a file in `folder` whose name matches. */
const killAt = async (p: Project, args: Array<string>, folder: string, name: RegExp) => {
  const { child, ended } = p.start(args)
  const watcher = watch(p.path(folder), (_, changed) => name.test(changed ?? "") && child.kill("SIGKILL"))
  await ended
  watcher.close()
}

describe("SIGKILL", () => {
  it("during an index update or a write of the bindings leaves each whole, old or new", async () => {
    const p = project(many("v0"))
    await p.cli(["codegen"])
    for (let round = 1; round <= 6; round++) {
      p.write(many(`v${round}`))
      await (round % 2
        ? killAt(p, ["codegen"], ".featuresmith", /index/)
        : killAt(p, ["codegen"], "", /tmp$/))
      expect(
        p.sql("SELECT count(*) AS n FROM tool WHERE name GLOB 'a[0-9]*' GROUP BY spec ->> 'description'"),
      ).toEqual([{ n: 150 }])
      expect(new Set(p.read("features.gen.ts").match(/\/\*\* v\d/g)).size).toBe(1)
      expect(p.read("features.gen.ts")).toMatch(/"skill", \{\}\)\n$/)
    }
    expect((await p.cli(["codegen"])).status).toBe(0)
    expect(p.read("features.gen.ts")).toContain("/** v6 */")
  })

  it("during a skill's write or promotion leaves a whole skill or none", async () => {
    const body = "Line.\n".repeat(15_000).trim()
    const p = project({ "skills/kept/SKILL.md": `---\nconfidence: low\n---\n${body}` })
    for (const name of ["a", "b", "c"])
      await killAt(
        p,
        ["skills", "learn", name, "--description", "d", "--content", body],
        "features/skills",
        /./,
      )
    await killAt(p, ["skills", "confirm", "kept", "--promote"], "features/skills/kept", /./)
    expect(await p.problems()).toEqual([])
    for (const key of await p.usable()) expect((await p.run(key)) === body).toBe(true)
    expect(await p.json(["skills", "confirm", "kept", "--promote"])).toMatchObject({ confidence: "high" })
  })
})

it("files that vanish and return during scans cause no defect", async () => {
  const p = project(many("v"))
  const churn = `for (;;) for (let i = 0; i < 150; i++) { const f = "features/actions/a" + i + ".yml"; fs.rmSync(f); fs.mkdirSync("features/skills/s", { recursive: true }); fs.writeFileSync(f, "cmd: echo"); fs.rmSync("features/skills", { recursive: true }) }`
  const { child, ended } = p.spawn(process.execPath, ["-e", churn])
  for (let i = 0; i < 25; i++) expect((await p.diagnostics()).length).toBeLessThan(150)
  child.kill()
  await ended
  p.write(many("v"))
  expect(await p.usable()).toHaveLength(150)
})

// Mounts in a namespace of the command's own, where the system allows one.
const inNamespace = ["--map-root-user", "--mount", "sh", "-c"]
const canMount = spawnSync("unshare", [...inNamespace, "mount -t tmpfs tmpfs /mnt"]).status === 0

describe.runIf(canMount)("the disk", () => {
  const files = {
    "actions/a.py": python("print('ran')"),
    "workflows/w.yml": "steps: [{ action: a }]",
    "skills/s/SKILL.md": "---\nconfidence: low\n---\nBody",
  }
  const script = (p: Project, lines: string) =>
    p.spawn("unshare", [
      ...inNamespace,
      `cli() { "${process.execPath}" "${bin}" "$@" < /dev/null; echo "$1 $?"; }\n${lines}`,
    ]).ended

  it.each([[true], [false]])(
    "when read-only still lets features run (with an index: %s)",
    async (indexed) => {
      const p = project(files)
      if (indexed) await p.cli(["codegen"])
      const { stdout, stderr } = await script(
        p,
        'mount --bind "$PWD" "$PWD" && mount -o remount,ro,bind "$PWD" && cd "$PWD"\ncli run w; cli run w --run-id r; cli skills learn n --description d --content c',
      )
      expect(stdout).toBe("ran\nrun 0\nrun 1\nskills 1\n")
      expect(stderr).toMatch(/not recorded/)
      expect(stderr).not.toMatch(/\n\s+at /)
    },
  )

  it("when full loses nothing, and all goes on once there is room", async () => {
    const p = project({
      ...files,
      "actions/fill.yml": sh("[ -f filled ] || { : > filled; cat /dev/zero > filler; }; true"),
      "workflows/f.yml": "steps: [{ action: a }, { action: fill }, { action: a }]",
    })
    const { stdout, stderr } = await script(
      p,
      `mount -t tmpfs -o size=2m tmpfs /mnt && cp -r features /mnt && cd /mnt && cli codegen && cp features.gen.ts "${p.dir}/before"
      cli run f --run-id r; cat /dev/zero >> filler; mv features/actions/a.py features/actions/b.py; cli codegen; mv features/actions/b.py features/actions/a.py
      cli skills confirm s --promote; cmp features.gen.ts "${p.dir}/before" && cat features/skills/s/SKILL.md && echo
      rm filler; cli runs resume r`,
    )
    expect(stdout).toBe(`codegen 0\nrun 1\ncodegen 1\nskills 1\n${files["skills/s/SKILL.md"]}\nran\nruns 0\n`)
    expect(stderr).toMatch(/full|ENOSPC/)
    expect(stderr).not.toMatch(/\n\s+at /)
  })
})

it("an abort at any moment gives Aborted or the result, and leaves nothing running", async () => {
  const server = await modelServer((body) => sleep(5, toolResults(body).length > 0 ? "ok" : calls(["nap"])))
  const p = project({
    ...server.config(),
    "actions/nap.yml": sh("echo $$ >> $DIR/pids; sleep 0.02 & echo $! >> $DIR/pids; wait"),
    "agents/a.yml": 'prompt: "{prompt}"\ntools: [nap]',
    "workflows/w.yml":
      "steps: [{ parallel: [{ action: nap, each: [1, 2] }, { agent: a, retry: 1 }] }, { action: nap }]",
  })
  const { int } = seeded(31)
  const attempt = (i: number) =>
    Effect.suspend(() =>
      Features.run("w", ["go"], { signal: i === 0 ? undefined : AbortSignal.timeout(int(120)) }),
    )
  const exits = await p.use(
    Effect.forEach(
      Array.from({ length: 60 }),
      (_, i) =>
        Effect.exit(
          Effect.catch(i % 2 ? Features.durable(`r${i}`)(attempt(i)) : attempt(i), (error) =>
            Effect.succeed(error._tag),
          ),
        ),
      { concurrency: 3 },
    ),
  )
  expect(new Set(exits.map((exit) => (Exit.isSuccess(exit) ? exit.value : exit.cause)))).toEqual(
    new Set(["Aborted", ""]),
  )
  await expectEnded(p.lines("pids"))
  await eventually(() => server.state.open).toBe(0)
})

it("an API key reaches its server, and no file, output, span or error", async () => {
  const key = "sk-canary-0123456789"
  const [server, collector] = await Promise.all([
    modelServer((body) =>
      toolResults(body).length > 0
        ? status(401, { error: `Incorrect key: ${key}` })
        : calls(["leak"], ["pyleak"], ["jsleak"]),
    ),
    modelServer([status(200, {})]),
  ])
  const p = project({
    ...server.config("apiKey: $CANARY"),
    "actions/leak.yml": sh("echo $CANARY"),
    "actions/pyleak.py": python("sys.exit(os.environ['CANARY'])"),
    "actions/jsleak.js": js("() => { throw new Error(process.env.CANARY) }"),
    "agents/a.yml": 'prompt: "{prompt}"\ntools: [leak, pyleak, jsleak]',
    "workflows/w.yml": "steps: [{ action: leak }, { agent: a, with: { prompt: go } }]",
    "main.mjs":
      'import { executeAction, executeAgent } from "featuresmith/promise"\nfor (const run of [executeAgent("a", ["x"], { debug: true }), executeAction("pyleak"), executeAction("jsleak")].map((run) => run.catch((error) => console.dir(error, { depth: 20 })))) await run',
  }).link()
  const env = {
    CANARY: key,
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: "true",
  }
  const outputs = [await p.node(["main.mjs"], { env })]
  for (const args of [
    ["codegen"],
    ["run", "w", key, "--run-id", "r"],
    ["runs", "show", "r", "--json"],
    ["show", "a", "--json"],
    ["skills", "learn", "s", "--description", "d", "--content", key],
  ])
    outputs.push(await p.cli(args, { env }))
  const written = [
    p.path("features.gen.ts"),
    p.path("features/skills/s/SKILL.md"),
    ...readdirSync(p.path(".featuresmith"), { withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => join(parentPath, name)),
  ]
  expect([server.headers[0]?.authorization, outputs[2]?.stderr]).toEqual([
    `Bearer ${key}`,
    expect.stringContaining("Incorrect key: <redacted>"),
  ])
  expect(collector.requests.length).toBeGreaterThan(0)
  for (const text of [
    ...written.map((path) => readFileSync(path, "latin1")),
    JSON.stringify([outputs, collector.requests, server.requests]),
  ])
    expect(text.match(new RegExp(`.{0,80}${key}`, "s"))?.[0]).toBeUndefined()
})
