/** The `.gitignore` files that bear on one folder. */
import * as Result from "effect/Result"
import ignore, { type Ignore } from "ignore"
import { dirname, join, relative, sep } from "node:path"
import type { Limits } from "../../core/limits.ts"
import { findUp } from "../../discovery/roots.ts"
import { readText } from "../../platform/files.ts"

/** The innermost comes first. */
export type Ignores = ReadonlyArray<{ readonly folder: string; readonly rules: Ignore }>

// A name such as "..." is refused without `allowRelativePaths`.
const noRules = (): Ignore => ignore({ ignoreCase: false, allowRelativePaths: true })

const wayTo = (path: string, folder: string, isFolder: boolean): string =>
  relative(folder, path).replaceAll(sep, "/") + (isFolder ? "/" : "")

export const isIgnored = (ignores: Ignores, path: string, isFolder: boolean): boolean =>
  ignores
    .values()
    .map(({ folder, rules }) => rules.test(wayTo(path, folder, isFolder)))
    .find(({ ignored, unignored }) => ignored || unignored)?.ignored ?? false

/** An outer rule against the folder itself no longer counts: an inner one has overruled it. */
export const entering = (outer: Ignores, inner: string, limits: Limits): Ignores => {
  const kept = outer.map(({ folder, rules }) => {
    const way = wayTo(inner, folder, true)
    const exception = `!/${way.replace(/[\\*?[\]]/g, "\\$&")}`
    return { folder, rules: rules.ignores(way) ? noRules().add(rules).add(exception) : rules }
  })
  const texts = [join(".git", "info", "exclude"), ".gitignore"].flatMap(
    (name) => Result.getOrUndefined(readText(join(inner, name), limits)) ?? [],
  )
  return texts.length === 0 ? kept : [{ folder: inner, rules: noRules().add(texts.join("\n")) }, ...kept]
}

/** From the top of the repository that `root` is in, or else from `root`, down to `folder`. */
export const ignoresAt = (folder: string, root: string, limits: Limits): Ignores => {
  const git = findUp(root, ".git")
  const top = git ? dirname(git) : root
  const down = (to: string): Ignores => {
    const outer = to === top ? [] : down(dirname(to))
    // Whoever asks for an ignored folder wants what git would not: a package's dist/, say.
    return entering(isIgnored(outer, to, true) ? [] : outer, to, limits)
  }
  return down(folder)
}
