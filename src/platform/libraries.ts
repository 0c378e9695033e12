/** Libraries that load on first use, and synchronously, as discovery and validation run. */
import { createRequire } from "node:module"

export const onFirstUse = <Module>(load: () => Module): (() => Module) => {
  let loaded: Module | undefined
  return () => (loaded ??= load())
}

const supplied = new Map<string, unknown>()

/** A bundler does not follow `library`, so `featuresmith/embed` imports the few that a run needs, and gives them here. */
export const supplyLibrary = (name: string, module: unknown): void => void supplied.set(name, module)

const library = <Module>(name: string): (() => Module) =>
  onFirstUse(() => (supplied.get(name) as Module | undefined) ?? createRequire(import.meta.url)(name))

export const yamlLibrary: () => typeof import("yaml") = library("yaml")
export const oxc: () => typeof import("oxc-parser") = library("oxc-parser")
export const oxcResolver: () => typeof import("oxc-resolver") = library("oxc-resolver")
export const oxcTransform: () => typeof import("oxc-transform") = library("oxc-transform")
export const grayMatter: () => typeof import("gray-matter") = library("gray-matter")
export const jsonSchemaLibrary: () => typeof import("@cfworker/json-schema") =
  library("@cfworker/json-schema")
export const sqliteLibrary: () => typeof import("@effect/sql-sqlite-node/SqliteClient") = library(
  "@effect/sql-sqlite-node/SqliteClient",
)
