/** Against a real llama-server, whose address with /v1 is in `LLAMA_SERVER_URL`. */
import { Stream } from "effect"
import { Features } from "featuresmith"
import { beforeAll, expect, it } from "vitest"
import { js, project } from "../support/project.ts"

const url = process.env.LLAMA_SERVER_URL
beforeAll(() => {
  if (!url) throw new Error("Set LLAMA_SERVER_URL, for example to http://localhost:8080/v1")
})

const withAgent = (more: string, params = "") =>
  project({
    "featuresmith.yml": `backends: { local: { url: "${url}", type: llamacpp } }`,
    "actions/weather.js": js(
      "({ city }) => `Sunny in ${city}`",
      "description: Get the weather in a city\narguments: { city: { enum: [Paris, Oslo], required: true } }",
    ),
    "agents/a.yml": `prompt: "{prompt}"\ninferParams: { temperature: 0, max_tokens: 96, ${params} }\n${more}`,
  })

it("streams text, with progress, usage and timings", async () => {
  const events: Array<any> = await withAgent("").use(
    Stream.runCollect(Features.events(Features.run("a", ["Count from one to five."]))),
  )
  const pieces = events.filter(({ _tag }) => _tag === "Text").map(({ text }) => text)
  const { result } = events.at(-1)
  expect(pieces.length).toBeGreaterThan(1)
  expect(result.text).toBe(pieces.join(""))
  expect(
    Math.min(result.usage.inputTokens, result.usage.outputTokens, result.stats.predicted_per_second),
  ).toBeGreaterThan(0)
  expect(events.map(({ _tag }) => _tag)).toContain("PromptProgress")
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

it("calls a tool, and takes its result back", async () => {
  // A very small model calls a tool only when it has to.
  const first = await withAgent(
    "description: A routing agent\ntools: [weather]",
    "tool_choice: required, parallel_tool_calls: false",
  ).run("a", ["What is the weather in Paris? Use the weather tool."])
  expect(JSON.parse(first.text)).toEqual([expect.stringMatching(/^Sunny in (Paris|Oslo)$/)])
  expect(
    (await withAgent("").run("a", ["So what is the weather?"], { history: first.history })).text,
  ).not.toBe("")
})

it("honours a raw grammar, a prefill and the token limit", async () => {
  expect((await withAgent("", `grammar: 'root ::= "yes" | "no"'`).run("a", ["Is water wet?"])).text).toMatch(
    /^(yes|no)$/,
  )
  const { text, finishReason, usage } = await withAgent('template: { assistant: "One, two," }').run(
    "a",
    ["Count to fifty."],
    { params: { max_tokens: 5 } },
  )
  expect([text.startsWith("One"), finishReason, usage.outputTokens]).toEqual([false, "length", 5])
})

it("reports a prompt that does not fit the context", async () => {
  expect(await withAgent("").fail("a", ["word ".repeat(300_000)])).toMatchObject({
    reason: "BadRequest",
    serverMessage: expect.stringContaining("context"),
  })
})
