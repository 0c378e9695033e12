/** One POST and its streamed answer, over connections that are kept open. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Scope from "effect/Scope"
import type * as Http from "node:http"
import { urlToHttpOptions } from "node:url"
import type { HttpError } from "../core/errors.ts"
import { messageOf } from "../core/text.ts"
import type { Backend } from "../discovery/backends.ts"
import { rootCause } from "../platform/files.ts"
import { millisOf } from "../schema/decode.ts"
import { type Fail, reasonFor, serverMessageOf } from "./failure.ts"

/** What is to become of the rest of a body: read on, wait a moment for its end, or hang up. */
export type Appetite = "more" | "done" | "stop"

export type Send = (
  path: string,
  json: Buffer,
  key: string | undefined,
  read: (text: string) => Appetite,
) => Effect.Effect<void, HttpError>

/** How long a body that is done may take to end, which is what lets its connection be used again. */
const lingerMillis = 100
const errorBodyMillis = 5000
/** A local model on a processor can take many minutes over a long prompt. */
const defaultSilenceMillis = 30 * 60_000
const longestErrorBody = 64 * 1024

const millisUntil = (retryAfter: string | undefined): number | undefined => {
  const millis = /^\d+(\.\d+)?$/.test(retryAfter ?? "")
    ? Number(retryAfter) * 1000
    : Date.parse(retryAfter ?? "") - Date.now()
  return Number.isNaN(millis) ? undefined : Math.max(0, millis)
}

const causeText = (error: unknown): string => {
  const cause = rootCause(error)
  return Predicate.hasProperty(cause, "errors") && Array.isArray(cause.errors)
    ? cause.errors.map(messageOf).join("; ")
    : messageOf(cause)
}

/** On `node:http`, which has no time-outs of its own; `fetch` gives a slow model five minutes. */
export const makeSender: (backend: Backend, fail: Fail) => Effect.Effect<Send, never, Scope.Scope> =
  Effect.fnUntraced(function* (backend, fail) {
    const url = new URL(backend.url)
    const http = process.getBuiltinModule(
      url.protocol === "https:" ? "node:https" : "node:http",
    ) as typeof Http
    const agent = yield* Effect.acquireRelease(
      Effect.sync(() => new http.Agent({ keepAlive: true })),
      (made) => Effect.sync(() => made.destroy()),
    )
    const timeout = Math.min(millisOf(backend.timeout) ?? defaultSilenceMillis, 2 ** 31 - 1)
    const { protocol, hostname, port, auth } = urlToHttpOptions(url)
    const base = url.pathname.replace(/\/+$/, "")

    const refusal = ({ statusCode: status = 0, headers }: Http.IncomingMessage, body: string): HttpError => {
      // A redirect is not followed, since it would take the key along.
      const said = headers.location ? `it redirects to ${headers.location}` : serverMessageOf(body)
      return fail(reasonFor(status), { status, said, retryAfter: millisUntil(headers["retry-after"]) })
    }

    const send: Send = (path, json, key, read) =>
      Effect.callback((resume) => {
        const headers = {
          "content-type": "application/json",
          "content-length": json.length,
          ...(key && { authorization: `Bearer ${key}` }),
        }
        const request = http.request({
          protocol,
          hostname,
          port,
          auth,
          agent,
          method: "POST",
          path: base + path + url.search,
          headers,
        })
        let timer: NodeJS.Timeout | undefined
        const hangUp = (): void => {
          clearTimeout(timer)
          request.destroy()
        }
        const end = (outcome: Effect.Effect<void, HttpError>): void => {
          hangUp()
          resume(outcome)
        }
        const endAfter = (millis: number, outcome: Effect.Effect<void, HttpError>): void => {
          clearTimeout(timer)
          timer = setTimeout(end, millis, outcome)
        }
        /** What a connection that breaks now means. */
        let broken = (cause: unknown): Effect.Effect<void, HttpError> =>
          Effect.fail(fail("Unreachable", { said: causeText(cause) }))
        endAfter(
          timeout,
          Effect.failSync(() => fail("Silent")),
        )

        request.on("error", (cause) => end(broken(cause))).end(json)
        request.once("response", (response) => {
          let body = ""
          const isRefused = (response.statusCode ?? 0) >= 300
          const ended = isRefused ? Effect.failSync(() => refusal(response, body)) : Effect.void
          let appetite: Appetite = "more"
          broken = (cause) =>
            isRefused || appetite !== "more"
              ? ended
              : Effect.fail(fail("CutStream", { said: causeText(cause) }))
          if (isRefused) endAfter(errorBodyMillis, ended)
          else timer?.refresh()
          const take = (text: string): void => {
            if (appetite !== "more") return
            if (isRefused) appetite = (body += text).length < longestErrorBody ? "more" : "stop"
            else appetite = read(text)
            if (appetite === "stop") end(ended)
            else if (appetite === "done" && !response.complete) endAfter(lingerMillis, ended)
            else if (!isRefused) timer?.refresh()
          }
          response.setEncoding("utf8").on("error", (cause) => end(broken(cause)))
          response.on("data", (text: string) => {
            try {
              take(text)
            } catch (defect) {
              end(Effect.die(defect))
            }
          })
          response.once("end", () => {
            clearTimeout(timer)
            // By then the connection is free for the next request.
            process.nextTick(resume, ended)
          })
        })
        return Effect.sync(hangUp)
      })

    return send
  })
