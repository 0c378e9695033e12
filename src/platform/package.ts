/** Where this package is, and which version. */
import { readFileSync } from "node:fs"
import { createRequire } from "node:module"
import { dirname, join } from "node:path"

export const packageRoot: string = dirname(
  createRequire(import.meta.url).resolve("featuresmith/package.json"),
)

export const version: string = JSON.parse(readFileSync(join(packageRoot, "package.json"), "utf8")).version
