/** API keys: read from the environment when they are used, and masked wherever text could carry them. */
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import type { Backend } from "./config.ts"

/** The key, or the name of the variable that should hold it. One unset key breaks only its own backend. */
export const apiKeyOf = ({ apiKey }: Backend): Result.Result<string | undefined, string> => {
  const written = apiKey && Redacted.value(apiKey)
  const variable = /^\$\{?(\w+)\}?$/.exec(written ?? "")?.[1]
  if (variable === undefined) return Result.succeed(written)
  const value = process.env[variable]?.trim()
  return value ? Result.succeed(value) : Result.fail(variable)
}

// Local servers take placeholders such as "ollama" or "lm-studio", and masking those would mangle ordinary text.
const isSecret = (key: string | undefined): key is string =>
  key !== undefined && key.length >= 8 && key !== "lm-studio"

export const redactor =
  (backends: ReadonlyArray<Backend>) =>
  (text: string): string => {
    let masked = text
    for (const backend of backends) {
      const key = backend.apiKey && Result.getOrUndefined(apiKeyOf(backend))
      if (isSecret(key) && masked.includes(key)) masked = masked.replaceAll(key, "<redacted>")
    }
    return masked
  }
