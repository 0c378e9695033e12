/** Squad's loading functions, on discovery's own scanner and parser. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { resolve } from "node:path"
import { type Diagnostic, type Finding, isError, summarize } from "../../core/finding.ts"
import { defaultLimits } from "../../core/limits.ts"
import { cleanText } from "../../core/source.ts"
import { asText } from "../../core/text.ts"
import { readFrontMatter } from "../../definition/front-matter.ts"
import { diagnose } from "../../definition/parse.ts"
import { readSkill } from "../../definition/skill.ts"
import { scan } from "../../discovery/scan.ts"
import { readText } from "../../platform/files.ts"
import { describeSkill, type SkillDefinition } from "../../skills/skill.ts"

export interface LoadOptions {
  /** Hears of every problem. Without it, the reason why a file does not load becomes a process warning. */
  readonly onDiagnostic?: (diagnostic: Diagnostic) => void
}

const report = (
  path: string,
  text: string,
  findings: ReadonlyArray<Finding>,
  { onDiagnostic }: LoadOptions,
): undefined => {
  const wanted = onDiagnostic ? findings : findings.filter(isError)
  for (const diagnostic of wanted.length > 0 ? diagnose(path, text, wanted, "markdown") : []) {
    if (onDiagnostic) onDiagnostic(diagnostic)
    else process.emitWarning(summarize(diagnostic), "SkillWarning")
  }
}

const parse = (id: string, path: string, text: string, options: LoadOptions): SkillDefinition | undefined => {
  const findings: Array<Finding> = []
  const file = readSkill(id, text, defaultLimits, findings)
  report(
    path,
    text,
    file?.body === "" ? findings.map((finding) => ({ ...finding, severity: "error" })) : findings,
    options,
  )
  return file?.body ? { ...describeSkill(id, file.skill), content: file.body } : undefined
}

/** `undefined` for a skill with no body, or with front matter that cannot be read. */
export const parseSkillFile = (
  id: string,
  raw: string,
  options: LoadOptions = {},
): SkillDefinition | undefined => parse(id, `${id}/SKILL.md`, cleanText(raw), options)

/** Values are text or lists of text. What is under `metadata` also appears at the top, as Squad reads it. */
export const parseFrontmatter = (
  raw: string,
): { meta: Record<string, string | Array<string>>; body: string } => {
  const { data = {}, body = cleanText(raw) } = readFrontMatter(cleanText(raw), defaultLimits, []) ?? {}
  const entries = Object.entries({ ...(Predicate.isObject(data.metadata) && data.metadata), ...data })
  const meta = entries.map(
    ([key, value]) => [key, Array.isArray(value) ? value.map(asText) : asText(value ?? "")] as const,
  )
  return { meta: Object.fromEntries(meta), body: body.trim() }
}

/** The skills in a folder and in its groups. A folder that does not exist has none. */
export const loadSkillsFromDirectory = (
  directory: string,
  options: LoadOptions = {},
): Array<SkillDefinition> => {
  const { files, notes } = scan(
    [{ path: resolve(directory), origin: "project", skillsOnly: true }],
    defaultLimits,
  )
  for (const { path, finding } of notes) report(path, "", [finding], options)
  return files.flatMap(({ name, path, size }) => {
    const text = readText(path, defaultLimits, size)
    return (
      (Result.isSuccess(text)
        ? parse(name, path, text.success, options)
        : report(path, "", [text.failure], options)) ?? []
    )
  })
}
