import { join } from "node:path"
import { expect, it } from "vitest"
import { project, repository } from "./support/project.ts"
import { expectReviewToWork } from "./support/review.ts"

it("the review example gives the same report in YAML and in TypeScript", async () => {
  const p = project({ "package.json": '{ "type": "module" }' })
  await expectReviewToWork(p, p.cli)
})

it("the skills example walks through its six steps", async () => {
  const { stdout } = await project().node([join(repository, "examples/skills/main.ts")])
  expect(stdout).toMatch(/Strict types: 100%[^]*Typed errors: 50%[^]*mon: 🔴[^]*tue: 🟡[^]*fri: 🟢/)
})

it.each(["featuresmith.yml", "examples/review/featuresmith.yml"])(
  "the committed bindings of %s are current",
  async (config) => {
    expect(await project().cli(["codegen", "--check", "--config", join(repository, config)])).toMatchObject({
      status: 0,
    })
  },
)

it("the starting example draws its chart", async () => {
  const { stdout } = await project().spawn("sh", [
    "-c",
    'cd "$1" && "$0" examples/start/main.ts python',
    process.execPath,
    repository,
  ]).ended
  expect(stdout).toMatch(/^python +█+ \d+\n$/)
})
