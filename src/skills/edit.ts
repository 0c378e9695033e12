/** The text of a learned skill, and the one-line edit that promotes a skill. */
import * as Schema from "effect/Schema"
import type { Confidence } from "../definition/feature.ts"
import { confidenceInBody } from "../definition/skill.ts"
import { yamlLibrary } from "../platform/libraries.ts"

const Words = Schema.Array(
  Schema.String.check(Schema.isPattern(/^[^,]*$/, { message: "a trigger or a role cannot hold a comma" })),
)

export const NewSkill = Schema.Struct({
  /** "Error Handling" is saved as `error-handling`. */
  name: Schema.String,
  /** What it is for, and when to use it. */
  description: Schema.String.check(
    Schema.makeFilter((text) => text.trim() !== "" && text.length <= 1024, {
      message: "the description must be 1 to 1024 characters",
    }),
  ),
  /** The instructions, in Markdown. */
  content: Schema.String.check(Schema.isPattern(/\S/, { message: "the content is empty" })),
  domain: Schema.optional(Schema.String),
  triggers: Schema.optional(Words),
  roles: Schema.optional(Words),
})
export type NewSkill = typeof NewSkill.Type

/** Squad's keys go under `metadata`, where the Agent Skills standard allows them. */
export const skillText = (
  id: string,
  { description, content, domain, triggers = [], roles = [] }: NewSkill,
): string => {
  const metadata = {
    domain,
    triggers: triggers.join(", ") || undefined,
    roles: roles.join(", ") || undefined,
    confidence: "low",
  }
  const front = yamlLibrary().stringify(
    { name: id, description: description.replace(/\s+/g, " ").trim(), metadata },
    { lineWidth: 0 },
  )
  return `---\n${front}---\n\n${content.trim()}\n`
}

const frontMatter = /^(\s*---[ \t]*\r?\n)((?:.*\r?\n)*?)(?=---)/
const value = String.raw`[ \t]*:)[ \t]*[^#\r\n]*?(?=[ \t]+#|[ \t]*\r?$)`
const confidenceLines = [
  new RegExp(String.raw`(^confidence${value}`, "m"),
  new RegExp(String.raw`(^metadata:[ \t]*\r?\n(?:[ \t].*\r?\n)*?[ \t]+confidence${value}`, "m"),
]

/** Every other byte stays as it is: comments, quoting, line ends and BOM. */
export const withConfidence = (text: string, confidence: Confidence): string => {
  const newline = text.includes("\r\n") ? "\r\n" : "\n"
  const [head = "", opening, yaml = ""] = frontMatter.exec(text) ?? []
  const body = text.slice(head.length)
  const line = confidenceLines.find((pattern) => pattern.test(yaml))
  if (line) return opening + yaml.replace(line, `$1 ${confidence}`) + body
  if (confidenceInBody.test(body)) return head + body.replace(confidenceInBody, `$1${confidence}`)
  const added = `confidence: ${confidence}${newline}`
  return opening === undefined
    ? text.replace(/^\uFEFF?/, `$&---${newline}${added}---${newline}`)
    : head + added + body
}
