/**
 * The files that features draw on: includes, skill bodies and imported modules. Each is read once for a
 * catalog, so that all its runs see the same text.
 */
import * as Result from "effect/Result"
import { dirname, join, resolve, sep } from "node:path"
import type { Finding } from "../core/finding.ts"
import type { Limits } from "../core/limits.ts"
import { formatOf } from "../core/source.ts"
import type { Feature } from "../definition/feature.ts"
import { specifiersIn } from "../definition/imports.ts"
import { pythonImport } from "../definition/python.ts"
import { digest } from "../platform/digest.ts"
import { readText, realPath, statOf } from "../platform/files.ts"
import { isInstalled, isRelative, isTypeScript, makeResolver, type Resolver } from "../platform/modules.ts"

/** What an embedded catalog has in place of files. */
export interface Bundle {
  readonly importModule: (path: string) => Promise<Readonly<Record<string, unknown>>>
  readonly filesDigest: (feature: Feature) => string
  /** Where a skill's text goes on, past its front matter. */
  readonly bodyStart: (skill: Feature) => number
  /** Makes sure that a file is on disk with the others, for a process or a listing. Throws a `StorageError`. */
  readonly unpack: (path: string) => void
}

export interface Sources {
  readonly bundle?: Bundle | undefined
  readonly text: (path: string) => Result.Result<string, Finding>
  /** Empty if it cannot be read. */
  readonly textOrNothing: (path: string) => string
  readonly resolve: Resolver
  /** A script and the project's files that it imports, directly or not, leaving out `except`. */
  readonly modules: (path: string, except?: string) => ReadonlyArray<string>
  /** Changes when the text of any of `paths` does, and not when the project moves. */
  readonly digest: (paths: ReadonlyArray<string>) => string
}

// Effect's `memoize` takes only objects as keys.
const remembering = <K, V>(compute: (key: K) => V): ((key: K) => V) => {
  const known = new Map<K, { readonly value: V }>()
  return (key) => {
    const found = known.get(key) ?? { value: compute(key) }
    known.set(key, found)
    return found.value
  }
}

/** Whether an import leads to more of a script's code, and not to a package that Node loads as it is. */
export const isOwnModule = (specifier: string, path: string): boolean =>
  isRelative(specifier) || isTypeScript(path) || !isInstalled(path)

/** It holds digests of the other modules, so it cannot be among them. */
export const isEmbedModule = (path: string): boolean => /\bfeatures\.embed(\.m?[jt]s)?$/.test(path)

const pythonImports = (folders: ReadonlyArray<string>, text: string): Array<string> =>
  [...text.matchAll(pythonImport)]
    .flatMap(([, from, names = ""]) => (names.match(/[\w.]+/g) ?? []).map((name) => `${from ?? ""}.${name}`))
    .map((name) => name.split(".").filter(Boolean))
    .flatMap((parts) => parts.map((_, i) => parts.slice(0, i + 1).join(sep)))
    .flatMap((module) =>
      folders.flatMap((folder) => [join(folder, `${module}.py`), join(folder, module, "__init__.py")]),
    )

export const makeSources = (limits: Limits, onRead?: (path: string) => void): Sources => {
  const text = remembering((path: string) => {
    onRead?.(path)
    return readText(path, limits)
  })
  const textOrNothing = (path: string): string => Result.getOrElse(text(path), () => "")
  const digestOf = remembering((path: string) => digest(textOrNothing(path)))
  const realFolder = remembering((path: string) => dirname(realPath(path)))

  const resolver = makeResolver()

  const jsImportsOf = remembering((path: string) =>
    (/\.json$/i.test(path) ? [] : specifiersIn(textOrNothing(path))).flatMap((specifier) => {
      const found = Result.getOrUndefined(resolver(specifier, realPath(path)))
      // One that is missing counts too, since it may appear.
      if (found === undefined) return isRelative(specifier) ? resolve(realFolder(path), specifier) : []
      return isOwnModule(specifier, found) ? found : []
    }),
  )
  const importsOf = (path: string, script: string): ReadonlyArray<string> =>
    formatOf(path) === "python"
      ? pythonImports([realFolder(script), realFolder(path)], textOrNothing(path)).filter((candidate) =>
          statOf(candidate),
        )
      : jsImportsOf(path)

  return {
    text,
    textOrNothing,
    resolve: resolver,
    digest: (paths) => digest(paths.map(digestOf).join()),
    modules: (script, except) => {
      const found = new Set([script])
      // Imports are resolved from real folders, so the exception must be a real path too.
      const skipped = except && realPath(except)
      for (const path of found)
        for (const imported of importsOf(path, script))
          if (imported !== skipped && !isEmbedModule(imported)) found.add(imported)
      return [...found]
    },
  }
}

/** The file of an `Export`'s module. In YAML, a path may be written without its "./". */
export const moduleNamed = (module: string, from: string, { resolve }: Sources): string | undefined =>
  module === ""
    ? from
    : Result.getOrUndefined(
        Result.orElse(resolve(module, isRelative(module) ? from : realPath(from)), () =>
          resolve(`./${module}`, from),
        ),
      )

/** The modules besides its own that a feature takes declarations from. */
export const declaringModules = ({ code, path }: Feature, sources: Sources): Array<string> =>
  code?.output?.module ? [moduleNamed(code.output.module, path, sources) ?? []].flat() : []
