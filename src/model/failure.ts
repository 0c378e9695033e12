/** Words a model server's failure, with what to do about it. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { HttpError, type HttpReason } from "../core/errors.ts"
import { asText, parseJson } from "../core/text.ts"
import type { Backend } from "../discovery/backends.ts"
import { withoutPathTokens } from "../discovery/secrets.ts"

const advice: Record<HttpReason, readonly [what: string, next: string]> = {
  BadRequest: [
    "rejected the request",
    "Check the model's name and the agent's inferParams, and that the prompt fits the model's context.",
  ],
  Unauthorized: ["refused the credentials", "Check the backend's apiKey, and the account behind it."],
  NotFound: ["does not have that address or model", "Check that the url ends in /v1, and the model's name."],
  RateLimited: ["is limiting requests", "Wait, or run fewer at once."],
  BadGateway: ["could not reach its model", "Check that the model is loaded and running, then try again."],
  ServerError: ["failed", "See the server's log, then try again."],
  Unreachable: ["cannot be reached", "Start the server, or correct the backend's url in featuresmith.yml."],
  CutStream: [
    "ended its reply before it was complete",
    "See whether the server crashed or a proxy timed out, then try again.",
  ],
  Silent: ["stayed silent for longer than its timeout", "Raise the backend's timeout, or check the server."],
  Misconfigured: ["cannot be used", "Correct it in featuresmith.yml or the environment."],
}

export const reasonFor = (status: number): HttpReason => {
  if (status === 401 || status === 402 || status === 403) return "Unauthorized"
  if (status === 404 || status < 400) return "NotFound"
  if (status === 429) return "RateLimited"
  if (status === 502) return "BadGateway"
  return status >= 500 || status === 408 ? "ServerError" : "BadRequest"
}

/** The sentence in an error body, of whichever shape. */
export const serverMessageOf = (body: unknown): string => {
  const value = Predicate.isString(body) ? Result.getOrElse(parseJson(body), () => body) : body
  const inner = Array.isArray(value)
    ? value[0]
    : Predicate.isObject(value)
      ? (value.error ?? value.message ?? value.detail)
      : undefined
  return Predicate.isNullish(inner) ? asText(value).trim() : serverMessageOf(inner)
}

export interface Detail {
  readonly said?: string
  readonly status?: number | undefined
  readonly retryAfter?: number | undefined
}

export type Fail = (reason: HttpReason, detail?: Detail) => HttpError

/** The error holds text only, and no request, whose headers would hold the key. */
export const failureOf =
  ({ name, url }: Backend, redact: (text: string) => string): Fail =>
  (reason, { said, status, retryAfter } = {}) => {
    const [what, next] = advice[reason]
    const address = new URL(url)
    const shown = address.origin + withoutPathTokens(address, address.pathname)
    const serverMessage = said ? withoutPathTokens(address, redact(said)).slice(0, 2000) : undefined
    const message = `The backend "${name}" (${shown}) ${what}${status ? ` (${status})` : ""}${serverMessage ? `: ${serverMessage}` : "."}\n${next}`
    return new HttpError({ message, reason, status, serverMessage, retryAfter })
  }
