/** The front matter of a skill or a Markdown agent: real YAML, never evaluated, and forgiving of the commonest slip. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { type Code, error, type Finding, warning } from "../core/finding.ts"
import type { Limits } from "../core/limits.ts"
import { grayMatter } from "../platform/libraries.ts"
import { parseYaml, type YamlRegion } from "./yaml.ts"

const opening = /^\s*---[ \t]*(?=\n)/

export const hasFrontMatter = (text: string): boolean => opening.test(text)

/** Each tool spells its keys its own way, so they are compared without case, hyphens or underscores. */
export const plainKey = (key: string): string => key.toLowerCase().replace(/[-_]/g, "")

// gray-matter only splits here. Text that reaches it opens with a bare `---`, so no other engine is chosen.
const splitOnly = { engines: { yaml: (): object => ({}) } }

/** `text` has LF line ends and no BOM. */
export const splitFrontMatter = (
  text: string,
): YamlRegion & { readonly body: string; readonly closed: boolean } => {
  const start = opening.exec(text)?.[0].length
  if (start === undefined) return { yaml: "", start: 0, body: text, closed: true }
  const { matter, content } = grayMatter()(`---${text.slice(start)}`, splitOnly)
  return { yaml: matter, start, body: content, closed: start + matter.length < text.length }
}

const listKeys = "(?:triggers|roles|agentRoles|tags|keywords)"
const inlineList = new RegExp(String.raw`^([ \t]*${listKeys}:[ \t]*)\[(.*)\][ \t]*$`, "gm")
const blockList = new RegExp(String.raw`^[ \t]*${listKeys}:[ \t]*(?:\n[ \t]*- .*)+`, "gm")
const asItem = (item: string): string => (/^(["']).*\1$/.test(item) ? item : JSON.stringify(item))

/** Squad reads a list's items as plain text, so `*.test.ts`, `@types` and `!important` are words in it. */
const quoteListItems = (yaml: string): string =>
  yaml
    .replace(inlineList, (_, key: string, items: string) => {
      const words = items.match(/\s*(?:"[^"]*"|'[^']*')\s*(?=,|$)|[^,]+/g) ?? []
      return `${key}[${words.map((word) => asItem(word.trim())).join()}]`
    })
    .replace(blockList, (list) => list.replace(/(?<=^[ \t]*- +)[*&!@%`#].*/gm, (item) => asItem(item.trim())))

/** Quotes each top-level value that is not YAML as it stands, such as `Use when: asked` or `[x] text`. */
const quoteLooseValues = (yaml: string, limits: Limits): string =>
  yaml.replace(/^([\w-]+):[ \t]+([^|>\s].*(?:\n[ \t]+\S.*)*)/gm, (entry, key: string, value: string) =>
    Result.isSuccess(parseYaml({ yaml: entry, start: 0 }, limits))
      ? entry
      : `${key}: ${JSON.stringify(
          value
            .split("\n")
            .map((line) => line.trim())
            .join(" "),
        )}`,
  )

/** A description that runs on at the margin, through blank lines and examples, ends at the next key that is known. */
const quoteLongDescription = (yaml: string, isKey: (key: string) => boolean): string =>
  yaml.replace(/^description:[ \t]+([^|>\s].*)/ms, (_, rest: string) => {
    const end = rest.matchAll(/^([\w-]+):/gm).find(({ 1: key = "", index }) => index > 0 && isKey(key))?.index
    return `description: ${JSON.stringify(rest.slice(0, end).trim())}\n${rest.slice(end ?? rest.length)}`
  })

export interface Dialect {
  readonly code: Code
  readonly isKey?: (key: string) => boolean
  /** Whether a file must not be used without that key. */
  readonly isVital: (key: string) => boolean
}

const skillDialect: Dialect = {
  code: "skill-front-matter",
  isVital: (key) => plainKey(key) === "disablemodelinvocation",
}

/** Where a block that is meant as front matter stands below something else, such as a comment. */
const misplacedAt = (text: string, isVital: Dialect["isVital"]): number | undefined => {
  const block = hasFrontMatter(text) ? null : /(?<=^|-->)[ \t]*---[ \t]*\n(.*?)^---[ \t]*$/ms.exec(text)
  const keys = block?.[1]?.match(/^[\w-]+(?=:)/gm) ?? []
  return keys.some(isVital) ? block?.index : undefined
}

export interface FrontMatter {
  readonly data: Readonly<Record<string, unknown>>
  readonly body: string
}

export const readFrontMatter = (
  text: string,
  limits: Limits,
  findings: Array<Finding>,
  { code, isKey, isVital }: Dialect = skillDialect,
): FrontMatter | undefined => {
  const refuse = (finding: Finding): undefined => void findings.push(finding)
  if (/^\s*---[ \t]*[a-z]+[ \t]*\n/i.test(text)) {
    return refuse(error(code, 0, "front matter must be YAML", 'open it with a bare "---"'))
  }
  const misplaced = misplacedAt(text, isVital)
  if (misplaced !== undefined)
    return refuse(error(code, misplaced, "front matter must open the file", "move what is above it below it"))
  const { body, closed, ...written } = splitFrontMatter(text)
  if (!closed) return refuse(error(code, 0, "the front matter is never closed", 'end it with "---"'))
  const region = { ...written, yaml: quoteListItems(written.yaml) }
  let parsed = parseYaml(region, limits)
  if (Result.isFailure(parsed)) {
    const fault = parsed.failure
    if (fault.code !== "yaml-syntax") return refuse(fault)
    const mended = (yaml: string) => parseYaml({ ...region, yaml: quoteLooseValues(yaml, limits) }, limits)
    parsed = mended(region.yaml)
    // Its examples' lines, such as `user: "…"`, must not pass for keys.
    if (isKey && (Result.isFailure(parsed) || /^<example>/m.test(region.yaml)))
      parsed = mended(quoteLongDescription(region.yaml, isKey))
    if (Result.isFailure(parsed)) return refuse(fault)
    findings.push(warning(code, fault.at, "this value is not valid YAML, so it is read as text", "quote it"))
  }
  if (Predicate.isObject(parsed.success)) return { data: parsed.success, body }
  return refuse(error(code, 0, 'the front matter must hold "key: value" lines'))
}
