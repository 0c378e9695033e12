/** One request to a backend, and its streamed answer. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Http from "node:http"
import { urlToHttpOptions } from "node:url"
import type { HttpError } from "../core/errors.ts"
import { messageOf } from "../core/text.ts"
import type { Backend } from "../discovery/backends.ts"
import { rootCause } from "../platform/files.ts"
import type { Connections } from "./connections.ts"
import { type Fail, refusedBy } from "./failure.ts"

/** What is to become of the rest of a body: read on, wait a moment for its end, or hang up. */
export type Appetite = "more" | "done" | "stop"

export interface Sending {
  /** Below the backend's address, or with "../" beside its /v1. */
  readonly path: string
  /** Absent for a GET. */
  readonly json: string | undefined
  readonly headers: Readonly<Record<string, string>>
}

export type Send = (sending: Sending, read: (text: string) => Appetite) => Effect.Effect<void, HttpError>

/** How long a body that is done may take to end, which is what lets its connection be used again. */
const lingerMillis = 100
const errorBodyMillis = 5000
const longestErrorBody = 64 * 1024

export const causeText = (error: unknown): string => {
  const cause = rootCause(error)
  return Predicate.hasProperty(cause, "errors") && Array.isArray(cause.errors)
    ? cause.errors.map(messageOf).join("; ")
    : messageOf(cause)
}

export const makeSender = (backend: Backend, connections: Connections, fail: Fail): Send => {
  const url = new URL(backend.url)
  const timeout = connections.silenceMillis
  const { protocol, hostname, port, auth } = urlToHttpOptions(url)
  const base = url.pathname.replace(/\/+$/, "")

  // A redirect is not followed, since it would take the key along.
  const refusal = ({ statusCode: status, headers }: Http.IncomingMessage, body: string): HttpError =>
    refusedBy(fail, {
      status,
      headers,
      body: headers.location ? `it redirects to ${headers.location}` : body,
    })

  return ({ path, json, headers }, read) =>
    Effect.callback((resume) => {
      const request = connections.request({
        protocol,
        hostname,
        port,
        auth,
        method: json ? "POST" : "GET",
        path: (path.startsWith("../") ? base.replace(/\/v1$/, "") + path.slice(2) : base + path) + url.search,
        headers: json ? { "content-type": "application/json", ...headers } : headers,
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
}
