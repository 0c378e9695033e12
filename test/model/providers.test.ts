import { createAnthropic } from "@ai-sdk/anthropic"
import { Effect, Logger } from "effect"
import { Features, Runs } from "featuresmith"
import { aiSdkModel } from "featuresmith/ai"
import { describe, expect, it } from "vitest"
import { durable } from "../support/durable.ts"
import { type Answer, modelServer, sse, status, stream } from "../support/model-server.ts"
import { eventually, js, project } from "../support/project.ts"
import { anthropic, counted, google, openai, type Reply, withProviders } from "../support/providers.ts"

const key = "sk-test-0123456789abcdef"
const png = "iVBORw0KGgoAAAANSUhEUg=="
const typed = "output: { type: object, properties: { sum: { type: number } }, required: [sum] }"
const add = js(
  "({ a }) => a + 1",
  "description: Adds one\narguments: { a: { type: number, required: true } }",
)
const thinksAndCalls: Reply = { thought: [["I should ", "add."], "c2lnbmVk"], call: ["add", { a: 1 }] }

const providers = {
  anthropic: {
    model: "claude-sonnet-4-5",
    events: anthropic,
    path: "/v1/messages",
    credentials: { "x-api-key": key },
    thinking: { thinking: { type: "enabled" } },
    conversation: (body: any) => body.messages,
    replayed: [
      {
        role: "assistant",
        content: [
          { type: "thinking", thinking: "I should add.", signature: "c2lnbmVk" },
          { type: "redacted_thinking", data: "hidden-c2lnbmVk" },
          { type: "tool_use", id: "toolu_1", name: "add", input: { a: 1 } },
        ],
      },
      { role: "user", content: [{ type: "tool_result", tool_use_id: "toolu_1", content: "2" }] },
    ],
    schema: (body: any) => body.output_config?.format?.schema,
    image: {
      content: [{}, { type: "image", source: { type: "base64", media_type: "image/png", data: png } }],
    },
    overloaded: { type: "error", error: { type: "overloaded_error", message: "Overloaded" } },
  },
  openai: {
    model: "gpt-5",
    events: openai,
    path: "/v1/responses",
    credentials: { authorization: `Bearer ${key}` },
    thinking: { reasoning: { effort: "low" }, store: false, include: ["reasoning.encrypted_content"] },
    conversation: (body: any) => body.input.filter(({ role }: any) => role !== "developer"),
    replayed: [
      {
        type: "reasoning",
        encrypted_content: "c2lnbmVk",
        summary: [{ type: "summary_text", text: "I should add." }],
      },
      { type: "function_call", call_id: "call_1", name: "add", arguments: '{"a":1}' },
      { type: "function_call_output", call_id: "call_1", output: "2" },
    ],
    schema: (body: any) => body.text?.format?.schema,
    image: { content: [{}, { type: "input_image", image_url: `data:image/png;base64,${png}` }] },
    overloaded: { type: "error", sequence_number: 1, code: "server_error", message: "Overloaded" },
  },
  google: {
    model: "gemini-3-pro-preview",
    events: google,
    path: "/v1/models/gemini-3-pro-preview:streamGenerateContent?alt=sse",
    credentials: { "x-goog-api-key": key },
    thinking: { generationConfig: { thinkingConfig: { thinkingLevel: "low" } } },
    conversation: (body: any) => body.contents,
    replayed: [
      {
        role: "model",
        parts: [
          { text: "I should add.", thought: true },
          { functionCall: { name: "add", args: { a: 1 } }, thoughtSignature: "c2lnbmVk" },
        ],
      },
      { role: "user", parts: [{ functionResponse: { name: "add", response: { content: "2" } } }] },
    ],
    schema: ({ generationConfig }: any) =>
      generationConfig.responseJsonSchema ?? generationConfig.responseSchema,
    image: { parts: [{}, { inlineData: { mimeType: "image/png", data: png } }] },
    overloaded: { error: { code: 503, status: "UNAVAILABLE", message: "Overloaded" } },
  },
}
type Name = keyof typeof providers

const setUp = async (name: Name, script: Array<Reply | Answer>, more = "", backend = "") => {
  const { model, events } = providers[name]
  const paths: Array<string> = []
  const server = await modelServer((_, path) => {
    const answer = script[Math.min(paths.push(path), script.length) - 1]!
    return typeof answer === "object" && !Array.isArray(answer) ? events(answer) : answer
  })
  const p = withProviders(
    project({
      ...server.config(`provider: ${name}, model: ${model}, apiKey: ${key}, ${backend}`),
      "actions/add.js": add,
      "agents/a.yml": `prompt: "{prompt}"\n${more}`,
    }),
  )
  return { p, paths, ...server, run: () => p.run("a", ["go"]), fail: () => p.fail("a", ["go"]) }
}

describe.each(Object.keys(providers) as Array<Name>)("provider: %s", (name) => {
  const { events, conversation, replayed, schema, ...expected } = providers[name]

  it("thinks, calls a tool and gives a typed output", async () => {
    const { run, requests, headers, paths } = await setUp(
      name,
      [thinksAndCalls, { thought: [["Now ", "I know."], "bGF0ZXI="], text: '{"sum": 2}' }],
      `tools: [add]\ninferParams: { reasoning: low }\n${typed}`,
      "headers: { X-Team: blue }",
    )
    const { output, thinkingText, usage } = await run()
    expect([output, thinkingText, paths]).toEqual([{ sum: 2 }, "Now I know.", Array(2).fill(expected.path)])
    expect(headers[0]).toMatchObject({ ...expected.credentials, "x-team": "blue" })
    expect(requests[0]).toMatchObject(expected.thinking)
    expect(conversation(requests[1]).slice(1)).toMatchObject(replayed)
    expect(usage).toMatchObject({
      inputTokens: 200,
      cachedTokens: 120,
      outputTokens: 60,
      reasoningTokens: 40,
    })
    expect(usage.cost).toBeGreaterThan(0)
  })

  it("sends the same thinking back after a wait for approval", async () => {
    const script = [thinksAndCalls, { text: '{"sum": 2}' }]
    const [direct, { p, requests }] = [
      await setUp(name, script, `tools: [add]\n${typed}`),
      await setUp(name, script, `tools: [add?]\n${typed}`),
    ]
    await direct.run()
    const { approvals } = await durable(p, Features.run("a", ["go"]))
    expect(requests).toHaveLength(1)
    await p.use(Runs.approve("r", [approvals[0].id]))
    expect(await durable(p, Features.run("a", ["go"]))).toMatchObject({
      output: { sum: 2 },
      usage: { cachedTokens: 120, reasoningTokens: 40 },
    })
    expect(conversation(requests[1]).slice(1)).toMatchObject(replayed)
    expect(requests).toEqual(direct.requests)
  })

  it("keeps the signature of an answer for the next question, and from any other model", async () => {
    const { p, run, requests } = await setUp(name, [{ thought: [["Hm."], "c2lnbmVk"], text: "one" }])
    const history = JSON.parse(JSON.stringify((await run()).history))
    await p.run("a", ["and then"], { history })
    await p.run("a", ["and then"], { history, model: `${expected.model}-other` })
    const [, same, other] = requests.map((body) => JSON.stringify(body))
    expect(same).toContain('"c2lnbmVk"')
    expect(other).toContain('"one"')
    expect(other).not.toMatch(/c2lnbmVk|Hm\./)
  })

  it("constrains the turn after an answer in prose, with the results still in sight", async () => {
    const { run, requests } = await setUp(
      name,
      [{ ...thinksAndCalls, call: ["add", { a: 776 }] }, { text: "It is large." }, { text: '{"sum": 777}' }],
      `tools: [add]\n${typed}`,
    )
    expect((await run()).output).toEqual({ sum: 777 })
    expect(requests.map(schema)).toMatchObject([undefined, undefined, { required: ["sum"] }])
    expect(JSON.stringify(conversation(requests[2]))).toContain("777")
  })

  it("asks for a list as an object's field", async () => {
    const { run, requests } = await setUp(
      name,
      [{ text: '{"final_answer": ["a"]}' }],
      "output: { type: array, items: { type: string } }",
    )
    expect(await run()).toMatchObject({ output: ["a"], text: '["a"]', usage: counted })
    expect(schema(requests[0])).toMatchObject({ type: "object", required: ["final_answer"] })
  })

  it("is shown images, with no empty text beside them", async () => {
    const { p, requests } = await setUp(name, [{ text: "a dot" }])
    for (const prompt of ["what is it", ""]) await p.run("a", [prompt], { params: { images: [png] } })
    expect(conversation(requests[0])).toMatchObject([expected.image])
    expect(JSON.stringify(requests[1])).not.toContain('"text":""')
  })

  it("is tried again after a 429, and after an overload that opens the stream", async () => {
    const limited = status(
      429,
      { error: { type: "rate_limit_error", message: "slow" } },
      { "retry-after": "0" },
    )
    for (const first of [limited, [expected.overloaded]]) {
      const { run, requests } = await setUp(name, [first, { text: "ok" }])
      expect([(await run()).text, requests.length]).toEqual(["ok", 2])
    }
  })

  it("fails at once on a 401, without showing the key", async () => {
    const { fail, requests } = await setUp(name, [status(401, { error: { message: `bad key ${key}` } })])
    const error = await fail()
    expect(error).toMatchObject({ _tag: "HttpError", reason: "Unauthorized", status: 401 })
    expect(error.message).toContain("bad key")
    expect([JSON.stringify(error).includes(key), requests.length]).toEqual([false, 1])
  })

  it("never takes a broken reply for a whole one", async () => {
    const whole = events({ text: "part of it" })
    const started = whole.slice(0, name === "google" ? 2 : 4)
    const cases: Array<[Reply | Answer, object]> = [
      [started, { reason: "CutStream" }],
      [whole.slice(0, name === "anthropic" ? -2 : -1), { reason: "CutStream" }],
      [(response) => stream(response).write(sse(started), () => response.destroy()), { reason: "CutStream" }],
      [[...started, '{"type": "garb', ...whole.slice(started.length)], { reason: "CutStream" }],
      [[...started, expected.overloaded], { reason: "ServerError", serverMessage: "Overloaded" }],
      [status(200, "<html>Sign in</html>"), { _tag: "HttpError" }],
      [
        { text: "part", ending: "length" },
        { _tag: "IncompleteReply", reason: "length" },
      ],
      [{ text: "part", ending: "filter" }, { _tag: "IncompleteReply" }],
      [
        { call: ["add", { a: 1 }], ending: "length" },
        { _tag: "IncompleteReply", reason: "length" },
      ],
    ]
    const script = cases.map(([answer]) => answer)
    const { p } = await setUp(name, script, "tools: [add]", "retries: 0")
    const errors = await p.use(Effect.forEach(cases, () => Effect.flip(Features.run("a", ["go"]))))
    expect(errors).toMatchObject(cases.map(([, error]) => error))
  })

  it("hangs up on a server that falls silent", async () => {
    const { fail, state } = await setUp(
      name,
      [(response) => stream(response).write(sse(events({ text: "part" }).slice(0, 2)))],
      "",
      "timeout: 100ms",
    )
    expect((await fail()).reason).toBe("Silent")
    await eventually(() => state.open).toBe(0)
  })
})

describe("Anthropic's cache", () => {
  const marks = ({ system, messages }: any) =>
    [system, ...messages.map(({ content }: any) => content)].map(
      (blocks) => blocks.at(-1).cache_control?.type,
    )

  it("is marked at the system message and at the end of a conversation that may go on", async () => {
    const system = "template: { system: Be brief }"
    const loop = await setUp("anthropic", [thinksAndCalls, { text: "2" }], `${system}\ntools: [add]`)
    const lone = await setUp("anthropic", [{ text: "2" }], system)
    expect([await loop.run(), await lone.run()].map(({ usage }) => usage.cacheWriteTokens)).toEqual([20, 10])
    expect([...loop.requests, ...lone.requests].map(marks)).toEqual([
      ["ephemeral", "ephemeral"],
      ["ephemeral", undefined, undefined, "ephemeral"],
      ["ephemeral", undefined],
    ])
  })
})

describe("a provider's settings", () => {
  it("take inferParams as Chat Completions spells them", async () => {
    const more = `tools: [add]
inferParams: { max_tokens: 50, parallel_tool_calls: false, tool_choice: { type: function, function: { name: add } } }`
    const [first, second] = [
      await setUp("openai", [{ text: "ok" }], more),
      await setUp("anthropic", [{ text: "ok" }], more),
    ]
    await Promise.all([first.run(), second.run()])
    expect([first.requests[0], second.requests[0]]).toMatchObject([
      { max_output_tokens: 50, parallel_tool_calls: false, tool_choice: { type: "function", name: "add" } },
      { max_tokens: 50, tool_choice: { type: "tool", name: "add", disable_parallel_tool_use: true } },
    ])
  })

  it("are named in one warning where the provider leaves them out", async () => {
    const { p } = await setUp("anthropic", [{ text: "ok" }], "inferParams: { seed: 1 }")
    const logged: Array<string> = []
    const logger = Logger.layer([Logger.make(({ message }) => logged.push(String(message)))])
    await p.use(Effect.provide(Effect.repeat(Features.run("a", ["go"]), { times: 1 }), logger))
    expect(logged).toEqual([expect.stringMatching(/"local".*seed/)])
  })

  it.each([
    ["provider: mistral, model: m", "npm install @ai-sdk/mistral"],
    ["provider: anthropic, apiKey: k", '"model"'],
    ["provider: anthropic, model: m, apiKey: $NOT_SET_ANYWHERE", "$NOT_SET_ANYWHERE"],
    ["provider: provider, model: m", "is not an AI SDK provider"],
  ])("say what is missing from { %s }", async (backend, hint) => {
    const { config, requests } = await modelServer(["unused"])
    const p = withProviders(project({ ...config(backend), "agents/a.yml": 'prompt: "{prompt}"' }))
    expect([await p.fail("a", ["go"]), requests]).toMatchObject([
      { _tag: "HttpError", reason: "Misconfigured", message: expect.stringContaining(hint) },
      [],
    ])
  })
})

describe("aiSdkModel", () => {
  const files = { "actions/add.js": add, "agents/a.yml": `prompt: "{prompt}"\ntools: [add]\n${typed}` }

  it("runs agents on a model that the application has made", async () => {
    const { url, requests } = await modelServer([
      status(429, {}, { "retry-after": "0" }),
      anthropic(thinksAndCalls),
      anthropic({ text: '{"sum": 2}' }),
    ])
    const model = createAnthropic({ baseURL: url, apiKey: key })("claude-sonnet-4-5")
    const result = await project(files).use(Features.run("a", ["go"]), {
      backends: { default: aiSdkModel(model) },
    })
    expect(result).toMatchObject({
      output: { sum: 2 },
      usage: { cachedTokens: 120, cost: expect.any(Number) },
    })
    expect(requests[2].messages.slice(1)).toMatchObject(providers.anthropic.replayed)
  })

  it("keeps to the config's limits", async () => {
    const { url } = await modelServer([anthropic({ text: "word ".repeat(100) })])
    const model = createAnthropic({ baseURL: url, apiKey: key })("claude-sonnet-4-5")
    const p = project({ ...files, "featuresmith.yml": "limits: { streamSize: 100 }" })
    const error = await p.use(Effect.flip(Features.run("a", ["go"])), {
      backends: { default: aiSdkModel(model) },
    })
    expect(error).toMatchObject({ _tag: "LimitExceeded", limit: "streamSize", maximum: 100 })
  })

  it("refuses a model of an older interface", async () => {
    const model = { specificationVersion: "v2", provider: "old", modelId: "m", doStream: async () => ({}) }
    const error = await project(files).use(Effect.flip(Features.run("a", ["go"])), {
      backends: { default: aiSdkModel(model) },
    })
    expect(error).toMatchObject({ reason: "Misconfigured", message: expect.stringContaining("upgrade") })
  })
})
