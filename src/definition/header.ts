/** The `# tool` header of a script: YAML in a block comment or a docstring. */
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { error, type Finding, warning } from "../core/finding.ts"
import type { Limits } from "../core/limits.ts"
import { decoder, Strings } from "../schema/decode.ts"
import type { Declaration, Python } from "./feature.ts"
import { declarationFields, readDeclaration, toolFields } from "./tool.ts"
import { parseYaml, type YamlRegion } from "./yaml.ts"

export type Language = "javascript" | "python"

const openings: Record<Language, RegExp> = {
  javascript: /^[ \t]*\/\*[\s*]*#[ \t]*tool[ \t]*$/im,
  python: /^[ \t]*r?("""|''')\s*#[ \t]*tool[ \t]*$/im,
}

export const findHeader = (
  text: string,
  language: Language,
): (YamlRegion & { closed: boolean }) | undefined => {
  const opening = openings[language].exec(text)
  if (opening === null) return undefined
  const start = opening.index + opening[0].length
  const end = text.indexOf(opening[1] ?? "*/", start)
  const yaml = text.slice(start, Math.max(start, end)).replace(/\n[ \t*]*$/, "\n")
  // A JSDoc margin becomes spaces, which keeps the columns.
  const margined = /^[ \t]*\*[ \t]*#/m.test(opening[0])
  return { yaml: margined ? yaml.replace(/^([ \t]*)\*/gm, "$1 ") : yaml, start, closed: end >= 0 }
}

const decode = decoder(
  Schema.Struct({ ...toolFields, output: declarationFields.output, preload: Schema.optionalKey(Strings) }),
  {
    lenient: ["description"],
  },
)

export const readHeader = (
  text: string,
  language: Language,
  limits: Limits,
  findings: Array<Finding>,
): Declaration & Pick<Python, "preload"> => {
  const header = findHeader(text, language)
  if (header === undefined) {
    const stray = /^[ \t]*(\/\/[ \t]*)?#[ \t]*tool[ \t]*$/im.exec(text)
    const opener = language === "python" ? '"""' : "/*"
    const fix = `make it the first line inside ${opener}`
    if (stray) findings.push(warning("bad-header", stray.index, '"# tool" is not read as a header here', fix))
    return {}
  }
  if (!header.closed) findings.push(error("bad-header", header.start, "the tool header is never closed"))
  const parsed = parseYaml(header, limits)
  if (Result.isFailure(parsed)) findings.push(parsed.failure)
  const tool = Result.isSuccess(parsed) ? decode(parsed.success, findings) : undefined
  return tool
    ? { ...readDeclaration({ tool, output: tool.output }, findings, []), preload: tool.preload }
    : {}
}
