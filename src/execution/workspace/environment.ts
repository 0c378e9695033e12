/** The environment of a `Bash` command: this process's, less the secrets that featuresmith knows of. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import { join } from "node:path"
import { parseEnv } from "node:util"
import { expandEnvironment } from "../../definition/environment.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import { isSensitive, looksSecret } from "../../discovery/secrets.ts"
import { readText } from "../../platform/files.ts"

/** No secrets, though a setting may well name them. */
const basics =
  /^(PATH|HOME|USER|LOGNAME|SHELL|PWD|LANG|TERM|TMPDIR|TEMP|TMP|USERPROFILE|APPDATA|SYSTEMROOT)$/i

/** Ours, and those that providers read without being told to. */
const usual = /^FEATURESMITH_|^OTEL_.*HEADERS$|_API_KEY$|^ANTHROPIC_AUTH_TOKEN$/i

const cloudOf = (provider: string): string | undefined =>
  /bedrock/i.test(provider)
    ? "AWS_"
    : /vertex/i.test(provider)
      ? "GOOGLE_"
      : /azure/i.test(provider)
        ? "AZURE_"
        : undefined

const namesIn = (setting: unknown): Array<string> => {
  if (Predicate.isObjectKeyword(setting)) return Object.values(setting).flatMap(namesIn)
  const names: Array<string> = []
  if (Predicate.isString(setting)) expandEnvironment(setting, (name) => String(names.push(name)))
  return names
}

export interface Environment {
  readonly variables: NodeJS.ProcessEnv
  /** A command can still read a file, so what is withheld is also masked in what it prints. */
  readonly redact: (text: string) => string
}

export const environmentFor = ({ config, election }: Catalog): Environment => {
  const { directory, workspace, limits, secrets } = config
  const textOf = (path: string): string => Result.getOrElse(readText(path, limits), () => "")
  const inFiles = [directory, workspace.folder].flatMap((folder) =>
    Object.entries(parseEnv(textOf(join(folder, ".env")))),
  )
  const servers = election.entries.flatMap(({ feature }) => (feature?.form === "agent" ? feature.mcp : []))
  const named = new Set([
    ...inFiles.map(([name]) => name),
    ...namesIn(textOf(join(directory, ".mcp.json"))),
    ...namesIn([Redacted.value(config.written).backends, servers.map(({ transport }) => transport)]),
  ])
  const clouds = [...config.backends.values()].flatMap(({ provider = "" }) => cloudOf(provider) ?? [])
  const keys = secrets.keys().map(([, key]) => key)
  const isWithheld = (name: string, value = ""): boolean =>
    !basics.test(name) &&
    (named.has(name) ||
      usual.test(name) ||
      (isSensitive(name) && clouds.some((prefix) => name.startsWith(prefix))) ||
      keys.some((key) => value.includes(key)))
  const masked = [...inFiles, ...Object.entries(process.env)].flatMap(([name, value = ""]) =>
    isWithheld(name, value) && isSensitive(name) && looksSecret(value) ? value : [],
  )
  return {
    variables: Record.filter(process.env, (value, name) => !isWithheld(name, value)),
    redact: (text) =>
      masked.reduce((left, value) => left.replaceAll(value, "<redacted>"), secrets.redact(text)),
  }
}
