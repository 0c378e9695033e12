/** The door to this folder: a file's text in, a definition and its findings out. */
import * as Result from "effect/Result"
import type { Diagnostic, Finding } from "../core/finding.ts"
import type { FeatureId, Kind } from "../core/kinds.ts"
import type { Limits } from "../core/limits.ts"
import { type Format, formatOf } from "../core/source.ts"
import { readAgent } from "./agent.ts"
import { readCommand } from "./command.ts"
import type { Definition } from "./feature.ts"
import { splitFrontMatter } from "./front-matter.ts"
import { findHeader } from "./header.ts"
import { specifiersIn } from "./imports.ts"
import { readJavaScript } from "./javascript.ts"
import { locate } from "./locate.ts"
import { isMarkdownAgent, readMarkdownAgent } from "./markdown-agent.ts"
import type { Parsed } from "./parsed.ts"
import { readPython } from "./python.ts"
import { readSkill } from "./skill.ts"
import { restoreSpelling } from "./spelling.ts"
import { readWorkflow } from "./workflow.ts"
import { parseYaml, type YamlRegion } from "./yaml.ts"

const readYaml = (
  kind: Kind,
  text: string,
  limits: Limits,
  findings: Array<Finding>,
): Definition | undefined => {
  const parsed = parseYaml({ yaml: text, start: 0 }, limits)
  if (Result.isFailure(parsed)) return void findings.push(parsed.failure)
  restoreSpelling(parsed.success, text)
  const read = kind === "agent" ? readAgent : kind === "workflow" ? readWorkflow : readCommand
  return read(parsed.success, findings)
}

export const parseFeature = (
  file: FeatureId & { readonly path: string },
  text: string,
  limits: Limits,
): Parsed => {
  const findings: Array<Finding> = []
  const { kind, name, path } = file
  const format = formatOf(path)
  if (format === "markdown" && kind === "agent") {
    const agent = isMarkdownAgent(path, text) ? readMarkdownAgent(text, limits, findings) : "helper"
    return agent === "helper" ? { helper: true, findings } : { definition: agent, findings }
  }
  if (format === "markdown") return { definition: readSkill(name, text, limits, findings)?.skill, findings }
  if (format === "yaml") return { definition: readYaml(kind, text, limits, findings), findings }
  if (format === "python") return readPython(name, text, limits)
  const definition = readJavaScript(text, { kind, typescript: format === "typescript" }, limits, findings)
  if (definition === "helper") return { helper: true, findings }
  const imports = specifiersIn(text)
  return { definition, findings, ...(imports.length > 0 && { imports }) }
}

const yamlIn = (format: Format | undefined, text: string): YamlRegion => {
  if (format === "markdown") return splitFrontMatter(text)
  if (format === "yaml") return { yaml: text, start: 0 }
  return findHeader(text, format === "python" ? "python" : "javascript") ?? { yaml: "", start: 0 }
}

export const diagnose = (
  path: string,
  text: string,
  findings: ReadonlyArray<Finding>,
  format: Format | undefined = formatOf(path),
): Array<Diagnostic> => locate(path, text, yamlIn(format, text), findings)
