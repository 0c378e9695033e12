/** Installs the package as users do. This needs the npm registry. */
import { execFileSync } from "node:child_process"
import { describe, expect, it } from "vitest"
import { project, type Project, repository } from "../support/project.ts"
import { expectReviewToWork } from "../support/review.ts"

// npm's own variables would point a nested npm back at this checkout.
const env = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) => /^npm_/i.test(name))
    .map((name) => [name, undefined]),
)

const npm = async (p: Project, ...args: Array<string>) => {
  const ended = await p.spawn("npm", args, { env }).ended
  expect(ended, ended.stderr).toMatchObject({ status: 0 })
  return ended.stdout.trim()
}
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

const sources = {
  "a tarball": async () => {
    const copy = checkout()
    await npm(copy, "ci")
    return copy.path((await npm(copy, "pack", "--silent")).split("\n").at(-1)!)
  },
  "a git URL": async () => `git+file://${checkout().dir}`,
}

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
