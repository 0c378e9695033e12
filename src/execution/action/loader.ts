/**
 * Imports feature scripts. Module hooks, which touch only scripts and their own modules, make them ES modules in any
 * project, resolve and compile as TypeScript does, give them this copy of featuresmith and of Effect, and load
 * edited code afresh. A module keeps the URL that Node would give it, so the application shares its instance.
 */
import * as Result from "effect/Result"
import { readFileSync } from "node:fs"
import nodeModule, { type LoadHookSync, type ResolveFnOutput, type ResolveHookSync } from "node:module"
import { fileURLToPath, pathToFileURL } from "node:url"
import { formatOf } from "../../core/source.ts"
import { agentSmithModule } from "../../definition/agent-smith-imports.ts"
import type { Export } from "../../definition/feature.ts"
import { ourModules } from "../../definition/imports.ts"
import { isOwnModule, moduleNamed, type Sources } from "../../discovery/sources.ts"
import { errorCode, realPath } from "../../platform/files.ts"
import { isInstalled, isRelative, isTypeScript, jsonAsModule, transpile } from "../../platform/modules.ts"
import { hooksSpoilCommonJs } from "../../platform/node-version.ts"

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

/** JSON files that are imported without `with { type: "json" }`. */
const bareJson = new Set<string>()

const track = (path: string, sources: Sources, entry: boolean): string => {
  const plain = pathToFileURL(path).href
  const digest = sources.digest(sources.modules(path))
  const known = tracked.get(plain) ?? { first: digest, sources, entry }
  tracked.set(plain, Object.assign(known, { sources, entry: entry || known.entry }))
  return known.first === digest ? plain : `${plain}?v=${digest}`
}

const trackedAt = (url: string | undefined): Tracked | undefined => tracked.get(url?.split("?", 1)[0] ?? "")

/** Node's answer stands, unless it has none, or gives a package for a name that `tsconfig.json` maps to a file. */
const locate = (
  sources: Sources,
  ...[specifier, context, next]: Parameters<ResolveHookSync>
): ResolveFnOutput => {
  const byNode = Result.try(() => next(specifier, context))
  if (Result.isSuccess(byNode) && (isRelative(specifier) || !byNode.success.url.includes("/node_modules/")))
    return byNode.success
  const found = Result.getOrUndefined(sources.resolve(specifier, fileURLToPath(context.parentURL ?? "")))
  if (found === undefined || (Result.isSuccess(byNode) && isInstalled(found)))
    return Result.getOrThrow(byNode)
  return next(pathToFileURL(found).href, context)
}

// Some releases give a Set.
const isRequired = ({ conditions }: { readonly conditions: Iterable<string> }): boolean =>
  [...conditions].includes("require")

const resolve: ResolveHookSync = (specifier, context, next) => {
  const parent = trackedAt(context.parentURL)
  if (parent === undefined) return next(specifier, context)
  const fromHere = { ...context, parentURL: import.meta.url }
  if (agentSmithModule.test(specifier)) return next("featuresmith/promise", fromHere)
  if (ourModules.test(specifier)) return next(specifier, fromHere)
  if (isRequired(context)) return next(specifier, context)
  const resolved = locate(parent.sources, specifier, context, next)
  const path = /^file:[^?]*$/.test(resolved.url) ? fileURLToPath(resolved.url) : undefined
  const url = path && isOwnModule(specifier, path) ? track(path, parent.sources, false) : resolved.url
  if (!path?.endsWith(".json")) imported.add(url)
  else if (context.importAttributes.type === undefined) bareJson.add(url)
  return { ...resolved, url }
}

const moduleSyntax = /^\s*(import\s*[\w{*"']|export\s*[\w{*])/m
const usesRequire = /(?<![\w.$])require\s*[(.]/
const declaresRequire = /\b(const|let|var|function|import|as)\s+require\b|[{,]\s*require\s*[,}]/
// On the first line, so that line numbers in errors hold.
const defineRequire =
  'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);'

const textAt = (url: string): string => new TextDecoder().decode(readFileSync(new URL(url)))

/** Leaves a module to Node. "commonjs-sync" is what the releases in question call a module for the real `require`. */
const loadAsItIs: LoadHookSync = (url, context, next) => {
  if (!hooksSpoilCommonJs || isRequired(context) || !url.startsWith("file:")) return next(url, context)
  const loaded = Result.try(() => next(url, context))
  // Beside an asynchronous loader, such a module comes with no source, which they then refuse.
  const isCommonJs = Result.isSuccess(loaded)
    ? loaded.success.format === "commonjs"
    : errorCode(loaded.failure) === "ERR_INVALID_RETURN_PROPERTY_VALUE"
  return isCommonJs
    ? { format: "commonjs-sync", source: textAt(url), shortCircuit: true }
    : Result.getOrThrow(loaded)
}

const load: LoadHookSync = (url, context, next) => {
  const asModule = (source: string) => ({ format: "module", source, shortCircuit: true })
  if (bareJson.has(url) && context.importAttributes.type === undefined)
    return asModule(jsonAsModule(textAt(url)))
  const file = trackedAt(url)
  const path = file ? fileURLToPath(url) : ""
  if (!isTypeScript(path) && formatOf(path) !== "javascript") return loadAsItIs(url, context, next)
  const text = textAt(url)
  if (!file?.entry && !moduleSyntax.test(text)) return loadAsItIs(url, context, next)
  const source =
    usesRequire.test(text) && !declaresRequire.test(text) ? defineRequire + text.replace(/^#!/, "//") : text
  if (!isTypeScript(path)) return asModule(source)
  // Compiling moves lines, and a stack must still name the right ones.
  if (!nodeModule.getSourceMapsSupport().enabled) nodeModule.setSourceMapsSupport(true)
  return asModule(transpile(path, source))
}

export const importScript = async (
  path: string,
  sources: Sources,
  isFeature = true,
): Promise<Readonly<Record<string, unknown>>> => {
  if (sources.bundle) return sources.bundle.importModule(path)
  if (tracked.size === 0) nodeModule.registerHooks({ resolve, load })
  sources.text(path)
  return import(track(realPath(path), sources, isFeature))
}

/** What the scripts export, and the modules that scripts import. One that cannot be loaded has nothing. */
export const exportsAround = async (
  paths: ReadonlyArray<string>,
  sources: Sources,
): Promise<Array<unknown>> => {
  const own = await Promise.allSettled(
    (sources.bundle ? paths.flatMap((path) => sources.modules(path)) : paths).map((path) =>
      importScript(path, sources),
    ),
  )
  const others = await Promise.allSettled(Array.from(imported, (url) => import(url)))
  return [...others, ...own].flatMap((module) =>
    module.status === "fulfilled" ? Object.values(module.value) : [],
  )
}

/** The value that a file names as `module#name`. `from` is that file. */
export const importNamed = async (
  { module, name }: Export,
  from: string,
  sources: Sources,
): Promise<unknown> => {
  const path = moduleNamed(module, from, sources)
  if (path === undefined) throw new Error(`"${module}" cannot be found`)
  const exported = await importScript(path, sources, path === from)
  if (!(name in exported)) throw new Error(`${path} has no export "${name}"`)
  return exported[name]
}
