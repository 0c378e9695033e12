/** Builds `dist/`: declarations, code, and the JSON Schemas for editors. */
import { execFileSync } from "node:child_process"
import { chmodSync, globSync, rmSync } from "node:fs"
import { join } from "node:path"
import { build } from "rolldown"
import { writeEditorSchemas } from "../src/codegen/editor-schemas.ts"
import { packageRoot } from "../src/system/package.ts"

const dist = join(packageRoot, "dist")
const tsc = join(packageRoot, "node_modules", "typescript", "bin", "tsc")

rmSync(dist, { recursive: true, force: true })
execFileSync(process.execPath, [tsc, "-p", join(packageRoot, "tsconfig.build.json")], { stdio: "inherit" })
// Node takes longer to find a small module than to run it, so ours are joined. No dependency is.
await build({
  input: globSync(join(packageRoot, "src", "*.ts")),
  platform: "node",
  external: /^[@a-z][^:]*$|^node:/,
  output: {
    dir: dist,
    chunkFileNames: "chunks/[name].js",
    minifyInternalExports: false,
    // Each takes what it imports and no earlier one has. What is imported on demand stays apart.
    codeSplitting: {
      groups: Object.entries({
        "node-version": /system.node-version/,
        parsing: /definition.parse|discovery.scan|system.package/,
        core: /api.(features|binding|runs)|execution.approval|durable.store/,
        agent: /execution.agent.run/,
        reply: /model.(reply|request|model)\./,
        chat: /model.chat/,
        cli: /cli.main/,
        run: /cli.commands.run\./,
      }).map(([name, test], i) => ({ name, test, priority: 100 - i })),
    },
  },
})
chmodSync(join(dist, "bin.js"), 0o755)
writeEditorSchemas(join(dist, "schemas"))
