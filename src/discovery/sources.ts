/**
 * The files that features draw on: includes, skill bodies and imported modules. Each is read once for a
 * catalog, so that all its runs see the same text.
 */
import * as Result from "effect/Result"
import { dirname, join, resolve, sep } from "node:path"
import type { Finding } from "../core/finding.ts"
import type { Limits } from "../core/limits.ts"
import { formatOf } from "../core/source.ts"
import { pythonImport } from "../definition/python.ts"
import { digest } from "../platform/digest.ts"
import { readText, realPath, statOf } from "../platform/files.ts"

export interface Sources {
  readonly text: (path: string) => Result.Result<string, Finding>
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

// Patterns, not parsers: a match in a comment only makes a file count that need not.
const typeImport = /^\s*(?:import|export)\s+type\s[^"']*["'][^"'\n]*["']/gm
const jsImport = /\b(?:from|import|require)[\s(]{0,20}["'`](\.{1,2}\/[^"'`\n]+)["'`]/g

const javaScriptImports = (folder: string, text: string): Array<string> =>
  Array.from(text.replace(typeImport, "").matchAll(jsImport), ([, specifier = ""]) =>
    resolve(folder, specifier),
  )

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

  const jsImportsOf = remembering((path: string) => javaScriptImports(realFolder(path), textOrNothing(path)))
  const importsOf = (path: string, script: string): ReadonlyArray<string> =>
    formatOf(path) === "python"
      ? pythonImports([realFolder(script), realFolder(path)], textOrNothing(path)).filter((candidate) =>
          statOf(candidate),
        )
      : jsImportsOf(path)

  return {
    text,
    digest: (paths) => digest(paths.map(digestOf).join()),
    modules: (script, except) => {
      const found = new Set([script])
      // Imports are resolved from real folders, so the exception must be a real path too.
      const skipped = except && realPath(except)
      for (const path of found)
        for (const imported of importsOf(path, script)) if (imported !== skipped) found.add(imported)
      return [...found]
    },
  }
}
