/** Each page of the docs is a project: its named code blocks are the files, and its console blocks are run. */
import { expect } from "vitest"
import { modelServer } from "./model-server.ts"
import { bin, project } from "./project.ts"

export const blocksOf = (text: string) =>
  Array.from(text.matchAll(/(?:`([^`\s]+)`:\n\n)?^```(\w+)\n([^]*?)^```$/gm), (match) => ({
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

export const filesIn = (text: string) =>
  blocksOf(text).filter(({ path, language }) => path && language !== "console" && language !== "sh")

export const expectExamplesToRun = async (text: string) => {
  const server = await modelServer(answer)
  const p = project({ "package.json": '{ "type": "module" }', ...server.config() }).link()
  for (const { path, code } of filesIn(text))
    p.write({ [path!]: path === "featuresmith.yml" ? code.replace(/http[^"]+\/v1/g, server.url) : code })

  expect((await p.cli(["codegen", ...(text.includes("--embed\n") ? ["--embed"] : [])])).stderr).toMatch(
    /0 errors/,
  )
  expect(await (p.has("tsconfig.json") ? p.compile() : p.typeErrors())).toBe("")

  const sessions = blocksOf(text).filter(({ language }) => language === "console")
  for (const entry of sessions.flatMap(({ code }) => code.split(/^\$ /m).slice(1))) {
    const [command = "", ...printed] = entry.trimEnd().split("\n")
    const script = command.replace("npx featuresmith", '"$0" "$1"').replace(/^node/, '"$0"')
    const ended = await p.spawn("sh", ["-c", script, process.execPath, bin], { stdin: "" }).ended
    expect(ended, command).toMatchObject({ status: 0 })
    if (printed.length > 0) expect(ended.stdout.trimEnd(), command).toBe(printed.join("\n"))
  }
}
