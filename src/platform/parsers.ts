/** Parsers that a start with an up-to-date index never needs. They load synchronously, as discovery runs. */
import { createRequire } from "node:module"

export const onFirstUse = <Module>(load: () => Module): (() => Module) => {
  let loaded: Module | undefined
  return () => (loaded ??= load())
}

// A bundler does not follow this, so none of these ends up in an application's bundle.
const library = <Module>(name: string): (() => Module) =>
  onFirstUse(() => createRequire(import.meta.url)(name))

export const yamlLibrary: () => typeof import("yaml") = library("yaml")
export const oxc: () => typeof import("oxc-parser") = library("oxc-parser")
export const oxcResolver: () => typeof import("oxc-resolver") = library("oxc-resolver")
export const oxcTransform: () => typeof import("oxc-transform") = library("oxc-transform")
export const grayMatter: () => typeof import("gray-matter") = library("gray-matter")
export const jsonSchemaLibrary: () => typeof import("@cfworker/json-schema") =
  library("@cfworker/json-schema")
