/** `fetch` for a provider's package, over the backend's own connections: its proxy, its patience, and no redirects. */
import { Readable } from "node:stream"
import { urlToHttpOptions } from "node:url"
import type { Transport } from "../transport.ts"

export const fetchOver =
  ({ connections, fail }: Transport): typeof fetch =>
  async (input, init) => {
    const asked = new Request(input, init)
    const body = Buffer.from(await asked.arrayBuffer())
    return new Promise((resolve, reject) => {
      const request = connections.request({
        ...urlToHttpOptions(new URL(asked.url)),
        method: asked.method,
        headers: { ...Object.fromEntries(asked.headers), "content-length": body.length },
        signal: init?.signal ?? undefined,
        timeout: connections.silenceMillis,
      })
      let answered: Readable | undefined
      request.on("timeout", () => (answered ?? request).destroy(fail("Silent")))
      request.on("error", reject).end(body)
      request.once("response", (response) => {
        const { statusCode: status = 500, headersDistinct } = response
        const headers = Object.entries(headersDistinct).map(([name, values = []]): [string, string] => [
          name,
          values.join(", "),
        ])
        const hasBody = ![204, 205, 304].includes(status)
        answered = response
        resolve(
          new Response(hasBody ? Readable.toWeb(response) : null, { status: Math.min(status, 599), headers }),
        )
      })
    })
  }
