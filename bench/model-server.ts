/** The one model server of a run, in its own process. It answers at once, by what the prompt asks for. */
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { streamChunks, toolRounds } from "./work.ts"

const event = (fields: object): string =>
  `data: ${JSON.stringify({ id: "chatcmpl-0", object: "chat.completion.chunk", created: 1, model: "mock", ...fields })}\n\n`
const delta = (fields: object, finish: string | null = null): string =>
  event({ choices: [{ index: 0, delta: fields, finish_reason: finish }] })
const usage = event({ choices: [], usage: { prompt_tokens: 9, completion_tokens: 20, total_tokens: 29 } })
let replies = 0
// LangGraph takes replies with one id for one message.
const reply = (body: string, finish: string): Buffer =>
  Buffer.from(
    `${delta({ role: "assistant" })}${body}${delta({}, finish)}${usage}data: [DONE]\n\n`.replaceAll(
      "chatcmpl-0",
      `chatcmpl-${++replies}`,
    ),
  )

const words = (count: number): Buffer => reply(delta({ content: "word " }).repeat(count), "stop")
const [short, long] = [words(20), words(streamChunks)]
const rounds = Array.from({ length: toolRounds }, (_, a) =>
  reply(
    delta({
      tool_calls: [
        {
          index: 0,
          id: `call_${a}`,
          type: "function",
          function: { name: "add", arguments: JSON.stringify({ a, b: 1 }) },
        },
      ],
    }),
    "tool_calls",
  ),
)

const whole = JSON.stringify({
  choices: [{ index: 0, message: { role: "assistant", content: "word ".repeat(20) }, finish_reason: "stop" }],
  usage: { prompt_tokens: 9, completion_tokens: 20, total_tokens: 29 },
})

const server = createServer((request, response) => {
  let body = ""
  request.setEncoding("utf8").on("data", (text) => (body += text))
  request.on("end", () => {
    if (!body.includes('"stream":true'))
      return void response.writeHead(200, { "content-type": "application/json" }).end(whole)
    const round = body.includes("USE_TOOLS") ? rounds[body.split('"tool_call_id"').length - 1] : undefined
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(round ?? (body.includes("STREAM") ? long : short))
  })
})
server.keepAliveTimeout = 600_000
server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }, () =>
  process.send?.((server.address() as AddressInfo).port),
)
process.on("disconnect", () => process.exit())
