/** Agent Smith's `db` and `conf`: those of their members that have a meaning here. */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import { basename, dirname } from "node:path"
import { type Kind, kinds } from "../../core/kinds.ts"
import { extensionOf } from "../../core/source.ts"
import type { Feature } from "../../definition/feature.ts"
import { loadConfig } from "../../discovery/config.ts"
import { aliasOrder } from "../../discovery/entry.ts"
import { indexPath } from "../../discovery/index/database.ts"
import { type IndexedTool, toolSpecOf, variablesOf } from "../../discovery/index/rows.ts"
import type { Root } from "../../discovery/roots.ts"
import type { FeatureSpec } from "./discovery.ts"
import { register, registeredConfig } from "./registered.ts"
import { openSession, sessionCatalog } from "./session.ts"

type Listed = FeatureSpec & {
  readonly variables?: Readonly<Record<string, unknown>> | undefined
  readonly type?: string | undefined
  readonly category?: string | undefined
}

const listed = (feature: Feature): Listed => {
  const { kind, name, path, type, category } = feature
  return {
    name,
    path: kind === "skill" ? path : dirname(path),
    ext: extensionOf(path),
    variables: variablesOf(feature),
    type,
    category,
  }
}

const rootsOf = (origin: Root["origin"]): Array<string> =>
  sessionCatalog().config.roots.flatMap((root) => (root.origin === origin && !root.listed ? root.path : []))

const readFeaturesType = (kind: Kind): Record<string, Listed> =>
  Object.fromEntries(
    sessionCatalog()
      .features(kind)
      .map((feature) => [feature.name, listed(feature)]),
  )

/** Reads the catalog. Nothing writes, since files are the only source of features and settings. */
export const db = {
  init: (): void => void sessionCatalog(),
  readFeaturesType,
  readFeatures: (): Record<string, Record<string, Listed>> =>
    Object.fromEntries(kinds.map((kind) => [kind, readFeaturesType(kind)])),
  readFeature: (name: string, kind: Kind): { found: boolean; feature?: Listed } => {
    const feature = kinds.includes(kind) ? sessionCatalog().registered({ kind, name }) : undefined
    return feature ? { found: true, feature: listed(feature) } : { found: false }
  },
  readTool: (name: string): { found: boolean; tool?: IndexedTool; type?: Kind } => {
    const feature = sessionCatalog().tool(name)
    const spec = feature && toolSpecOf(feature)
    return spec ? { found: true, tool: JSON.parse(spec), type: feature.kind } : { found: false }
  },
  readAliases: (): Array<{ name: string; type: Kind }> =>
    Arr.dedupeWith(
      aliasOrder.flatMap((type) =>
        sessionCatalog()
          .features(type)
          .map(({ name }) => ({ name, type })),
      ),
      (a, b) => a.name === b.name,
    ),
  readFeaturePaths: (): Array<string> => rootsOf("project"),
  readPlugins: (): Array<{ name: string; path: string }> =>
    rootsOf("plugin").map((path) => ({
      name: /node_modules.((?:@[^\\/]+.)?[^\\/]+).\w+$/.exec(path)?.[1] ?? basename(dirname(path)),
      path,
    })),
  /** Without their keys. */
  readBackends: (): Record<string, { name: string; type: string; url: string; isDefault: boolean }> => {
    const { backends, defaultBackend } = sessionCatalog().config
    return Object.fromEntries(
      Array.from(backends.values(), ({ name, type = "openai", url }) => [
        name,
        { name, type, url, isDefault: name === defaultBackend },
      ]),
    )
  },
}

export const conf = {
  get confDir(): string {
    return sessionCatalog().config.directory
  },
  get dbPath(): string {
    return indexPath(sessionCatalog().config)
  },
  /** Makes the file the config from now on. Without one, reads the config again. */
  updateConfCmd: async ([path]: ReadonlyArray<string> = []): Promise<void> => {
    if (path !== undefined) {
      Effect.runSync(loadConfig({ config: path }))
      register({ config: path })
    }
    openSession(registeredConfig())
  },
}
