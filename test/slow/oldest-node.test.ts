/** What has differed on the oldest Node that the package allows. This needs the npm registry. */
import { join } from "node:path"
import { expect, it } from "vitest"
import { npm } from "../support/npm.ts"
import { bin, project, type Project, repository } from "../support/project.ts"

const oldestNodeIn = async (p: Project) => {
  await npm(p, "install", `oldest@npm:node-${process.platform}-${process.arch}@22.19.0`)
  return async (...args: Array<string>) => {
    const { status, stdout, stderr } = await p.spawn(p.path("node_modules/oldest/bin/node"), args).ended
    expect(status, stdout + stderr).toBe(0)
    return stdout
  }
}

it("CommonJS has its real require, in a script and after it, beside another loader too", async () => {
  const p = project({
    "package.json": "{}",
    "actions/a.ts": `
      import { Effect } from "effect"
      import { cache } from "./_old.cjs"
      export const action = () => Effect.succeed(cache as string)`,
    "actions/_old.cjs": 'require("effect/Schema")\nexports.cache = typeof require.cache',
    "later.js": "exports.cache = typeof require.cache",
    "loader.mjs": 'process.getBuiltinModule("module").register("data:text/javascript,")',
    "main.mjs": `
      import { Effect } from "effect"
      import { Features } from "featuresmith"
      const inScript = await Effect.runPromise(Effect.provide(Features.run("a"), Features.layer()))
      console.log(inScript, (await import("./later.js")).cache)`,
  })
  const node = await oldestNodeIn(p)
  p.link()
  for (const flags of [[], ["--import", "./loader.mjs"]])
    expect([await node(...flags, "main.mjs"), await node(...flags, bin, "run", "a")]).toEqual([
      "object object\n",
      "object\n",
    ])
})

it("the stores of format 1 are migrated, and their runs go on", async () => {
  const node = await oldestNodeIn(project({ "package.json": "{}" }))
  const vitest = [join(repository, "node_modules/vitest/vitest.mjs"), "run", "--root", repository]
  expect(await node(...vitest, "--project", "unit", "test/stored")).toContain("passed")
})
