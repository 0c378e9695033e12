import { Duration, Effect, Layer, Stream } from "effect"
import { AiError, LanguageModel } from "effect/ai"
import { Features, Runs } from "featuresmith"
import { languageModel } from "featuresmith/ai"
import { describe, expect, it } from "vitest"
import { js, project } from "../support/project.ts"

const finish = (reason = "stop") => ({
  type: "finish",
  reason,
  usage: { inputTokens: { total: 10, cacheRead: 6 }, outputTokens: { total: 5, reasoning: 3 } },
})
const text = (delta: string) => [
  { type: "text-start", id: "t" },
  { type: "text-delta", id: "t", delta },
  { type: "text-end", id: "t" },
]
const call = (id: string, params: object, more = {}) => ({
  type: "tool-call",
  id,
  name: "add",
  params,
  ...more,
})
const ok = [...text("ok"), finish()]
const refusal = (reason: AiError.AiErrorReason) =>
  AiError.make({ module: "Test", method: "streamText", reason })

/** The script answers in order, and repeats its last answer. */
const setUp = (script: Array<Array<any> | AiError.AiError>, tools = "add") => {
  const prompts: Array<any> = []
  const model = Layer.effect(
    LanguageModel.LanguageModel,
    LanguageModel.make({
      generateText: () => Effect.die("only streams are asked for"),
      streamText: ({ prompt }) =>
        Stream.suspend(() => {
          const answer = script[Math.min(prompts.push(prompt.content), script.length) - 1]!
          return Array.isArray(answer) ? Stream.fromIterable(answer) : Stream.fail(answer)
        }),
    }),
  )
  const p = project({
    "actions/add.js": js("({ a }) => a + 1", "arguments: { a: { type: number, required: true } }"),
    "agents/a.yml": `prompt: "{prompt}"\ntools: [${tools}]`,
  })
  const layer = Layer.provide(Features.layer({ cwd: p.dir, backends: { default: languageModel } }), model)
  /** Its result or its error, in a session of its own. */
  const outcome = (effect: Effect.Effect<unknown, unknown, any> = Features.run("a", ["go"])): Promise<any> =>
    Effect.runPromise(Effect.provide(Effect.catch(effect, Effect.succeed), layer) as Effect.Effect<unknown>)
  return { prompts, outcome }
}

describe("an Effect LanguageModel as a backend", () => {
  const thinksAndCalls = [
    { type: "reasoning-start", id: "r", metadata: { maker: { item: "rs_1" } } },
    { type: "reasoning-delta", id: "r", delta: "I should " },
    { type: "reasoning-delta", id: "r", delta: "add." },
    { type: "reasoning-end", id: "r", metadata: { maker: { signature: "signed" } } },
    call("1", { a: 1 }, { metadata: { maker: { item: "fc_1" } } }),
    finish("tool-calls"),
  ]
  const replayed = [
    { type: "reasoning", text: "I should add.", options: { maker: { item: "rs_1", signature: "signed" } } },
    { type: "tool-call", id: "1", params: { a: 1 }, options: { maker: { item: "fc_1" } } },
  ]

  it("gets its reasoning back with its metadata, and has its usage counted", async () => {
    const { outcome, prompts } = setUp([thinksAndCalls, ok])
    expect(await outcome()).toMatchObject({
      text: "ok",
      usage: { inputTokens: 20, cachedTokens: 12, outputTokens: 10, reasoningTokens: 6 },
    })
    expect(prompts[1][1].content).toMatchObject(replayed)
  })

  it("gets the same back after a wait for approval", async () => {
    const { outcome, prompts } = setUp([thinksAndCalls, ok], "add?")
    const recorded = Features.durable("r")(Features.run("a", ["go"]))
    const { approvals } = await outcome(recorded)
    await outcome(Runs.approve("r", [approvals[0].id]))
    expect([(await outcome(recorded)).text, prompts.length]).toEqual(["ok", 2])
    expect(prompts[1][1].content).toMatchObject(replayed)
  })

  it("is told which results are failures", async () => {
    const { outcome, prompts } = setUp([[call("1", { a: 1 }), call("2", {}), finish("tool-calls")], ok])
    await outcome()
    expect(prompts[1][2].content).toMatchObject([
      { id: "1", result: 2, isFailure: false },
      { id: "2", result: expect.stringContaining('"a" is missing'), isFailure: true },
    ])
  })

  it("does not have a call that its provider has run, run again", async () => {
    const { outcome, prompts } = setUp([[call("1", { a: 1 }, { providerExecuted: true }), ...ok], ok])
    expect([(await outcome()).text, prompts.length]).toEqual(["ok", 1])
  })

  it("gets an image as bytes, and an address as an address", async () => {
    const { outcome, prompts } = setUp([ok])
    const images = ["iVBORw0K", "data:image/webp;base64,UklGRg==", "https://example.com/a.png"]
    await outcome(Features.run("a", ["go"], { params: { images } }))
    expect(prompts[0][0].content.slice(1).map(({ mediaType, data }: any) => [mediaType, data])).toEqual([
      ["image/png", new Uint8Array([0x89, 0x50, 0x4e, 0x47, 0x0d, 0x0a])],
      ["image/webp", new TextEncoder().encode("RIFF")],
      ["image/*", new URL("https://example.com/a.png")],
    ])
  })

  it("is tried again after a rate limit", async () => {
    const { outcome, prompts } = setUp([
      refusal(new AiError.RateLimitError({ retryAfter: Duration.zero })),
      ok,
    ])
    expect([(await outcome()).text, prompts.length]).toEqual(["ok", 2])
  })

  it.each<[string, AiError.AiErrorReason]>([
    ["Unauthorized", new AiError.AuthenticationError({ kind: "InvalidKey" })],
    ["Unauthorized", new AiError.QuotaExhaustedError({})],
    ["BadRequest", new AiError.InvalidRequestError({ description: "no such model" })],
  ])("fails at once as %s", async (reason, cause) => {
    const { outcome, prompts } = setUp([refusal(cause), ok])
    expect([await outcome(), prompts.length]).toMatchObject([{ _tag: "HttpError", reason }, 1])
  })

  it.each<[string, Array<object>, object]>([
    ["no finish", [], { reason: "CutStream" }],
    ["an error part", [{ type: "error", error: "boom" }, finish()], { reason: "ServerError" }],
    ["finish error", [finish("error")], { reason: "ServerError" }],
    ["finish pause", [finish("pause")], { reason: "ServerError" }],
    ["finish other", [finish("other")], { reason: "ServerError" }],
    ["finish length", [finish("length")], { _tag: "IncompleteReply", reason: "length" }],
    [
      "finish content-filter",
      [finish("content-filter")],
      { _tag: "IncompleteReply", reason: "content_filter" },
    ],
  ])("never succeeds with %s", async (_, ending, error) => {
    const { outcome } = setUp([[...text("part"), ...ending]])
    expect(await outcome(Stream.runDrain(Features.events(Features.run("a", ["go"]))))).toMatchObject(error)
  })
})
