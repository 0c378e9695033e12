/** A skill's instructions and bundled files, read when they are asked for. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { dirname, join, relative, resolve, sep } from "node:path"
import { FeatureNotFound } from "../core/errors.ts"
import { messageOf } from "../core/text.ts"
import type { Feature } from "../definition/feature.ts"
import { splitFrontMatter } from "../definition/front-matter.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { isHidden, isInside, readText, realPath, statOf, visibleFiles } from "../platform/files.ts"
import { isSkill } from "./reach.ts"
import type { LoadedSkill } from "./service.ts"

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

const listedAtMost = 50

export interface SkillFolder {
  /** Never a file outside the folder, by `..` or by a link, nor a hidden one such as `.env`. */
  readonly read: (file: string) => Result.Result<string, string>
  readonly list: () => Pick<LoadedSkill, "files" | "unlisted">
}

/** The folders, within a skill's own, of skills that a model may not use. */
const withheldIn = ({ election }: Catalog, skill: Feature): Array<string> => {
  const prefix = dirname(skill.path) + sep
  return election.entries
    .filter(({ file }) => file.path.startsWith(prefix))
    .filter(({ feature }) => isSkill(feature) && feature.disableModelInvocation)
    .map(({ file }) => realPath(dirname(file.path)))
}

const depthOf = (way: string): number => way.split(sep).length

export const folderOf = (
  catalog: Catalog,
  skill: Feature,
  reader: "model" | "program",
): Result.Result<SkillFolder, string> => {
  const unpacked = Result.try({ try: () => catalog.sources.bundle?.unpack(skill.path), catch: messageOf })
  if (Result.isFailure(unpacked)) return Result.fail(unpacked.failure)
  if (!statOf(skill.path)) return Result.fail(`${skill.path} is gone`)
  const folder = realPath(dirname(skill.path))
  const withheld = reader === "model" ? withheldIn(catalog, skill) : []
  const isShown = (path: string): boolean =>
    isInside(folder, path) &&
    !isHidden(relative(folder, path)) &&
    !withheld.some((each) => isInside(each, path))

  const list: SkillFolder["list"] = () => {
    // A subfolder that cannot be read must not keep the instructions from their reader.
    const found = Result.getOrElse(
      Result.try(() => visibleFiles(folder)),
      () => [],
    )
    const files = found
      .filter((way) => way.toLowerCase() !== "skill.md" && isShown(join(folder, way)))
      .sort((a, b) => depthOf(a) - depthOf(b))
    return { files: files.slice(0, listedAtMost), unlisted: Math.max(files.length - listedAtMost, 0) }
  }
  const read: SkillFolder["read"] = (file) => {
    const path = resolve(folder, file)
    const real = isInside(folder, path) && statOf(path) ? realPath(path) : undefined
    if (real !== undefined && isShown(path) && isShown(real))
      return Result.mapError(readText(real, catalog.config.limits), ({ message }) => `${file}: ${message}`)
    const others = ["SKILL.md", ...list().files].join(", ")
    return Result.fail(`The skill "${skill.name}" has no file "${file}" in its folder. It has: ${others}`)
  }
  return Result.succeed({ read, list })
}
