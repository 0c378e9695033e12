/** `$NAME`, `${NAME}` and `${NAME:-default}` in a setting, and the ways that other tools write them. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { error, type Finding, type KeyPath } from "../core/finding.ts"

/** Among other text, a bare name is in capitals. `$$` before a name or a digit is a dollar sign. */
const reference =
  /\$\$(?=[A-Z_{\d])|\$\{(\w+)(?::-([^}]*))?\}|\$([A-Z_][A-Z\d_]*)(?![a-z])|^\$([a-zA-Z_]\w*)$/g

export const namesEnvironment = (text: string): boolean => text.search(reference) >= 0

/** Fails with the name of a variable that is not set. A value is never read for further names. */
export const expandEnvironment = (
  text: string,
  read: (name: string) => string | undefined = (name) => process.env[name]?.trim() || undefined,
): Result.Result<string, string> => {
  if (!text.includes("$")) return Result.succeed(text)
  let unset: string | undefined
  const expanded = text.replace(
    reference,
    (whole, braced?: string, fallback?: string, bare?: string, sole?: string) => {
      if (whole === "$$") return "$"
      const name = braced ?? bare ?? sole ?? ""
      const value = fallback === undefined ? read(name) : read(name) || fallback
      if (value === undefined) unset ??= name
      return value ?? ""
    },
  )
  return unset === undefined ? Result.succeed(expanded) : Result.fail(unset)
}

/** It stays as it is written while a variable is not set, for the request to say so. */
export const fromEnvironment = (text: string | undefined): string | undefined =>
  text && (Result.getOrElse(expandEnvironment(text), () => text) || undefined)

const foreign =
  /\$?\{+\s*(?:env[:.]|secrets\.|process\.env\.)(\w+)|\$\{(\w+)(?:-|:?[?=])|^(?:env:|os\.environ\/|process\.env\.|\$env:)(\w+)$|^%(\w+)%$/i

/** Such a value would be sent as it is written. */
export const checkReferences = (value: unknown, at: KeyPath, findings: Array<Finding>): void => {
  if (Predicate.isObject(value))
    for (const [key, member] of Object.entries(value)) checkReferences(member, [...at, key], findings)
  const name = Predicate.isString(value) && foreign.exec(value)?.slice(1).find(Boolean)
  const isNested = Predicate.isString(value) && /(?<!\$)\$\{\w+(:-[^}]*(\$[{A-Z_]|$)|$)/.test(value)
  if (isNested)
    findings.push(
      error(
        "invalid-value",
        at,
        "a ${…} is not closed, or its default names another variable",
        "a default is plain text",
      ),
    )
  else if (name)
    findings.push(error("invalid-value", at, "the environment is not read in this form", `write $${name}`))
}
