/** Keys that are written in a file, and so would end up in a bundle. */
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import { error, type Finding, type KeyPath } from "../core/finding.ts"
import { expandEnvironment } from "../definition/environment.ts"
import type { GrantedServer } from "../definition/feature.ts"
import type { Config } from "../discovery/config.ts"
import { isSensitive, looksSecret, withoutCredentials } from "../discovery/secrets.ts"

export const keyInFile = (at: Finding["at"]): Finding =>
  error(
    "embedded-key",
    at,
    "this would put a key in the bundle",
    "write $NAME, and set that variable where it runs",
  )

/** What is left of a setting with no variable set. */
const literalIn = (text: string): string => Result.merge(expandEnvironment(text, () => ""))

/** The forms of well-known keys, under whatever name. */
export const knownKey: RegExp =
  /\b(sk-(?=[\w-]*\d)[\w-]{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|xox[abp]-[\w-]{20,}|AIza[\w-]{35}|Bearer (?=[\w.-]*\d)[\w.-]{20,})/

const holdsKey = (name: string, text: string): boolean => {
  const literal = literalIn(text)
  const hasPathToken = /^https?:\/\/[^?#]*\/(?=[^/?#]*\d)[\w-]{24}/.test(literal)
  const isPath = /^[.~]?\//.test(literal)
  return (
    knownKey.test(literal) ||
    withoutCredentials(literal) !== literal ||
    hasPathToken ||
    (isSensitive(name) && !isPath && literal.split(/[\s=]/).some(looksSecret))
  )
}

const keysIn = (settings: object, at: KeyPath): Array<Finding> =>
  Object.entries(settings).flatMap(([name, value]) => {
    if (Predicate.isObject(value)) return keysIn(value, [...at, name])
    return Predicate.isString(value) && holdsKey(name, value) ? keyInFile([...at, name]) : []
  })

export const keysInConfig = ({ written }: Config): Array<Finding> =>
  Object.entries(Redacted.value(written).backends ?? {}).flatMap(([name, entry]) =>
    Predicate.isObject(entry) ? keysIn(entry, ["backends", name]) : [],
  )

export const keysInServer = ({ at, transport }: GrantedServer): Array<Finding> => {
  const args = "args" in transport ? transport.args : []
  // The flag before a value, or before its "=", names it.
  const flagOf = (i: number): string =>
    /^-[\w-]+(?==)/.exec(args[i] ?? "")?.[0] ?? /^-[\w-]+$/.exec(args[i - 1] ?? "")?.[0] ?? ""
  const inArgs = args.some((text, i) => holdsKey(flagOf(i), text.replace(/^-[\w-]+=?/, "")))
  return [...keysIn(transport, at), ...(inArgs ? [keyInFile(at)] : [])]
}
