/** API keys: read from the environment when they are used, and masked wherever text could carry them. */
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import type { Named } from "../core/plain.ts"
import { asText } from "../core/text.ts"
import { expandEnvironment } from "../definition/environment.ts"

/** The key, or the name of the variable that should hold it. One unset key breaks only its own backend. */
export const apiKeyOf = (apiKey: Redacted.Redacted | undefined): Result.Result<string | undefined, string> =>
  apiKey ? expandEnvironment(Redacted.value(apiKey)) : Result.succeed(undefined)

// Local servers take placeholders such as "anything" or "not-needed", and masking those would rewrite ordinary text.
export const looksSecret = (key: string): boolean =>
  key.length >= 20 || (key.length >= 8 && /[a-z][A-Z]|\d\D|\D\d/.test(key))

/** A URL's password, or a token in place of its user or in its query. A placeholder such as `${PASSWORD}` is no secret. */
const credentials =
  /(?<=:\/\/[^\s:/@"\\]{0,200}:)(?![${<])[^\s/?#"\\]{1,500}(?=@)|(?<=:\/\/)[\w-]{20,500}(?=@)|(?<=[?&;](?:password|pwd|(?:access_|auth_|private_)?token|api[_-]?key|(?:client_)?secret)=)(?![${<])[^\s&;"'`\\]+/gi

export const withoutCredentials = (text: string): string =>
  text.includes("://")
    ? text.replace(/:\/\/[^\s"]{1,2000}/g, (url) => url.replace(credentials, "<redacted>"))
    : text

/** Some gateways take a token as a part of their path. */
export const withoutPathTokens = ({ pathname }: URL, text: string): string =>
  pathname
    .split("/")
    .filter(looksSecret)
    .reduce((left, token) => left.replaceAll(token, "<redacted>"), text)

export interface Secrets {
  /** The keys that are set now, each with its backend's name. */
  readonly keys: () => Array<readonly [backend: string, key: string]>
  readonly redact: (text: string) => string
}

export const isSensitive = (name: string): boolean =>
  /auth|key|token|secret|passw|cookie|credential|_pat$/i.test(name)

interface Keyed {
  readonly name: string
  readonly provider?: string | undefined
  readonly apiKey?: Redacted.Redacted | undefined
  readonly headers?: Readonly<Record<string, Redacted.Redacted>> | undefined
  readonly options?: Named | undefined
}

/** Where a provider's package looks for a key that it is not given. */
const usualKey = (provider: string): Redacted.Redacted => {
  const maker = provider
    .replace(/^@ai-sdk\//, "")
    .toUpperCase()
    .replace(/\W/g, "_")
  return Redacted.make(`$${/^(GOOGLE|GEMINI)$/.test(maker) ? "GOOGLE_GENERATIVE_AI" : maker}_API_KEY`)
}

const credentialsOf = ({ name, provider, apiKey, headers = {}, options = {} }: Keyed) => [
  { name, apiKey: apiKey ?? (provider ? usualKey(provider) : undefined) },
  ...Object.entries({ ...options, ...headers })
    .filter(([setting]) => isSensitive(setting))
    .map(([setting, value]) => ({
      name: `${name} ${setting}`,
      apiKey: Redacted.make(
        asText(Redacted.isRedacted(value) ? Redacted.value(value) : value).replace(/^(Bearer|Basic) /i, ""),
      ),
    })),
]

export const secretsOf = (backends: Iterable<Keyed>): Secrets => {
  const keyed = [...backends].flatMap(credentialsOf).filter(({ apiKey }) => apiKey)
  const keys: Secrets["keys"] = () =>
    keyed.flatMap(({ name, apiKey }) => {
      const key = Result.getOrUndefined(apiKeyOf(apiKey))
      return key && looksSecret(key) ? [[name, key] as const] : []
    })
  return {
    keys,
    redact: (text) =>
      keys().reduce((left, [, key]) => left.replaceAll(key, "<redacted>"), withoutCredentials(text)),
  }
}
