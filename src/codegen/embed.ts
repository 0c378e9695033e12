/** The text of `features.embed.ts`: a catalog as data, with an import of each script for a bundler to follow. */
import * as Redacted from "effect/Redacted"
import * as Struct from "effect/Struct"
import { isUtf8 } from "node:buffer"
import { readFileSync } from "node:fs"
import { dirname, join, posix, relative, sep } from "node:path"
import { type Diagnostic, error, type Finding } from "../core/finding.ts"
import { raiseLimit } from "../core/limits.ts"
import type { Feature } from "../definition/feature.ts"
import { splitFrontMatter } from "../definition/front-matter.ts"
import { packageOf } from "../discovery/backends.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { type EmbeddedFeature, type EmbeddedFile, embeddedPackage } from "../discovery/embedded.ts"
import { type Entry, parsedFormat } from "../discovery/entry.ts"
import { filesDigest } from "../discovery/files-digest.ts"
import { ImportCheck } from "../discovery/imports.ts"
import { includePath } from "../discovery/link.ts"
import { declaringModules } from "../discovery/sources.ts"
import { isInside, realPath, statOf, visibleFiles } from "../platform/files.ts"
import { isInstalled, isRelative } from "../platform/modules.ts"
import { packageRoot } from "../platform/package.ts"
import { block, literal, quote } from "../schema/print-type.ts"
import { banner } from "./bindings.ts"
import { relativeSpecifier } from "./code-names.ts"
import { keyInFile, keysInConfig, keysInServer, knownKey } from "./embed-keys.ts"

/** These built-ins read or write the feature folders, or the index. */
const needsFolders = ({ builtin, name }: Feature): boolean =>
  builtin &&
  ["read-feature", "show-feature", "load-task", "learn-skill", "agent-smith-db-getschema"].includes(name)

const declaresError = /\bclass\s+\w+\s+extends\s[^{]*Error/

class Gathering {
  readonly files = new Map<string, EmbeddedFile>()
  /** The specifier of each module. */
  readonly modules = new Map<string, string>()
  readonly diagnostics: Array<Diagnostic> = []
  readonly #catalog: Catalog
  readonly #path: string
  readonly #package = packageRoot()
  readonly #realDirectory: string

  constructor(catalog: Catalog, path: string) {
    this.#catalog = catalog
    this.#path = path
    this.#realDirectory = realPath(catalog.config.directory)
  }

  report(path: string, findings: ReadonlyArray<Finding>): void {
    // The line would show the key.
    this.diagnostics.push(
      ...this.#catalog.locate(path, findings).map((found) => Struct.omit(found, ["source"])),
    )
  }

  #isOurs(path: string): boolean {
    return ["builtin", "python"].some((folder) => isInside(join(this.#package, folder), path))
  }

  #nameOf(path: string): string {
    const isOurs = this.#isOurs(path)
    const project = isInside(this.#realDirectory, path) ? this.#realDirectory : this.#catalog.config.directory
    return posix.join(
      isOurs ? embeddedPackage : "",
      relative(isOurs ? this.#package : project, path).replaceAll(sep, "/"),
    )
  }

  #checkForKeys(path: string, content: Buffer | string): void {
    const isLeaked = this.#catalog.config.secrets.keys().some(([, key]) => content.includes(key))
    if (isLeaked) this.report(path, [keyInFile(0)])
  }

  addFile(path: string): string {
    const name = this.#nameOf(path)
    const { size = 0, mode = 0 } = statOf(path) ?? {}
    const { fileSize } = this.#catalog.config.limits
    if (size > fileSize) {
      this.report(path, [
        error("file-too-large", 0, `the file is larger than ${fileSize} bytes`, raiseLimit("fileSize")),
      ])
    } else if (!this.files.has(name)) {
      const bytes = readFileSync(path)
      this.#checkForKeys(path, bytes)
      const content = isUtf8(bytes) ? { text: bytes.toString() } : { base64: bytes.toString("base64") }
      this.files.set(name, { ...content, executable: mode & 0o100 ? true : undefined })
    }
    return name
  }

  #addModule(path: string, specifier?: string): string {
    const name = this.#nameOf(path)
    this.modules.set(
      name,
      specifier ??
        (this.#isOurs(path) ? name.replace("node_modules/", "") : relativeSpecifier(this.#path, path)),
    )
    return name
  }

  #addParts(feature: Feature): Partial<EmbeddedFeature> {
    const { sources, config } = this.#catalog
    const { path } = feature
    switch (feature.form) {
      case "javascript": {
        const used = sources.modules(path, config.bindings).slice(1)
        const withErrors = used.filter((module) => declaresError.test(sources.textOrNothing(module)))
        return { path: this.#addModule(path), modules: withErrors.map((module) => this.#addModule(module)) }
      }
      case "python":
        this.addFile(join(this.#package, "python", "spare.py"))
        return {
          path: this.addFile(realPath(path)),
          modules: sources
            .modules(path)
            .slice(1)
            .map((module) => this.addFile(module)),
        }
      case "skill": {
        const text = sources.textOrNothing(path)
        for (const way of visibleFiles(dirname(path))) this.addFile(join(dirname(path), way))
        return { path: this.addFile(path), bodyStart: text.length - splitFrontMatter(text).body.length }
      }
      case "agent":
        for (const { name } of feature.includes) this.addFile(includePath(feature, name))
        this.report(path, this.#catalog.grants(feature).mcp.flatMap(keysInServer))
        return {}
      case "command":
        this.report(
          path,
          feature.args.flatMap((text, i) => (knownKey.test(text) ? keyInFile(["args", i]) : [])),
        )
        return {}
      default:
        return {}
    }
  }

  addFeature(feature: Feature, { file, parsed }: Entry): EmbeddedFeature {
    const { kind, name, code } = feature
    const parts = { path: this.#nameOf(feature.path), ...this.#addParts(feature) }
    let { definition } = parsed
    // A bundle has no `.mcp.json`.
    if (definition?.form === "agent")
      definition = {
        ...definition,
        ...this.#catalog.grants(feature),
        markdown: definition.markdown && { ...definition.markdown, barred: [], asking: [] },
      }
    for (const schemas of declaringModules(feature, this.#catalog.sources)) {
      const written = code?.output?.module ?? ""
      const added = this.#addModule(
        schemas,
        isInstalled(schemas) && !isRelative(written) ? written : undefined,
      )
      const module = `./${relative(dirname(parts.path), added).replaceAll(sep, "/")}`
      definition &&= { ...definition, code: { ...code, output: code?.output && { ...code.output, module } } }
    }
    const json = JSON.stringify({ definition, findings: [], textDigest: parsed.textDigest })
    this.#checkForKeys(feature.path, json)
    return {
      kind,
      name,
      origin: file.root.origin,
      ...parts,
      filesDigest: filesDigest(feature, this.#catalog),
      parsed: json,
    }
  }
}

/** With any diagnostic, the text must not be written. */
export const renderEmbedded = (
  catalog: Catalog,
  path: string,
): { readonly text: string; readonly diagnostics: ReadonlyArray<Diagnostic> } => {
  const gathering = new Gathering(catalog, path)
  const hasBadImport = (entry: Entry | undefined): boolean =>
    entry !== undefined && new ImportCheck(catalog).ofEntry(entry).some(([, findings]) => findings.length > 0)
  const entryOf = ({ kind, name }: Feature): Entry | undefined => catalog.election.winners[kind].get(name)

  // What a bundler could not follow in a plugin is left out, unless the project needs it, which is an error.
  const left = new Set(
    catalog
      .features()
      .filter(
        (feature) =>
          needsFolders(feature) ||
          (entryOf(feature)?.file.root.origin === "plugin" && hasBadImport(entryOf(feature))),
      ),
  )
  const features = catalog.features().flatMap((feature) => {
    const entry = entryOf(feature)
    const obstacle = catalog
      .calledBy(feature)
      .find((callee) => [...catalog.reachableFrom(callee)].some((each) => left.has(each)))
    if (
      entry?.file.root.origin === "project" &&
      obstacle &&
      [...catalog.reachableFrom(obstacle)].some(needsFolders)
    ) {
      const message = `"${obstacle.name}" needs the feature folders, which a bundle does not have`
      gathering.report(feature.path, [error("not-embeddable", 0, message)])
    }
    return entry && !obstacle && !left.has(feature) ? gathering.addFeature(feature, entry) : []
  })

  for (const { provider } of catalog.config.backends.values())
    if (provider) gathering.modules.set(`node_modules/${packageOf(provider)}`, packageOf(provider))
  const written = Redacted.value(catalog.config.written)
  const settings = Struct.pick(written, [
    "features",
    "skills",
    "agentFolders",
    "stateDir",
    "python",
    "backends",
    "models",
    "agents",
    "tasks",
    "embeddings",
    "confidence",
    "runs",
    "workspace",
    "limits",
  ])
  const sorted = <A>(all: Map<string, A>): Array<[string, A]> => [...all].sort(([a], [b]) => (a < b ? -1 : 1))
  const data = block([
    `format: ${quote(parsedFormat)},`,
    `settings: ${literal(settings)},`,
    `features: [\n${features.map((feature) => `  ${literal(feature)},`).join("\n")}\n],`,
    `files: ${block(sorted(gathering.files).map(([name, file]) => `${quote(name)}: ${literal(file)},`))},`,
    `modules: ${block(sorted(gathering.modules).map(([name, specifier]) => `${quote(name)}: () => import(${quote(specifier)}),`))},`,
  ])
  const text = `${banner}
// @ts-nocheck\nimport { embedded, type EmbeddedCatalog } from "featuresmith/embed"

export const catalog: EmbeddedCatalog = embedded(${data})
`
  return {
    text,
    diagnostics: [...catalog.config.locate(keysInConfig(catalog.config)), ...gathering.diagnostics],
  }
}
