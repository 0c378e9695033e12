/** A run is data, and its events are the one account of it. */
import { Effect, Layer, Schema, Stream, Tracer } from "effect"
import { assistantMessage, FeatureError, Features, Message, Model, RunEvent, textOf } from "featuresmith"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import { calls, modelServer, status, toolResults } from "../support/model-server.ts"
import { eventually, js, project, sh } from "../support/project.ts"
import { onTerminal } from "../support/terminal.ts"

/** Two calls of one agent, which the server lets go on only once both have asked. */
const twins = async () => {
  const both = Promise.withResolvers<void>()
  const server = await modelServer(async (body) => {
    if (server.requests.length === 2) both.resolve()
    await both.promise
    return toolResults(body)[0] ?? calls(["echo", { text: body.messages[0].content }])
  })
  return project({
    ...server.config(),
    "actions/echo.js": js("({ text }) => text", "arguments: { text: {} }"),
    "agents/a.yml": 'prompt: "{prompt}"\ntools: [echo]',
    "workflows/w.yml":
      'steps: [{ agent: a, each: [left, right], concurrency: 2, with: { prompt: "{item}" } }]',
  }).link()
}

const throughJson = (schema: Schema.Codec<any, any>, value: unknown) => {
  const codec = Schema.fromJsonString(Schema.toCodecJson(schema))
  return Schema.decodeUnknownSync(codec)(Schema.encodeUnknownSync(codec)(value))
}

describe("two calls of one agent at once", () => {
  it("are told apart in the events, which form one tree", async () => {
    const events: Array<any> = await (
      await twins()
    ).use(Stream.runCollect(Features.events(Features.run("w"))))
    events.pop()
    const opened = new Map(events.toReversed().map((event) => [event.callId, event]))
    const agentOf = ({ callId, parentId }: any): any =>
      opened.get(callId).kind === "agent" ? callId : agentOf(opened.get(parentId))
    const told = events.filter(({ _tag }) => _tag === "ToolResult" || _tag === "Text")
    const byCall = Map.groupBy(told, agentOf).values()
    expect(new Set(byCall.map((own) => own.map(({ text, result }) => text ?? result).join()))).toEqual(
      new Set(["left,left", "right,right"]),
    )
    expect([...opened.values()].filter(({ parentId }) => !opened.has(parentId))).toMatchObject([
      { from: "w" },
    ])
  })

  it("are told apart in callbacks", async () => {
    const p = (await twins()).write({
      "main.mjs": `
        import { executeWorkflow } from "featuresmith/promise"
        const heard = {}
        const hear = (text, { callId }) => (heard[callId] ??= []).push(text)
        await executeWorkflow("w", [], {
          onToolCallEnd: (_call, result, _type, _from, call) => hear(result, call),
          onToken: (token, _from, call) => hear(token, call),
        })
        console.log(Object.values(heard).sort().join(" "))`,
    })
    expect((await p.node(["main.mjs"])).stdout).toBe("left,left right,right\n")
  })

  it("are told apart on a terminal", async () => {
    const { screen } = onTerminal(await twins(), "run", "w")
    await eventually(screen).toContain('a#1 → echo {"text":"left"}')
    await eventually(screen).toContain('a#2 → echo {"text":"right"}')
  })
})

describe("through JSON and back", () => {
  it("events and messages are the same", async () => {
    const events: Array<any> = await (
      await twins()
    ).use(Stream.runCollect(Features.events(Features.run("w"))))
    const [{ history }] = events.pop().result
    expect(throughJson(Schema.Array(RunEvent), events)).toEqual(events)
    expect(throughJson(Schema.Array(Message), history)).toEqual(history)
  })

  it.each(["exits", "throws", "a", "absent", "nested"])(
    "the error of %s keeps its class and fields",
    async (name) => {
      const p = project({
        ...(await modelServer([status(401)])).config(),
        "actions/exits.yml": sh("echo why >&2; exit 3"),
        "actions/throws.js": js("() => { throw new Error('no') }"),
        "agents/a.yml": 'prompt: "{prompt}"',
        "workflows/nested.yml": "steps: [{ action: exits }]",
      })
      const error = await p.fail(name, ["x"])
      const back = throughJson(FeatureError, error)
      expect([back.constructor, back.reason?.constructor, back.message, JSON.stringify(back)]).toEqual([
        error.constructor,
        error.reason?.constructor,
        error.message,
        JSON.stringify(error),
      ])
    },
  )
})

it("a layer wraps the built-in model client, for scripts' calls too", async () => {
  const server = await modelServer(["real"])
  const p = project({
    ...server.config(),
    "agents/a.yml": 'prompt: "{prompt}"',
    "actions/inner.js":
      'import { executeAgent } from "@agent-smith/core"\nexport const action = () => executeAgent("a", ["x"])',
  })
  const loud = Model.wrap((inner) => ({
    complete: (request, onDelta) =>
      Effect.map(inner.complete({ ...request, model: "other" }, onDelta), (reply) => ({
        ...reply,
        message: assistantMessage(textOf(reply.message).toUpperCase()),
      })),
  }))
  const both = Effect.all([Features.run("a", ["x"]), Features.run("inner")])
  for (const results of [await p.use(both, { model: loud }), await p.use(Effect.provide(both, loud))])
    expect(results).toMatchObject([{ text: "REAL" }, { text: "REAL" }])
  expect(server.requests.map(({ model }) => model)).toEqual(Array(4).fill("other"))
})

it.each(["inside", "outside"])(
  "an application's tracer gets the spans, %s the layer, whatever OTEL_* says",
  async (where) => {
    const collector = await modelServer([status(200, {})])
    vi.stubEnv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    onTestFinished(() => void vi.unstubAllEnvs())
    const seen: Array<string> = []
    const tracer = Layer.succeed(
      Tracer.Tracer,
      Tracer.make({
        span: (options) => {
          seen.push(options.name)
          return new Tracer.NativeSpan(options)
        },
      }),
    )
    const features = project({ "actions/a.js": js("() => 1") }).layer()
    const layers = where === "inside" ? Layer.merge(tracer, features) : Layer.provideMerge(features, tracer)
    await Effect.runPromise(Effect.provide(Effect.withSpan(Features.run("a"), "mine"), layers))
    expect([seen.slice(-2), collector.requests]).toEqual([["mine", "action a"], []])
  },
)
