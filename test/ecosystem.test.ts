import { Effect, Layer, Stream } from "effect"
import { LanguageModel } from "effect/ai"
import { type Binding, Features, HttpError, type InferenceResult } from "featuresmith"
import { languageModel, toolkit } from "featuresmith/ai"
import { double, reply, scriptedModel, testLayer } from "featuresmith/testing"
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { parse } from "yaml"
import { calls, modelServer, status } from "./support/model-server.ts"
import { js, project, repository } from "./support/project.ts"

const files = {
  "actions/add.js": js(
    "({ a }) => a + 1",
    "description: Adds one\narguments: { a: { type: number, required: true } }",
  ),
  "agents/a.yml": 'prompt: "{prompt}"\nmodel: small\ntemplate: { system: Be brief }\ntools: [add]',
  "workflows/w.yml": "steps: [{ agent: a }]",
}

describe("Effect AI", () => {
  const finish = (reason: string) => ({
    type: "finish",
    reason,
    usage: { inputTokens: { total: 3 }, outputTokens: { total: 2 } },
  })
  const provider = (turns: Array<Array<any>>, seen: Array<any> = []) =>
    Layer.effect(
      LanguageModel.LanguageModel,
      LanguageModel.make({
        generateText: (options) => Effect.sync(() => turns[seen.push(options) - 1]!),
        streamText: (options) =>
          Stream.suspend(() => Stream.fromIterable(turns[seen.push(options) - 1] ?? turns.at(-1)!)),
      }),
    )
  const toolCall = (id: string, name: string, params: object) => ({ type: "tool-call", id, name, params })

  it("runs an agent on the application's LanguageModel", async () => {
    const seen: Array<any> = []
    const text = [
      { type: "text-start", id: "t" },
      { type: "text-delta", id: "t", delta: "two" },
      { type: "text-end", id: "t" },
    ]
    const model = provider(
      [
        [toolCall("1", "add", { a: "1" }), toolCall("2", "absent", {}), finish("tool-calls")],
        [...text, finish("stop")],
        text,
      ],
      seen,
    )
    const layer = Layer.provide(
      Features.layer({ cwd: project(files).dir, backends: { default: languageModel } }),
      model,
    )
    const [result, cut] = await Effect.runPromise(
      Effect.provide(Effect.all([Features.run("a", ["go"]), Effect.flip(Features.run("a", ["go"]))]), layer),
    )
    expect(result).toMatchObject({ text: "two", usage: { inputTokens: 6, outputTokens: 4 } })
    expect(seen[1].prompt.content).toMatchObject([
      { role: "system" },
      { role: "user" },
      { role: "assistant" },
      { role: "tool", content: [{ result: 2 }, { result: expect.stringContaining("no such tool") }] },
    ])
    expect(cut).toMatchObject({ _tag: "HttpError", reason: "CutStream" })
  })

  it("hands features to the application's own calls as a toolkit", async () => {
    const model = provider([[toolCall("1", "add", { a: 1 }), toolCall("2", "add", {}), finish("tool-calls")]])
    const program = Effect.flatMap(toolkit(["add"]), (tools) =>
      LanguageModel.generateText({ prompt: "go", toolkit: tools }),
    )
    const { toolResults } = await project(files).use(Effect.provide(program, model))
    expect(toolResults.toSorted((a, b) => a.id.localeCompare(b.id))).toMatchObject([
      { result: 2, isFailure: false },
      { result: expect.stringContaining('"a" is missing'), isFailure: true },
    ])
  })
})

describe("the testing kit", () => {
  const binding = <Input, Result>(kind: string, name: string) =>
    ({ feature: { kind, name } }) as Binding<Input, Result>
  const run = (options: Parameters<typeof testLayer>[0]) =>
    Effect.runPromise(
      Effect.provide(
        Effect.catch(Features.run("w", ["go"]), Effect.succeed),
        testLayer({ cwd: project(files).dir, ...options }),
      ),
    )

  it("scripts the model, records its requests, and doubles a tool", async () => {
    const model = scriptedModel([{ toolCalls: [{ name: "add", arguments: { a: "5" } }] }, "done"])
    const add = double(binding<{ a: number }, number>("action", "add"), ({ a }) => Effect.succeed(a * 100))
    expect(await run({ model, doubles: [add] })).toMatchObject({ text: "done" })
    expect(add.calls).toEqual([{ a: 5 }])
    expect(model.requests).toMatchObject([
      { agent: "a", prompt: "go", system: "Be brief" },
      { turns: [{}, {}, { role: "tool", parts: [{ result: 500, failed: false }] }] },
    ])
  })

  it("doubles an agent, fails as scripted, and never reaches a server", async () => {
    expect(
      await run({
        doubles: [
          double(binding<{ prompt: string }, InferenceResult>("agent", "a"), ({ prompt }) =>
            reply(`${prompt}!`),
          ),
        ],
      }),
    ).toMatchObject({ text: "go!" })
    expect(
      await run({
        model: scriptedModel(() => new HttpError({ reason: "RateLimited", message: "slow down" })),
      }),
    ).toMatchObject({ reason: { reason: "RateLimited" } })
    await expect(run({})).rejects.toThrow("no reply for request 1")
  })
})

describe("tracing", () => {
  const traceOf = async (args: Array<string>, env = {}) => {
    const [model, collector] = await Promise.all([
      modelServer([calls(["add", { a: 41 }], ["add", { a: "private" }]), "private reply"]),
      modelServer([status(200, {})]),
    ])
    const p = project({
      ...model.config(),
      ...files,
      "main.mjs":
        'import { executeWorkflow } from "featuresmith/promise"\nawait executeWorkflow("w", ["private prompt"])',
    }).link()
    const ended = await (args.length > 0 ? p.cli : p.node)(args.length > 0 ? args : ["main.mjs"], {
      env: { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url.replace("/v1", ""), ...env },
    })
    expect(ended.status).toBe(0)
    return collector.requests.flatMap((body) => body.resourceSpans[0].scopeSpans[0].spans)
  }

  it.each([[["run", "w", "private prompt"]], [[]]])(
    "exports one connected trace, without content: %j",
    async (args) => {
      const spans = await traceOf(args)
      const wayTo = (span: any): string =>
        (span.parentSpanId ? `${wayTo(spans.find(({ spanId }) => spanId === span.parentSpanId))} > ` : "") +
        span.name
      const agent = "invoke_workflow w > step a > invoke_agent a"
      expect([...new Set(spans.map(wayTo))].sort()).toEqual([
        "invoke_workflow w",
        "invoke_workflow w > step a",
        agent,
        `${agent} > chat small`,
        `${agent} > execute_tool add`,
        `${agent} > execute_tool add > action add`,
      ])
      expect(new Set(spans.map(({ traceId }) => traceId)).size).toBe(1)
      expect(spans.findLast(({ name }) => name === "chat small").attributes).toContainEqual({
        key: "gen_ai.usage.input_tokens",
        value: { intValue: 10 },
      })
      expect(JSON.stringify(spans)).toContain("InvalidInput")
      expect(JSON.stringify(spans)).not.toContain("private")
    },
  )

  it("includes prompts and results when asked to", async () => {
    const spans = await traceOf(["run", "w", "private prompt"], {
      OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: "true",
    })
    expect(JSON.stringify(spans.findLast(({ name }) => name === "chat small"))).toMatch(
      /private prompt.*private reply/,
    )
  })
})

describe("the editor schemas", () => {
  const accepts = (name: string, yaml: string) =>
    new AjvJsonSchemaValidator().getValidator(
      JSON.parse(readFileSync(join(repository, "dist/schemas", `${name}.json`), "utf8")),
    )(parse(yaml)).valid

  it.each([
    ["agent", "examples/review/features/agents/reviewer.yml", "prompt: x\ntools: 3"],
    ["workflow", "examples/review/features/workflows/review.yml", "steps: [{ parallel: [{ acton: x }] }]"],
    [
      "workflow",
      "examples/tickets/features/workflows/review-ticket.yml",
      'steps: [{ switch: "{a}", cases: { x: [{ ask: {} }] } }]',
    ],
    ["action", "features/actions/find-files.yml", "cmd: x\ntool: { arguments: { a: { type: nmber } } }"],
    ["config", "template/featuresmith.yml", "limits: { turns: many }"],
  ])("accept a good %s and refuse a bad one", (name, good, bad) => {
    expect([accepts(name, readFileSync(join(repository, good), "utf8")), accepts(name, bad)]).toEqual([
      true,
      false,
    ])
  })
})
