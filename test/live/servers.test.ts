/** The same tests against each real server that the environment names. CONTRIBUTING.md says how to start them. */
import { Stream } from "effect"
import { Features, type RunOptions } from "featuresmith"
import { beforeAll, describe, expect, it } from "vitest"
import { js, type Project, project } from "../support/project.ts"

const { LLAMA_SERVER_URL, OLLAMA_URL, OLLAMA_MODEL } = process.env
const servers = [
  { type: "llamacpp", url: LLAMA_SERVER_URL, model: undefined },
  { type: "ollama", url: OLLAMA_URL, model: OLLAMA_MODEL },
].flatMap(({ url, ...server }) => (url ? [{ ...server, url: url.replace(/\/$/, "") }] : []))

it("has a server to test", () => {
  expect(servers, "Set LLAMA_SERVER_URL or OLLAMA_URL, such as http://localhost:8080/v1").not.toEqual([])
  if (OLLAMA_URL) expect(OLLAMA_MODEL, "Set OLLAMA_MODEL too").toBeTruthy()
})

/** Each tag's events, and the result. */
const observe = async (p: Project, prompt: string, options?: RunOptions) => {
  const events: Array<any> = await p.use(
    Stream.runCollect(Features.events(Features.run("a", [prompt], options))),
  )
  return { result: events.at(-1).result, tagged: (tag: string) => events.filter(({ _tag }) => _tag === tag) }
}

/** Of at least this many tokens, and not many more. */
const filler = (tokens: number) =>
  "The ship left the port at dawn and sailed north. ".repeat(Math.ceil(tokens / 11))
const message = (role: "user" | "assistant", text: string) => ({
  role,
  parts: [{ _tag: "Text" as const, text }],
})
const historyOf = (tokens: number) =>
  Array.from({ length: 8 }, (_, day) => [
    message("user", `The log of day ${day + 1}: ${filler(tokens / 8)}`),
    message("assistant", "Noted."),
  ]).flat()

// The schema bounds the reply, so one that reaches a limit has been left too little room.
const yesOrNo =
  "output: { properties: { sailed: { type: boolean, required: true } }, additionalProperties: false }"
const answered = { finishReason: "stop", output: { sailed: expect.any(Boolean) } }

describe.each(servers)("$type", ({ type, url, model }) => {
  const isOllama = type === "ollama"
  const native = async (path: string, body?: object): Promise<any> => {
    const response = await fetch(`${url}/../${path}`, body && { method: "POST", body: JSON.stringify(body) })
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`)
    return response.json()
  }
  const loaded = async () =>
    (await native("api/ps")).models.find(({ name }: any) => [model, `${model}:latest`].includes(name))
  /** Ollama tells no window until the model is loaded. */
  const unload = async () => {
    if (!isOllama) return
    await native("api/chat", { model, keep_alive: 0 })
    await expect.poll(loaded, { timeout: 30_000 }).toBeUndefined()
  }

  let window: number
  beforeAll(async () => {
    if (isOllama) await native("api/chat", { model })
    window = isOllama
      ? (await loaded()).context_length
      : (await native("props")).default_generation_settings.n_ctx
  })

  const withAgent = (more: string, params = "", backend: object = { type }) =>
    project({
      "featuresmith.yml": `backends: { local: ${JSON.stringify({ url, model, ...backend })} }`,
      "actions/weather.js": js(
        "({ city }) => `Sunny in ${city}`",
        "description: Get the weather in a city\narguments: { city: { enum: [Paris, Oslo], required: true } }",
      ),
      "agents/a.yml": `prompt: "{prompt}"\ninferParams: { temperature: 0, max_tokens: 64, ${params} }\n${more}`,
    })

  it("streams text, with usage and timings", async () => {
    const { result, tagged } = await observe(withAgent(""), "What is the capital of France?")
    const pieces = tagged("Text").map(({ text }) => text)
    expect(pieces.length).toBeGreaterThan(1)
    expect(result).toMatchObject({ text: pieces.join(""), finishReason: "stop" })
    expect(result.text).toContain("Paris")
    expect(
      Math.min(result.usage.inputTokens, result.usage.outputTokens, result.stats.predicted_per_second),
    ).toBeGreaterThan(0)
    expect(tagged("PromptProgress").length > 0).toBe(!isOllama)
  })

  it("constrains a typed output", async () => {
    const p = withAgent(
      "output: { properties: { mood: { enum: [happy, sad], required: true }, sure: { type: boolean, required: true } }, additionalProperties: false }",
    )
    expect((await p.run("a", ["What is the mood of: I love this!"])).output).toEqual({
      mood: expect.stringMatching(/^(happy|sad)$/),
      sure: expect.any(Boolean),
    })
  })

  it("passes on a response_format", async () => {
    const format = "{ type: json_schema, json_schema: { name: n, schema: { enum: [zebra] } } }"
    const { text } = await withAgent("", `response_format: ${format}`).run("a", ["Say hello."])
    expect(JSON.parse(text)).toBe("zebra")
  })

  it("fails on a reply that is cut at the token limit, unless a part will do", async () => {
    const [p, prompt, params] = [withAgent(""), ["Write a long story."], { max_tokens: 5 }]
    expect(await p.fail("a", prompt, { params })).toMatchObject({ _tag: "IncompleteReply", reason: "length" })
    expect(await p.run("a", prompt, { params, partial: true })).toMatchObject({
      finishReason: "length",
      usage: { outputTokens: 5 },
    })
  })

  // A very small model calls a tool only when it has to, and Ollama has no way to make it.
  it.skipIf(isOllama)("calls a tool, and takes its result back", async () => {
    const first = await withAgent(
      "router: true\ntools: [weather]",
      "tool_choice: required, parallel_tool_calls: false",
    ).run("a", ["What is the weather in Paris? Use the weather tool."], { params: { max_tokens: 96 } })
    expect(JSON.parse(first.text)).toEqual([expect.stringMatching(/^Sunny in (Paris|Oslo)$/)])
    const options = { history: first.history, partial: true }
    expect((await withAgent("").run("a", ["So what is the weather?"], options)).text).not.toBe("")
  })

  it.skipIf(isOllama)("honours a raw grammar and a prefill", async () => {
    const strict = withAgent("", `grammar: 'root ::= "yes" | "no"'`)
    expect((await strict.run("a", ["Is water wet?"])).text).toMatch(/^(yes|no)$/)
    const { text } = await withAgent('template: { assistant: "One, two," }').run("a", ["Count to fifty."], {
      params: { max_tokens: 5 },
      partial: true,
    })
    expect(text).toMatch(/^\s*three/i)
  })

  describe.each([
    ["its type", { type }],
    ["only its address", {}],
  ])("given %s", (_, backend) => {
    it("learns the window, and answers after a history that is longer", async () => {
      await unload()
      const history = historyOf(1.1 * window)
      const p = withAgent(yesOrNo, "", backend)
      const { result, tagged } = await observe(p, "Did the ship sail?", { history })
      expect(result).toMatchObject(answered)
      expect(new Set(tagged("View").map((view) => view.window))).toEqual(new Set([window]))
      expect(tagged("View").at(-1).wholeTokens).toBeGreaterThan(window)
      expect(result.history.slice(0, history.length)).toEqual(history)
    })

    it.each([1.2, 50])("fails on one prompt of %d windows, and does not cut it", async (windows) => {
      await unload()
      expect(await withAgent(yesOrNo, "", backend).fail("a", [filler(windows * window)])).toMatchObject({
        _tag: "ContextOverflow",
        window,
      })
    })
  })

  it("shortens a tool's result that is larger than the window", async () => {
    const call = { id: "call00001", name: "weather" }
    const history = [
      message("user", "Read the log."),
      { role: "assistant", parts: [{ _tag: "ToolCall", ...call, arguments: { city: "Oslo" } }] },
      { role: "tool", parts: [{ _tag: "ToolResult", ...call, result: filler(3 * window), failed: false }] },
      message("assistant", "I have read it."),
    ] as const
    const { result, tagged } = await observe(withAgent(yesOrNo), "Did the ship sail?", { history })
    expect(result).toMatchObject(answered)
    expect(tagged("View")).not.toEqual([])
    expect(result.history.slice(0, history.length)).toEqual(history)
  })

  it("sends all of a prompt that nearly fills the window", async () => {
    const { result } = await observe(withAgent(yesOrNo), filler(0.75 * window))
    expect(result).toMatchObject(answered)
    expect(result.usage.inputTokens).toBeGreaterThan(0.75 * window)
  })

  it("goes on with a thread that outgrows the window", async () => {
    const p = withAgent(yesOrNo)
    const [turns, windows] = [5, new Set<number>()]
    for (let turn = 1; turn <= turns; turn++) {
      const prompt = `Day ${turn}: ${filler(0.3 * window)} Did the ship sail?`
      const { result, tagged } = await observe(p, prompt, { thread: "log" })
      expect(result).toMatchObject(answered)
      expect(result.history).toHaveLength(2 * turn)
      for (const view of tagged("View")) windows.add(view.window)
    }
    expect(windows).toEqual(new Set([window]))
  })

  it.runIf(isOllama)("has the model loaded with the agent's ctx, whatever other options it has", async () => {
    const p = withAgent(`ctx: ${2 * window}\n${yesOrNo}`, "extra: { options: { seed: 1 } }")
    const { usage } = await p.run("a", [filler(1.1 * window)])
    expect(usage.inputTokens).toBeGreaterThan(window)
    expect((await loaded()).context_length).toBe(2 * window)
    await unload()
  })
})
