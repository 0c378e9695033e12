import { Effect } from "effect"
import { discover, generate, type GenerateOptions, summarize } from "featuresmith/codegen"
import { expect, it } from "vitest"
import { project, type Project } from "../support/project.ts"

const generating = (p: Project, options?: GenerateOptions) =>
  Effect.flatMap(discover({ cwd: p.dir }), (catalog) => generate(catalog, options))

it("writes the index and the bindings that the command does, and runs no feature", async () => {
  const p = project({
    "actions/a.js":
      'import * as fs from "node:fs"\nfs.writeFileSync("$DIR/ran", "")\nexport const action = () => 1',
    "workflows/w.yml": "steps: [{ action: absent }]",
  })
  expect([
    (await Effect.runPromise(generating(p, { check: true }))).changed,
    p.has("features.gen.ts"),
  ]).toEqual([true, false])
  const { diagnostics, ...generated } = await Effect.runPromise(generating(p))
  expect(generated).toEqual({ path: p.path("features.gen.ts"), changed: true, features: 1, hasErrors: true })
  expect(diagnostics.map(summarize)).toEqual([
    expect.stringMatching(/w\.yml:1:\d+: no action is named "absent"/),
  ])
  expect([(await p.cli(["codegen"])).stderr, p.has("ran")]).toEqual([
    expect.stringContaining("is up to date"),
    false,
  ])
})

it.each([
  ["ConfigError", { "featuresmith.yml": "limits: 3" }],
  ["StorageError", { ".featuresmith/index.db/file": "" }],
  ["StorageError", { "featuresmith.yml": "bindings: mine.ts", "mine.ts": "// Not generated" }],
])("fails with a %s (%#)", async (tag, files) => {
  expect((await Effect.runPromise(Effect.flip(generating(project(files)))))._tag).toBe(tag)
})
