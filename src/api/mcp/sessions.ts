/** Clients of the 2025 protocol cancel a call in a second request, so they need a session. */
import { type Server, WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/server"
import * as Predicate from "effect/Predicate"

/** Beyond these, the idle ones that were used longest ago are closed. */
const mostSessions = 256

interface OpenSession {
  readonly server: Server
  readonly transport: WebStandardStreamableHTTPServerTransport
  /** Requests whose answers are still being sent. */
  busy: number
}

const requestIds = (body: unknown): Array<string | number> =>
  [body]
    .flat()
    .flatMap((message) =>
      Predicate.isObject(message) &&
      "method" in message &&
      (Predicate.isString(message.id) || Predicate.isNumber(message.id))
        ? message.id
        : [],
    )

export class Sessions {
  readonly #open = new Map<string, OpenSession>()
  readonly #makeServer: () => Server

  constructor(makeServer: () => Server) {
    this.#makeServer = makeServer
  }

  servers(): Array<Server> {
    return Array.from(this.#open.values(), ({ server }) => server)
  }

  async handle(request: Request): Promise<Response> {
    const id = request.headers.get("mcp-session-id")
    if (id === null) return this.#begin(request)
    const session = this.#open.get(id)
    if (session === undefined) return new Response("Unknown session", { status: 404 })
    this.#open.delete(id)
    this.#open.set(id, session)
    if (request.method !== "POST") return session.transport.handleRequest(request)

    const ids = requestIds(
      await request
        .clone()
        .json()
        .catch(() => undefined),
    )
    // No stream can be taken up again, so a client that has gone has no use for its calls.
    const cancel = (): void => {
      for (const requestId of ids)
        session.transport.onmessage?.({
          jsonrpc: "2.0",
          method: "notifications/cancelled",
          params: { requestId },
        })
    }
    request.signal.addEventListener("abort", cancel, { once: true })
    const response = await session.transport.handleRequest(request)
    if (response.body === null) return response
    const { readable, writable } = new TransformStream()
    session.busy++
    void response.body
      .pipeTo(writable, { signal: request.signal })
      .catch(cancel)
      .finally(() => session.busy--)
    return new Response(readable, response)
  }

  async #begin(request: Request): Promise<Response> {
    const server = this.#makeServer()
    const transport: OpenSession["transport"] = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: async (id) => {
        const idle =
          this.#open.size < mostSessions ? undefined : this.#open.values().find(({ busy }) => busy === 0)
        this.#open.set(id, { server, transport, busy: 0 })
        await idle?.server.close()
      },
    })
    server.onclose = () => void this.#open.delete(transport.sessionId ?? "")
    await server.connect(transport)
    return transport.handleRequest(request)
  }
}
