/** A loopback server that speaks Chat Completions. */
import { once } from "node:events"
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { text } from "node:stream/consumers"
import { onTestFinished } from "vitest"

/** Text, the events of a stream, or a function that writes the response itself. */
export type Answer = string | Array<unknown> | ((response: ServerResponse) => unknown)

export const delta = (fields: object, finish_reason: string | null = null) => ({
  choices: [{ index: 0, delta: fields, finish_reason }],
})

export const sse = (events: Array<unknown>) =>
  events.map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`).join("")

export const says = (content: string) => [
  ...(content.match(/.{1,7}/gsu) ?? []).map((piece) => delta({ content: piece })),
  delta({}, "stop"),
  { choices: [], usage: { prompt_tokens: 10, completion_tokens: 5 } },
  "[DONE]",
]

export const calls = (...toolCalls: Array<[name: string, args?: unknown]>) => [
  ...toolCalls.map(([name, args = {}], index) =>
    delta({
      tool_calls: [
        {
          index,
          id: `call_${index}`,
          function: { name, arguments: typeof args === "string" ? args : JSON.stringify(args) },
        },
      ],
    }),
  ),
  delta({}, "tool_calls"),
  "[DONE]",
]

export const status =
  (code: number, body: unknown = { error: { message: `status ${code}` } }, headers = {}): Answer =>
  (response) =>
    response.writeHead(code, headers).end(typeof body === "string" ? body : JSON.stringify(body))

export const stream = (response: ServerResponse) =>
  response.writeHead(200, { "content-type": "text/event-stream" })

export const toolResults = (body: any): Array<string> =>
  body.messages.filter(({ role }: any) => role === "tool").map(({ content }: any) => content)

/** A list answers in order, and repeats its last answer. `pages` answer GETs, by path. */
export const modelServer = async (
  script: Array<Answer> | ((body: any, path: string) => Answer | Promise<Answer>),
  pages: Record<string, unknown> = {},
) => {
  const requests: Array<any> = []
  const headers: Array<IncomingHttpHeaders> = []
  const state = { connections: 0, open: 0 }
  const server = createServer(async (request, response) => {
    if (request.method === "GET")
      return void response
        .writeHead(request.url! in pages ? 200 : 404)
        .end(JSON.stringify(pages[request.url!]))
    const raw = await text(request).catch(() => undefined)
    if (raw === undefined) return
    const body = JSON.parse(raw)
    requests.push(body)
    headers.push(request.headers)
    state.open++
    response.on("close", () => state.open--)
    const answer = Array.isArray(script)
      ? script[Math.min(requests.length, script.length) - 1]!
      : await script(body, request.url!)
    if (typeof answer === "function") await answer(response)
    else stream(response).end(sse(typeof answer === "string" ? says(answer) : answer))
  }).on("connection", () => state.connections++)
  await once(server.listen(0, "127.0.0.1"), "listening")
  const close = () => server.close().closeAllConnections()
  onTestFinished(close)
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`
  /** The files that point a project at it. */
  const config = (backend = "", more = "") => ({
    "featuresmith.yml": `backends:\n  local: { url: "${url}", ${backend} }\n${more}`,
  })
  return { url, requests, headers, state, config, close }
}
