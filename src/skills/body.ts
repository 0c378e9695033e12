/** A skill's instructions and bundled files, read when they are asked for. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { dirname, relative, resolve } from "node:path"
import { FeatureNotFound } from "../core/errors.ts"
import { messageOf } from "../core/text.ts"
import type { Feature } from "../definition/feature.ts"
import { splitFrontMatter } from "../definition/front-matter.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { isHidden, isInside, readText, realPath, statOf, visibleFiles } from "../platform/files.ts"

export const readSkillBody = ({ sources }: Catalog, skill: Feature): Result.Result<string, FeatureNotFound> =>
  Result.mapBoth(sources.text(skill.path), {
    onSuccess: (text) =>
      (sources.bundle ? text.slice(sources.bundle.bodyStart(skill)) : splitFrontMatter(text).body).trim(),
    onFailure: ({ message }) =>
      new FeatureNotFound({
        feature: skill.name,
        kind: "skill",
        diagnostics: [],
        message: `${skill.path}: ${message}`,
      }),
  })

export const skillBody = (catalog: Catalog, skill: Feature): Effect.Effect<string, FeatureNotFound> =>
  Effect.suspend(() => Effect.fromResult(readSkillBody(catalog, skill)))

/** Never a file outside the skill's folder, by `..` or by a link, nor a hidden one such as `.env`. */
export const readBundledFile = (
  catalog: Catalog,
  skill: Feature,
  file: string,
): Result.Result<string, string> => {
  const unpacked = Result.try({ try: () => catalog.sources.bundle?.unpack(skill.path), catch: messageOf })
  if (Result.isFailure(unpacked)) return Result.fail(unpacked.failure)
  if (!statOf(skill.path)) return Result.fail(`${skill.path} is gone`)
  const folder = realPath(dirname(skill.path))
  const path = resolve(folder, file)
  const real = isInside(folder, path) && statOf(path) ? realPath(path) : undefined
  if (real !== undefined && isInside(folder, real) && !isHidden(relative(folder, real))) {
    return Result.mapError(readText(real, catalog.config.limits), ({ message }) => `${file}: ${message}`)
  }
  return Result.fail(
    `The skill "${skill.name}" has no file "${file}" in its folder. It has: ${visibleFiles(folder).slice(0, 50).join(", ")}`,
  )
}
