/** One digest of all the files that a feature is made of. */
import { memoize } from "effect/Function"
import type { Feature } from "../definition/feature.ts"
import { fill } from "../definition/template.ts"
import { digest } from "../platform/digest.ts"
import type { Catalog } from "./catalog.ts"
import { includePath } from "./link.ts"
import { declaringModules } from "./sources.ts"

/** The files of the skills that `text` draws in with `%name`. */
const skillsIn = (text: string, catalog: Catalog): Array<string> => {
  const paths: Array<string | undefined> = []
  if (text.includes("%"))
    fill(text, { skill: (name) => void paths.push(catalog.usable({ kind: "skill", name })?.path) })
  return paths.filter((path) => path !== undefined)
}

const schemaFilesOf = (feature: Feature, { sources, config }: Catalog): Array<string> =>
  declaringModules(feature, sources).flatMap((path) => sources.modules(path, config.bindings))

const filesOf = (feature: Feature, catalog: Catalog): ReadonlyArray<string> => {
  const { sources, config } = catalog
  if (feature.form === "javascript" || feature.form === "python")
    return sources.modules(feature.path, config.bindings).slice(1)
  if (feature.form !== "agent") return []
  const includes = feature.includes.map(({ name }) => includePath(feature, name))
  const templates = [feature.prompt, feature.system, ...includes.map(sources.textOrNothing)]
  const listed =
    feature.skills === "auto"
      ? []
      : feature.skills.flatMap(({ name }) => catalog.usable({ kind: "skill", name })?.path ?? [])
  return [...includes, ...listed, ...skillsIn(templates.join("\n"), catalog)]
}

/** Besides its own file. */
export const partsOf = (feature: Feature, catalog: Catalog): Array<string> => [
  ...filesOf(feature, catalog),
  ...schemaFilesOf(feature, catalog),
]

const filesDigests = memoize((catalog: Catalog) =>
  // A built-in changes with the package, which is no edit of the user's.
  memoize((feature: Feature) =>
    feature.builtin ? "" : digest(feature.textDigest + catalog.sources.digest(partsOf(feature, catalog))),
  ),
)

/** From its files alone, so that it is the same on every machine that has them. */
export const filesDigest = (feature: Feature, catalog: Catalog): string =>
  catalog.sources.bundle?.filesDigest(feature) ?? filesDigests(catalog)(feature)
