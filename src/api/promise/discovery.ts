/** Agent Smith's discovery functions, over our scanner, parser and index. */
import { basename, dirname, extname, join, resolve } from "node:path"
import { isError, summarize } from "../../core/finding.ts"
import { type Kind, kinds } from "../../core/kinds.ts"
import { defaultLimits } from "../../core/limits.ts"
import { extensionOf, formatOf } from "../../core/source.ts"
import { type Feature, flattenSteps } from "../../definition/feature.ts"
import { elect, Entry } from "../../discovery/entry.ts"
import { toolSpecOf, variablesOf } from "../../discovery/index/rows.ts"
import type { Root } from "../../discovery/roots.ts"
import { scan } from "../../discovery/scan.ts"
import { statOf } from "../../platform/files.ts"
import { type FeatureExecutor, runTarget } from "./execute.ts"
import { register, registeredConfig } from "./registered.ts"
import { openSession, sessionCatalog } from "./session.ts"

export type FeatureType = Kind

/** `path` is the feature's folder; for a skill, its file. */
export interface FeatureSpec {
  readonly name: string
  readonly path: string
  readonly ext: string
}

export type FeatureFiles = Record<Kind, Array<FeatureSpec>>

export interface WorkflowStep {
  readonly name: string
  readonly type: Kind
}

const entriesIn = (roots: ReadonlyArray<Root>): Array<Entry> => [
  ...elect(scan(roots, defaultLimits).files.map((file) => Entry.read(file, defaultLimits))).entries,
]

/** A feature from one file, which need not be in the catalog. Throws if it is missing or has errors. */
export const readFeatureFile = (kind: Kind, path: string): Feature => {
  const [entry] = entriesIn([
    { path, origin: "project", listed: [{ kind, name: basename(path, extname(path)), path }] },
  ])
  if (entry?.feature && entry.state === "ok") return entry.feature
  throw new Error(
    sessionCatalog()
      .locate(path, entry?.parsed.findings.filter(isError) ?? [])
      .map(summarize)
      .join("\n") || `No ${kind} at ${path}`,
  )
}

export const getFeatureSpec = (
  name: string,
  type: FeatureType,
): { found: boolean; path: string; ext: string; variables?: Readonly<Record<string, unknown>> } => {
  const feature = kinds.includes(type)
    ? sessionCatalog().registered({ kind: type, name: name.normalize() })
    : undefined
  if (feature === undefined) return { found: false, path: "", ext: "yml" }
  const variables = variablesOf(feature)
  return { found: true, path: feature.path, ext: extensionOf(feature.path), ...(variables && { variables }) }
}

export const readFeaturesDirs = (paths: ReadonlyArray<string>, verbose = false): FeatureFiles => {
  const found: FeatureFiles = { agent: [], workflow: [], action: [], adaptater: [], cmd: [], skill: [] }
  for (const { file, state } of entriesIn(
    paths.map((path) => ({ path: resolve(path), origin: "project" })),
  )) {
    const { kind, name, path } = file
    if (state === "helper") continue
    if (verbose) console.error(`${kind} ${name}: ${path}`)
    found[kind].push({ name, path: kind === "skill" ? path : dirname(path), ext: extensionOf(path) })
  }
  return found
}

export const _readSkills = (
  directory: string,
): Array<{ name: string; path: string; info: { name: string; description: string } }> =>
  entriesIn([{ path: resolve(directory), origin: "project", skillsOnly: true }]).flatMap(({ feature }) =>
    feature?.form === "skill"
      ? {
          name: feature.name,
          path: feature.path,
          info: { name: feature.title, description: feature.description ?? "" },
        }
      : [],
  )

export interface UserCmd {
  readonly name: string
  readonly description: string
  readonly options?: ReadonlyArray<string | ReadonlyArray<string>> | undefined
  readonly run: FeatureExecutor
}

/** `path` is the file, or its folder. The module is not imported until `run` is called. */
export const readUserCmd = async (
  name: string,
  path: string,
): Promise<{ found: true; userCmd: UserCmd } | { found: false; userCmd?: undefined }> => {
  const file = [path, ...["js", "mjs", "ts"].map((ext) => join(path, `${name}.${ext}`))].find((candidate) =>
    statOf(candidate)?.isFile(),
  )
  const feature = file && readFeatureFile("cmd", resolve(file))
  if (!feature || feature.form !== "javascript") return { found: false }
  const run: UserCmd["run"] = (args, options = {}) =>
    runTarget({ kind: "cmd", name, loaded: feature }, args, options)
  return {
    found: true,
    userCmd: {
      name: feature.usage ?? name,
      description: feature.description ?? "",
      options: feature.options,
      run,
    },
  }
}

const listedRoot = (features: Partial<FeatureFiles>): Root => ({
  path: process.cwd(),
  origin: "project",
  listed: kinds.flatMap((kind) =>
    (features[kind] ?? []).map(({ name, path, ext }) => ({
      kind,
      name,
      path: resolve(formatOf(path) && statOf(path)?.isFile() ? path : join(path, `${name}.${ext}`)),
    })),
  ),
})

/** Makes `paths`, then `userFeatures`, the roots from now on, ahead of the plugins and the built-ins. */
export const updateAllFeatures = async (
  paths: ReadonlyArray<string>,
  userFeatures?: Partial<FeatureFiles>,
): Promise<void> => {
  const config = registeredConfig(paths)
  if (paths.length > 0 || userFeatures === undefined) register({ features: paths })
  openSession({
    ...config,
    roots: config.roots.toSpliced(paths.length, 0, ...(userFeatures ? [listedRoot(userFeatures)] : [])),
  })
}

/** Makes exactly these the project's features. */
export const updateFeatures = (features: Partial<FeatureFiles>): Promise<void> =>
  updateAllFeatures([], features)

/** Aliases follow from the features, so this is `updateFeatures`. */
export const updateAliases: typeof updateFeatures = updateFeatures

export const readWorkflow = async (
  name: string,
): Promise<{ found: boolean; workflow: Array<WorkflowStep> }> => {
  const feature = sessionCatalog().registered({ kind: "workflow", name })
  if (feature?.form !== "workflow") return { found: false, workflow: [] }
  return {
    found: true,
    workflow: flattenSteps(feature.steps).map(({ target }) => ({ name: target.name, type: target.kind })),
  }
}

export const extractToolDoc = (
  name: string,
  ext: string,
  directory: string,
): { found: boolean; toolDoc: string } => {
  const path = resolve(directory, `${name}.${ext}`)
  const kind =
    formatOf(path) === "yaml"
      ? kinds.find((candidate) => basename(dirname(path)) === `${candidate}s`)
      : undefined
  const toolDoc = statOf(path) && toolSpecOf(readFeatureFile(kind ?? "action", path))
  return { found: Boolean(toolDoc), toolDoc: toolDoc || "" }
}

export const extractAgentToolDocAndVariables = (
  name: string,
  ext: string,
  directory: string,
): {
  toolDoc: string
  variables: Readonly<Record<string, unknown>>
  type: string | null
  category: string | null
} => {
  const agent = readFeatureFile("agent", resolve(directory, `${name}.${ext}`))
  return {
    toolDoc: toolSpecOf(agent) ?? "",
    variables: variablesOf(agent) ?? {},
    type: agent.type ?? null,
    category: agent.category ?? null,
  }
}
