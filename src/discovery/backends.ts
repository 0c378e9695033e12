/** The model servers that a config names. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import { error, type Finding } from "../core/finding.ts"
import { suggestOrList } from "../core/suggest.ts"
import { type BackendEntry, type ConfigFile, serverTypes } from "../definition/config-file.ts"
import { checkReferences } from "../definition/environment.ts"

export interface Backend extends Omit<typeof BackendEntry.Type, "apiKey" | "url" | "headers" | "fallback"> {
  readonly name: string
  /** Empty for a provider at its usual address. */
  readonly url: string
  readonly headers?: Readonly<Record<string, Redacted.Redacted>> | undefined
  readonly fallback?: ReadonlyArray<string> | undefined
  /** The key itself, or `$NAME`. */
  readonly apiKey?: Redacted.Redacted | undefined
}

const llamaCpp = "http://localhost:8080/v1"
const localServers = new Map([
  ["llamacpp", llamaCpp],
  ["koboldcpp", "http://localhost:5001/v1"],
  ["ollama", "http://localhost:11434/v1"],
])

const isList = (entry: object): entry is ReadonlyArray<string> => Array.isArray(entry)

const providerAliases = new Map([
  ["bedrock", "amazon-bedrock"],
  ["gemini", "google"],
])

export const packageOf = (provider: string): string =>
  /[@/]|-provider|^ai-sdk-/.test(provider)
    ? provider
    : `@ai-sdk/${providerAliases.get(provider.toLowerCase()) ?? provider.toLowerCase()}`

export const readBackends = (
  file: ConfigFile,
  findings: Array<Finding>,
): { readonly backends: ReadonlyMap<string, Backend>; readonly defaultBackend: string } => {
  const backends = new Map<string, Backend>()
  for (const [name, entry] of Object.entries(file.backends ?? {})) {
    if (Predicate.isString(entry)) {
      if (name !== "default")
        findings.push(error("invalid-value", ["backends", name], "a backend is a map", "write { url: … }"))
    } else if (!isList(entry)) {
      const { apiKey, model, url = "", provider, headers, proxy, options } = entry
      const at = ["backends", name]
      if (!url && !provider)
        findings.push(
          error("missing-key", at, `the backend "${name}" has no address`, 'add "url" or "provider"'),
        )
      for (const header of Object.keys(headers ?? {}).filter((each) => !/^[\w!#$%&'*+.^`|~-]+$/.test(each)))
        findings.push(error("invalid-value", [...at, "headers", header], `"${header}" cannot name a header`))
      const type = entry.type?.toLowerCase().replace(/[^a-z]/g, "")
      checkReferences({ apiKey, model, url, headers, proxy, options }, at, findings)
      if (type !== undefined && !serverTypes.includes(type)) {
        const fix = `${suggestOrList(type, serverTypes)}; leave it out for any other server of OpenAI's protocol`
        findings.push(
          error(
            "invalid-value",
            ["backends", name, "type"],
            `"${entry.type}" is not a type of server that is known`,
            fix,
          ),
        )
      }
      backends.set(name, {
        ...entry,
        type,
        name,
        url,
        headers: headers && Record.map(headers, (value) => Redacted.make(String(value))),
        fallback: [entry.fallback ?? []].flat(),
        apiKey: entry.apiKey ? Redacted.make(entry.apiKey) : undefined,
      })
    } else {
      for (const [server, url] of localServers)
        if (entry.includes(server)) backends.set(server, { name: server, url })
    }
  }
  const chosen = file.backends?.default
  const [first = "local"] = backends.keys()
  const defaultBackend = Predicate.isString(chosen)
    ? chosen
    : chosen
      ? "default"
      : backends.has("local")
        ? "local"
        : first
  if (!backends.has("local")) backends.set("local", { name: "local", url: llamaCpp })
  const faulted = findings.some(({ at }) => Array.isArray(at) && at[1] === defaultBackend)
  if (!backends.has(defaultBackend) && !faulted) {
    const fix = suggestOrList(defaultBackend, [...backends.keys()])
    findings.push(
      error("invalid-value", ["backends", "default"], `no backend is named "${defaultBackend}"`, fix),
    )
  }
  return { backends, defaultBackend }
}
