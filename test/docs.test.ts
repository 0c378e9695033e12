/** Each page is a project: its named code blocks are the files, and its console blocks are run. */
import { existsSync, globSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { describe, expect, it } from "vitest"
import { codes } from "../src/core/finding.ts"
import { defaultLimits } from "../src/core/limits.ts"
import { modelServer } from "./support/model-server.ts"
import { bin, project, repository } from "./support/project.ts"

const pages = globSync(["*.md", "docs/*.md"], { cwd: repository }).sort()
const read = (page: string) => readFileSync(join(repository, page), "utf8")

const blocksOf = (page: string) =>
  Array.from(read(page).matchAll(/(?:`([^`\s]+)`:\n\n)?^```(\w+)\n([^]*?)^```$/gm), (match) => ({
    path: match[1],
    language: match[2]!,
    code: match[3]!,
  }))

const sample = (schema: any): unknown =>
  schema.enum?.[0] ??
  (schema.properties
    ? Object.fromEntries(Object.entries(schema.properties).map(([key, inner]) => [key, sample(inner)]))
    : { string: "text", boolean: true, array: [] }[schema.type as string])

const answer = ({ response_format }: any) =>
  response_format ? JSON.stringify(sample(response_format.json_schema.schema)) : "A reply."

const anchorsOf = (page: string) =>
  Array.from(read(page).matchAll(/^#+ (.+)/gm), ([, title]) =>
    title!
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  )

describe.each(pages)("%s", (page) => {
  const blocks = blocksOf(page)
  const files = blocks.filter(({ path, language }) => path && language !== "console" && language !== "sh")

  it("names the file of each example, and links only to what exists", () => {
    const unnamed = blocks.filter(({ path, language }) => !path && /^(ts|js|python|yaml)$/.test(language))
    expect(unnamed).toEqual([])
    const links = Array.from(read(page).matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]+))?\)/g))
    const broken = links.filter(([, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page
      return !existsSync(join(repository, target)) || (anchor && !anchorsOf(target).includes(anchor))
    })
    expect(broken.map(([link]) => link)).toEqual([])
  })

  if (files.length === 0) return

  it("has examples that check, compile and run", async () => {
    const server = await modelServer(answer)
    const p = project({ "package.json": '{ "type": "module" }', ...server.config() }).link()
    for (const { path, code } of files)
      p.write({ [path!]: path === "featuresmith.yml" ? code.replace(/http[^"]+\/v1/g, server.url) : code })

    expect((await p.cli(["codegen"])).stderr).toMatch(/0 errors/)
    const ownTsconfig = p.has("tsconfig.json")
    const tsc = join(repository, "node_modules/typescript/bin/tsc")
    expect(ownTsconfig ? (await p.node([tsc])).stdout : await p.typeErrors()).toBe("")

    const sessions = blocks.filter(({ language }) => language === "console")
    for (const entry of sessions.flatMap(({ code }) => code.split(/^\$ /m).slice(1))) {
      const [command = "", ...printed] = entry.trimEnd().split("\n")
      const script = command.replace("npx featuresmith", '"$0" "$1"').replace(/^node/, '"$0"')
      const ended = await p.spawn("sh", ["-c", script, process.execPath, bin], { stdin: "" }).ended
      expect(ended, command).toMatchObject({ status: 0 })
      if (printed.length > 0) expect(ended.stdout.trimEnd(), command).toBe(printed.join("\n"))
    }
  })
})

it("the docs list every diagnostic code and every limit", () => {
  const absent = (names: ReadonlyArray<string>, page: string) =>
    names.filter((name) => !read(page).includes(`\`${name}\``))
  expect(absent(codes, "docs/errors.md")).toEqual([])
  expect(absent(Object.keys(defaultLimits), "docs/limits.md")).toEqual([])
})
