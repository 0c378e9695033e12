/** Finds and reads the config, and settles every default. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { readFileSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import { Diagnostic, error, type Finding, isError, summarize } from "../core/finding.ts"
import { defaultLimits, type Limits } from "../core/limits.ts"
import { parseJson } from "../core/text.ts"
import { type ConfigFile, decodeConfig } from "../definition/config-file.ts"
import { checkReferences, expandEnvironment, fromEnvironment } from "../definition/environment.ts"
import type { Export } from "../definition/feature.ts"
import { diagnose } from "../definition/parse.ts"
import { readExport } from "../definition/tool.ts"
import { parseYaml } from "../definition/yaml.ts"
import { readText } from "../platform/files.ts"
import { type Backend, readBackends } from "./backends.ts"
import { expandPath, findUp, readRoots, type Root } from "./roots.ts"
import { type Secrets, secretsOf } from "./secrets.ts"

/** The config file cannot be used. */
export class ConfigError extends Schema.TaggedError<ConfigError>()("ConfigError", {
  message: Schema.String,
  diagnostics: Schema.Array(Diagnostic),
}) {}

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
  readonly models: NonNullable<ConfigFile["models"]>
  readonly agents: ReadonlyMap<string, Readonly<Record<string, unknown>>>
  readonly embeddings: ConfigFile["embeddings"]
  readonly confidence: { readonly medium: number; readonly high: number }
  readonly runs: { readonly keepDays: number; readonly keep: number; readonly sync: boolean }
  readonly workspace: { readonly folder: string; readonly allow: ReadonlyArray<string> }
  readonly limits: Limits
  /** It may hold keys. */
  readonly written: Redacted.Redacted<RunSettings>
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

const isEsmProject = (directory: string): boolean => {
  const path = findUp(directory, "package.json")
  const manifest = path && Result.getOrUndefined(parseJson(readFileSync(path, "utf8").trimStart()))
  return !Predicate.isObject(manifest) || manifest.type === "module"
}

/** A line that could hold a key is not quoted, and neither is its value. */
const withoutSecrets = ({ source, ...diagnostic }: Diagnostic): Diagnostic =>
  /api.?key|\w:\/\/\S*@/i.test(`${source} ${diagnostic.message}`) ||
  diagnostic.code === "yaml-syntax" ||
  diagnostic.code === "embedded-key"
    ? { ...diagnostic, message: diagnostic.message.replace(/, got .*/s, "") }
    : { ...diagnostic, source }

/** `path` is absent for a project without a config. */
export const findConfig = (
  options: ConfigOptions,
): { readonly path: string | undefined; readonly directory: string } => {
  const cwd = resolve(options.cwd ?? ".")
  const named = options.config ?? (options.cwd === undefined ? process.env.FEATURESMITH_CONFIG : undefined)
  const path = named ? expandPath(cwd, named) : findUp(cwd, "featuresmith.yml", "featuresmith.yaml")
  return { path, directory: path ? dirname(path) : cwd }
}

/** What a config says of running features, and where it keeps them, since the file tools must not write there. */
export type RunSettings = Pick<
  ConfigFile,
  | "features"
  | "skills"
  | "agentFolders"
  | "stateDir"
  | "python"
  | "backends"
  | "models"
  | "agents"
  | "tasks"
  | "embeddings"
  | "confidence"
  | "runs"
  | "workspace"
  | "limits"
>

/** With every default, and with no roots. */
export const settle = (
  file: RunSettings,
  directory: string,
  { cwd = ".", stateDir }: ConfigOptions,
  findings: Array<Finding> = [],
): Config => {
  const backends = readBackends(file, findings)
  const unset = Result.flip(
    expandEnvironment((stateDir || process.env.FEATURESMITH_STATE_DIR ? "" : file.stateDir) ?? ""),
  )
  if (Result.isSuccess(unset))
    findings.push(error("invalid-value", ["stateDir"], `stateDir names $${unset.success}, which is not set`))
  return {
    directory,
    file: join(directory, "featuresmith.yml"),
    stateDirectory: expandPath(
      directory,
      stateDir || process.env.FEATURESMITH_STATE_DIR || fromEnvironment(file.stateDir) || ".featuresmith",
    ),
    roots: [],
    bindings: "",
    layer: undefined,
    python: file.python && /[\\/]/.test(file.python) ? expandPath(directory, file.python) : file.python,
    ...backends,
    secrets: secretsOf(backends.backends.values()),
    models: file.models ?? {},
    agents: new Map(Object.entries({ ...file.tasks, ...file.agents })),
    embeddings: file.embeddings,
    confidence: { medium: 2, high: 5, ...file.confidence },
    runs: { keepDays: 30, keep: 100, sync: true, ...file.runs },
    workspace: {
      // Read on use, since a resume goes back to the working directory of its run.
      get folder() {
        return file.workspace?.folder ? expandPath(directory, file.workspace.folder) : resolve(cwd)
      },
      allow: file.workspace?.allow ?? [],
    },
    limits: { ...defaultLimits, ...file.limits },
    written: Redacted.make(file),
    diagnostics: [],
    locate: () => [],
  }
}

export const loadConfig = (options: ConfigOptions = {}): Effect.Effect<Config, ConfigError> =>
  Effect.suspend(() => {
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
    const settled = settle(file, directory, options, findings)
    for (const [name, { model }] of Object.entries(file.agents ?? {}))
      checkReferences(model, ["agents", name, "model"], findings)
    checkReferences(file.embeddings?.model, ["embeddings", "model"], findings)
    const layer = file.layer === undefined ? undefined : readExport(file.layer, ["layer"], findings)
    const given = options.features?.map((root) => expandPath(resolve(options.cwd ?? "."), root))
    const roots = readRoots(file, directory, given, findings)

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
    const bindings = expandPath(
      directory,
      file.bindings ?? (isEsmProject(directory) ? "features.gen.ts" : "features.gen.mts"),
    )
    return Effect.succeed({
      ...settled,
      file: path ?? settled.file,
      roots,
      bindings,
      layer,
      diagnostics,
      locate,
    })
  })

/** The module of `codegen --embed`, which lies beside the bindings. */
export const embedPathFor = (bindings: string): string =>
  join(dirname(bindings), `features.embed.${bindings.endsWith(".mts") ? "mts" : "ts"}`)
