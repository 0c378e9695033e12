/** How a generated module names what is written in code. It imports only types, so loading it runs no feature. */
import { dirname, relative, sep } from "node:path"
import type { FeatureId } from "../core/kinds.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { moduleNamed } from "../discovery/sources.ts"
import { realPath } from "../platform/files.ts"
import { isInstalled, isRelative } from "../platform/modules.ts"
import { quote, typePrinter } from "../schema/print-type.ts"
import type { Type } from "../schema/type.ts"

export const relativeSpecifier = (from: string, path: string): string => {
  const way = relative(dirname(from), path).replaceAll(sep, "/")
  return way.startsWith("../") ? way : `./${way}`
}

/** Each other character becomes its code, so that no two features share one. */
export const identifierOf = ({ kind, name }: FeatureId): string =>
  `${kind}_${name.replace(/[^A-Za-z\d]/g, (other) => (other === "-" ? "_" : `$${other.charCodeAt(0)}$`))}`

// The compiler does not resolve an upper-case extension.
const hasTypes = (path: string): boolean => /\.(m?ts|tsx)$/.test(path)

export class CodeNames {
  readonly #catalog: Catalog
  readonly #path: string
  /** By specifier. */
  readonly #imported = new Map<string, Set<string>>()

  constructor(catalog: Catalog, path: string) {
    this.#catalog = catalog
    this.#path = path
  }

  #import(specifier: string, name: string, alias: string): string {
    this.#imported.set(specifier, (this.#imported.get(specifier) ?? new Set()).add(`${name} as ${alias}`))
    return `typeof ${alias}`
  }

  /** TypeScript resolves `x.js` to `x.ts` under every module setting. */
  #specifierOf(path: string): string {
    // It follows no link in a relative path, and pnpm keeps a package's dependencies behind one.
    const followed = isInstalled(path) ? realPath(path) : path
    return relativeSpecifier(this.#path, followed).replace(/\.(m?)tsx?$/, ".$1js")
  }

  /** The type of a TypeScript feature's function. */
  functionOf(id: FeatureId): string | undefined {
    const feature = this.#catalog.registered(id)
    if (feature?.form !== "javascript" || !hasTypes(feature.path)) return undefined
    const entry = this.#import(this.#specifierOf(feature.path), feature.entry, identifierOf(id))
    return feature.entry === "cmd" ? `${entry}.run` : entry
  }

  /** The type of a feature's schema, where that is written in TypeScript or comes from a package. */
  schemaOf(id: FeatureId, part: "input" | "output"): string | undefined {
    const feature = this.#catalog.registered(id)
    const named = feature?.code?.[part]
    const path = feature && named && moduleNamed(named.module, feature.path, this.#catalog.sources)
    if (named === undefined || path === undefined) return undefined
    const alias = `${part}_of_${identifierOf(id)}`
    if (hasTypes(path)) return this.#import(this.#specifierOf(path), named.name, alias)
    const isPackage = named.module !== "" && !isRelative(named.module) && isInstalled(path)
    return isPackage ? this.#import(named.module, named.name, alias) : undefined
  }

  readonly print: (type: Type) => string = typePrinter(({ by, schema, given }) => {
    const source = schema ? this.schemaOf(by, schema) : this.functionOf(by)
    if (source === undefined) return "unknown"
    if (given) return `F.Accepted<${source}>`
    return schema ? `F.Carried<${source}>` : `F.ResultOf<${source}>`
  })

  /** Of all that has been named so far. */
  imports(): Array<string> {
    return Array.from(
      this.#imported,
      ([specifier, names]) => `import type { ${[...names].sort().join(", ")} } from ${quote(specifier)}`,
    ).sort()
  }
}
