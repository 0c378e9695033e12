/** Serves MCP over Streamable HTTP. */
import { hostHeaderValidation, originValidation, toNodeHandler } from "@modelcontextprotocol/node"
import { createMcpHandler, isLegacyRequest, type Server } from "@modelcontextprotocol/server"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import { hash, timingSafeEqual } from "node:crypto"
import { once } from "node:events"
import { createServer, type IncomingMessage } from "node:http"
import { messageOf } from "../../core/text.ts"
import { announceChanges } from "./server.ts"
import { Sessions } from "./sessions.ts"

export interface HttpOptions {
  readonly host: string
  readonly port: number
  readonly token: string | undefined
  /** Further names that clients may use for this server. */
  readonly allowedHosts: ReadonlyArray<string>
}

export const isLoopback = (host: string): boolean => /^(localhost|127(\.\d+){3}|::1)$/i.test(host)

const bears = ({ headers }: IncomingMessage, token: string): boolean =>
  timingSafeEqual(
    hash("sha256", headers.authorization ?? "", "buffer"),
    hash("sha256", `Bearer ${token}`, "buffer"),
  )

export const serveHttp: (
  makeServer: () => Server,
  options: HttpOptions,
) => Effect.Effect<{ readonly url: string; readonly announce: () => void }, Error, Scope.Scope> =
  Effect.fnUntraced(function* (makeServer, { host, port, token, allowedHosts }) {
    const sessions = new Sessions(makeServer)
    const modern = createMcpHandler(makeServer, { legacy: "reject" })
    const handle = toNodeHandler({
      fetch: async (request) =>
        (await isLegacyRequest(request)) ? sessions.handle(request) : modern.fetch(request),
    })

    const literal = host.includes(":") ? `[${host}]` : host
    const names = ["localhost", "127.0.0.1", "[::1]", literal, ...allowedHosts]
    const [hostIsOurs, originIsOurs] = [hostHeaderValidation(names), originValidation(names)]
    const http = createServer((request, response) => {
      if (!hostIsOurs(request, response) || !originIsOurs(request, response)) return
      if (token !== undefined && !bears(request, token))
        return void response.writeHead(401, { "www-authenticate": "Bearer" }).end("Unauthorized")
      if (request.url?.split("?")[0] !== "/mcp")
        return void response.writeHead(404).end("The endpoint is /mcp")
      void handle(request, response)
    })
    yield* Effect.acquireRelease(
      Effect.tryPromise({
        try: () => once(http.listen(port, host), "listening"),
        catch: (cause) => new Error(`Cannot listen on ${literal}:${port}: ${messageOf(cause)}`),
      }),
      () => Effect.promise(() => modern.close().finally(() => http.close().closeAllConnections())),
    )
    const address = http.address()
    return {
      url: `http://${literal}:${address === null || Predicate.isString(address) ? port : address.port}/mcp`,
      announce: () => {
        for (const server of sessions.servers()) announceChanges(server)
        modern.notify.toolsChanged()
        modern.notify.promptsChanged()
        modern.notify.resourcesChanged()
      },
    }
  })
