/** Scripts that are written as in any TypeScript project. */
import { symlinkSync } from "node:fs"
import { expect, it } from "vitest"
import { project } from "../support/project.ts"

const tsconfig =
  '{ // comment\n "compilerOptions": { "paths": { "@/*": ["./src/*"], "taken": ["./src/taken.ts"] } } }'

it("loads imports without an extension, .js for .ts, paths, JSON and enums", async () => {
  const p = project({
    "tsconfig.json": tsconfig,
    "node_modules/taken/index.js": "exports.whose = 'the package'",
    "node_modules/deep/get.js": "module.exports = 'deep'",
    "src/taken.ts": "export const whose: string = 'ours'",
    "src/colour.ts": "export enum Colour { Red = 'red' }\nexport interface Paint { colour: Colour }",
    "src/box/index.ts": "export class Box { constructor(readonly size: number) {} }",
    "src/types.d.ts": "export interface Only { a: 1 }",
    "src/rates.json": '{ "vat": 20, "odd key": 1 }',
    "actions/a.ts": `
      import { Colour, Paint } from "../../src/colour.js"
      import { Only } from "../../src/types"
      import { Box } from "@/box"
      import { whose } from "taken"
      import deep from "deep/get"
      import rates, { vat } from "@/rates.json"
      import same from "../../src/rates.json" with { type: "json" }
      const paint: Paint | Only = { colour: Colour.Red }
      export const action = async () => [paint, new Box(2).size, whose, deep, vat, rates, same.vat, (await import("../../src/taken")).whose]`,
  })
  expect(await p.problems()).toEqual([])
  expect(await p.json(["run", "a"])).toEqual([
    { colour: "red" },
    2,
    "ours",
    "deep",
    20,
    { vat: 20, "odd key": 1 },
    20,
    "ours",
  ])
})

it("names the line of a TypeScript file in a stack", async () => {
  const p = project({
    "actions/a.ts": "interface A {\n  a: 1\n}\n\n\nexport const action = (): unknown => new Error().stack",
  })
  expect((await p.cli(["run", "a"])).stdout).toContain(`${p.path("features/actions/a.ts")}:6:`)
})

it("reports an import that cannot resolve, in the file that has it", async () => {
  const p = project({
    "src/db.ts": 'export const a = 1\nexport * from "./gone"',
    "actions/a.ts": `
      import { a } from "../../src/db"
      import absent from "absent-package"
      import type { T } from "only-types"
      import { actions } from "../../features.gen.js"
      // import { old } from "./old.ts"
      export const action = (_: T) => [a, absent, actions, import("optional").catch(() => 0)]`,
    "actions/b.js": 'import "../../src/db.ts"\nexport const action = () => 1',
  })
  expect(await p.problems()).toEqual([
    "error unresolved-import actions/a.ts:2:20",
    "error unresolved-import src/db.ts:2:15",
  ])
  expect(await p.cli(["check"])).toMatchObject({ status: 1 })
  p.write({ "src/gone.ts": "export {}", "node_modules/absent-package/index.js": "" })
  expect(await p.problems()).toEqual([])
})

it.each(["before", "after"])(
  "evaluates a module once that the application imports %s the action",
  async (when) => {
    const shared = 'const shared = await import("./src/shared.ts"), linked = await import("linked")'
    const p = project({
      "package.json": '{ "type": "module" }',
      "tsconfig.json": tsconfig,
      "src/shared.ts": 'console.log("shared")\nexport const token = {}',
      "packages/linked/package.json": '{ "type": "module", "exports": "./index.ts" }',
      "packages/linked/index.ts": 'console.log("linked")\nexport const token: object = {}',
      "actions/a.ts": `
      import { token } from "@/shared"
      import * as linked from "linked"
      export const action = () => [token, linked.token]`,
      "main.js": `
      import { Effect } from "effect"
      import { Features } from "featuresmith"
      ${when === "before" ? shared : ""}
      const tokens = await Features.run("a").pipe(Effect.provide(Features.layer()), Effect.runPromise)
      ${when === "after" ? shared : ""}
      console.log(tokens[0] === shared.token, tokens[1] === linked.token)`,
    }).link()
    symlinkSync(p.path("packages/linked"), p.path("node_modules/linked"))
    expect((await p.node(["main.js"])).stdout).toBe("shared\nlinked\ntrue true\n")
  },
)

it("runs a plugin's TypeScript from under node_modules", async () => {
  const p = project({
    "featuresmith.yml": "plugins: [plugin]",
    "node_modules/plugin/lib/level.ts": "export enum Level { Low = 1, High }",
    "node_modules/plugin/features/actions/level.ts":
      'import { Level } from "../../lib/level"\nexport const action = (): number => Level.High',
  })
  expect(await p.json(["run", "level"])).toBe(2)
})

it("sees an edit of a module that is imported without its extension", async () => {
  const p = project({
    "tsconfig.json": tsconfig,
    "src/word.ts": "export const word = 'one'",
    "actions/a.ts": 'import { word } from "@/word"\nexport const action = () => word',
  })
  expect(await p.run("a")).toBe("one")
  p.write({ "src/word.ts": "export const word = 'two'" })
  expect(await p.run("a")).toBe("two")
})
