/** What a feature's definition amounts to. A recorded result is reused only while this is unchanged. */
import * as Result from "effect/Result"
import type { Feature } from "../definition/feature.ts"
import { fill } from "../definition/template.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { includePath } from "../discovery/link.ts"
import { resolveSettings } from "../execution/agent/settings.ts"
import { digest } from "../platform/digest.ts"

/** The files of the skills that `text` draws in with `%name`. */
export const skillsIn = (text: string, catalog: Catalog): Array<string> => {
  const paths: Array<string | undefined> = []
  if (text.includes("%"))
    fill(text, { skill: (name) => void paths.push(catalog.usable({ kind: "skill", name })?.path) })
  return paths.filter((path) => path !== undefined)
}

const filesOf = (feature: Feature, catalog: Catalog): ReadonlyArray<string> => {
  const { sources, config } = catalog
  if (feature.form === "javascript" || feature.form === "python")
    return sources.modules(feature.path, config.bindings)
  if (feature.form !== "agent") return feature.form === "skill" ? [feature.path] : []
  const includes = feature.includes.map(({ name }) => includePath(feature, name))
  const templates = [
    feature.prompt,
    feature.system,
    ...includes.map((path) => Result.getOrElse(sources.text(path), () => "")),
  ]
  const listed =
    feature.skills === "auto"
      ? []
      : feature.skills.flatMap(({ name }) => catalog.usable({ kind: "skill", name })?.path ?? [])
  return [...includes, ...listed, ...skillsIn(templates.join("\n"), catalog)]
}

const digests = new WeakMap<Feature, string>()

/** From its files alone, so that it is the same on every machine that has them. */
export const filesDigest = (feature: Feature, catalog: Catalog): string => {
  const { path: _, builtin: __, ...definition } = feature
  const known =
    digests.get(feature) ??
    digest(JSON.stringify(definition) + catalog.sources.digest(filesOf(feature, catalog)))
  digests.set(feature, known)
  return known
}

export const fingerprint = (feature: Feature, catalog: Catalog): string =>
  feature.form === "agent"
    ? digest(filesDigest(feature, catalog) + JSON.stringify(resolveSettings(feature, catalog.config, {})))
    : filesDigest(feature, catalog)
