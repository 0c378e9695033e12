/**
 * Imports feature scripts. Module hooks, which touch only scripts and the files that they import by relative
 * path, make them ES modules in any project, give them this copy of featuresmith and of Effect, and load
 * edited code afresh.
 */
import { readFileSync } from "node:fs"
import nodeModule, { type LoadHookSync, type ResolveHookSync } from "node:module"
import { fileURLToPath, pathToFileURL } from "node:url"
import { formatOf } from "../../core/source.ts"
import { agentSmithModule } from "../../definition/agent-smith-imports.ts"
import type { Sources } from "../../discovery/sources.ts"
import { realPath } from "../../platform/files.ts"

interface Tracked {
  /** The digest that the plain URL stands for; any other gets a query, and so a new instance. */
  readonly first: string
  sources: Sources
  entry: boolean
}

// Node's module cache is one for the process, so what describes it is too.
const tracked = new Map<string, Tracked>()

/** The modules that scripts have imported. */
const imported = new Set<string>()

const track = (path: string, sources: Sources, entry: boolean): string => {
  const plain = pathToFileURL(path).href
  const digest = sources.digest(sources.modules(path))
  const known = tracked.get(plain) ?? { first: digest, sources, entry }
  tracked.set(plain, Object.assign(known, { sources, entry: entry || known.entry }))
  return known.first === digest ? plain : `${plain}?v=${digest}`
}

const trackedAt = (url: string | undefined): Tracked | undefined => tracked.get(url?.split("?", 1)[0] ?? "")

const ours = /^(featuresmith|effect)(\/|$)/

const resolve: ResolveHookSync = (specifier, context, next) => {
  const parent = trackedAt(context.parentURL)
  if (parent === undefined) return next(specifier, context)
  const fromHere = { ...context, parentURL: import.meta.url }
  if (agentSmithModule.test(specifier)) return next("featuresmith/promise", fromHere)
  if (ours.test(specifier)) return next(specifier, fromHere)
  const resolved = next(specifier, context)
  const isOwnFile =
    /^\.\.?\//.test(specifier) && !specifier.includes("?") && !context.conditions.includes("require")
  const url = isOwnFile ? track(fileURLToPath(resolved.url), parent.sources, false) : resolved.url
  if (!context.conditions.includes("require") && !url.endsWith(".json")) imported.add(url)
  return { ...resolved, url }
}

const moduleSyntax = /^\s*(import\s*[\w{*"']|export\s*[\w{*])/m
const usesRequire = /(?<![\w.$])require\s*[(.]/
const declaresRequire = /\b(const|let|var|function|import|as)\s+require\b|[{,]\s*require\s*[,}]/
// On the first line, so that line numbers in errors hold.
const defineRequire =
  'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);'

const load: LoadHookSync = (url, context, next) => {
  const file = trackedAt(url)
  const format = file && formatOf(new URL(url).pathname)
  if (format !== "javascript" && format !== "typescript") return next(url, context)
  const text = new TextDecoder().decode(readFileSync(new URL(url)))
  if (!file?.entry && !moduleSyntax.test(text)) return next(url, context)
  const source =
    usesRequire.test(text) && !declaresRequire.test(text) ? defineRequire + text.replace(/^#!/, "//") : text
  return { format: format === "typescript" ? "module-typescript" : "module", source, shortCircuit: true }
}

export const importScript = async (
  path: string,
  sources: Sources,
): Promise<Readonly<Record<string, unknown>>> => {
  if (tracked.size === 0) nodeModule.registerHooks({ resolve, load })
  sources.text(path)
  return import(track(realPath(path), sources, true))
}

/** What the scripts export, and the modules that scripts import. One that cannot be loaded has nothing. */
export const exportsAround = async (
  paths: ReadonlyArray<string>,
  sources: Sources,
): Promise<Array<unknown>> => {
  const own = await Promise.allSettled(paths.map((path) => importScript(path, sources)))
  const others = await Promise.allSettled(Array.from(imported, (url) => import(url)))
  return [...others, ...own].flatMap((module) =>
    module.status === "fulfilled" ? Object.values(module.value) : [],
  )
}
