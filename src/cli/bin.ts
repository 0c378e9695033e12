#!/usr/bin/env node
import nodeModule from "node:module"
import { nodeTooOld } from "../platform/node-version.ts"
import { shortenEffectImports } from "./effect-modules.ts"

if (nodeTooOld) {
  console.error(nodeTooOld)
  process.exit(1)
}
nodeModule.enableCompileCache()
shortenEffectImports()
// Node 22 calls SQLite and type stripping experimental, which is nothing that a user can act on.
const [printWarning] = process.listeners("warning")
process
  .removeAllListeners("warning")
  .on("warning", (warning) => warning.name !== "ExperimentalWarning" && printWarning?.(warning))

const { main } = await import("./main.ts")
main(process.argv.slice(2))
