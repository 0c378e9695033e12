/** YAML text to a value, within the limits on aliases and nesting. */
import * as Yaml from "effect/encoding/Yaml"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { error, type Finding, type KeyPath } from "../core/finding.ts"
import { type Limits, raiseLimit } from "../core/limits.ts"
import { misreadCase, syntaxFault } from "./locate.ts"

/** Aliases share their values, so a small file can stand for a huge one; this stops counting at the limit. */
const exceededLimit = (root: unknown, limits: Limits): Finding | undefined => {
  let nodes = 0
  const visit = (value: unknown, depth: number): "yamlNodes" | "yamlDepth" | undefined => {
    if (++nodes > limits.yamlNodes) return "yamlNodes"
    if (!Predicate.isObjectKeyword(value)) return undefined
    if (depth > limits.yamlDepth) return "yamlDepth"
    for (const child of Object.values(value)) {
      const limit = visit(child, depth + 1)
      if (limit) return limit
    }
    return undefined
  }
  const limit = visit(root, 1)
  const what = limit === "yamlDepth" ? "levels of nesting" : "values, with aliases expanded"
  return limit && error("yaml-limit", 0, `the YAML has more than ${limits[limit]} ${what}`, raiseLimit(limit))
}

/** Long ids, whose last digits the parser has lost. A number such as 6e23 has none to lose. */
export const roundedIn = (value: unknown, at: KeyPath, fix: string): Array<Finding> => {
  if (Predicate.isObjectKeyword(value))
    return Object.entries(value).flatMap(([key, member]) =>
      roundedIn(member, [...at, Array.isArray(value) ? Number(key) : key], fix),
    )
  return Predicate.isNumber(value) &&
    Math.abs(value) > Number.MAX_SAFE_INTEGER &&
    /\d{13}/.test(value.toExponential())
    ? [error("invalid-value", at, "YAML rounds a number of this size", fix)]
    : []
}

/** Causes that a parser's message does not name, and that an editor does not show. */
const fixFor = (line: string): string => {
  if (/^ *\t/.test(line)) return "indent with spaces"
  if (line.includes("\u00a0")) return "this line has a no-break space; type an ordinary one"
  if (line.startsWith("```")) return "remove the Markdown fence"
  return 'check the indentation, and quote text that holds ": "'
}

/** YAML inside a larger file. `start` is its offset there. */
export interface YamlRegion {
  readonly yaml: string
  readonly start: number
}

export const parseYaml = ({ yaml, start }: YamlRegion, limits: Limits): Result.Result<unknown, Finding> => {
  const parsed = Yaml.parse(yaml)
  if (Result.isFailure(parsed)) {
    const reason = parsed.failure.message
    if (reason.includes("nesting depth"))
      return Result.fail(error("yaml-limit", start, reason.replace(/ at .*/, "")))
    const { offset, message } = syntaxFault(yaml, reason)
    const [line = ""] = yaml.slice(yaml.lastIndexOf("\n", offset) + 1).split("\n", 1)
    const fix = /tab/i.test(message) ? "indent with spaces" : fixFor(line)
    return Result.fail(error("yaml-syntax", start + offset, message, fix))
  }
  const misread =
    /\bswitch *:/.test(yaml) && /[\s{,][-+]?[\d.][\w.+-]{0,40} *:/.test(yaml) && misreadCase(yaml)
  const fault = misread
    ? error(
        "invalid-value",
        start + misread.offset,
        `YAML reads the case ${misread.written} as another number`,
        `write "${misread.written}"`,
      )
    : exceededLimit(parsed.success, limits)
  return fault ? Result.fail(fault) : Result.succeed(parsed.success ?? {})
}
