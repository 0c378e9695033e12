/** `npm run bench:context`: what a hundred rounds of tool calls send to a model, and what that would cost. */
import { calcPrice } from "@pydantic/genai-prices"
import { Effect } from "effect"
import assert from "node:assert/strict"
import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { join } from "node:path"
import { json } from "node:stream/consumers"
import { header, sentence, writeFiles } from "./fixtures.ts"
import { prepare, projects } from "./harness.ts"

await prepare()
// The packed build and the peers are there only now.
const { Features } = await import("featuresmith")
const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible")
const { stepCountIs, streamText, tool } = await import("ai")
const { z } = await import("zod")

const rounds = 100
const bytesPerToken = 4
const priced = { model: "gpt-4.1", providerId: "openai" }
const [system, prompt, description, answer] = ["Be brief.", "Read every page.", "Reads a page", "All read."]
const pages = Array.from({ length: rounds }, (_, n) => sentence(n * 10, 900).slice(0, 1500 * bytesPerToken))

interface Body {
  readonly messages: ReadonlyArray<{ readonly content?: unknown }>
  readonly tools?: ReadonlyArray<unknown>
  readonly max_tokens?: number
}

interface Request {
  readonly kind: "turn" | "summary" | "refused"
  /** The tools, and then each message, as JSON. */
  readonly pieces: ReadonlyArray<string>
  readonly outputTokens: number
}

const sum = (all: ReadonlyArray<number>): number => all.reduce((total, each) => total + each, 0)
const tokensOf = (pieces: ReadonlyArray<string>): number =>
  Math.ceil(sum(pieces.map((piece) => Buffer.byteLength(piece))) / bytesPerToken)

const event = (fields: object): string =>
  `data: ${JSON.stringify({ id: "chatcmpl-0", object: "chat.completion.chunk", created: 1, model: "mock", ...fields })}\n\n`

/** The requests that `run` makes of a server with this window, which tells of it only by refusing. */
const requestsOf = async (
  window: number,
  run: (url: string) => Promise<unknown>,
): Promise<Array<Request>> => {
  const requests: Array<Request> = []
  let round = 0
  const next = ({ messages, tools, max_tokens = 1000 }: Body): object => {
    // Notes as long as they are allowed to be.
    if (!tools?.length) return { content: sentence(round, max_tokens).slice(0, max_tokens * bytesPerToken) }
    // Sending less is worth nothing if the model cannot see its task, or what it has just asked for.
    assert.ok(JSON.stringify(messages).includes(prompt))
    assert.equal(messages.at(-1)?.content, pages[round - 1] ?? prompt)
    if (round === rounds) return { content: answer }
    const called = { name: "read", arguments: JSON.stringify({ page: round }) }
    return { tool_calls: [{ index: 0, id: `call_${round++}`, type: "function", function: called }] }
  }
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return void response.writeHead(404).end()
    const body = (await json(request)) as Body
    const pieces = [body.tools ?? [], ...body.messages].map((piece) => JSON.stringify(piece))
    const tokens = tokensOf(pieces)
    if (tokens > window) {
      requests.push({ kind: "refused", pieces, outputTokens: 0 })
      const message = `This model's maximum context length is ${window} tokens. However, your messages resulted in ${tokens} tokens. Please reduce the length of the messages.`
      const error = { message, type: "invalid_request_error", code: "context_length_exceeded" }
      return void response
        .writeHead(400, { "content-type": "application/json" })
        .end(JSON.stringify({ error }))
    }
    const said = next(body)
    const outputTokens = tokensOf([JSON.stringify(said)])
    requests.push({ kind: body.tools?.length ? "turn" : "summary", pieces, outputTokens })
    const events = [
      { choices: [{ index: 0, delta: { role: "assistant", ...said }, finish_reason: null }] },
      { choices: [{ index: 0, delta: {}, finish_reason: "tool_calls" in said ? "tool_calls" : "stop" }] },
      { choices: [], usage: { prompt_tokens: tokens, completion_tokens: outputTokens } },
    ]
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(`${events.map(event).join("")}data: [DONE]\n\n`)
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  assert.equal(await run(`http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`), answer)
  server.close().closeAllConnections()
  return requests
}

const featuresmith = (ctx?: number) => async (url: string) => {
  const cwd = writeFiles(join(projects, `context-${ctx ?? "unset"}`), [
    ["featuresmith.yml", `backends: { local: { url: "${url}" } }`],
    [
      "features/agents/reader.yml",
      JSON.stringify({ prompt: "{prompt}", model: "mock", template: { system }, tools: ["read"], ctx }),
    ],
    [
      "features/actions/read.js",
      `${header(`description: ${description}\narguments: { page: { type: number, required: true } }`)}const pages = ${JSON.stringify(pages)}\nexport const action = ({ page }) => pages[page]`,
    ],
  ])
  const run = Features.run("reader", { prompt }).pipe(Effect.provide(Features.layer({ cwd })))
  return ((await Effect.runPromise(run)) as { readonly text: string }).text
}

const aiSdk = async (url: string) =>
  streamText({
    model: createOpenAICompatible({ name: "mock", baseURL: url })("mock"),
    system,
    prompt,
    tools: {
      read: tool({
        description,
        inputSchema: z.object({ page: z.number() }),
        execute: ({ page }) => pages[page],
      }),
    },
    stopWhen: stepCountIs(rounds + 1),
  }).text

const priceOf = (usage: Parameters<typeof calcPrice>[0]): number =>
  calcPrice(usage, priced.model, { providerId: priced.providerId })?.total_price ?? assert.fail("No price")

/** A refused request is sent, and is neither charged for nor cached. */
const figuresOf = (requests: ReadonlyArray<Request>) => {
  let [before, extending, price]: [ReadonlyArray<string>, number, number] = [[], 0, 0]
  for (const { kind, pieces, outputTokens } of requests) {
    if (kind === "refused") continue
    const differing = before.findIndex((piece, i) => piece !== pieces[i])
    if (before.length > 0 && differing < 0) extending++
    price += priceOf({
      input_tokens: tokensOf(pieces),
      cache_read_tokens: tokensOf(differing < 0 ? before : before.slice(0, differing)),
      output_tokens: outputTokens,
    })
    before = pieces
  }
  const count = (wanted: Request["kind"]): number => requests.filter(({ kind }) => kind === wanted).length
  const sizes = requests.map(({ pieces }) => tokensOf(pieces))
  return {
    requests: `${requests.length} (${count("summary")}, ${count("refused")})`,
    extending: extending / (requests.length - 1),
    largest: Math.max(...sizes),
    tokens: sum(sizes),
    price,
  }
}

const configured = figuresOf(await requestsOf(Infinity, featuresmith(32_768)))
const refused = figuresOf(await requestsOf(8192, featuresmith()))
const peer = figuresOf(await requestsOf(Infinity, aiSdk))
assert.ok(configured.largest <= 32_768)

const percent = (share: number): string => `${(share * 100).toFixed(1)}%`
const row = (name: string, { requests, extending, largest, tokens, price }: typeof peer): string =>
  `| ${[
    name,
    requests,
    percent(extending),
    largest.toLocaleString("en"),
    tokens.toLocaleString("en"),
    percent(tokens / peer.tokens),
    `$${price.toFixed(2)}`,
    percent(price / peer.price),
  ].join(" | ")} |`
const verdict = (isMet: boolean): string => (isMet ? "met" : "**missed**")
const rate = (usage: Parameters<typeof calcPrice>[0]): string => `$${(priceOf(usage) * 1000).toFixed(2)}`

console.log(`| Loop | Requests (summaries, refused) | Extend the one before | Largest | Tokens sent | Of the AI SDK's | Price | Of the AI SDK's |
|---|---|---|---|---|---|---|---|
${row("featuresmith, `ctx: 32768`", configured)}
${row("featuresmith, unconfigured, 8,192-token server", refused)}
${row("AI SDK, unlimited window", peer)}

Targets with \`ctx: 32768\`: at least 85% extend, ${verdict(configured.extending >= 0.85)}; at most 40% of the AI SDK's tokens, ${verdict(configured.tokens <= 0.4 * peer.tokens)}.
Prices are ${priced.model}'s, for a million tokens: ${rate({ input_tokens: 1000 })} in, ${rate({ input_tokens: 1000, cache_read_tokens: 1000 })} read from the cache, ${rate({ output_tokens: 1000 })} out.`)
