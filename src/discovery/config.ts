/** Finds and reads the config, and settles every default. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { readFileSync } from "node:fs"
import { homedir } from "node:os"
import { dirname, join, resolve } from "node:path"
import { Diagnostic, error, type Finding, isError, summarize, warning } from "../core/finding.ts"
import type { FeatureId } from "../core/kinds.ts"
import { defaultLimits, type Limits } from "../core/limits.ts"
import { suggestOrList } from "../core/suggest.ts"
import { parseJson } from "../core/text.ts"
import { type BackendEntry, type ConfigFile, decodeConfig, serverTypes } from "../definition/config-file.ts"
import { checkReferences } from "../definition/environment.ts"
import type { Export } from "../definition/feature.ts"
import { diagnose } from "../definition/parse.ts"
import { readExport } from "../definition/tool.ts"
import { parseYaml } from "../definition/yaml.ts"
import { readText, statOf } from "../platform/files.ts"
import { packageRoot } from "../platform/package.ts"
import { type Secrets, secretsOf } from "./secrets.ts"

/** The config file cannot be used. */
export class ConfigError extends Schema.TaggedError<ConfigError>()("ConfigError", {
  message: Schema.String,
  diagnostics: Schema.Array(Diagnostic),
}) {}

export interface Root {
  readonly path: string
  readonly origin: "project" | "plugin" | "builtin"
  /** The root is itself a folder of skills. */
  readonly skillsOnly?: boolean
  /** Files that a program has named, in place of a folder to scan. */
  readonly listed?: ReadonlyArray<FeatureId & { readonly path: string }>
}

export interface Backend extends Omit<typeof BackendEntry.Type, "apiKey"> {
  readonly name: string
  /** The key itself, or `$NAME`. */
  readonly apiKey?: Redacted.Redacted | undefined
}

export interface Config {
  readonly directory: string
  /** Where the config's file is, or would be. */
  readonly file: string
  readonly stateDirectory: string
  readonly roots: ReadonlyArray<Root>
  readonly bindings: string
  readonly layer: Export | undefined
  readonly python: string | undefined
  readonly backends: ReadonlyMap<string, Backend>
  readonly defaultBackend: string
  readonly secrets: Secrets
  readonly agents: ReadonlyMap<string, Readonly<Record<string, unknown>>>
  readonly embeddings: ConfigFile["embeddings"]
  readonly confidence: { readonly medium: number; readonly high: number }
  readonly runs: { readonly keepDays: number; readonly keep: number; readonly sync: boolean }
  readonly limits: Limits
  readonly diagnostics: ReadonlyArray<Diagnostic>
  /** Finds the places of further findings in the config's file. */
  readonly locate: (findings: ReadonlyArray<Finding>) => Array<Diagnostic>
}

export interface ConfigOptions {
  /** Where the search for `featuresmith.yml` starts. Default: the working directory. */
  readonly cwd?: string | undefined
  /** The config file to use instead. */
  readonly config?: string | undefined
  /** Replaces the configured feature roots. */
  readonly features?: ReadonlyArray<string> | undefined
  /** Where runs, evidence and the index are kept. It goes before `FEATURESMITH_STATE_DIR` and the config. */
  readonly stateDir?: string | undefined
}

const ancestors = (directory: string): Array<string> =>
  dirname(directory) === directory ? [directory] : [directory, ...ancestors(dirname(directory))]

const findUp = (directory: string, ...names: ReadonlyArray<string>): string | undefined =>
  ancestors(directory)
    .flatMap((ancestor) => names.map((name) => join(ancestor, name)))
    .find((path) => statOf(path))

const expand = (base: string, path: string): string => resolve(base, path.replace(/^~(?=$|[\\/])/, homedir))

/** A plugin is installed in the project, or globally as Agent Smith has it. */
const findPlugin = (directory: string, name: string): string | undefined => {
  const prefix =
    process.env.npm_config_prefix ??
    dirname(process.platform === "win32" ? process.execPath : dirname(process.execPath))
  const home = [
    findUp(directory, join("node_modules", name)),
    join(prefix, "lib", "node_modules", name),
    join(prefix, "node_modules", name),
  ].find((path) => path && statOf(path))
  return (
    home &&
    ["features", "dist"].map((folder) => join(home, folder)).find((path) => statOf(path)?.isDirectory())
  )
}

const isEsmProject = (directory: string): boolean => {
  const path = findUp(directory, "package.json")
  const manifest = path && Result.getOrUndefined(parseJson(readFileSync(path, "utf8").trimStart()))
  return !Predicate.isObject(manifest) || manifest.type === "module"
}

const llamaCpp = "http://localhost:8080/v1"
const localServers = new Map([
  ["llamacpp", llamaCpp],
  ["koboldcpp", "http://localhost:5001/v1"],
  ["ollama", "http://localhost:11434/v1"],
])

const readBackends = (
  file: ConfigFile,
  findings: Array<Finding>,
): Pick<Config, "backends" | "defaultBackend"> => {
  const backends = new Map<string, Backend>()
  for (const [name, entry] of Object.entries(file.backends ?? {})) {
    if (Predicate.isString(entry)) {
      if (name !== "default")
        findings.push(error("invalid-value", ["backends", name], "a backend is a map", "write { url: … }"))
    } else if ("url" in entry) {
      const { apiKey, model, url } = entry
      const type = entry.type?.toLowerCase().replace(/[^a-z]/g, "")
      checkReferences({ apiKey, model, url }, ["backends", name], findings)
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

const readRoots = (
  file: ConfigFile,
  directory: string,
  given: ReadonlyArray<string> | undefined,
  findings: Array<Finding>,
): Array<Root> => {
  const paths = (listed: string | ReadonlyArray<string>): Array<string> =>
    [listed].flat().map((path) => expand(directory, path))
  const plugins = (file.plugins ?? []).flatMap((name, i): Array<Root> => {
    const path = findPlugin(directory, name)
    if (path) return [{ path, origin: "plugin" }]
    const message = `the plugin "${name}" is not installed, or has no features/ or dist/`
    findings.push(warning("missing-root", ["plugins", i], message, `npm install ${name}`))
    return []
  })
  return [
    ...(given ?? paths(file.features ?? "features")).map((path): Root => ({ path, origin: "project" })),
    ...paths(file.skills ?? []).map((path): Root => ({ path, origin: "project", skillsOnly: true })),
    ...plugins,
    { path: join(packageRoot, "builtin"), origin: "builtin" },
  ]
}

/** A line that could hold a key is not quoted, and neither is its value. */
const withoutSecrets = ({ source, ...diagnostic }: Diagnostic): Diagnostic =>
  /api.?key|\w:\/\/\S*@/i.test(`${source} ${diagnostic.message}`) || diagnostic.code === "yaml-syntax"
    ? { ...diagnostic, message: diagnostic.message.replace(/, got .*/s, "") }
    : { ...diagnostic, source }

/** `path` is absent for a project without a config. */
export const findConfig = (
  options: ConfigOptions,
): { readonly path: string | undefined; readonly directory: string } => {
  const cwd = resolve(options.cwd ?? ".")
  const named = options.config ?? (options.cwd === undefined ? process.env.FEATURESMITH_CONFIG : undefined)
  const path = named ? expand(cwd, named) : findUp(cwd, "featuresmith.yml", "featuresmith.yaml")
  return { path, directory: path ? dirname(path) : cwd }
}

export const loadConfig = (options: ConfigOptions = {}): Effect.Effect<Config, ConfigError> =>
  Effect.suspend(() => {
    const cwd = resolve(options.cwd ?? ".")
    const { path, directory } = findConfig(options)
    const findings: Array<Finding> = []
    const text = path ? readText(path, defaultLimits) : Result.succeed("")
    const parsed = Result.flatMap(text, (yaml) => parseYaml({ yaml, start: 0 }, defaultLimits))
    if (Result.isFailure(parsed)) findings.push(parsed.failure)
    const file =
      decodeConfig(
        Result.getOrElse(parsed, () => ({})),
        findings,
      ) ?? {}
    const backends = readBackends(file, findings)
    for (const [name, { model }] of Object.entries(file.agents ?? {}))
      checkReferences(model, ["agents", name, "model"], findings)
    checkReferences(file.embeddings?.model, ["embeddings", "model"], findings)
    const layer = file.layer === undefined ? undefined : readExport(file.layer, ["layer"], findings)
    const roots = readRoots(
      file,
      directory,
      options.features?.map((root) => expand(cwd, root)),
      findings,
    )

    const locate = (found: ReadonlyArray<Finding>): Array<Diagnostic> =>
      path && found.length > 0
        ? diagnose(
            path,
            Result.getOrElse(text, () => ""),
            found,
            "yaml",
          ).map(withoutSecrets)
        : []
    const diagnostics = locate(findings)
    if (diagnostics.some(isError)) {
      return Effect.fail(
        new ConfigError({ diagnostics, message: diagnostics.filter(isError).map(summarize).join("\n") }),
      )
    }
    return Effect.succeed({
      directory,
      file: path ?? join(directory, "featuresmith.yml"),
      stateDirectory: expand(
        directory,
        options.stateDir || process.env.FEATURESMITH_STATE_DIR || file.stateDir || ".featuresmith",
      ),
      roots,
      bindings: expand(
        directory,
        file.bindings ?? (isEsmProject(directory) ? "features.gen.ts" : "features.gen.mts"),
      ),
      layer,
      python: file.python && /[\\/]/.test(file.python) ? expand(directory, file.python) : file.python,
      ...backends,
      secrets: secretsOf(backends.backends.values()),
      agents: new Map(Object.entries({ ...file.tasks, ...file.agents })),
      embeddings: file.embeddings,
      confidence: { medium: 2, high: 5, ...file.confidence },
      runs: { keepDays: 30, keep: 100, sync: true, ...file.runs },
      limits: { ...defaultLimits, ...file.limits },
      diagnostics,
      locate,
    })
  })
