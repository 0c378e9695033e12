/** A skill's instructions and bundled files, read when they are asked for. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { readdirSync } from "node:fs"
import { dirname, join, relative, resolve, sep } from "node:path"
import { FeatureNotFound } from "../core/errors.ts"
import type { Feature } from "../definition/feature.ts"
import { splitFrontMatter } from "../definition/front-matter.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { isInside, readText, realPath, statOf } from "../platform/files.ts"

export const readSkillBody = (
  catalog: Catalog,
  { name, path }: Feature,
): Result.Result<string, FeatureNotFound> =>
  Result.mapBoth(catalog.sources.text(path), {
    onSuccess: (text) => splitFrontMatter(text).body.trim(),
    onFailure: ({ message }) =>
      new FeatureNotFound({ feature: name, kind: "skill", diagnostics: [], message: `${path}: ${message}` }),
  })

export const skillBody = (catalog: Catalog, skill: Feature): Effect.Effect<string, FeatureNotFound> =>
  Effect.suspend(() => Effect.fromResult(readSkillBody(catalog, skill)))

const isHidden = (way: string): boolean => way.split(sep).some((part) => part.startsWith("."))

const bundledFiles = (folder: string): Array<string> =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
    .filter((way) => !isHidden(way))
    .sort()

/** Never a file outside the skill's folder, by `..` or by a link, nor a hidden one such as `.env`. */
export const readBundledFile = (
  catalog: Catalog,
  skill: Feature,
  file: string,
): Result.Result<string, string> => {
  if (!statOf(skill.path)) return Result.fail(`${skill.path} is gone`)
  const folder = realPath(dirname(skill.path))
  const path = resolve(folder, file)
  const real = isInside(folder, path) && statOf(path) ? realPath(path) : undefined
  if (real !== undefined && isInside(folder, real) && !isHidden(relative(folder, real))) {
    return Result.mapError(readText(real, catalog.config.limits), ({ message }) => `${file}: ${message}`)
  }
  return Result.fail(
    `The skill "${skill.name}" has no file "${file}" in its folder. It has: ${bundledFiles(folder).slice(0, 50).join(", ")}`,
  )
}
