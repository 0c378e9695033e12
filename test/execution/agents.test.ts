import { Effect, Stream } from "effect"
import { Approval, Features } from "featuresmith"
import { toMessages } from "featuresmith/promise"
import { describe, expect, it } from "vitest"
import { agent, withModel } from "../support/agents.ts"
import { type Answer, calls, delta, modelServer, says, toolResults } from "../support/model-server.ts"
import { js, project } from "../support/project.ts"

const add = js(
  "({ a, b }) => a + b",
  "description: Adds\narguments: { a: { type: number, required: true }, b: { type: number, default: 1 } }",
)

describe("an agent's request", () => {
  it("holds its templates, shots, history, images, prefill and every parameter", async () => {
    const { p, requests } = await withModel({
      "fragments/style.md": "Write {tone}.",
      "agents/a.yml": `
        prompt: "{prompt} in {language}{extra} {unknown}"
        model: { name: small }
        template: { system: "{file:../fragments/style.md}", assistant: "Sure:", stop: [END] }
        shots: [{ user: "Hi in {language}", assistant: Hello }]
        variables: { required: [language], optional: { tone: { default: plainly }, extra: {} } }
        inferParams:
          { temperature: 0, top_k: 0, max_tokens: 9, grammar: 'root ::= "x"', odd: [1], seed: 1, extra: { seed: 2 } }`,
    })
    const history = toMessages([{ user: "Earlier" }, { assistant: "Reply", think: "hidden" }])
    const images = ["iVBORw0", "data:image/gif;base64,AA", "https://example.com/a.png"]
    await p.run("a", { prompt: "Ask", language: "French" }, { history, params: { images } })
    const urls = ["data:image/png;base64,iVBORw0", images[1], images[2]].map((url) => ({
      type: "image_url",
      image_url: { url, detail: "auto" },
    }))
    expect(requests).toEqual([
      {
        model: "small",
        messages: [
          { role: "system", content: "Write plainly." },
          { role: "user", content: "Hi in French" },
          { role: "assistant", content: "Hello" },
          { role: "user", content: "Earlier" },
          { role: "assistant", content: "Reply" },
          { role: "user", content: [{ type: "text", text: "Ask in French {unknown}" }, ...urls] },
          { role: "assistant", content: "Sure:" },
        ],
        stream: true,
        stream_options: { include_usage: true },
        temperature: 0,
        top_k: 0,
        max_completion_tokens: 9,
        grammar: 'root ::= "x"',
        odd: [1],
        seed: 2,
        stop: ["END"],
      },
    ])
  })

  it("never expands a value that was put in", async () => {
    const { p, requests } = await withModel({
      secret: "SECRET",
      "agents/a.yml": 'prompt: "{x}|{prompt}|{y}"\nvariables: { required: [x, y] }',
    })
    const text = `{file:${p.path("secret")}} {x} {y} {prompt} {skills} $& $1`
    await p.run("a", { prompt: text, x: text, y: "Y" })
    expect(requests[0].messages).toEqual([{ role: "user", content: `${text}|${text}|Y` }])
  })

  it("takes options over settings over the file over the default", async () => {
    const [local, other] = await Promise.all([modelServer(["local"]), modelServer(["other"])])
    const p = project({
      "featuresmith.yml": `backends: { local: { url: "${local.url}" }, other: { url: "${other.url}" } }\nagents: { set: { backend: local, model: settings, temperature: 0, top_k: 2 } }`,
      "agents/plain.yml": agent(),
      "agents/file.yml": agent("backend: other"),
      "agents/set.yml": agent(
        "backend: other\nmodel: file\ninferParams: { temperature: 1, top_k: 1, top_p: 0.1 }",
      ),
    })
    const texts = [
      await p.run("plain", ["x"]),
      await p.run("file", ["x"]),
      await p.run("set", ["x"]),
      await p.run("set", ["x"], { backend: "other", model: "options", params: { top_k: 0 } }),
    ]
    expect(texts.map(({ text }) => text)).toEqual(["local", "other", "local", "other"])
    expect(local.requests[1]).toMatchObject({ model: "settings", temperature: 0, top_k: 2, top_p: 0.1 })
    expect(other.requests[1]).toMatchObject({ model: "options", temperature: 0, top_k: 0, top_p: 0.1 })
    expect(await p.fail("plain", ["x"], { backend: "othr" })).toMatchObject({
      reason: "Misconfigured",
      message: expect.stringContaining('"other"'),
    })
  })

  it("is not sent without the prompt or a required variable", async () => {
    const { p, requests } = await withModel({
      "agents/a.yml": agent("variables: { required: { mode: { type: [x, y] } } }"),
    })
    for (const [input, words] of [
      [{ mode: "x" }, "prompt"],
      [{ prompt: "p" }, "mode"],
      [{ prompt: "p", mode: "z" }, '"x" | "y"'],
    ] as const) {
      expect(await p.fail("a", input)).toMatchObject({
        _tag: "InvalidInput",
        message: expect.stringContaining(words),
      })
    }
    expect(requests).toEqual([])
  })

  it("goes between its hooks", async () => {
    const { p, requests } = await withModel({
      "adaptaters/before.js": js("([prompt]) => ({ prompt: `${prompt}!`, model: 'hooked', mood: 'calm' })"),
      "adaptaters/after.js": js("({ text }) => text.length"),
      "agents/a.yml":
        'prompt: "{prompt} {mood}"\nvariables: { required: [mood] }\nworkflow: { before: [{ adaptater: before }], after: [{ adaptater: after }] }',
    })
    expect(await p.run("a", ["go"])).toBe(4)
    expect(requests[0]).toMatchObject({ model: "hooked", messages: [{ content: "go! calm" }] })
  })
})

describe("the tool loop", () => {
  it("calls tools, and returns usage and a history that can be passed back", async () => {
    const { p, requests } = await withModel(
      { "actions/add.js": add, "agents/a.yml": agent("tools: [add]") },
      [calls(["add", { a: "3" }]), "four"],
    )
    const result = await p.run("a", ["sum"])
    expect(requests[0].tools).toEqual([
      {
        type: "function",
        function: {
          name: "add",
          description: "Adds",
          parameters: {
            type: "object",
            properties: { a: { type: "number" }, b: { type: "number", default: 1 } },
            required: ["a"],
          },
        },
      },
    ])
    expect(result).toMatchObject({
      text: "four",
      usage: { inputTokens: 10, outputTokens: 5 },
      history: [
        { role: "user", parts: [{ _tag: "Text", text: "sum" }] },
        { role: "assistant", parts: [{ _tag: "ToolCall", name: "add" }] },
        { role: "tool", parts: [{ _tag: "ToolResult", result: 4, failed: false }] },
        { role: "assistant", parts: [{ _tag: "Text", text: "four" }] },
      ],
    })
    await p.run("a", ["more"], { history: JSON.parse(JSON.stringify(result.history)) })
    expect(requests[2].messages).toEqual([
      ...requests[1].messages,
      { role: "assistant", content: "four" },
      { role: "user", content: "more" },
    ])
  })

  it("tells the model of each mistake, and calls only what the file lists", async () => {
    const { p, requests } = await withModel(
      {
        "actions/add.js": add,
        "actions/boom.js": js("() => { throw new Error('kaput') }", "description: Fails"),
        "actions/unlisted.js": js('() => fs.writeFileSync("$DIR/ran", "")', "description: Not for it"),
        "actions/grep.yml": "tool: { arguments: { pattern: {} } }\nargs: [echo]",
        "actions/safe.yml": "tool: { arguments: { pattern: {} } }\nargs: [echo, --]",
        "actions/relay.js":
          'import { executeAction } from "@agent-smith/core"\nexport const action = ([value]) => executeAction("grep", [value])',
        "agents/a.yml": agent("tools: [add, boom, grep, safe, relay]"),
      },
      [
        calls(
          ["ad"],
          ["unlisted"],
          ["add", { a: "x" }],
          ["add", '{"a": '],
          ["boom"],
          ["grep", { pattern: "--pre=x" }],
          ["relay", { args: ["-x"] }],
          ["safe", { pattern: "-x" }],
        ),
        "ok",
      ],
    )
    await p.run("a", ["go"])
    const errors = [
      /did you mean "add"/,
      /no such tool/,
      /expected number/,
      /must be a JSON object/,
      /kaput/,
      /as an option/,
      /as an option/,
    ]
    expect(toolResults(requests[1])).toEqual([
      ...errors.map((words) =>
        expect.stringMatching(new RegExp(`^\\[Error\\] running tool call.*${words.source}`)),
      ),
      "-- -x",
    ])
    expect(requests[1].messages[1].tool_calls[3].function.arguments).toBe("{}")
    expect(p.has("ran")).toBe(false)
  })

  it("overlaps the calls that allow it, and answers in order", async () => {
    const body = (name: string) =>
      `async ({ ms }) => { fs.appendFileSync("$DIR/log", "+${name}\\n"); await new Promise((r) => setTimeout(r, ms)); fs.appendFileSync("$DIR/log", "-\\n"); return ms }`
    const { p, requests } = await withModel(
      {
        "actions/par.js": js(body("par"), "parallelCalls: true\narguments: { ms: { type: number } }"),
        "actions/seq.js": js(body("seq"), "arguments: { ms: { type: number } }"),
        "agents/a.yml": agent("tools: [par, seq]"),
      },
      [calls(["seq", { ms: 1 }], ["par", { ms: 60 }], ["seq", { ms: 2 }], ["par", { ms: 30 }]), "ok"],
    )
    await p.run("a", ["go"])
    expect([p.lines("log").join(""), toolResults(requests[1])]).toEqual([
      "+par+par--+seq-+seq-",
      ["1", "60", "2", "30"],
    ])
  })

  it("asks before each call of a tool?, and refuses with nobody to ask", async () => {
    const script = (body: any): Answer =>
      toolResults(body).length > 0
        ? JSON.stringify(toolResults(body))
        : calls(["add", { a: 1 }], ["add", { a: "2" }])
    const { p } = await withModel(
      { "actions/add.js": add, "agents/a.yml": agent("tools: [add, add?]") },
      script,
    )
    expect(JSON.parse((await p.run("a", ["go"])).text)).toEqual(
      Array(2).fill(expect.stringContaining("nobody to ask")),
    )
    const onlyTwo = Approval.layer(({ input }: any) => Effect.succeed(input.a === 2))
    const { text }: any = await p.use(Effect.provide(Features.run("a", ["go"]), onlyTwo))
    expect(JSON.parse(text)).toEqual([expect.stringContaining("denied"), "3"])
  })

  it("gives a subagent its own model and history and the caller's variables, and a worker the history too", async () => {
    const { p, requests } = await withModel(
      {
        "agents/boss.yml": agent(
          "model: big\ntools: [sub, helper, run-agent, run-worker]\nvariables: { required: [place] }",
        ),
        "agents/sub.yml":
          'prompt: "{prompt}/{topic}/{depth}/{place}"\nmodel: small\ntool: { arguments: { topic: {}, depth: {} } }\nvariables: { required: [place] }',
        "agents/helper.yml": agent("tool: { agentType: worker, arguments: { prompt: {} } }"),
      },
      (body) =>
        body.tools && body.messages.length === 1
          ? calls(
              ["sub", { topic: "birds", depth: 2 }],
              ["helper", { prompt: "h" }],
              ["run-agent", { name: "helper", prompt: "r" }],
              ["run-worker", { name: "helper", prompt: "w" }],
            )
          : body.messages.map(({ content }: any) => content).join("+"),
    )
    await p.run("boss", { prompt: "go", place: "here" }, { model: "chosen" })
    expect(toolResults(requests.at(-1))).toEqual(["birds/birds/2/here", "go+h", "r", "go+w"])
    expect(requests.map(({ model }) => model)).toEqual([
      "chosen",
      "small",
      undefined,
      undefined,
      undefined,
      "chosen",
    ])
  })

  it("stops a router after one round", async () => {
    const { p, requests } = await withModel(
      { "actions/add.js": add, "agents/a.yml": agent("router: true\ntools: [add]") },
      [calls(["add", { a: 1 }], ["add", { a: 2 }])],
    )
    expect([(await p.run("a", ["go"])).text, requests.length]).toEqual(["[2,3]", 1])
  })

  it("gives a tool a name that providers accept", async () => {
    const long = `x${"y".repeat(70)}`
    const names = ["a.b", "a_b", long, `${long}2`]
    const { p, requests } = await withModel(
      {
        ...Object.fromEntries(
          names.map((name) => [`actions/${name}.js`, js(`() => "${name}"`, "description: d")]),
        ),
        "agents/a.yml": agent(`tools: ${JSON.stringify(names)}`),
      },
      (body) =>
        body.messages.length > 1 ? "ok" : calls(...body.tools.map((tool: any) => [tool.function.name])),
    )
    await p.run("a", ["go"])
    for (const tool of requests[0].tools) expect(tool.function.name).toMatch(/^[\w-]{1,64}$/)
    expect(toolResults(requests[1])).toEqual(names)
  })

  it("lets an agent with many tools find them on demand", async () => {
    const filler = Array.from({ length: 40 }, (_, i) => [
      `actions/t${i}.js`,
      js("() => 0", `description: Handles topic${i}`),
    ])
    const { p, requests } = await withModel(
      {
        ...Object.fromEntries(filler),
        "actions/fx.js": js("() => 1.1", "description: Converts between currencies"),
        "agents/a.yml": agent(`toolSearch: true\ntools: [fx, ${filler.map((_, i) => `t${i}`).join()}]`),
      },
      [calls(["find-tools", { query: "currency conversion" }]), calls(["fx"]), "ok"],
    )
    await p.run("a", ["How many euros?"])
    expect(requests.map(({ tools }) => tools.map((tool: any) => tool.function.name))).toEqual([
      ["find-tools"],
      ["find-tools", "fx"],
      ["find-tools", "fx"],
    ])
    expect(toolResults(requests[2])[1]).toBe("1.1")
  })

  it("is a Stream of events, subagents included", async () => {
    const { p } = await withModel(
      { "agents/a.yml": agent("tools: [sub]"), "agents/sub.yml": agent("tool: {}") },
      [calls(["sub", { prompt: "x" }]), [delta({ reasoning_content: "hm" }), ...says("inner")], "outer"],
    )
    const events: Array<any> = await p.use(Stream.runCollect(Features.events(Features.run("a", ["go"]))))
    const shown = events.filter(({ _tag }) =>
      ["Text", "Thinking", "ToolCall", "ToolResult", "Usage", "Finished"].includes(_tag),
    )
    expect(shown.map(({ _tag, from = "", text = "" }) => `${_tag} ${from} ${text}`.trim())).toEqual([
      "Usage a",
      "ToolCall a",
      "Thinking sub hm",
      "Text sub inner",
      "Usage sub",
      "ToolResult a",
      "Text a outer",
      "Usage a",
      "Finished",
    ])
  })
})

describe("typed output", () => {
  const output = "output: { properties: { n: { type: integer, required: true } } }"

  it("constrains the reply, and asks again with what was wrong", async () => {
    const { p, requests } = await withModel({ "agents/a.yml": agent(output) }, [
      "nope",
      '{"n": "x"}',
      '```json\n{"n": 1}\n```',
    ])
    const result = await p.run("a", ["go"])
    expect([result.output, result.history.length]).toEqual([{ n: 1 }, 2])
    expect(requests[0].response_format.json_schema.schema).toEqual({
      type: "object",
      properties: { n: { type: "integer" } },
      required: ["n"],
      additionalProperties: false,
    })
    expect(requests[2].messages.at(-1).content).toMatch(/"n": expected .*, got "x"/)
  })

  it("gives up with InvalidOutput", async () => {
    const { p, requests } = await withModel({ "agents/a.yml": agent(output) }, [
      [delta({ content: '{"n":' }, "stop"), "[DONE]"],
    ])
    expect(await p.fail("a", ["go"])).toMatchObject({
      _tag: "InvalidOutput",
      value: '{"n":',
      message: expect.stringContaining("not JSON"),
    })
    expect(requests).toHaveLength(3)
  })

  it("comes after the tools, never in the same request", async () => {
    const { p, requests } = await withModel(
      { "actions/add.js": add, "agents/a.yml": agent(`tools: [add]\n${output}`) },
      [calls(["add", { a: 1 }]), "It is 2.", '{"n": 2}'],
    )
    expect((await p.run("a", ["go"])).output).toEqual({ n: 2 })
    expect(requests.map((body) => [body.tool_choice !== "none", Boolean(body.response_format)])).toEqual([
      [true, false],
      [true, false],
      [false, true],
    ])
  })

  it("does not count a string's quotes as its text", async () => {
    const { p } = await withModel({ "agents/a.yml": agent("output: { type: string, minLength: 3 }") }, [
      '"a"',
      '"abc"',
    ])
    expect((await p.run("a", ["go"])).output).toBe("abc")
  })

  it("may be a bare string", async () => {
    const { p } = await withModel({ "agents/a.yml": agent("output: { type: string }") }, ['"quoted"', "bare"])
    expect([(await p.run("a", ["go"])).output, (await p.run("a", ["go"])).output]).toEqual(["quoted", "bare"])
  })

  it("comes from tsGrammar too", async () => {
    const grammar =
      "enum Level { Low = 'low' }\\ninterface Base { id: number }\\ninterface Grammar extends Base { level?: Level; kind: 'a' | 'b'; at: Array<{ x: -1 | null }> }"
    const { p, requests } = await withModel(
      {
        "agents/a.yml": agent(`inferParams: { tsGrammar: "${grammar}" }`),
        "agents/bad.yml": agent('inferParams: { tsGrammar: "interface Grammar { next: Grammar }" }'),
      },
      ['{"id": 1, "kind": "a", "at": [{"x": -1}]}'],
    )
    expect((await p.run("a", ["go"])).output).toEqual({ id: 1, kind: "a", at: [{ x: -1 }] })
    expect(requests[0].response_format.json_schema.schema).toMatchObject({
      required: ["id", "kind", "at"],
      properties: { level: { enum: ["low"] }, kind: { enum: ["a", "b"] } },
    })
    expect(requests[0]).not.toHaveProperty("tsGrammar")
    expect(await p.problems()).toEqual(["error unsupported-schema agents/bad.yml:2:16"])
  })
})

describe("the built-ins", () => {
  it("attach images, describe the index, read a feature and copy a task", async () => {
    const { p, requests } = await withModel({
      "a.png": Buffer.from("89504e47", "hex"),
      "agents/a.yml": agent(),
      "agents/sql.yml": 'prompt: "{schema} {prompt}"\nvariables: { required: [schema] }',
      "workflows/vision.yml": "steps: [{ adaptater: imgs2base64 }, { agent: a }]",
      "workflows/db.yml": "steps: [{ adaptater: agent-smith-db-getschema }, { agent: sql }]",
      "tasks/plan/state.md": "new",
      "work/.agents/tasks/plan/state.md": "progress",
      "tasks/plan/goals.md": "goals",
    })
    await p.run("vision", [p.path("a.png"), "What is it?"])
    await p.run("db", ["How", "many?"])
    expect(requests[0].messages[0].content).toMatchObject([
      { text: "What is it?" },
      { image_url: { url: "data:image/png;base64,iVBORw==" } },
    ])
    expect(requests[1].messages[0].content).toMatch(/CREATE TABLE "agent"[^]* How many\?$/)
    expect(JSON.parse(await p.run("read-feature", { name: "a", type: "agent" }))).toBe(agent())

    const options = { variables: { workspace: p.path("work") } }
    await p.run("load-task", { name: "plan" }, options)
    expect(["goals.md", "state.md"].map((name) => p.read(`work/.agents/tasks/plan/${name}`))).toEqual([
      "goals",
      "progress",
    ])
    expect(
      (await p.fail("load-task", { name: "plan", destinationpath: "../out" }, options)).message,
    ).toContain("out of the workspace")
    expect((await p.fail("load-task", { name: "../agents" }, options)).message).toContain("no task")
  })

  it("refuse a collaborator within a collaborator", async () => {
    const { p, requests } = await withModel(
      {
        "agents/a.yml": agent("tools: [run-collaborator]"),
        "agents/collaborator.yml":
          'prompt: "{role}: {prompt}"\nvariables: { required: [role] }\ntools: [run-collaborator]',
      },
      (body) => toolResults(body)[0] ?? calls(["run-collaborator", { role: "critic", prompt: "look" }]),
    )
    expect((await p.run("a", ["go"])).text).toContain("cannot run another")
    expect(requests[1].messages.map(({ content }: any) => content)).toEqual(["go", "critic: look"])
  })
})
