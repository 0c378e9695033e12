import { existsSync, globSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { describe, expect, it } from "vitest"
import { codes } from "../src/core/finding.ts"
import { defaultLimits } from "../src/core/limits.ts"
import { blocksOf, expectExamplesToRun, filesIn } from "./support/examples.ts"
import { project, repository } from "./support/project.ts"

const pages = globSync(["*.md", "docs/*.md"], { cwd: repository }).sort()
const read = (page: string) => readFileSync(join(repository, page), "utf8")

const anchorsOf = (page: string) =>
  Array.from(read(page).matchAll(/^#+ (.+)/gm), ([, title]) =>
    title!
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  )

describe.each(pages)("%s", (page) => {
  it("names the file of each example, and links only to what exists", () => {
    const unnamed = blocksOf(read(page)).filter(
      ({ path, language }) => !path && /^(ts|js|python|yaml)$/.test(language),
    )
    expect(unnamed).toEqual([])
    const links = Array.from(read(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]+))?\)/g))
    const broken = links.filter(([, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page
      return !existsSync(join(repository, target)) || (anchor && !anchorsOf(target).includes(anchor))
    })
    expect(broken.map(([link]) => link)).toEqual([])
  })

  if (filesIn(read(page)).length > 0)
    it("has examples that check, compile and run", () => expectExamplesToRun(read(page)))
})

it("the README shows the very diagnostic that its workflow gets", async () => {
  const blocks = blocksOf(read("README.md"))
  const shown = blocks.find(({ code }) => code.startsWith("error["))!.code
  const p = project({
    ...Object.fromEntries(filesIn(read("README.md")).map(({ path, code }) => [path, code])),
    "workflows/route.yml": `steps:\n  - { id: ticket, agent: triage }\n${/^3 \| (.*)/m.exec(shown)![1]}`,
  }).link()
  const { status, stdout, stderr } = await p.cli(["codegen"])
  expect([status, stdout + stderr]).toEqual([1, expect.stringContaining(shown)])
})

it("the docs list every diagnostic code and every limit", () => {
  const absent = (names: ReadonlyArray<string>, page: string) =>
    names.filter((name) => !read(page).includes(`\`${name}\``))
  expect(absent(codes, "docs/errors.md")).toEqual([])
  expect(absent(Object.keys(defaultLimits), "docs/limits.md")).toEqual([])
})
