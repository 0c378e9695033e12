/** Installs the package as users do. This needs the npm registry. */
import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { npm, withoutNpmVariables } from "../support/npm.ts"
import { project, type Project, repository } from "../support/project.ts"
import { expectReviewToWork } from "../support/review.ts"

const installed = (p: Project) => (args: Array<string>) =>
  p.spawn(p.path("node_modules/.bin/featuresmith"), args).ended

/** A copy of the working tree, committed, since packing builds and git installs what is committed. */
const checkout = () => {
  const copy = project()
  const script =
    'git -C "$0" ls-files -co --exclude-standard -z | tar -C "$0" --null --ignore-failed-read -T - -c | tar -x && git init && git add . && git -c user.name=test -c user.email=test@example.com commit -m copy'
  execFileSync("sh", ["-c", script, repository], { cwd: copy.dir, stdio: "ignore" })
  return copy
}

const tarball = async () => {
  const copy = checkout()
  await npm(copy, "ci")
  return copy.path((await npm(copy, "pack", "--silent")).split("\n").at(-1)!)
}

const sources = { "a tarball": tarball, "a git URL": async () => `git+file://${checkout().dir}` }

describe.each(Object.entries(sources))("installed from %s", (_, source) => {
  it("sets up a CommonJS project, generates its bindings and runs them", async () => {
    const p = project({
      "main.mts": `
        import { Effect } from "effect"
        import { Features } from "featuresmith"
        import { actions } from "./features.gen.mts"
        const { greeting } = await Effect.runPromise(Effect.provide(actions.greet({ name: "Ada" }), Features.layer()))
        console.log(greeting.toUpperCase())`,
    })
    await npm(p, "init", "-y")
    await npm(p, "install", await source(), "@types/node@22")
    expect((await installed(p)(["init"])).status).toBe(0)
    await npm(p, "run", "codegen")
    expect([(await p.node(["main.mts"])).stdout, await p.typeErrors()]).toEqual(["HELLO, ADA!\n", ""])
    expect(await installed(p)(["worker"]).then(({ status }) => status)).toBe(2)

    await npm(p, "pkg", "set", "type=module")
    await expectReviewToWork(p, installed(p))
  })
})

describe("a plugin that is written in TypeScript", () => {
  const plugin = {
    "package.json": JSON.stringify({
      name: "shouting",
      version: "1.0.0",
      type: "module",
      dependencies: { zod: "^4" },
      peerDependencies: { effect: "*" },
    }),
    "lib/volume.ts":
      'import { z } from "zod"\nexport enum Volume { Low = 1, High = 3 }\nexport const Shout = z.object({ text: z.string() })',
    "actions/shout.ts": `
      import { Context } from "effect"
      import { Shout, Volume } from "../../lib/volume.js"
      export class Mark extends Context.Service<Mark, string>()("Mark") {}
      export const input = Shout
      export const action = ({ text }: { text: string }) => Mark.useSync((mark) => text + mark.repeat(Volume.High))`,
    "workflows/shout-twice.yml": `
      output: ../../lib/volume.ts#Shout
      steps: [{ id: once, action: shout, with: { text: "{input.text}" } }]
      result: { text: "{once} {once}" }`,
  }

  it.each(["npm", join(repository, "node_modules/.bin/pnpm")])(
    "works once it is packed, and installed with %s",
    async (manager) => {
      const source = project(plugin)
      const packed = source.path(await npm(source, "pack", "--silent"))
      const p = project({
        "package.json": '{ "type": "module" }',
        "featuresmith.yml": "features: []\nplugins: [shouting]",
        "main.ts": `
        import { Context, Effect } from "effect"
        import { Features, type NeedsOf } from "featuresmith"
        import { workflows } from "./features.gen.ts"
        const shouted = workflows["shout-twice"]({ text: "hi" }).pipe(Effect.provide(Features.layer()))
        // @ts-expect-error the plugin's service
        shouted satisfies Effect.Effect<unknown, unknown>
        const { text } = await Effect.runPromise(Effect.provideService(shouted, Context.Service<NeedsOf<(typeof workflows)["shout-twice"]>, string>("Mark"), "!"))
        console.log(text.toUpperCase())`,
      })
      const added = await p.spawn(manager, ["add", await tarball(), packed, "effect@4.2", "@types/node@22"], {
        env: withoutNpmVariables,
      }).ended
      expect(added, added.stdout + added.stderr).toMatchObject({ status: 0 })
      expect(await installed(p)(["codegen"])).toMatchObject({
        status: 0,
        stderr: expect.stringContaining("0 warnings"),
      })
      expect([(await p.node(["main.ts"])).stdout, await p.typeErrors()]).toEqual(["HI!!! HI!!!\n", ""])
    },
  )
})
