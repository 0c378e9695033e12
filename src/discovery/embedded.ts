/** A catalog from the data of `codegen --embed`: nothing is scanned, parsed or indexed. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import { randomUUID } from "node:crypto"
import { mkdirSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join, resolve } from "node:path"
import { error, type Finding, isError } from "../core/finding.ts"
import { type FeatureId, keyOf } from "../core/kinds.ts"
import { cleanText } from "../core/source.ts"
import { digest } from "../platform/digest.ts"
import { isReadOnly, statOf, storageError } from "../platform/files.ts"
import { isRelative } from "../platform/modules.ts"
import { Catalog } from "./catalog.ts"
import { ConfigError, type ConfigOptions, type RunSettings, settle } from "./config.ts"
import { elect, Entry, parsedFormat, sealed } from "./entry.ts"
import type { Root } from "./roots.ts"
import type { Sources } from "./sources.ts"

export interface EmbeddedFeature extends FeatureId {
  readonly path: string
  readonly origin: Root["origin"]
  /** As the index has it. */
  readonly parsed: string
  readonly filesDigest: string
  /** For a skill. */
  readonly bodyStart?: number | undefined
  /** For a script: the Python modules that it imports, or the modules whose error classes it may fail with. */
  readonly modules?: ReadonlyArray<string> | undefined
}

export interface EmbeddedFile {
  readonly text?: string | undefined
  readonly base64?: string | undefined
  readonly executable?: true | undefined
}

/** Each path is relative to the project's folder. */
export interface Embedded {
  readonly format: string
  readonly settings: RunSettings
  readonly features: ReadonlyArray<EmbeddedFeature>
  readonly files: Readonly<Record<string, EmbeddedFile>>
  readonly modules: Readonly<Record<string, () => Promise<Readonly<Record<string, unknown>>>>>
}

/** What `features.embed.ts` exports, for the layer to open. */
export interface EmbeddedCatalog {
  readonly open: (options: ConfigOptions) => Effect.Effect<Catalog, ConfigError, Scope.Scope>
}

/** The path that stands for this package's folder. */
export const embeddedPackage = "node_modules/featuresmith"

/** The paths are those that the files get if they are unpacked, which is only for what needs them on disk. */
const sourcesOf = (
  { features, files, modules }: Embedded,
  home: string,
  at: (path: string) => string,
): Sources => {
  const byPath = <A>(all: Iterable<readonly [string, A]>) =>
    new Map(Array.from(all, ([path, value]) => [at(path), value]))
  const contents = byPath(Object.entries(files))
  const loaders = byPath(Object.entries(modules))
  const scripts = byPath(features.map(({ path, modules: used = [] }) => [path, used]))
  const byKey = new Map(features.map((feature) => [keyOf(feature), feature]))
  const text: Sources["text"] = (path) => {
    const found = contents.get(path)?.text
    return found === undefined
      ? Result.fail(error("unreadable-file", 0, "it is not in the embedded catalog"))
      : Result.succeed(cleanText(found))
  }
  const textOrNothing = (path: string): string => Result.getOrElse(text(path), () => "")
  const writeAll = (): void => {
    mkdirSync(home, { recursive: true, mode: 0o700 })
    for (const [path, { text: written, base64 = "", executable }] of contents) {
      mkdirSync(dirname(path), { recursive: true })
      writeFileSync(path, written ?? Buffer.from(base64, "base64"), { mode: executable ? 0o700 : 0o600 })
    }
  }
  return {
    text,
    textOrNothing,
    digest: (paths) => digest(paths.map(textOrNothing).join()),
    resolve: (specifier, importer) =>
      Result.succeed(
        isRelative(specifier) ? resolve(dirname(importer), specifier) : at(`node_modules/${specifier}`),
      ),
    modules: (path) => [path, ...(scripts.get(path) ?? []).map(at)],
    bundle: {
      importModule: (path) =>
        loaders.get(path)?.() ?? Promise.reject(new Error(`${path} is not in the embedded catalog`)),
      filesDigest: (feature) => byKey.get(keyOf(feature))?.filesDigest ?? "",
      bodyStart: (skill) => byKey.get(keyOf(skill))?.bodyStart ?? 0,
      // Asked each time, since a system may clear its temporary folder under a process that lives long.
      unpack: (path) => {
        if (!statOf(path)) Result.getOrThrowWith(Result.try(writeAll), (cause) => storageError(home, cause))
      },
    },
  }
}

export const embedded = (data: Embedded): EmbeddedCatalog => ({
  open: Effect.fnUntraced(function* (options) {
    if (data.format !== parsedFormat) {
      const message =
        "features.embed.ts was written by another version of featuresmith; run `featuresmith codegen --embed`"
      return yield* new ConfigError({ message, diagnostics: [] })
    }
    const findings: Array<Finding> = []
    const settled = settle(data.settings, resolve(options.cwd ?? "."), options, findings)
    const fault = findings.find(isError)
    if (fault) return yield* new ConfigError({ message: fault.message, diagnostics: [] })
    const home = join(
      isReadOnly(tmpdir()) ? settled.stateDirectory : tmpdir(),
      `featuresmith-${randomUUID()}`,
    )
    yield* Effect.addFinalizer(() =>
      Effect.ignore(Effect.try(() => rmSync(home, { recursive: true, force: true }))),
    )
    // Deep enough that a path which leads out of the project stays within `home`.
    const depth = Object.keys(data.files).reduce((most, path) => Math.max(most, path.split("../").length), 0)
    const at = (path: string): string => join(home, "_/".repeat(depth), path)
    const rootOf = (origin: Root["origin"]): Root => ({
      origin,
      path: at(origin === "builtin" ? `${embeddedPackage}/builtin` : "."),
      listed: [],
    })
    const roots = { project: rootOf("project"), plugin: rootOf("plugin"), builtin: rootOf("builtin") }
    const entries = data.features.map(({ kind, name, path, origin, parsed }) => {
      const file = { kind, name, path: at(path), root: roots[origin], size: 0, stamp: "" }
      return new Entry(file, "ok", sealed(parsed), settled.limits)
    })
    const scan = { files: entries.map(({ file }) => file), evals: [], namesakes: [], notes: [], folders: [] }
    return new Catalog(
      { ...settled, roots: Object.values(roots) },
      scan,
      elect(entries),
      sourcesOf(data, home, at),
    )
  }),
})
