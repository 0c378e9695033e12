/** What a Markdown agent's front matter withholds from it. Whatever cannot be enforced is an error. */
import * as Predicate from "effect/Predicate"
import { error, type Finding, type KeyPath, warning } from "../core/finding.ts"
import { suggestOrList } from "../core/suggest.ts"
import type { Mention } from "./feature.ts"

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

export const isSet = (value: unknown): boolean =>
  /^(true|yes|on)$/i.test(JSON.stringify(value)?.replaceAll('"', "") ?? "")

const modes = ["default", "plan", "acceptEdits", "auto", "dontAsk", "bypassPermissions"]

/** Whether it leaves the agent only the tools that read. */
export const isPlanMode = ([at, value]: Keyed, findings: Array<Finding>): boolean => {
  const written = JSON.stringify(value).replaceAll('"', "")
  const mode = modes.find((each) => each.toLowerCase() === written.toLowerCase())
  if (mode === undefined)
    findings.push(unenforceable(at, `the mode "${written}"`, suggestOrList(written, modes)))
  else if (mode !== "default" && mode !== "plan")
    findings.push(
      warning("odd-value", at, `"${mode}" is ignored`, "the config's workspace says what runs unasked"),
    )
  return mode === "plan"
}

/** opencode's rules. One that is more than "allow" or "deny" bars a part of its tool. */
export const barredBy = ([at, rules]: Keyed, findings: Array<Finding>): Array<Mention> => {
  if (!Predicate.isObject(rules)) {
    if (rules !== "allow")
      findings.push(unenforceable(at, `"${at[0]}"`, 'list what it may use under "tools"'))
    return []
  }
  return Object.entries(rules).flatMap(([name, rule]) =>
    rule === "allow" ? [] : { name: rule === "deny" ? name : `${name}(…)`, at: [...at, name] },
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
