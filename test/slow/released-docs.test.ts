/** A program that follows the docs of the release keeps working. They are read from git, where it has them. */
import { spawnSync } from "node:child_process"
import { it } from "vitest"
import { expectExamplesToRun, filesIn } from "../support/examples.ts"
import { repository } from "../support/project.ts"

const release = "2266309"
const git = (...args: Array<string>) => spawnSync("git", args, { cwd: repository, encoding: "utf8" }).stdout
const pages = git("ls-tree", "-r", "--name-only", release, "README.md", "docs")
  .split("\n")
  .filter(Boolean)
  .map((page) => ({ page, text: git("show", `${release}:${page}`) }))
  .filter(({ text }) => filesIn(text).length > 0)

if (pages.length === 0) it.skip("this clone lacks the release")
it.each(pages)("the examples of the released $page compile and run", ({ text }) => expectExamplesToRun(text))
