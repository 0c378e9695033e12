/** The folders that a config names, and those of its plugins and the built-ins. */
import { homedir } from "node:os"
import { dirname, join, resolve } from "node:path"
import { type Finding, warning } from "../core/finding.ts"
import type { FeatureId } from "../core/kinds.ts"
import type { ConfigFile } from "../definition/config-file.ts"
import { statOf } from "../platform/files.ts"
import { packageRoot } from "../platform/package.ts"

export interface Root {
  readonly path: string
  readonly origin: "project" | "plugin" | "builtin"
  /** The root is itself a folder of skills, or of Markdown agents. */
  readonly skillsOnly?: boolean
  readonly agentsOnly?: boolean
  /** Files that a program has named, in place of a folder to scan. */
  readonly listed?: ReadonlyArray<FeatureId & { readonly path: string }>
}

const ancestors = (directory: string): Array<string> =>
  dirname(directory) === directory ? [directory] : [directory, ...ancestors(dirname(directory))]

export const findUp = (directory: string, ...names: ReadonlyArray<string>): string | undefined =>
  ancestors(directory)
    .flatMap((ancestor) => names.map((name) => join(ancestor, name)))
    .find((path) => statOf(path))

export const expandPath = (base: string, path: string): string =>
  resolve(base, path.replace(/^~(?=$|[\\/])/, homedir))

/** A plugin is installed in the project, or globally as Agent Smith has it. */
const findPlugin = (directory: string, name: string): string | undefined => {
  const prefix =
    process.env.npm_config_prefix ??
    dirname(process.platform === "win32" ? process.execPath : dirname(process.execPath))
  const home = [
    findUp(directory, join("node_modules", name)),
    join(prefix, "lib", "node_modules", name),
    join(prefix, "node_modules", name),
  ].find((path) => path && statOf(path))
  return (
    home &&
    ["features", "dist"].map((folder) => join(home, folder)).find((path) => statOf(path)?.isDirectory())
  )
}

export const readRoots = (
  file: ConfigFile,
  directory: string,
  given: ReadonlyArray<string> | undefined,
  findings: Array<Finding>,
): Array<Root> => {
  const paths = (listed: string | ReadonlyArray<string>): Array<string> =>
    [listed].flat().map((path) => expandPath(directory, path))
  const plugins = (file.plugins ?? []).flatMap((name, i): Array<Root> => {
    const path = findPlugin(directory, name)
    if (path) return [{ path, origin: "plugin" }]
    const message = `the plugin "${name}" is not installed, or has no features/ or dist/`
    findings.push(warning("missing-root", ["plugins", i], message, `npm install ${name}`))
    return []
  })
  return [
    ...(given ?? paths(file.features ?? "features")).map((path): Root => ({ path, origin: "project" })),
    ...paths(file.skills ?? []).map((path): Root => ({ path, origin: "project", skillsOnly: true })),
    ...paths(file.agentFolders ?? []).map((path): Root => ({ path, origin: "project", agentsOnly: true })),
    ...plugins,
    { path: join(packageRoot(), "builtin"), origin: "builtin" },
  ]
}
