/** Where this package is, and which version. */
import { readFileSync } from "node:fs"
import { join } from "node:path"

export const packageRoot: string = join(import.meta.dirname, "..", "..")

export const version: string = JSON.parse(readFileSync(join(packageRoot, "package.json"), "utf8")).version
