/** `$NAME` in a setting, and the ways that other tools write it. */
import * as Predicate from "effect/Predicate"
import { error, type Finding, type KeyPath } from "../core/finding.ts"

/** The variable that the whole of `text` names. */
export const variableIn = (text: string | undefined): string | undefined =>
  /^\$\{?(\w+)\}?$/.exec(text ?? "")?.[1]

const foreign =
  /\$?\{+\s*(?:env[:.]|secrets\.|process\.env\.)(\w+)|\$\{(\w+):?[-?=]|^(?:env:|os\.environ\/|process\.env\.|\$env:)(\w+)$|^%(\w+)%$/i

/** Such a value would be sent as it is written. With `whole`, so would one that holds `$NAME` among other text. */
export const checkReferences = (
  value: unknown,
  at: KeyPath,
  findings: Array<Finding>,
  whole = false,
): void => {
  if (Predicate.isObject(value))
    for (const [key, member] of Object.entries(value)) checkReferences(member, [...at, key], findings, whole)
  if (!Predicate.isString(value) || variableIn(value) !== undefined) return
  const found =
    foreign.exec(value) ?? (whole ? /\$\{(\w+)\}|(?<![\w$])\$([A-Z][A-Z\d_]*)\b/.exec(value) : null)
  const name = found?.slice(1).find(Boolean)
  if (name)
    findings.push(
      error(
        "invalid-value",
        at,
        "the environment is not read in this form",
        `write $${name}${whole ? " as the whole value" : ""}`,
      ),
    )
}

/** It stays as it is written while the variable is not set. */
export const fromEnvironment = (text: string | undefined): string | undefined =>
  process.env[variableIn(text) ?? ""]?.trim() || text
