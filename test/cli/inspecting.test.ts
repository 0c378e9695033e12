import { Effect } from "effect"
import { Features, Runs, textOf } from "featuresmith"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { step, steps } from "../support/durable.ts"
import { calls, delta, modelServer, sse, status, stream } from "../support/model-server.ts"
import { eventually, js, project, type Project, repository } from "../support/project.ts"
import { reader, readsPages, windowed } from "../support/window.ts"

const key = "sk-0123456789abcdefghijklmnop"
const mcp = (more = "") =>
  `mcp: { mine: { command: "${process.execPath}", args: ["${join(repository, "test/support/mcp-server.ts")}", "$DIR/pids"], ${more} } }`

const shown = (p: Project, id = "r") => p.use(Runs.show(id, { messages: true }))
const recorded = (p: Project, name: string, input?: unknown, id = "r") =>
  p.use(Effect.ignore(Features.durable(id)(Features.run(name, input))))

describe("an agent on the command line", () => {
  it("is recorded, refuses a tool? as it would unrecorded, and shows what was sent after an edit", async () => {
    const { p } = await withModel(
      { ...steps("wipe"), "agents/a.yml": agent("template: { system: Be brief. }\ntools: [wipe?]") },
      [calls(["wipe"]), "I may not."],
    )
    expect(await p.cli(["run", "a", "go"], { stdin: "" })).toMatchObject({
      status: 0,
      stdout: "I may not.\n",
      stderr: "",
    })
    p.write({ "agents/a.yml": agent("template: { system: Be long. }") })
    const { stdout } = await p.cli(["runs", "show", "--messages"])
    expect(stdout).toMatch(
      /request 1.*│ Be brief\..*│ go.*reply: call of wipe.*nobody to ask.*request 2.*tools: as in request 1.*│ I may not\./s,
    )
    expect([stdout.match(/Be (brief|long)/g), p.lines("log")]).toEqual([["Be brief"], []])
  })

  it("asks again after a cut stream, and says how to resume once a tool has run", async () => {
    const { p } = await withModel({ ...steps("pay"), "agents/a.yml": agent("tools: [pay]") }, [
      (response) => stream(response).write(sse([delta({ content: "Hal" })]), () => response.destroy()),
      calls(["pay"]),
      status(400),
      "paid",
    ])
    const [, id] = /runs resume (\w+)/.exec((await p.cli(["run", "a", "go"], { stdin: "" })).stderr)!
    expect([(await p.cli(["runs", "resume", id!])).stdout, p.lines("log")]).toEqual(["paid\n", ["pay"]])
    const models = (await shown(p, id)).steps.filter(({ kind }) => kind === "model")
    expect(models.map((each) => [each.status, each.errorTag, each.request?.turns.length])).toEqual([
      ["done", undefined, 1],
      ["failed", "HttpError", 3],
      ["reused", undefined, undefined],
      ["done", undefined, 3],
    ])
  })

  it("keeps a chat as one run, and none for a thread or with --unrecorded", async () => {
    const { p } = await withModel({ "agents/a.yml": agent() })
    await Promise.all([
      p.cli(["run", "a", "--chat"], { stdin: "one\ntwo\n" }),
      p.cli(["run", "a", "x", "--thread", "t"], { stdin: "" }),
      p.cli(["run", "a", "x", "--unrecorded"], { stdin: "" }),
    ])
    const runs = await p.use(Runs.list())
    expect(runs).toMatchObject([{ name: "chat/a", status: "done" }])
    expect((await shown(p, runs[0]!.id)).steps.at(-1)!.request!.turns.map((each) => textOf(each))).toEqual([
      "one",
      "done",
      "two",
    ])
  })

  it("runs though the store is damaged", async () => {
    const { p } = await withModel(
      { ...steps("t"), "agents/a.yml": agent("tools: [t]"), ".featuresmith/runs.db": "rubbish".repeat(999) },
      [calls(["t"]), "done"],
    )
    expect(await p.cli(["run", "a", "go"], { stdin: "" })).toMatchObject({
      status: 0,
      stdout: "done\n",
      stderr: expect.stringContaining("This run is not recorded"),
    })
  })

  it("shows the request that was out at an interruption, and prunes that run in time", async () => {
    const { p, requests } = await withModel(
      { "agents/a.yml": agent(), "actions/fail.yml": "args: [sh, -c, exit 1]" },
      [() => {}],
      "runs: { keep: 1, keepDays: 1 }",
    )
    const { child, ended } = p.start(["run", "a", "go"], { stdin: "" })
    await eventually(() => requests).toHaveLength(1)
    child.kill("SIGINT")
    expect((await ended).status).toBe(130)
    expect(await p.json(["runs", "show", "--messages"])).toMatchObject({
      status: "interrupted",
      steps: [{ status: "unfinished" }, { status: "unfinished", request: { agent: "a" } }],
    })
    await recorded(p, "fail", [], "old")
    p.sql("UPDATE run SET updated = 0", "runs.db")
    await recorded(p, "fail", [], "new")
    await recorded(p, "fail", [], "newer")
    expect((await p.use(Runs.list())).map(({ id }) => id)).toEqual(["newer", "new", "old"])
  })
})

describe("a run's messages", () => {
  it("are the requests that the server got, refused and shortened ones and summaries too", async () => {
    const { p, requests } = await withModel(
      reader(),
      windowed(2500, readsPages(24)).script,
      "limits: { turns: 99 }",
    )
    await recorded(p, "a", { prompt: "Read." })
    const sent = (await shown(p)).steps
      .filter(({ request }) => request)
      .toSorted((a, b) => a.startedAt + a.millis - b.startedAt - b.millis)
    const texts = sent.map(({ request }) => [
      request!.system,
      ...request!.turns.flatMap(
        ({ parts }) => parts.map((part: any) => part.text ?? part.result).join("") || [],
      ),
    ])
    expect(texts).toEqual(
      requests.map(({ messages }) => messages.flatMap(({ content }: any) => content || [])),
    )
    expect(sent.filter(({ attempt }) => attempt)[0]).toMatchObject({ errorTag: "HttpError" })
    expect(sent.some(({ request }) => request!.system!.startsWith("You keep notes"))).toBe(true)
  })

  it("are stored, printed and paged in a size that is linear in the conversation", async () => {
    const sizesAfter = async (turns: number) => {
      const { p } = await withModel(
        reader(),
        windowed(1e9, readsPages(turns)).script,
        "limits: { turns: 99 }",
      )
      await recorded(p, "a", { prompt: "Read." })
      const [{ stdout }] = await Promise.all([
        p.cli(["runs", "show", "--messages"]),
        p.cli(["runs", "show", "--html", "run.html"]),
      ])
      const [{ stored }] = p.sql("SELECT sum(length(value)) AS stored FROM entry", "runs.db")
      return [stored, stdout.length, p.read("run.html").length]
    }
    const [short, long] = await Promise.all([sizesAfter(10), sizesAfter(50)])
    for (const [i, size] of long.entries()) expect(size / short[i]).toBeLessThan(6)
  })

  it("hold once what all the items of an each are given", async () => {
    const doc = { text: "shared ".repeat(9999) }
    const p = project({
      "actions/pick.js": js("({ n }) => n", "arguments: { doc: { type: object }, n: { type: number } }"),
      "workflows/w.yml":
        'steps: [{ action: pick, each: "{input.items}", with: { doc: "{input.doc}", n: "{item}" } }]',
    })
    await recorded(p, "w", { doc, items: [...Array(50).keys()] })
    expect((await shown(p)).steps.at(-1)).toMatchObject({ input: { doc, n: 49 }, result: 49 })
    expect((await p.cli(["runs", "show", "--messages"])).stdout.length).toBeLessThan(2 * doc.text.length)
  })

  it("form a tree of blocks, attempts and reuse, with inputs and results", async () => {
    const p = project({
      "actions/flaky.js": js(
        '() => { if (!globalThis.isWarm) { globalThis.isWarm = true; throw new Error("cold") } return new Map([[1, 2]]) }',
      ),
      "actions/echo.js": js("({ text }) => text", "arguments: { text: {} }"),
      "workflows/w.yml": `
        steps:
          - parallel:
              - { action: flaky, retry: 1 }
              - { switch: "{input.kind}", cases: { a: [{ action: echo, with: { text: one } }] } }
          - { id: again, repeat: [{ id: said, action: echo, with: { text: two }, approve: true }], until: "{said}", max: 2 }`,
    })
    await recorded(p, "w", { kind: "a" })
    await p.use(Effect.andThen(Runs.answer("r", { text: "edited" }), Runs.resume("r")))
    const { steps } = await shown(p)
    expect(steps.map((each) => `${"-".repeat(each.depth)} ${each.kind} ${each.name} ${each.status}`)).toEqual(
      [
        "- workflow w unfinished",
        "-- parallel parallel done",
        "--- action flaky done",
        "---- action flaky failed",
        "--- switch switch done",
        "---- action echo done",
        "-- repeat again unfinished",
        "--- action echo unfinished",
        "- workflow w done",
        "-- parallel parallel done",
        "--- action flaky reused",
        "--- switch switch done",
        "---- action echo reused",
        "-- repeat again done",
        "--- action echo done",
      ],
    )
    expect([steps[2]!.result, steps[3], steps[10]!.reuses, steps[14]]).toMatchObject([
      new Map([[1, 2]]),
      { attempt: 1, error: expect.stringContaining("cold") },
      steps[2]!.callId,
      { input: { text: "edited" }, result: "edited" },
    ])
  })

  it("hold no key, whether or not it is still set, and name a fallback that answered", async () => {
    const [down, up] = [await modelServer([status(401)]), await modelServer([`It is ${key}`])]
    const p = project({
      ...down.config("apiKey: $KEY, fallback: [spare]", `  spare: { url: "${up.url}" }`),
      "agents/a.yml": agent(),
    })
    const env = { KEY: key }
    const prompt = `Is ${key} at postgres://me:hunter2@db/x?`
    await p.cli(["run", "a", prompt], { env, stdin: "" })
    const views = await Promise.all([
      p.cli(["runs", "show", "--messages"]),
      p.cli(["runs", "show", "--messages", "--json"], { env }),
      p.cli(["runs", "show", "--as-case"], { env }),
      p.cli(["run", "a", prompt, "--dry-run"], { env, stdin: "" }),
    ])
    for (const { stdout } of views) {
      expect(stdout).toContain("Is <redacted> at postgres://me:<redacted>@db")
      expect(stdout).not.toMatch(/sk-0123|hunter2/)
    }
    expect(views[0].stdout).toContain("reply from the fallback spare")
    expect(JSON.stringify(p.sql("SELECT * FROM entry", "runs.db"))).not.toContain(key)
  })
})

describe("run --dry-run", () => {
  it("gives the request that a run then sends, and reaches, runs and records nothing", async () => {
    const { p, server } = await withModel({
      ...steps("t"),
      "agents/a.yml": agent(`template: { system: Rules }\ntools: [t]\n${mcp("tools: [double]")}`),
      "workflows/w.yml": 'steps: [{ agent: a, with: { prompt: "Do {input.x}" }, approve: true, retry: 2 }]',
    })
    const dry = await p.json(["run", "w", "--input", '{"x":1}', "--dry-run"])
    expect([server.state.connections, p.has("pids"), p.has(".featuresmith/runs.db")]).toEqual([
      0,
      false,
      false,
    ])
    await p.cli(["run", "w", "--input", '{"x":1}', "--yes", "--run-id", "r"])
    const { request } = (await shown(p)).steps.find(({ kind }) => kind === "model")!
    expect(dry).toEqual({
      request: { ...request, tools: request!.tools.slice(0, 1) },
      caveats: [expect.stringContaining('MCP server "mine"')],
    })
  })

  it("reads a thread and adds nothing to it, and asks no embedding model", async () => {
    const { p, requests } = await withModel(
      {
        "agents/a.yml": agent(),
        "agents/b.yml": agent("skills: auto"),
        "skills/s/SKILL.md": "---\nname: s\ndescription: Says later\n---\nBody",
      },
      ["earlier reply"],
      "embeddings: { model: e }",
    )
    await p.run("a", { prompt: "first" }, { thread: "t" })
    expect(await p.cli(["run", "b", "later", "--thread", "t", "--dry-run"], { stdin: "" })).toMatchObject({
      stdout: expect.stringMatching(/first.*earlier reply.*later/s),
      stderr: expect.stringContaining("embedding model is not asked"),
    })
    expect([requests.length, p.sql("SELECT 1 FROM exchange", "threads.db").length]).toEqual([1, 1])
  })

  it("says what stands in the way", async () => {
    const { p, requests } = await withModel({
      ...steps("pay"),
      "agents/a.yml": agent("workflow: { before: [{ action: pay }] }"),
      "workflows/caught.yml": "steps: [{ action: pay, catch: [{ agent: a, with: { prompt: x } }] }]",
      "workflows/asks.yml": "steps: [{ id: why, ask: { prompt: Why? } }]",
    })
    const ended = await Promise.all(
      [["a", "x"], ["caught"], ["asks"]].map((args) => p.cli(["run", ...args, "--dry-run"], { stdin: "" })),
    )
    expect(ended.map(({ status, stderr }) => [status, stderr.split("shown: ")[1]])).toEqual([
      [1, "the action pay would run first.\n"],
      [1, "the action pay would run first.\n"],
      [1, 'the question "why" would be asked first.\n'],
    ])
    expect([p.lines("log"), requests]).toEqual([[], []])
  })
})

describe("runs show --as-case", () => {
  const asEval = async (p: Project, head: string) => {
    const { stdout } = await p.cli(["runs", "show", "r", "--as-case"])
    p.write({ "features/evals/e.yml": Buffer.from(`${head}\ncases:\n${stdout}`) })
    return stdout
  }

  it("gives a case that passes with nothing really run, from the calls that a resumed run rests on", async () => {
    const answers = [calls(["look"], ["double", { n: 2 }], ["load-skill", { name: "s" }]), '{"ok":true}']
    const { p } = await withModel(
      {
        "actions/look.js": step("look", '({ found: [1, "2"] })'),
        "skills/s/SKILL.md": "---\nname: s\ndescription: A skill\n---\nBody",
        "agents/a.yml": agent(
          `tools: [look]\nskills: [s]\noutput: { properties: { ok: { type: boolean } } }\n${mcp("tools: [double]")}`,
        ),
        "workflows/w.yml": `
          tool: { arguments: { topic: { required: true } } }
          steps:
            - { id: said, agent: a, with: { prompt: "{input.topic}" } }
            - { id: note, ask: { prompt: Why? } }
          result: { said: "{said}", note: "{note}" }`,
      },
      ({ messages }) => answers[Number(messages.at(-1).role === "tool")]!,
    )
    await recorded(p, "w", ["cats"])
    await p.use(Effect.andThen(Runs.answer("r", "because"), Runs.resume("r")))
    expect(await asEval(p, "workflow: w")).toMatchInlineSnapshot(`
      "- name: run r
        input:
          topic: cats
        expect:
          output:
            said:
              ok: true
            note: because
          calls:
            - a
            - mine/double
            - look
          skills:
            - s
        doubles:
          mine/double: "[2,2]"
          look:
            found:
              - 1
              - "2"
        answers:
          note: because
      "
    `)
    expect([await p.json(["eval"]), p.lines("log")]).toMatchObject([[{ passed: 1, total: 1 }], ["look"]])
  })

  it.each([
    [
      "blocks",
      ["a\n  b\n\n", "a\nb\n\n", "a\nb", " lead", "no", "1.10", "# x: {y} $HOME", "a\r\n\tb\u0085\ud83d"],
    ],
    ["controls", ["\u001b[2J\u202e"]],
  ])("brings text back exactly: %s", async (_, texts) => {
    const p = project({
      "actions/keep.js": js(
        '({ list }) => { fs.appendFileSync("$DIR/log", JSON.stringify(list.map(String)) + "\\n"); return "a\\nb\\n\\n" }',
        "arguments: { list: { type: array } }",
      ),
    })
    await recorded(p, "keep", { list: texts })
    await asEval(p, "action: keep")
    expect(await p.json(["eval"])).toMatchObject([{ cases: [{ trials: [{ problems: [] }] }] }])
    expect(p.lines("log")).toEqual(Array(2).fill(JSON.stringify(texts.map(String))))
  })

  it("expects what made a workflow fail, and not just that a step did", async () => {
    const { p } = await withModel(
      {
        "actions/fail.yml": "args: [sh, -c, exit 1]",
        "agents/a.yml": agent(),
        "workflows/inner.yml": "steps: [{ action: fail, catch: keep }, { agent: a, with: { prompt: x } }]",
        "workflows/w.yml": "steps: [{ workflow: inner }]",
      },
      [status(401)],
    )
    await recorded(p, "w")
    expect(await asEval(p, "workflow: w")).toContain("error: HttpError")
  })

  it("expects the error of a failed run, and refuses what it cannot carry", async () => {
    const p = project({
      "actions/fail.yml": "args: [sh, -c, exit 1]",
      "actions/long.js": js("() => ({ id: 2n ** 64n + 1n })"),
      "workflows/w.yml": "steps: [{ action: fail, approve: true }]",
    })
    await recorded(p, "long", [], "long")
    expect((await p.cli(["runs", "show", "long", "--as-case"])).stderr).toContain("YAML would round it")
    await recorded(p, "fail")
    await recorded(p, "w", undefined, "waits")
    expect(await asEval(p, "action: fail")).toContain("error: ShellError")
    expect((await p.cli(["runs", "show", "waits", "--as-case"])).stderr).toContain("it is waiting")
  })
})
