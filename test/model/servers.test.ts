import { Clock, Duration, Effect, Logger, Stream } from "effect"
import { assistantMessage, Features, userMessage } from "featuresmith"
import { once } from "node:events"
import { createServer, request as forward } from "node:http"
import type { AddressInfo } from "node:net"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { type Answer, calls, delta, modelServer, says, status, toolResults } from "../support/model-server.ts"
import { js, type Project, project } from "../support/project.ts"
import { anthropic, withProviders } from "../support/providers.ts"
import { tokensIn } from "../support/window.ts"

type Script = Parameters<typeof modelServer>[0]

const files = (more: string) => ({
  "actions/t.js": js("({ x }) => x", "arguments: { x: {} }"),
  "agents/a.yml": `prompt: "{prompt}"\n${more}`,
})

const runner = (p: Project) => {
  const warnings: Array<string> = []
  const logger = Logger.layer([Logger.make(({ message }) => warnings.push(String(message)))])
  const use = <E>(effect: Effect.Effect<unknown, E, any>): Promise<any> =>
    p.use(Effect.provide(effect, logger))
  const go = Features.run("a", ["go"])
  return {
    p,
    warnings,
    use,
    run: () => use(go),
    fail: () => use(Effect.flip(go)),
    /** In one session, which remembers what a server has refused. */
    twice: () => use(Effect.all([go, go])),
  }
}

const setUp = async (script: Script, backend = "", more = "", pages = {}) => {
  const server = await modelServer(script, pages)
  return { ...server, ...runner(project({ ...server.config(backend), ...files(more) })) }
}

const refuses = (message: string, more = {}) => status(400, { error: { message, ...more } })
const typed = "output: { type: object, properties: { n: { type: number } }, required: [n] }"

const setEnv = (variables: Record<string, string | undefined>) => {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value)
  onTestFinished(() => void vi.unstubAllEnvs())
}

describe("Ollama", () => {
  const lines = (...all: Array<object>): Answer =>
    status(200, all.map((one) => `${JSON.stringify(one)}\n`).join(""))
  const said = (fields: object) => ({ message: { role: "assistant", content: "", ...fields }, done: false })
  const done = (done_reason = "stop") => ({
    ...said({}),
    done: true,
    done_reason,
    prompt_eval_count: 7,
    eval_count: 3,
  })
  const fingerprinted = says("from /v1").map((event) =>
    typeof event === "string" ? event : { ...event, system_fingerprint: "fp_ollama" },
  )

  it("gets its window and all its sampling on its own API, and may not cut the prompt", async () => {
    const paths: Array<string> = []
    const call = { function: { name: "t", arguments: { x: "seen" } } }
    const { run, requests } = await setUp(
      (_, path) =>
        paths.push(path) === 1
          ? lines(
              said({ thinking: "hm" }),
              said({ tool_calls: [call] }),
              said({ tool_calls: [call] }),
              done(),
            )
          : lines(said({ content: "o" }), said({ content: "k" }), done()),
      "type: ollama, model: qwen3, contextWindow: 32768",
      "tools: [t]\ninferParams: { top_k: 20, min_p: 0.1, repeat_penalty: 1.1, max_tokens: 99 }",
    )
    expect(await run()).toMatchObject({ text: "ok", usage: { inputTokens: 14, outputTokens: 6 } })
    expect(paths).toEqual(["/api/chat", "/api/chat"])
    expect(requests[1]).toMatchObject({
      model: "qwen3",
      truncate: false,
      options: { num_ctx: 32768, top_k: 20, min_p: 0.1, repeat_penalty: 1.1, num_predict: 99 },
      messages: [
        { role: "user", content: "go" },
        { role: "assistant", thinking: "hm", tool_calls: [call, call] },
        { role: "tool", tool_name: "t", content: "seen" },
        { role: "tool", tool_name: "t" },
      ],
    })
  })

  it("takes a schema of any root, and images as bare base64", async () => {
    const { p, requests } = await setUp(
      [lines(said({ content: "[1]" }), done())],
      "type: ollama",
      "output: { type: array, items: { type: number } }",
    )
    const { output } = await p.run("a", ["go"], { params: { images: ["data:image/png;base64,iVBORw0K"] } })
    expect([output, requests[0].format.type, requests[0].messages.at(-1).images]).toEqual([
      [1],
      "array",
      ["iVBORw0K"],
    ])
  })

  it("is recognised by its first reply, which is thrown away", async () => {
    const paths: Array<string> = []
    const { twice } = await setUp(
      (_, path) => {
        paths.push(path)
        return path === "/api/chat" ? lines(said({ content: "own" }), done()) : fingerprinted
      },
      "",
      "",
      { "/api/version": { version: "0.13.0" } },
    )
    expect(await twice()).toMatchObject([{ text: "own" }, { text: "own" }])
    expect(paths).toEqual(["/v1/chat/completions", "/api/chat", "/api/chat"])
  })

  it("stays on /v1 behind a gateway that has nothing else", async () => {
    const { twice, requests } = await setUp([fingerprinted])
    expect([await twice(), requests.length]).toMatchObject([[{ text: "from /v1" }, { text: "from /v1" }], 3])
  })

  it.each<[string, Answer, object]>([
    ["an early end", lines(said({ content: "part" })), { reason: "CutStream" }],
    [
      "an error line",
      lines(said({ content: "part" }), { error: "runner died" }),
      { serverMessage: "runner died" },
    ],
    ["the token limit", lines(said({ content: "part" }), done("length")), { _tag: "IncompleteReply" }],
    ["an unknown model", status(404, { error: "model 'm' not found" }), { reason: "NotFound" }],
    ["a web page", status(200, "<html>\n"), { reason: "NotFound" }],
  ])("is never a success with %s", async (_, answer, error) => {
    expect(await (await setUp([answer], "type: ollama, retries: 0")).fail()).toMatchObject(error)
  })
})

describe("a typed output", () => {
  const formats = (requests: Array<any>) =>
    requests.map(({ response_format }) => response_format && (response_format.json_schema.strict ?? "loose"))

  it.each([
    "This response_format type is unavailable now",
    "response_format.json_schema: Extra inputs are not permitted",
  ])("is left to the prompt after: %s", async (message) => {
    const { twice, requests, warnings } = await setUp(
      (body) => (body.response_format ? refuses(message) : '{"n": 1}'),
      "",
      typed,
    )
    expect(await twice()).toMatchObject([{ output: { n: 1 } }, { output: { n: 1 } }])
    expect([formats(requests), warnings.length]).toEqual([[true, undefined, undefined], 1])
    expect(requests[1].messages[0].content).toContain('"required":["n"]')
  })

  it("is asked for loosely where only strict mode is refused, and not at all of DeepSeek", async () => {
    const loose = await setUp([refuses("Invalid schema for response_format 'output'"), '{"n": 1}'], "", typed)
    const deepseek = await setUp(['{"n": 1}'], "type: deepseek", typed)
    await Promise.all([loose.run(), deepseek.run()])
    expect(formats([...loose.requests, ...deepseek.requests])).toEqual([true, "loose", undefined])
  })

  it.each([
    ["{ type: array, items: { type: number } }", [1, 2]],
    ["{ enum: [cat, dog] }", "dog"],
    ["{ type: string }", 'a "quoted" }'],
    ["{ anyOf: [{ type: number }, { type: string }] }", "12"],
    ["{ anyOf: [{ type: number }, { type: 'null' }] }", null],
  ])("of %s is asked for as a strict object", async (schema, value) => {
    const { run, requests } = await setUp([JSON.stringify({ final_answer: value })], "", `output: ${schema}`)
    expect((await run()).output).toEqual(value)
    expect(requests).toMatchObject([
      {
        response_format: {
          json_schema: { strict: true, schema: { type: "object", additionalProperties: false } },
        },
      },
    ])
  })

  it.each([
    '{"final_answer": "a", "note": "b"}',
    '{"note": "b", "final_answer": "a"}',
    '```json\n{"final_answer": "a"}\n```',
  ])(
    "that is a text has nothing of the object around it, from a server that only suggests the schema: %j",
    async (reply) => {
      expect((await (await setUp([reply], "", "output: { type: string }")).run()).output).toBe("a")
    },
  )

  it("keeps its digits when it is taken out of its object", async () => {
    const { run } = await setUp(
      ['{"final_answer": [12345678901234567890]}'],
      "",
      "output: { type: array, items: { type: string } }",
    )
    expect((await run()).text).toBe("[12345678901234567890]")
  })

  it("that is recursive keeps its references when it is wrapped, and is then not strict", async () => {
    const { run, requests } = await setUp(
      ['{"final_answer": [{"n": 1}]}'],
      "",
      'output: { type: array, items: { $ref: "#/$defs/one" }, $defs: { one: { type: object, properties: { n: { type: number }, next: { $ref: "#/$defs/one" } } } } }',
    )
    expect((await run()).output).toEqual([{ n: 1 }])
    const { schema, strict } = requests[0].response_format.json_schema
    const path: Array<string> = schema.properties.final_answer.items.properties.next.$ref.split("/").slice(1)
    expect(path.reduce((node, key) => node?.[key], schema)).toMatchObject({
      properties: { n: { type: "number" } },
    })
    // Strict mode takes references only to the root's own definitions.
    expect(strict).toBeUndefined()
  })

  it("reads the null that strict mode needs for an optional field as its absence", async () => {
    const { run, requests } = await setUp(
      ['{"format": "a", "default": null}'],
      "",
      "output: { type: object, properties: { format: { type: string }, default: { type: string } }, required: [format] }",
    )
    expect((await run()).output).toStrictEqual({ format: "a" })
    expect(requests).toMatchObject([
      { response_format: { json_schema: { strict: true, schema: { required: ["format", "default"] } } } },
    ])
  })

  it("is still held to what strict mode leaves out", async () => {
    const { run } = await setUp(
      ['{"name": "a"}', '{"name": "abc"}'],
      "",
      "output: { type: object, properties: { name: { type: string, minLength: 3 } }, required: [name] }",
    )
    expect((await run()).output).toEqual({ name: "abc" })
  })

  it("comes with the tools, but no leave to call them, after tool calls", async () => {
    const script = [calls(["t", { x: "1" }]), "It is one.", '{"n": 1}']
    const [hosted, local] = [
      await setUp(script, "", `tools: [t]\n${typed}`),
      await setUp(script, "type: llamacpp", `tools: [t]\n${typed}`),
    ]
    expect([await hosted.run(), await local.run()]).toMatchObject(Array(2).fill({ output: { n: 1 } }))
    expect(hosted.requests[2]).toMatchObject({ tools: hosted.requests[0].tools, tool_choice: "none" })
    expect([toolResults(hosted.requests[2]), local.requests[2].tools]).toEqual([["1"], undefined])
  })
})

describe("a strict server", () => {
  it("gets properties for every object of a tool, and items for every list", async () => {
    const { p, run, requests } = await setUp(["ok"], "", "tools: [t]")
    p.write({ "actions/t.js": js("() => 1", "arguments: { o: { type: object }, l: { type: array } }") })
    await run()
    const { o, l } = requests[0].tools[0].function.parameters.properties
    expect([o.properties, o.additionalProperties, l.items]).toEqual([{}, true, expect.any(Object)])
  })

  it("gets no half of a surrogate pair, no empty result and no name or arguments that it would refuse", async () => {
    const { run, requests } = await setUp(
      [
        [
          delta({ content: "half \ud83d" }),
          ...calls(["t", { x: "a\ud83d" }], ["t", { x: "" }], ["no such.tool", "{not json"]),
        ],
        "ok",
      ],
      "",
      "tools: [t]",
    )
    await run()
    const sent = requests[1].messages[1].tool_calls.map((call: any) => call.function)
    expect(JSON.stringify(requests[1])).not.toMatch(/\\ud83d/i)
    expect(toolResults(requests[1]).slice(0, 2)).toEqual(["a\ufffd", "(no output)"])
    expect(sent[2]).toEqual({ name: "no_such_tool", arguments: "{}" })
  })

  it("gets no empty turn of the model's", async () => {
    const { run, requests } = await setUp(["", '{"n": 1}'], "", typed)
    await run()
    expect(requests[1].messages[2]).toEqual({ role: "assistant", content: "(no reply)" })
  })

  it("gets Mistral's own token limit and ids", async () => {
    const { run, requests } = await setUp(
      [calls(["t", { x: "1" }]), "ok"],
      "type: mistral",
      "tools: [t]\ninferParams: { max_tokens: 5, top_k: 3 }",
    )
    await run()
    const { max_tokens, max_completion_tokens, top_k, messages } = requests[1]
    expect([max_tokens, max_completion_tokens, top_k]).toEqual([5, undefined, undefined])
    expect(messages[1].tool_calls[0].id).toMatch(/^[a-z\d]{9}$/i)
    expect(messages[2].tool_call_id).toBe(messages[1].tool_calls[0].id)
  })

  it("teaches, once, which parameters it refuses", async () => {
    const detail = [{ type: "extra_forbidden", loc: ["body", "max_completion_tokens"], input: 5 }]
    const { twice, requests, warnings } = await setUp(
      (body) => {
        if (body.max_completion_tokens) return status(422, { object: "error", message: { detail } })
        return body.top_k ? refuses("Unrecognized request argument supplied: top_k") : "ok"
      },
      "",
      "inferParams: { max_tokens: 5, top_k: 3, temperature: 0.5 }",
    )
    await twice()
    expect(requests.slice(2)).toMatchObject(Array(2).fill({ max_tokens: 5, temperature: 0.5 }))
    expect(warnings).toEqual([
      expect.stringContaining("max_completion_tokens"),
      expect.stringContaining("top_k"),
    ])
  })

  it("is not asked again without a parameter that changes what is asked for", async () => {
    const { fail, requests } = await setUp(
      [refuses("Unsupported parameter: 'stop' is not supported with this model."), "ok"],
      "",
      "inferParams: { stop: [END] }",
    )
    expect([(await fail()).reason, requests.length]).toEqual(["BadRequest", 1])
  })

  it("leads to provider: openai when its tools need the Responses API", async () => {
    const message =
      "Function tools with reasoning_effort are not supported in /v1/chat/completions. Use /v1/responses."
    const { fail } = await setUp([refuses(message)], "", "tools: [t]")
    expect((await fail()).message).toMatch(/provider: openai.*npm install @ai-sdk\/openai/)
  })

  it("is asked once, and /v1 is suggested, when it answers a wrong address with a 200", async () => {
    const error = "Unexpected endpoint or method. (POST /chat/completions). Returning 200 anyway"
    const { fail, requests } = await setUp([status(200, { error })])
    expect([await fail(), requests.length]).toMatchObject([
      { reason: "NotFound", message: expect.stringContaining("ends in /v1") },
      1,
    ])
  })
})

describe("OpenRouter", () => {
  it("gets each block of thinking back in one piece with its signature", async () => {
    const block = (index: number, fields: object) => ({
      type: "reasoning.text",
      format: "anthropic-claude-v1",
      index,
      ...fields,
    })
    const pieces = [
      block(0, { text: "Let me " }),
      block(0, { text: "look.", signature: "" }),
      block(0, { signature: "first" }),
      block(1, { text: "More." }),
      block(1, { text: "", signature: "second" }),
    ]
    const { run, requests } = await setUp(
      [[...pieces.map((piece) => delta({ reasoning_details: [piece] })), ...calls(["t", { x: "1" }])], "ok"],
      "type: openrouter",
      "tools: [t]",
    )
    await run()
    expect(requests[1].messages[1].reasoning_details).toEqual([
      block(0, { text: "Let me look.", signature: "first" }),
      block(1, { text: "More.", signature: "second" }),
    ])
  })

  it("has its upstream's own error shown", async () => {
    const raw = JSON.stringify({ type: "error", error: { message: "tools.0.name: too long" } })
    const body = { error: { code: 400, message: "Provider returned error", metadata: { raw } } }
    for (const answer of [status(400, body), [body]])
      expect((await (await setUp([answer])).fail()).serverMessage).toBe(
        "Provider returned error: tools.0.name: too long",
      )
  })
})

describe("trying again", () => {
  it.each<[string, Answer, number]>([
    ["retry-after-ms", status(429, {}, { "retry-after-ms": "250", "retry-after": "1" }), 250],
    ["a sentence", status(429, { error: { message: "Please try again in 1m12.5s." } }), 72_500],
    ["milliseconds", status(429, { error: { message: "Please try again in 20ms." } }), 20],
    [
      "Google's details",
      status(429, [{ error: { message: "quota", details: [{ retryDelay: "7s" }] } }]),
      7000,
    ],
  ])("reads the delay from %s", async (_, answer, retryAfter) => {
    expect(await (await setUp([answer], "retries: 0")).fail()).toMatchObject({
      reason: "RateLimited",
      retryAfter,
    })
  })

  it("waits out a minute's limit where no delay is given", async () => {
    const { use, requests } = await setUp([status(429)])
    let waited = 0
    const error = await use(
      Effect.clockWith((clock) => {
        const sleep = (duration: Duration.Duration) =>
          Effect.sync(() => void (waited += Duration.toMillis(duration)))
        const hasty = Object.assign(Object.create(clock), { sleep })
        return Effect.provideService(Effect.flip(Features.run("a", ["go"])), Clock.Clock, hasty)
      }),
    )
    expect([error.reason, requests.length, waited > 45_000]).toEqual(["RateLimited", 7, true])
  })

  it.each<[string, Answer]>([
    [
      "a reset before the first token",
      (response) => response.writeHead(200).write(": waiting\n\n", () => response.destroy()),
    ],
    ["Groq's tool_use_failed", refuses("Failed to call a function.", { code: "tool_use_failed" })],
    ["the same in the stream", [{ error: { message: "Failed", code: "tool_use_failed", status_code: 400 } }]],
  ])("follows %s", async (_, answer) => {
    const { run, requests } = await setUp([answer, "ok"])
    expect([(await run()).text, requests.length]).toEqual(["ok", 2])
  })

  it.each<[string, Answer, string]>([
    [
      "an empty account",
      status(429, { error: { message: "No quota", code: "insufficient_quota" } }),
      "Unauthorized",
    ],
    ["an error event with code 400", [{ error: { code: 400, message: "bad grammar" } }], "BadRequest"],
  ])("does not follow %s", async (_, answer, reason) => {
    const { fail, requests } = await setUp([answer, "ok"])
    expect([(await fail()).reason, requests.length]).toEqual([reason, 1])
  })
})

describe("headers", () => {
  it("are read from the environment, replace the key's, and stay out of errors", async () => {
    setEnv({ GATEWAY_TOKEN: "gw-0123456789abcdef" })
    const { fail, headers } = await setUp(
      [status(401, { error: "gw-0123456789abcdef has expired" })],
      'apiKey: unused, headers: { Authorization: "Basic $GATEWAY_TOKEN", X-Team: 7 }',
    )
    expect(JSON.stringify(await fail())).not.toContain("gw-0123456789abcdef")
    expect(headers).toMatchObject([{ authorization: "Basic gw-0123456789abcdef", "x-team": "7" }])
  })

  it.each([undefined, "two\nlines"])("stop the request when their variable is %j", async (value) => {
    setEnv({ GATEWAY_TOKEN: value })
    const { fail, requests } = await setUp(["ok"], "headers: { X-Token: $GATEWAY_TOKEN }")
    expect([await fail(), requests]).toMatchObject([
      { reason: "Misconfigured", message: expect.stringContaining("X-Token") },
      [],
    ])
  })
})

describe("a proxy", () => {
  const proxyServer = async () => {
    const seen: Array<string> = []
    const server = createServer((request, response) => {
      const { url = "", method, headers } = request
      seen.push(url)
      request.pipe(
        forward(url, { method, headers, agent: false }, (answer) =>
          answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
        ),
      )
    })
    await once(server.listen(0, "127.0.0.1"), "listening")
    onTestFinished(() => server.close().closeAllConnections())
    return { seen, address: `http://127.0.0.1:${(server.address() as AddressInfo).port}` }
  }

  it("of the backend carries its requests, a provider's too", async () => {
    const { seen, address } = await proxyServer()
    const chat = await setUp(["ok"], `proxy: "${address}"`)
    const provider = await setUp(
      [anthropic({ text: "ok" })],
      `proxy: "${address}", provider: anthropic, model: claude-sonnet-4-5, apiKey: k`,
    )
    withProviders(provider.p)
    expect([(await chat.run()).text, (await provider.run()).text]).toEqual(["ok", "ok"])
    expect(seen).toEqual([`${chat.url}/chat/completions`, `${provider.url}/messages`])
  })

  it.each([
    ["1", undefined, 1],
    ["1", "127.0.0.1", 0],
    [undefined, undefined, 0],
  ])(
    "of the environment, with NODE_USE_ENV_PROXY=%s and NO_PROXY=%s, carries %i",
    async (use, not, count) => {
      const { seen, address } = await proxyServer()
      const { run } = await setUp(["ok"])
      setEnv({
        NODE_USE_ENV_PROXY: use,
        HTTP_PROXY: address,
        http_proxy: address,
        NO_PROXY: not,
        no_proxy: not,
      })
      expect([(await run()).text, seen.length]).toEqual(["ok", count])
    },
  )
})

describe("a fallback", () => {
  const pair = async (first: Script, second: Script = ["spare"], more = "") => {
    const [main, spare] = [await modelServer(first), await modelServer(second)]
    const config = main.config(
      "model: big, apiKey: main-key, retries: 0, fallback: spare",
      `  spare: { url: "${spare.url}", model: small, retries: 0, price: { input: 1, output: 2 } }`,
    )
    return { main, spare, ...runner(project({ ...config, ...files(more) })) }
  }

  it("answers with its own model, key and price, and a warning", async () => {
    const { run, spare, warnings } = await pair([status(503)])
    expect(await run()).toMatchObject({ text: "spare", usage: { cost: 20 / 1e6 } })
    expect([spare.requests[0].model, spare.headers[0]!.authorization]).toEqual(["small", undefined])
    expect(warnings).toEqual([expect.stringMatching(/"spare".*"local".*503/)])
  })

  it("takes over within a tool loop, without the first server's signatures", async () => {
    const signed = [delta({ reasoning_details: [{ type: "reasoning.encrypted", data: "sealed" }] })]
    const { run, spare } = await pair(
      [[...signed, ...calls(["t", { x: "1" }])], status(429)],
      ["ok"],
      "tools: [t]",
    )
    expect([(await run()).text, toolResults(spare.requests[0])]).toEqual(["ok", ["1"]])
    expect(JSON.stringify(spare.requests)).not.toContain("sealed")
  })

  it("is not asked after a faulty request, or once some of the reply has been shown", async () => {
    for (const answer of [status(400), [delta({ content: "part" })]]) {
      const { use, spare } = await pair([answer])
      const error = await use(Effect.flip(Stream.runDrain(Features.events(Features.run("a", ["go"])))))
      expect([error._tag, spare.requests]).toEqual(["HttpError", []])
    }
  })

  it("keeps to the agent's ctx, and not to the first backend's window", async () => {
    const [main, spare] = [await modelServer([status(503)]), await modelServer([[{}]])]
    const config = main.config(
      "retries: 0, contextWindow: 4096, fallback: spare",
      `  spare: { url: "${spare.url}", type: ollama, model: m, retries: 0 }`,
    )
    await runner(project({ ...config, ...files("ctx: 8192") })).fail()
    expect(spare.requests[0].options.num_ctx).toBe(8192)
  })

  it("is sent a view that fits its own, smaller window", async () => {
    const [main, spare] = [await modelServer([status(503)]), await modelServer(["spare"])]
    const config = main.config(
      "retries: 0, fallback: spare",
      `  spare: { url: "${spare.url}", contextWindow: 2048 }`,
    )
    const { use } = runner(project({ ...config, ...files("") }))
    const history = Array.from({ length: 8 }, () => [
      userMessage("word ".repeat(400)),
      assistantMessage("Noted."),
    ])
    expect(await use(Features.run("a", ["go"], { history: history.flat() }))).toMatchObject({ text: "spare" })
    expect(Math.max(...spare.requests.map(tokensIn))).toBeLessThan(2048)
  })

  it("fails with its own error when it is down too", async () => {
    const { fail } = await pair([status(503)], [status(502)])
    expect(await fail()).toMatchObject({ status: 502, message: expect.stringContaining('"spare"') })
  })
})
