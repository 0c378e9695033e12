/** Words a model server's failure, with what to do about it. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { HttpError, type HttpReason } from "../core/errors.ts"
import { asText, parseJson, showValue } from "../core/text.ts"
import type { Backend } from "../discovery/backends.ts"
import { withoutPathTokens } from "../discovery/secrets.ts"
import { valueAt } from "../schema/decode.ts"
import { overflowIn } from "./overflow.ts"

const advice: Record<HttpReason, readonly [what: string, next: string]> = {
  BadRequest: ["rejected the request", "Check the model's name and the agent's inferParams."],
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

const valueIn = (body: unknown): unknown =>
  Predicate.isString(body) ? Result.getOrElse(parseJson(body), () => body) : body

/** The sentence in an error body, of whichever shape, with what its other fields add. */
export const serverMessageOf = (body: unknown): string => {
  const value = valueIn(body)
  if (Array.isArray(value)) return value.map(serverMessageOf).join("; ")
  if (!Predicate.isObject(value)) return asText(value).trim()
  const inner = value.error ?? value.message ?? value.detail
  // OpenRouter passes on its provider's own error, and llama.cpp gives its window beside its words.
  const cause = valueAt(value, ["metadata", "raw"])
  return [
    Predicate.isNullish(inner) ? asText(value) : serverMessageOf(inner),
    cause ? `: ${serverMessageOf(cause)}` : "",
    Predicate.isNumber(value.n_ctx) && inner
      ? ` (n_prompt_tokens ${asText(value.n_prompt_tokens)}, n_ctx ${value.n_ctx})`
      : "",
  ].join("")
}

const statusIn = (body: unknown): number | undefined => {
  const value = valueIn(body)
  if (!Predicate.isObject(value)) return undefined
  const status = Number(value.statusCode ?? value.status_code ?? value.code ?? value.status)
  if (status >= 400 && status < 600) return status
  return /invalid_request|bad_?request|context_length|exceed_context/i.test(
    `${asText(value.type)} ${asText(value.code)}`,
  )
    ? 400
    : statusIn(value.error)
}

const millisOfUnit: Readonly<Record<string, number>> = { ms: 1, mi: 60_000, m: 60_000 }

/** From its headers, else from such words as "try again in 1m12.5s". */
const delayIn = (headers: Refusal["headers"], body: string): number | undefined => {
  const [exact, after = ""] = [headers?.["retry-after-ms"], headers?.["retry-after"]].map((value) =>
    Predicate.isString(value) ? value : undefined,
  )
  const words = /(?:try again in|retry (?:after|in)|retryDelay\W+)\s*((?:[\d.]+\s*[ms][a-z]*\s*)+)/i.exec(
    body,
  )?.[1]
  const said = words
    ?.toLowerCase()
    .matchAll(/([\d.]+)\s*(ms|millis|mi|m|s)/g)
    .reduce(
      (sum, [, count, unit = ""]) =>
        sum + Number(count) * (unit === "millis" ? 1 : (millisOfUnit[unit] ?? 1000)),
      0,
    )
  const millis = [
    Number(exact),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now(),
    said ?? NaN,
  ].find(Number.isFinite)
  return millis === undefined ? undefined : Math.max(0, millis)
}

export interface Refusal {
  /** Absent for an error within a stream. */
  readonly status?: number | undefined
  readonly headers?: Readonly<Record<string, unknown>> | undefined
  readonly body: unknown
}

/** Some servers' statuses say to try again where that is of no use, and the other way round. */
const exceptions: ReadonlyArray<readonly [RegExp, HttpReason]> = [
  [/insufficient_quota|billing_hard_limit|credit balance is too low/, "Unauthorized"],
  [/tool_use_failed/, "ServerError"],
  [/Unexpected endpoint or method/, "NotFound"],
]

export const refusedBy = (fail: Fail, { headers, body, status = statusIn(body) }: Refusal): HttpError => {
  const text = showValue(body)
  const said = serverMessageOf(body)
  const usual = reasonFor(status ?? (overflowIn(said) ? 400 : 500))
  const reason = exceptions.find(([sign]) => sign.test(text))?.[1] ?? usual
  return fail(reason, { status, said, retryAfter: delayIn(headers, text) })
}

export interface Detail {
  readonly said?: string
  readonly status?: number | undefined
  readonly retryAfter?: number | undefined
}

export type Fail = (reason: HttpReason, detail?: Detail) => HttpError

/** The error holds text only, and no request, whose headers would hold the key. */
export const failureOf =
  (
    { name, url, provider }: Pick<Backend, "name" | "url" | "provider">,
    redact: (text: string) => string,
  ): Fail =>
  (reason, { said, status, retryAfter } = {}) => {
    const [what, usual] = advice[reason]
    const next =
      !provider && /\/v1\/responses|Responses API/i.test(said ?? "")
        ? 'Write "provider: openai" in this backend, and npm install @ai-sdk/openai.'
        : usual
    const address = URL.parse(url)
    const masked = (text: string): string => (address ? withoutPathTokens(address, text) : text)
    const shown = address ? address.origin + masked(address.pathname) : provider
    const serverMessage = said ? masked(redact(said)).slice(0, 2000) : undefined
    const message = `The backend "${name}" (${shown}) ${what}${status ? ` (${status})` : ""}${serverMessage ? `: ${serverMessage}` : "."}\n${next}`
    return new HttpError({ message, reason, status, serverMessage, retryAfter })
  }
