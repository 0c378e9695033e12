/** Parsers that a start with an up-to-date index never needs. They load synchronously, as discovery runs. */
import { createRequire } from "node:module"

const require = createRequire(import.meta.url)

export const onFirstUse = <Module>(load: () => Module): (() => Module) => {
  let loaded: Module | undefined
  return () => (loaded ??= load())
}

export const yamlLibrary: () => typeof import("yaml") = onFirstUse(() => require("yaml"))
export const oxc: () => typeof import("oxc-parser") = onFirstUse(() => require("oxc-parser"))
export const grayMatter: () => typeof import("gray-matter") = onFirstUse(() => require("gray-matter"))
export const jsonSchemaLibrary: () => typeof import("@cfworker/json-schema") = onFirstUse(() =>
  require("@cfworker/json-schema"),
)
