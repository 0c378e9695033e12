/** Finds the imports that cannot resolve: in scripts, in `file.ts#Name`, and in all the modules that those lead to. */
import * as Result from "effect/Result"
import { basename } from "node:path"
import { error, type Finding } from "../core/finding.ts"
import { suggestOrList } from "../core/suggest.ts"
import type { Export } from "../definition/feature.ts"
import { specifiersIn } from "../definition/imports.ts"
import { exportsOf } from "../definition/javascript.ts"
import { realPath } from "../platform/files.ts"
import { oxc } from "../platform/libraries.ts"
import { isRelative, isTypeScript, transpile } from "../platform/modules.ts"
import type { Catalog } from "./catalog.ts"
import type { Entry } from "./entry.ts"
import { isEmbedModule, moduleNamed } from "./sources.ts"

/** Each static import and re-export, with its offset. One that a program may do without is dynamic. */
const requestsIn = (path: string, text: string): Map<string, number> => {
  const { staticImports, staticExports } = oxc().parseSync(path, text, { sourceType: "module" }).module
  return new Map(
    [...staticExports.flatMap(({ entries }) => entries), ...staticImports].flatMap(({ moduleRequest }) =>
      moduleRequest ? [[moduleRequest.value, moduleRequest.start] as const] : [],
    ),
  )
}

const stemOf = (path: string): string => basename(path).replace(/\.m?[jt]s$/, "")

const unresolved = (specifier: string, at: Finding["at"], reason = ""): Finding => {
  const usual = isRelative(specifier)
    ? "the path is relative to this file's folder"
    : "install the package, or give the name a path in tsconfig.json"
  return error(
    "unresolved-import",
    at,
    `"${specifier}" cannot be found`,
    /tsconfig/i.test(reason) ? reason : usual,
  )
}

/** `undefined` where it cannot be told, as past `export *`. */
const exportedBy = (path: string, text: string): Array<string> | undefined => {
  const names = [...exportsOf(oxc().parseSync(path, text, { sourceType: "module" })).keys()]
  return names.includes("*") || (names.length === 0 && !isTypeScript(path)) ? undefined : names
}

type ByFile = Array<readonly [path: string, findings: Array<Finding>]>

export class ImportCheck {
  readonly #catalog: Catalog
  readonly #exports = new Map<string, Array<string> | undefined>()
  readonly #seen = new Set<string>()

  constructor(catalog: Catalog) {
    this.#catalog = catalog
  }

  #unresolvedIn(path: string): Array<Finding> {
    const { sources, config } = this.#catalog
    const text = sources.textOrNothing(path)
    const reasons = new Map(
      specifiersIn(text).flatMap((specifier) => {
        const found = sources.resolve(specifier, realPath(path))
        // The generated modules are about to be written.
        const isMissing =
          Result.isFailure(found) &&
          stemOf(specifier) !== stemOf(config.bindings) &&
          !isEmbedModule(specifier)
        return isMissing ? [[specifier, found.failure] as const] : []
      }),
    )
    if (reasons.size === 0) return []
    const compiled = isTypeScript(path)
      ? Result.getOrElse(
          Result.try(() => transpile(path, text)),
          () => "",
        )
      : text
    const loaded = requestsIn("compiled.js", compiled)
    return [...requestsIn(path, text)]
      .filter(([specifier]) => reasons.has(specifier) && loaded.has(specifier))
      .map(([specifier, at]) => unresolved(specifier, at, reasons.get(specifier)))
  }

  /** A module that several features lead to is reported for the first. */
  #around(start: string): ByFile {
    const { sources, config } = this.#catalog
    return (this.#seen.has(start) ? [] : sources.modules(start, config.bindings)).flatMap((path) => {
      if (this.#seen.has(path)) return []
      this.#seen.add(path)
      return [[path, this.#unresolvedIn(path)] as const]
    })
  }

  /** The findings at `key` of the file `from`, and those in the modules that it leads to. */
  ofExport({ module, name }: Export, from: string, key: string): readonly [Array<Finding>, ByFile] {
    const { sources } = this.#catalog
    const path = moduleNamed(module, from, sources)
    if (path === undefined) return [[unresolved(module, [key])], []]
    if (!this.#exports.has(path)) this.#exports.set(path, exportedBy(path, sources.textOrNothing(path)))
    const names = this.#exports.get(path) ?? [name]
    const absent = names.includes(name)
      ? []
      : [error("missing-export", [key], `${module} has no export "${name}"`, suggestOrList(name, names))]
    return [absent, this.#around(path)]
  }

  ofEntry({ file, state, parsed }: Entry): ByFile {
    const { form, code } = parsed.definition ?? {}
    if (state !== "ok") return []
    const own = form === "javascript" && parsed.imports ? this.#around(file.path) : []
    if (!code?.output?.module) return own
    const [findings, further] = this.ofExport(code.output, file.path, "output")
    return [...own, [file.path, findings], ...further]
  }
}
