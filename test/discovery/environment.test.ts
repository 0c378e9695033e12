/** What a project takes from its surroundings: variables, `.env`, and the place of its state. */
import { Effect } from "effect"
import { Features, Runs } from "featuresmith"
import { readdirSync, statSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { steps } from "../support/durable.ts"
import { calls, modelServer, toolResults } from "../support/model-server.ts"
import { js, project, repository } from "../support/project.ts"

describe("a setting that names the environment", () => {
  it("is read, or is said to be unset", async () => {
    const server = await modelServer(["ok"])
    const p = project({
      ...server.config("model: $CHOSEN"),
      "agents/a.yml": agent(),
      "agents/b.yml": agent("model: ${OTHER}"),
    })
    for (const name of ["a", "b"])
      await p.cli(["run", name, "go"], { env: { CHOSEN: "small", OTHER: "large" } })
    expect([server.requests.map(({ model }) => model), (await p.fail("a", ["go"])).message]).toEqual([
      ["small", "large"],
      expect.stringContaining("$CHOSEN, which is not set"),
    ])
  })

  it.each([
    "type: anthropic",
    'apiKey: "{env:K}"',
    'apiKey: "${K:?needed}"',
    "apiKey: os.environ/K",
    'model: "${{ env.M }}"',
  ])("in another form is a located error, as is an unknown type: %s", async (line) => {
    const p = project({
      "featuresmith.yml": `backends:\n  local:\n    url: http://127.0.0.1:9/v1\n    ${line}`,
    })
    expect(await p.cli(["check"])).toMatchObject({
      status: 1,
      stdout: expect.stringContaining("featuresmith.yml:4:5"),
    })
  })
})

describe("the forms of a reference", () => {
  it("keep a token in an address out of errors, also where the server repeats it", async () => {
    const server = await modelServer([(response) => response.writeHead(404).end("No /s3cr3t-t0ken/v1")])
    const p = project({
      "featuresmith.yml": `backends: { local: { url: "${new URL(server.url).origin}/$TOKEN/v1" } }`,
      "agents/a.yml": agent(),
    })
    const { stderr } = await p.cli(["run", "a", "go"], { env: { TOKEN: "s3cr3t-t0ken" } })
    expect(stderr).toContain("/<redacted>/v1) does not have that address or model (404): No /<redacted>/v1")
  })

  it("work in an address, a key and a model, and a value is not read again", async () => {
    const server = await modelServer(["ok"])
    const p = project({
      "featuresmith.yml":
        'backends: { local: { url: "http://$HOST:${PORT}/${BASE:-v1}", apiKey: "k-$KEY-$$KEPT$$", model: "${MODEL:-small}" } }',
      "agents/a.yml": agent(),
    })
    const env = { HOST: "127.0.0.1", PORT: new URL(server.url).port, KEY: "$HOST", MODEL: "" }
    expect((await p.cli(["run", "a", "go"], { env })).stdout).toBe("ok\n")
    expect([server.headers[0]?.authorization, server.requests[0].model]).toEqual([
      "Bearer k-$HOST-$KEPT$$",
      "small",
    ])
    expect((await p.cli(["run", "a", "go"], { env: { ...env, PORT: undefined } })).stderr).toContain(
      "names $PORT, which is not set",
    )
    expect((await p.cli(["run", "a", "go"], { env: { ...env, PORT: "x" } })).stderr).toContain(
      "is not an http or https URL",
    )
    expect((await p.cli(["check"])).status).toBe(0)
  })

  it("work in an MCP server's arguments, but put nothing into a shell's script", async () => {
    const answer = '{"content": [{"type": "text", "text": "${WORD} ${ABSENT:-too}"}]}'
    const script = 'LOCAL=$0; exec "$LOCAL" "$@"'
    const args = [
      "-c",
      script,
      process.execPath,
      join(repository, "test/support/schema-server.ts"),
      '{"type": "object"}',
      answer,
    ]
    const files = { "agents/a.yml": agent(`mcp: ${JSON.stringify({ s: { command: "sh", args } })}`) }
    const { p } = await withModel(files, (body) => toolResults(body)[0] ?? calls(["t"]))
    expect((await p.cli(["run", "a", "go"], { env: { WORD: "a; b" } })).stdout).toBe("a; b too\n")
    expect((await p.cli(["run", "a", "go"])).stderr).toContain("WORD is not set")
  })
})

describe(".env", () => {
  const files = {
    "featuresmith.yml": "",
    "sub/.keep": "",
    "actions/show.js": js("() => [process.env.FIRST, process.env.SECOND].join()"),
  }

  it("is read by the command line from beside the config, as people save it, below the real environment", async () => {
    const p = project({ ...files, ".env": '\ufeffFIRST="a b" # why\r\n\r\nexport SECOND=file\r\n' })
    expect((await p.cli(["run", "show"], { cwd: "sub" })).stdout).toBe("a b,file\n")
    expect([(await p.cli(["run", "show"], { env: { SECOND: "real" } })).stdout, await p.run("show")]).toEqual(
      ["a b,real\n", ","],
    )
  })

  it("may be a folder, and is named when it cannot be read", async () => {
    expect((await project({ ...files, ".env/pyvenv.cfg": "" }).cli(["run", "show"])).status).toBe(0)
    const { status, stderr } = await project({ ...files, ".env": Buffer.from([0x41, 0x3d, 0xff]) }).cli([
      "run",
      "show",
    ])
    expect([status, stderr]).toEqual([1, expect.stringContaining(".env")])
  })
})

describe("stateDir", () => {
  it("is the layer's, else the environment's, else the config's", async () => {
    const p = project({ "featuresmith.yml": "stateDir: configured", ...steps("a") })
    await p.cli(["run", "a", "--run-id", "one"])
    await p.cli(["run", "a", "--run-id", "two"], { env: { FEATURESMITH_STATE_DIR: p.path("named") } })
    await p.use(Features.durable("three")(Features.run("a")), { stateDir: "given" })
    const idsIn = (stateDir: string) =>
      p.use(
        Effect.map(Runs.list(), (runs) => runs.map(({ id }) => id)),
        { stateDir },
      )
    expect([
      await idsIn("configured"),
      await idsIn("named"),
      await idsIn("given"),
      p.has(".featuresmith"),
    ]).toEqual([["one"], ["two"], ["three"], false])
  })

  it("in a folder of the user's hides none of its files from git, and keeps its own private", async () => {
    const p = project({ "featuresmith.yml": "stateDir: data", "data/mine.txt": "", ...steps("a") })
    await p.cli(["run", "a", "--run-id", "r"])
    const shared = readdirSync(p.path("data")).filter(
      (name) => (statSync(p.path("data", name), { throwIfNoEntry: false })?.mode ?? 0) & 0o77,
    )
    expect([shared, p.has("data/runs.db"), p.has("data/.gitignore")]).toEqual([["mine.txt"], true, false])
  })
})
