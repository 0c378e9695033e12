/** Compiles `src/` into `dist/`, with the JSON Schemas for editors. */
import { execFileSync } from "node:child_process"
import { chmodSync, rmSync } from "node:fs"
import { join } from "node:path"
import { writeEditorSchemas } from "../src/codegen/editor-schemas.ts"
import { packageRoot } from "../src/system/package.ts"

const dist = join(packageRoot, "dist")
const tsc = join(packageRoot, "node_modules", "typescript", "bin", "tsc")

rmSync(dist, { recursive: true, force: true })
execFileSync(process.execPath, [tsc, "-p", join(packageRoot, "tsconfig.build.json")], { stdio: "inherit" })
chmodSync(join(dist, "bin.js"), 0o755)
writeEditorSchemas(join(dist, "schemas"))
