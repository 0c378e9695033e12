/** Builds `dist/`: the built-ins' types, declarations, code, and the JSON Schemas for editors. */
import * as Effect from "effect/Effect"
import { execFileSync } from "node:child_process"
import { chmodSync, globSync, rmSync, writeFileSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import { build } from "rolldown"
import { renderBuiltins } from "../src/codegen/bindings.ts"
import { writeEditorSchemas } from "../src/codegen/editor-schemas.ts"
import { loadConfig } from "../src/discovery/config.ts"
import { catalogOf } from "../src/discovery/discover.ts"
import { serveStore } from "../src/durable/sqlite/serve.ts"

const packageRoot = join(import.meta.dirname, "..")
const dist = join(packageRoot, "dist")
const tsc = join(packageRoot, "node_modules", "typescript", "bin", "tsc")

const config = Effect.runSync(loadConfig({ cwd: packageRoot, features: [] }))
const catalog = Effect.runSync(catalogOf(config))
writeFileSync(join(packageRoot, "src/api/effect/builtins.gen.ts"), renderBuiltins(catalog))

rmSync(dist, { recursive: true, force: true })
execFileSync(process.execPath, [tsc, "-p", join(packageRoot, "tsconfig.build.json")], { stdio: "inherit" })
// Node takes longer to find a small module than to run it, so ours are joined. No dependency is.
await build({
  input: {
    bin: join(packageRoot, "src", "cli", "bin.ts"),
    ...Object.fromEntries(
      globSync(join(packageRoot, "src", "api", "*", "index.ts")).map((path) => [
        basename(dirname(path)),
        path,
      ]),
    ),
  },
  platform: "node",
  plugins: [
    {
      // An application's bundler may rewrite a function, but leaves a text alone.
      name: "store-program-as-text",
      load: (path) =>
        /sqlite.serve\.ts$/.test(path)
          ? `export const serveStore = ${JSON.stringify(serveStore.toString())}`
          : null,
    },
  ],
  external: /^[@a-z][^:]*$|^node:/,
  output: {
    dir: dist,
    chunkFileNames: "chunks/[name].js",
    minifyInternalExports: false,
    // Each takes what it imports and no earlier one has. What is imported on demand stays apart.
    codeSplitting: {
      groups: Object.entries({
        "node-version": /platform.node-version/,
        parsing: /definition.parse|discovery.scan|platform.package/,
        core: /api.effect./,
        agent: /execution.agent.run/,
        reply: /model.(reply|request|model|failure|retry)\./,
        chat: /model.chat/,
        cli: /cli.main/,
        run: /cli.commands.run\./,
      }).map(([name, test], i) => ({ name, test, priority: 100 - i })),
    },
  },
})
chmodSync(join(dist, "bin.js"), 0o755)
writeEditorSchemas(join(dist, "schemas"))
