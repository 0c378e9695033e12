import { Effect, Stream } from "effect"
import { Features } from "featuresmith"
import { toTurns } from "featuresmith/promise"
import { setImmediate as tick } from "node:timers/promises"
import { describe, expect, it } from "vitest"
import { type Answer, calls, delta, modelServer, says, sse, status, stream } from "../support/model-server.ts"
import { eventually, js, project } from "../support/project.ts"
import { seeded } from "../support/random.ts"

const setUp = async (script: Parameters<typeof modelServer>[0], backend = "", more = "") => {
  const server = await modelServer(script)
  const p = project({
    ...server.config(backend),
    "actions/t.js": js("(args) => ({ ...args })", "arguments: { x: {} }"),
    "agents/a.yml": `prompt: "{prompt}"\ntools: [t]\n${more}`,
  })
  return { p, ...server, run: () => p.run("a", ["go"]), fail: () => p.fail("a", ["go"]) }
}

const piece = (call: object) => delta({ tool_calls: [call] })
const named = (args: unknown) => ({ name: "t", arguments: args })
const end = [delta({}, "tool_calls"), "[DONE]"]

describe("tool calls, as servers cut them", () => {
  it.each<[string, Array<unknown>, Array<object>]>([
    [
      "no index",
      [
        piece({ id: "a", function: named('{"x":') }),
        piece({ function: { arguments: '"1"}' } }),
        piece({ id: "b", function: named('{"x":"2"}') }),
        ...end,
      ],
      [{ x: "1" }, { x: "2" }],
    ],
    [
      "two ids at index 0",
      [
        piece({ index: 0, id: "a", function: named('{"x":"1"}') }),
        piece({ index: 0, id: "b", function: named('{"x":"2"}') }),
        ...end,
      ],
      [{ x: "1" }, { x: "2" }],
    ],
    [
      "no ids",
      [
        piece({ index: 0, function: named('{"x":"1"}') }),
        piece({ index: 0, function: named('{"x":"2"}') }),
        ...end,
      ],
      [{ x: "1" }, { x: "2" }],
    ],
    [
      "one id for both",
      [
        piece({ index: 0, id: "a", function: named('{"x":"1"}') }),
        piece({ index: 1, id: "a", function: named('{"x":"2"}') }),
        ...end,
      ],
      [{ x: "1" }, { x: "2" }],
    ],
    [
      "interleaved",
      [
        piece({ index: 0, id: "a", function: named('{"x":') }),
        piece({ index: 1, id: "b", function: named('{"x":') }),
        piece({ index: 0, function: { arguments: '"1"}' } }),
        piece({ index: 1, id: "", function: { name: null, arguments: '"2"}' } }),
        ...end,
      ],
      [{ x: "1" }, { x: "2" }],
    ],
    [
      "the name in every piece",
      [
        piece({ index: 0, id: "a", function: named('{"x":') }),
        piece({ index: 0, id: "a", function: named('"1"}') }),
        piece({ index: 0, id: "a", function: named("") }),
        ...end,
      ],
      [{ x: "1" }],
    ],
    [
      "a new id in every piece",
      [
        piece({ index: 0, id: "a", function: named('{"x":') }),
        piece({ index: 0, id: "b", function: { arguments: '"1"}' } }),
        ...end,
      ],
      [{ x: "1" }],
    ],
    [
      "arguments as an object",
      [piece({ index: 0, id: "a", function: named({ x: "1" }) }), ...end],
      [{ x: "1" }],
    ],
    [
      "arguments encoded twice",
      [piece({ index: 0, id: "a", function: named(JSON.stringify('{"x":"1"}')) }), ...end],
      [{ x: "1" }],
    ],
    [
      "empty arguments",
      [
        piece({ index: 0, id: "a", function: named("") }),
        piece({ index: 1, id: "b", function: named("null") }),
        ...end,
      ],
      [{}, {}],
    ],
    ["finish stop", [piece({ index: 0, id: "a", function: named("{}") }), delta({}, "stop"), "[DONE]"], [{}]],
    [
      "no [DONE] after the finish",
      [piece({ index: 0, id: "a", function: named("{}") }), delta({}, "tool_calls")],
      [{}],
    ],
  ])("%s", async (_, events, expected) => {
    const { run, requests } = await setUp([events, "ok"])
    const { text, history } = await run()
    expect([text, history[2].parts.map(({ result }: any) => result)]).toEqual(["ok", expected])
    const [, { tool_calls: replayed }, ...results] = requests[1].messages
    expect(replayed.map((call: any) => JSON.parse(call.function.arguments))).toEqual(expected)
    expect([...new Set(results.map((result: any) => result.tool_call_id))]).toEqual(
      replayed.map(({ id }: any) => id),
    )
  })

  it("stops when the finish says tool_calls and there are none", async () => {
    const { run, requests } = await setUp([[delta({ content: "text" }), ...end]])
    expect([(await run()).text, requests.length]).toEqual(["text", 1])
  })

  it("runs a call written as text only when asked to, and only a whole reply of them", async () => {
    const envelope = '<tool_call>\n{"name": "t", "arguments": {"x": "1"}}\n</tool_call>'
    expect((await (await setUp([envelope])).run()).text).toBe(envelope)
    expect((await (await setUp([`Like so: ${envelope}`], "textToolCalls: true")).run()).text).toContain(
      envelope,
    )
    expect(
      (await (await setUp([envelope, "ok"], "textToolCalls: true")).run()).history[2].parts[0].result,
    ).toEqual({ x: "1" })
  })

  it("hands a provider's signatures back untouched", async () => {
    const [extra_content, details] = [
      { google: { thought_signature: "sig" } },
      [{ type: "reasoning.encrypted", data: "a" }, { data: "b" }],
    ]
    const { run, requests } = await setUp([
      [
        ...details.map((one) => delta({ reasoning_details: [one] })),
        piece({ id: "a", function: named("{}"), extra_content }),
        ...end,
      ],
      "ok",
    ])
    await run()
    expect(requests[1].messages[1]).toMatchObject({
      reasoning_details: details,
      tool_calls: [{ extra_content }],
    })
  })
})

describe("thinking", () => {
  it.each(["reasoning_content", "reasoning"])(
    "is read from %s, and goes back in it when preserved",
    async (field) => {
      const script = [
        [delta({ [field]: "hm" }), ...calls(["t"])],
        [delta({ [field]: "so" }), ...says("ok")],
      ]
      const [kept, dropped] = [
        await setUp(script, "", "inferParams: { chat_template_kwargs: { preserve_thinking: true } }"),
        await setUp(script),
      ]
      expect([await kept.run(), await dropped.run()]).toMatchObject(
        Array(2).fill({ text: "ok", thinkingText: "so" }),
      )
      expect([kept, dropped].map(({ requests }) => requests[1].messages[1][field])).toEqual(["hm", undefined])
    },
  )

  it.each([
    [["<th", "ink>a", "b</", "think", ">\n\nc"], "", "ab", "c"],
    [["a\n</thi", "nk>\nb"], "thinkOpen: true", "a\n", "b"],
    [["a\n</thi", "nk>\nb"], "", "", "a\n</think>\nb"],
    [["No thought"], "thinkOpen: true", "", "No thought"],
    [["Use `</think>` to close <think>"], "", "", "Use `</think>` to close <think>"],
    [["<", "b>bold"], "", "", "<b>bold"],
    [["<think>never closed <"], "", "", "<think>never closed <"],
  ])("is split from %j %s", async (pieces, backend, thinkingText, text) => {
    const { run } = await setUp(
      [[...pieces.map((content) => delta({ content })), delta({}, "stop"), "[DONE]"]],
      backend,
    )
    expect(await run()).toMatchObject({ thinkingText, text })
  })
})

describe("a reply", () => {
  it("keeps usage and timings, and passes over comments and what it does not know", async () => {
    const body = `: OPENROUTER PROCESSING\n\nevent: ping\ndata: {}\n\n${sse([{ choices: [{ delta: { content: "a" } }] }, { choices: [{ index: 1, delta: { content: "other" } }] }, delta({ content: null }, "eos"), { choices: [], usage: { prompt_tokens: 3, completion_tokens: 4 }, timings: { predicted_per_second: 9 } }])}data: [DONE]`
    const { run } = await setUp([(response) => stream(response).end(body.replaceAll("\n", "\r\n"))])
    expect(await run()).toMatchObject({
      text: "a",
      finishReason: "eos",
      usage: { inputTokens: 3, outputTokens: 4 },
      stats: { predicted_per_second: 9, draft_n: 0 },
    })
  })

  it("may come in one piece, or from a server that never hangs up", async () => {
    const whole = status(200, { choices: [{ message: { content: "whole" }, finish_reason: "stop" }] })
    const { run } = await setUp([whole, (response) => stream(response).write(sse(says("open")))])
    expect([(await run()).text, (await run()).text]).toEqual(["whole", "open"])
  })

  it("leaves out a prefill, whether or not the server repeats it", async () => {
    const { run } = await setUp(
      ["```sql\nSELECT 1", "SELECT 1", "``x"],
      "",
      'template: { assistant: "```sql\\n" }',
    )
    expect([(await run()).text, (await run()).text, (await run()).text]).toEqual([
      "SELECT 1",
      "SELECT 1",
      "``x",
    ])
  })

  it("loses nothing where a chunk only looks like those before it", async () => {
    const alike = (field: string) => Array.from({ length: 12 }, () => delta({ [field]: "a" }))
    const decoy = (content: string) => ({ echo: { content }, choices: [{ delta: { content: "b" } }] })
    const events = [
      ...alike("reasoning_content"),
      ...alike("content"),
      delta({ content: 'x","y":"\0\n' }),
      delta({ content: null }),
      delta({ content: "c", reasoning_content: "d" }),
      ...Array.from({ length: 80 }, (_, i) => decoy(`${i}`)),
      delta({}, "stop"),
    ]
    const { run } = await setUp([(response) => stream(response).end(`\uFEFF${sse(events)}`)])
    expect(await run()).toMatchObject({
      text: `${"a".repeat(12)}x","y":"\0\nc${"b".repeat(80)}`,
      thinkingText: `${"a".repeat(12)}d`,
    })
  })

  it("is the same wherever its bytes and its text are cut", async () => {
    const { int, text, pick } = seeded(3)
    const cases = Array.from({ length: 60 }, () => {
      const pieces = ["é", "語", "😀", "<", "</", "think", "\n", "data: ", '"', "a"]
      return { thinking: `t${text(pieces)}`, answer: `a${text(pieces, 20)}`, x: text(pieces) }
    })
    const cut = <T extends { slice: (from: number, to: number) => any; length: number }>(
      whole: T,
      most: number,
    ): Array<T> => {
      const parts = []
      for (let at = 0; at < whole.length;) parts.push(whole.slice(at, (at += 1 + int(most))))
      return parts
    }
    const { p } = await setUp((body): Answer => {
      if (body.messages.length > 1) return "ok"
      const { thinking, answer, x } = cases[Number(body.messages[0].content)]!
      const events = [
        ...cut(`<think>${thinking}</think>${answer}`, 6).map((content) => delta({ content })),
        piece({ index: 0, id: "a", function: named("") }),
        ...cut(JSON.stringify({ x }), 4).map((json) => piece({ index: 0, function: { arguments: json } })),
        ...end,
      ]
      return async (response) => {
        stream(response)
        for (const bytes of cut(Buffer.from(sse(events).replaceAll("\n", pick(["\n", "\r\n"]))), 40))
          await new Promise((sent) => response.write(bytes, sent)).then(() => tick())
        response.end()
      }
    })
    const results: Array<any> = await p.use(Effect.forEach(cases, (_, i) => Features.run("a", [String(i)])))
    expect(
      results
        .map(({ history }): any => toTurns(history)[1])
        .map(({ think, assistant, tools }) => ({
          thinking: think,
          answer: assistant,
          x: tools[0].response.x,
        })),
    ).toEqual(cases)
  })

  it("uses one connection for a whole tool loop", async () => {
    const { run, state } = await setUp([calls(["t"]), calls(["t"]), "ok"])
    await run()
    expect(state.connections).toBe(1)
  })
})

describe("a failing server", () => {
  const started = sse([delta({ content: "part" })])

  it.each<[string, Answer, object]>([
    [
      "400",
      status(400, { error: { message: "context too long" } }),
      { reason: "BadRequest", status: 400, serverMessage: "context too long" },
    ],
    [
      "401",
      status(401, { error: "bad key" }),
      { reason: "Unauthorized", serverMessage: "bad key", message: expect.stringContaining("apiKey") },
    ],
    ["404", status(404, "page not found"), { reason: "NotFound", message: expect.stringContaining("/v1") }],
    ["429", status(429), { reason: "RateLimited" }],
    ["502", status(502, "<html>"), { reason: "BadGateway", status: 502 }],
    [
      "a redirect",
      status(307, "", { location: "/elsewhere" }),
      { reason: "NotFound", message: expect.stringContaining("/elsewhere") },
    ],
    [
      "an error event",
      [delta({ content: "part" }), { error: { code: 429, message: "quota" } }, "[DONE]"],
      { reason: "RateLimited", serverMessage: "quota" },
    ],
    [
      "a named error event",
      (response) => stream(response).end(`${started}event: error\ndata: oom\n\n`),
      { reason: "ServerError", serverMessage: "oom" },
    ],
    [
      "llama.cpp's older error line",
      (response) =>
        stream(response).end(`${started}error: {"code":400,"message":"too long"}\n\ndata: [DONE]\n\n`),
      { _tag: "HttpError" },
    ],
    ["finish error", [delta({ content: "part" }, "error"), "[DONE]"], { reason: "ServerError" }],
    [
      "an error under 200",
      status(200, { error: { message: "no model loaded" } }),
      { serverMessage: "no model loaded" },
    ],
    [
      "a web page",
      status(200, "<html>Hello</html>"),
      { reason: "NotFound", message: expect.stringContaining("ends in /v1") },
    ],
    ["an early end", [delta({ content: "part" })], { reason: "CutStream" }],
    ["an empty body", status(200, ""), { reason: "CutStream" }],
    ["[DONE] alone", ["[DONE]"], { reason: "CutStream" }],
    ["half an event", (response) => stream(response).end(`${started}data: {"choi`), { reason: "CutStream" }],
    [
      "a cut socket",
      (response) => stream(response).write(started, () => response.destroy()),
      { reason: "CutStream" },
    ],
  ])("is never a success: %s", async (_, answer, error) => {
    expect(await (await setUp([answer], "retries: 0")).fail()).toMatchObject({ _tag: "HttpError", ...error })
  })

  it("is tried again after a 429, a 5xx and a dropped connection", async () => {
    const { run, requests } = await setUp([
      (response) => response.destroy(),
      status(429, {}, { "retry-after": "0" }),
      status(503, {}, { "retry-after": new Date(0).toUTCString() }),
      "ok",
    ])
    expect([(await run()).text, requests.length]).toEqual(["ok", 4])
  })

  it("is not tried again after a 400, after output, or when it asks for an hour", async () => {
    for (const answer of [
      status(400),
      [delta({ content: "part" }), { error: { code: 503 } }],
      status(429, {}, { "retry-after": "3600" }),
    ]) {
      const { p, requests } = await setUp([answer, "ok"])
      const error = await p.use(Effect.flip(Stream.runDrain(Features.events(Features.run("a", ["go"])))))
      expect([error._tag, requests.length]).toEqual(["HttpError", 1])
    }
  })

  it("is given up on only where the backend has a timeout", async () => {
    const { fail, state } = await setUp(
      [() => {}, (response) => stream(response).write(started)],
      "timeout: 100ms",
    )
    expect([(await fail()).reason, (await fail()).reason]).toEqual(["Silent", "Silent"])
    await eventually(() => state.open).toBe(0)
  })

  it("leaves the process free to exit, as does an abort", async () => {
    const { p, close } = await setUp(
      (body) =>
        body.messages[0].content === "hang"
          ? (response) => stream(response).write(started)
          : status(Number(body.messages[0].content)),
      "retries: 0",
    )
    p.link().write({
      "main.mjs": `
        import { executeAgent } from "featuresmith/promise"
        for (const prompt of process.argv.slice(2)) {
          const abort = new AbortController()
          await executeAgent("a", [prompt], { abort, onToken: () => abort.abort() }).catch((error) => console.log(error._tag, error.reason ?? ""))
        }`,
    })
    expect(await p.node(["main.mjs", "400", "404", "502", "hang"])).toMatchObject({
      status: 0,
      stdout: "HttpError BadRequest\nHttpError NotFound\nHttpError BadGateway\nAborted \n",
    })
    close()
    expect(await p.node(["main.mjs", "x"])).toMatchObject({ status: 0, stdout: "HttpError Unreachable\n" })
  })
})

describe("a backend", () => {
  it("gets the token limit and the prefill in its own dialect", async () => {
    const more = "inferParams: { max_tokens: 5 }\ntemplate: { assistant: A }"
    const vllm = await setUp(["ok"], "type: vllm", more)
    await vllm.run()
    expect(vllm.requests[0]).toMatchObject({
      max_completion_tokens: 5,
      continue_final_message: true,
      add_generation_prompt: false,
    })
  })

  it("sends no key unless it has one, and names a variable that is not set", async () => {
    const [open, unset] = [await setUp(["ok"]), await setUp(["ok"], "apiKey: $NOT_SET_ANYWHERE")]
    await open.run()
    expect(open.headers[0]).not.toHaveProperty("authorization")
    expect([(await unset.fail()).message, unset.requests]).toEqual([
      expect.stringContaining("$NOT_SET_ANYWHERE"),
      [],
    ])
  })
})
