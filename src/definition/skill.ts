/** `SKILL.md` files of Squad, Agent Smith and the Agent Skills standard. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { error, type Finding, warning } from "../core/finding.ts"
import type { Limits } from "../core/limits.ts"
import { decoder, Scalar } from "../schema/decode.ts"
import { confidences, type Skill } from "./feature.ts"
import { type FrontMatter, plainKey, readFrontMatter } from "./front-matter.ts"

/** Text may come as a list, and a list as text with commas or as a map of lists. */
const Text = Schema.Union([Scalar, Schema.Array(Scalar)])
const List = Schema.optionalKey(Schema.Json)

/** These may also stand under `metadata`, where the Agent Skills standard allows them. */
const extraFields = {
  domain: Schema.optionalKey(Text),
  confidence: Schema.optionalKey(Scalar),
  triggers: List,
  roles: List,
  agentRoles: List,
  tags: List,
  keywords: List,
  examples: List,
}
const fields = { name: Schema.optionalKey(Text), description: Schema.optionalKey(Text), ...extraFields }
const decode = decoder(Schema.Struct(fields), { lenient: Object.keys(fields) })

const oneText = (value: typeof Text.Type = []): string | undefined =>
  [value]
    .flat()
    .map((item) => String(item).trim())
    .join(", ") || undefined

const listOf = (value: Schema.Json = null, separator = ",", inList = false): Array<string> => {
  if (Predicate.isObjectKeyword(value))
    return Object.values(value).flatMap((item: Schema.Json) => listOf(item, separator, Array.isArray(value)))
  const text = String(value ?? "")
  return (inList ? [text] : text.split(separator)).map((item) => item.trim()).filter(Boolean)
}

/** A restriction holds unless it is plainly switched off. */
const isOn = (value: unknown): boolean => !/^"?(false|no|off|0|)"?$/i.test(JSON.stringify(value))

/** Squad's own writer puts the confidence in the body. */
export const confidenceInBody: RegExp = /^(\*\*Confidence:\*\*[ \t]*)(\w+)/im

/** The headings and the opening, which say what a skill is about; the rest is mostly examples. */
export const outlineOf = (body: string): string => {
  const prose = body
    .split(/^```.*$/m)
    .filter((_, i) => i % 2 === 0)
    .join("")
  return [prose.slice(0, 500), ...(prose.slice(500).match(/^#{1,3} .*/gm) ?? [])].join("\n").slice(0, 1200)
}

/** Under any spelling of the key, its own first. */
const valuesOf = (holder: unknown, key: string): Array<unknown> =>
  Predicate.isObject(holder)
    ? [key, ...Object.keys(holder).filter((each) => plainKey(each) === plainKey(key))]
        .map((each) => holder[each])
        .filter(Predicate.isNotNullish)
    : []

export interface SkillFile extends FrontMatter {
  readonly skill: Skill
}

export const readSkill = (
  id: string,
  text: string,
  limits: Limits,
  findings: Array<Finding>,
): SkillFile | undefined => {
  const front = readFrontMatter(text, limits, findings)
  if (front === undefined) return undefined
  const { data } = front
  const body = front.body.trim()
  // Skills carry many keys that are for other tools.
  const [nested] = valuesOf(data, "metadata")
  const written = (key: string): Array<unknown> => [data, nested].flatMap((holder) => valuesOf(holder, key))
  const given = Record.map(fields, (_, key) => (key in extraFields ? written(key) : valuesOf(data, key))[0])
  const file = decode(Record.filter(given, Predicate.isNotNullish), findings) ?? {}
  const description = oneText(file.description)
  if (body === "") {
    findings.push((description ? warning : error)("skill-front-matter", 0, "the skill has no instructions"))
    if (description === undefined) return undefined
  }
  const stated = oneText(file.confidence) ?? confidenceInBody.exec(body)?.[2]
  const confidence = confidences.find((level) => level === stated?.toLowerCase())
  if (stated !== undefined && confidence === undefined) {
    findings.push(
      warning(
        "odd-value",
        ["confidence"],
        `confidence "${stated}" is read as low`,
        "write low, medium or high",
      ),
    )
  }
  if (description !== undefined && description.length > 1024) {
    findings.push(warning("odd-value", ["description"], "the description is longer than 1024 characters"))
  }
  const examples = listOf(file.examples, "\n")
  const skill: Skill = {
    form: "skill",
    title: oneText(file.name) ?? id,
    description,
    domain: oneText(file.domain) ?? "general",
    triggers: listOf(file.triggers),
    roles: listOf(file.roles ?? file.agentRoles),
    tags: [...listOf(file.tags), ...listOf(file.keywords)],
    confidence: confidence ?? "low",
    ...(examples.length > 0 && { examples }),
    ...(written("disable-model-invocation").some(isOn) && { disableModelInvocation: true }),
    outline: outlineOf(body),
  }
  return { skill, data, body }
}

const standardKeys = ["name", "description", "license", "compatibility", "metadata", "allowed-tools"]

export const isStandardName = (name: string): boolean =>
  name.length <= 64 && name === name.toLowerCase() && /^[\p{L}\p{N}]+(-[\p{L}\p{N}]+)*$/u.test(name)

/** Where front matter departs from the Agent Skills standard. */
export const checkStandard = (id: string, data: FrontMatter["data"]): Array<Finding> => {
  const within = (value: unknown, most: number): boolean =>
    Predicate.isString(value) && value.trim() !== "" && value.length <= most
  const name = Predicate.isString(data.name) ? data.name.normalize("NFKC") : ""
  const { description, compatibility = "-", license = "", metadata = {}, "allowed-tools": tools = "" } = data
  const rules: Array<readonly [key: string, holds: boolean, demand: string]> = [
    ["name", isStandardName(name), "be 1 to 64 lower-case letters, digits and single hyphens"],
    ["name", name === "" || name === id.normalize("NFKC"), `equal the folder's name, "${id}"`],
    ["description", within(description, 1024), "be 1 to 1024 characters of text"],
    ["compatibility", within(compatibility, 500), "be 1 to 500 characters of text"],
    ["license", Predicate.isString(license), "be text"],
    ["allowed-tools", Predicate.isString(tools), "be space-separated text"],
    [
      "metadata",
      Predicate.isObject(metadata) && Object.values(metadata).every(Predicate.isString),
      "map text to text",
    ],
    ...Object.keys(data).map((key) => [key, standardKeys.includes(key), 'move under "metadata"'] as const),
  ]
  return rules
    .filter(([, holds]) => !holds)
    .map(([key, , demand]) => error("skill-standard", [key], `"${key}" must ${demand}`))
}
