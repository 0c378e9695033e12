/** Where this package is, and which version. */
import { createRequire } from "node:module"
import { dirname } from "node:path"

/** Throws in an application's bundle, where there is no package. */
export const packageRoot = (): string =>
  dirname(createRequire(import.meta.url).resolve("featuresmith/package.json"))

/** That of package.json. */
export const version = "0.2.0"
