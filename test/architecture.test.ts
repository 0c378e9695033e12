import { cpSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { project, repository } from "./support/project.ts"

it("the linter refuses an import from a later folder, in any form", async () => {
  const p = project({
    "package.json": '{ "type": "module" }',
    "src/cli/later.ts": "export const value = 1\nexport type Later = number",
    "src/core/value.ts": 'export { value } from "../cli/later.ts"',
    "src/core/type.ts": 'import type { Later } from "../cli/later.ts"\nexport type Mine = Later',
    "src/core/inline.ts": 'export type Mine = import("../cli/later.ts").Later',
    "src/execution/agent/lazy.ts": 'export const later = () => import("../../cli/later.ts")',
    "src/cli/allowed.ts": 'export type { Mine } from "../core/type.ts"',
  })
  cpSync(join(repository, "oxlint.config.ts"), p.path("oxlint.config.ts"))
  symlinkSync(join(repository, "node_modules"), p.path("node_modules"))
  const { stdout } = await p.node([join(repository, "node_modules/oxlint/bin/oxlint"), "-f", "unix", "src"])
  expect([...new Set(stdout.match(/^src\S+?(?=:)/gm))].sort()).toEqual([
    "src/core/inline.ts",
    "src/core/type.ts",
    "src/core/value.ts",
    "src/execution/agent/lazy.ts",
  ])
})
