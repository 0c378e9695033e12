/** What a server has shown that it does not take. A refusal teaches it, once for each model. */
import * as Record from "effect/Record"
import type { HttpError } from "../core/errors.ts"
import type { Named } from "../core/plain.ts"
import type { Backend } from "../discovery/backends.ts"
import { flavourOf } from "./flavour.ts"

/** Leaving one of these out changes how a reply is sampled, but not what is asked for. */
const dispensable = [
  "top_k",
  "min_p",
  "repeat_penalty",
  "presence_penalty",
  "frequency_penalty",
  "temperature",
  "top_p",
  "seed",
  "stream_options",
  "parallel_tool_calls",
  "return_progress",
]

const isUnknownHere =
  /unknown|unrecognized|unsupported|not support|not permitted|extra_forbidden|not allowed|cannot find field|unexpected|deprecated/i

export class Quirks {
  /** Keys of the request that are left out: always, or as `key=value` with that value. */
  readonly #without: Set<string>
  tokenLimitKey: "max_tokens" | "max_completion_tokens"
  /** How a typed output is asked for. The prompt holds its schema in any case. */
  format: "strict" | "loose" | "none"
  takesImages = true

  constructor(backend: Backend) {
    const flavour = flavourOf(backend)
    const isOpenAi = /\/\/(api\.openai\.com|[\w-]+\.openai\.azure\.com)\b/.test(backend.url)
    this.#without = new Set(isOpenAi || flavour === "mistral" ? ["top_k", "min_p", "repeat_penalty"] : [])
    // These ignore or refuse the newer name, and OpenAI's newer models refuse the older.
    this.tokenLimitKey = /^(ollama|lmstudio|deepseek|mistral)$/.test(flavour)
      ? "max_tokens"
      : "max_completion_tokens"
    this.format = flavour === "deepseek" ? "none" : "strict"
  }

  /** Without what the server refuses. */
  trimmed(body: Named): Named {
    const refuses = (key: string): boolean =>
      dispensable.includes(key) &&
      (this.#without.has(key) || this.#without.has(`${key}=${JSON.stringify(body[key])}`))
    return this.#without.size === 0 ? body : Record.filter(body, (_, key) => !refuses(key))
  }

  /** What is to be done differently after this refusal of `body`, if anything. */
  learn({ reason, serverMessage = "" }: HttpError, body: Named, hasToolImages: boolean): string | undefined {
    if (hasToolImages && /image|multimodal|vision|mmproj/i.test(serverMessage)) {
      this.takesImages = false
      return "a tool's images"
    }
    if (reason !== "BadRequest") return undefined
    const names = (key: string): boolean =>
      body[key] !== undefined && new RegExp(String.raw`\b${key}\b`).test(serverMessage)
    if (
      body.response_format &&
      /response_format|json_schema|structured output|output_format|json mode/i.test(serverMessage)
    ) {
      const wasStrict = JSON.stringify(body.response_format).endsWith('"strict":true}}')
      this.format = wasStrict && /strict|invalid schema/i.test(serverMessage) ? "loose" : "none"
      return "this response_format"
    }
    if (!isUnknownHere.test(serverMessage)) return undefined
    if (names("max_completion_tokens")) {
      this.tokenLimitKey = "max_tokens"
      return "max_completion_tokens"
    }
    const refused = dispensable.filter(names)
    const isAboutValue = /\bvalue\b/i.test(serverMessage)
    for (const key of refused) this.#without.add(isAboutValue ? `${key}=${JSON.stringify(body[key])}` : key)
    return refused.join(", ") || undefined
  }
}
