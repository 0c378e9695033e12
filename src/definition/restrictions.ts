/** What a Markdown agent's front matter withholds from it. Whatever cannot be enforced is an error. */
import * as Predicate from "effect/Predicate"
import { error, type Finding, type KeyPath, warning } from "../core/finding.ts"
import { suggestOrList } from "../core/suggest.ts"
import type { Markdown, Mention } from "./feature.ts"
import { plainKey } from "./front-matter.ts"
import type { YamlRegion } from "./yaml.ts"

/** A key of the front matter, and its value. */
export type Keyed = readonly [at: KeyPath, value: unknown]

/** Text with commas, which may also stand within a pattern's brackets; or a list. */
export const namesIn = ([at, value]: Keyed, findings: Array<Finding>): Array<Mention> => {
  if (Array.isArray(value)) return value.flatMap((item, i) => namesIn([[...at, i], item], findings))
  if (Predicate.isString(value))
    return (value.match(/(?:[^,\n(]|\([^)]*\)?)+/g) ?? [])
      .map((name) => ({
        name: name
          .trim()
          .replace(/^["'[]+|["'\]]+$/g, "")
          .normalize(),
        at,
      }))
      .filter(({ name }) => name)
  if (Predicate.isNotNullish(value))
    findings.push(error("invalid-value", at, `"${at[0]}" takes names: a list, or text with commas`))
  return []
}

/** `Bash(git:*)` is a part of a tool, and `Bash(*)` all of it. */
export const splitPattern = (
  name: string,
): { readonly tool: string; readonly pattern: string | undefined } => {
  const [, tool = name, pattern] = /^([^(]+?)\s*\((.*?)\)?$/s.exec(name) ?? []
  return { tool, pattern: pattern?.trim() === "*" ? undefined : pattern }
}

/** Claude Code's tool for running subagents, whose pattern lists them. */
export const delegates = (tool: string): boolean => /^(agent|task)$/i.test(tool)

export const unenforceable = (at: KeyPath, what: string, fix: string): Finding =>
  error("unenforceable", at, `${what} cannot be enforced here`, fix)

const bare = (value: unknown): string => JSON.stringify(value)?.replaceAll('"', "") ?? ""

export const isSet = (value: unknown): boolean => /^(true|yes|on)$/i.test(bare(value))

/** Of an agent or an MCP server, in each tool's word for it. */
export const isSwitchedOff = (entry: unknown): boolean =>
  Predicate.isObject(entry) &&
  Object.entries(entry).some(
    ([key, value]) =>
      value !== null && (/^enabled$/i.test(key) ? !isSet(value) : /^disabled?$/i.test(key) && isSet(value)),
  )

const modes = ["default", "plan", "acceptEdits", "auto", "dontAsk", "bypassPermissions"]

/** Whether it leaves the agent only the tools that read. */
export const isPlanMode = ([at, value]: Keyed, findings: Array<Finding>): boolean => {
  const written = bare(value)
  const mode = modes.find((each) => each.toLowerCase() === written.toLowerCase())
  if (mode === undefined)
    findings.push(unenforceable(at, `the mode "${written}"`, suggestOrList(written, modes)))
  else if (mode !== "default" && mode !== "plan")
    findings.push(
      warning("odd-value", at, `"${mode}" is ignored`, "the config's workspace says what runs unasked"),
    )
  return mode === "plan"
}

/** Stands for the patterns of a rule that has several. */
export const somePattern = "…"

const verdicts = ["allow", "ask", "deny"]

/** opencode's rules. A map in place of a verdict bars a part of its tool. */
export const rulesIn = (
  [at, rules]: Keyed,
  findings: Array<Finding>,
): Pick<Markdown, "barred" | "asking"> => {
  const barred: Array<Mention> = []
  const asking: Array<Mention> = []
  for (const [name, rule] of Object.entries(Predicate.isObject(rules) ? rules : { "*": rules })) {
    const mention = { name, at: Predicate.isObject(rules) ? [...at, name] : at }
    const verdict = bare(rule).toLowerCase()
    if (Predicate.isObject(rule)) barred.push({ ...mention, name: `${name}(${somePattern})` })
    else if (verdict === "deny") barred.push(mention)
    else if (verdict === "ask") asking.push(mention)
    else if (verdict !== "allow")
      findings.push(unenforceable(mention.at, `the rule "${bare(rule)}"`, suggestOrList(verdict, verdicts)))
  }
  return { barred, asking }
}

/** The ordinary words count only in lower case, since a description's line may begin with one. */
const isRestriction = (key: string): boolean =>
  /^(tools|permissions?|hooks|isolation|disabled?|enabled)$/.test(key) ||
  /^((dis)?allowedtools|permissionmode|max(turns|steps)|disablemodelinvocation|readonly)$/.test(plainKey(key))

/** A key that is indented, or has "=" for its colon, is read as more of the text above it. */
export const checkSwallowed = ({ yaml, start }: YamlRegion, data: object): Array<Finding> => {
  const texts = Object.entries(data).flatMap(([key, value]) =>
    key !== "prompt" && Predicate.isString(value) ? value : [],
  )
  return [...yaml.matchAll(/^([ \t]*)([\w-]+)[ \t]*([:=]).*/gm)].flatMap(
    ({ 0: line, 1: indent, 2: key = "", 3: sign, index }) =>
      (indent || sign === "=") && isRestriction(key) && texts.some((text) => text.includes(line.trim()))
        ? error(
            "agent-front-matter",
            start + index,
            `"${key}" is read as a part of the text above it`,
            `write "${key}: …" at the start of its line`,
          )
        : [],
  )
}

/** A hook that runs before a tool is there to refuse some of its calls. */
export const checkHooks = ([at, hooks]: Keyed): Finding =>
  /pre_?tool|permission|prompt_?submit/i.test(
    Predicate.isObject(hooks) ? Object.keys(hooks).join() : JSON.stringify(hooks),
  )
    ? unenforceable(
        at,
        "a hook that guards the agent",
        'remove it, and write "?" after the tools that must ask',
      )
    : warning("unknown-key", at, "hooks are not run", "steps under workflow.after take the reply")
