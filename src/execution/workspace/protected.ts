/** What featuresmith runs, or takes its orders from. A model that wrote there would write its own rights. */
import { memoize } from "effect/Function"
import * as Redacted from "effect/Redacted"
import { basename, dirname, join, resolve } from "node:path"
import type { Feature } from "../../definition/feature.ts"
import { specifiersIn } from "../../definition/imports.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import type { Config } from "../../discovery/config.ts"
import { includePath } from "../../discovery/link.ts"
import { expandPath } from "../../discovery/roots.ts"
import { declaringModules, moduleNamed } from "../../discovery/sources.ts"
import { destination, isInside, statOf } from "../../platform/files.ts"
import { isRelative } from "../../platform/modules.ts"
import { folded } from "../../platform/names.ts"
import type { Workspace } from "./workspace.ts"

/** At any depth, since a config is looked for from wherever a command starts. */
const byName: ReadonlyArray<readonly [RegExp, string]> = [
  [/(^|\/)\.git(\/|$)/, "is in .git"],
  [/(^|\/)node_modules(\/|$)/, "is in node_modules"],
  [/(^|\/)featuresmith\.ya?ml(\/|$)/, "is a featuresmith config"],
  [/(^|\/)\.mcp\.json(\/|$)/, "is a list of MCP servers to start"],
  [/(^|\/)features\.(gen|embed)\.\w+$/, "is generated code"],
  [/(^|\/)(__pycache__|pyvenv\.cfg)(\/|$)/, "is part of a Python environment"],
]

const settled = (path: string): string => folded(destination(path))

const byPlace = (config: Config): Array<readonly [string, ReadonlyArray<string>]> => {
  const { directory, roots, python } = config
  const beside = (...names: ReadonlyArray<string>): Array<string> =>
    names.map((name) => join(directory, name))
  const ours = roots.filter(({ origin }) => origin === "builtin").map(({ path }) => dirname(path))
  // These are no roots of an embedded catalog, but the next one is made from them.
  const { features = [], skills = [], agentFolders = [] } = Redacted.value(config.written)
  const configured = [features, skills, agentFolders].flat().map((path) => expandPath(directory, path))
  return [
    ["is the config", [config.file, ...beside("featuresmith.yaml", ".mcp.json", ".env")]],
    ["is in .git", beside(".git")],
    ["is in node_modules", beside("node_modules")],
    [
      "is in a folder of features, agents or skills",
      [...roots.map(({ path }) => path), ...configured, ...beside("features")],
    ],
    [
      "is part of a Python environment",
      [
        ...beside(".venv", "venv"),
        process.env.VIRTUAL_ENV ?? "",
        python && /[\\/]/.test(python) ? python : "",
      ],
    ],
    [
      "is part of the running program",
      [
        process.execPath,
        process.argv[1] ?? "",
        ...ours.flatMap((home) => ["dist", "python", "package.json"].map((name) => join(home, name))),
      ],
    ],
  ]
}

const isInVirtualEnvironment = (path: string, root: string): boolean =>
  path !== root &&
  isInside(root, path) &&
  (statOf(join(path, "pyvenv.cfg")) !== undefined || isInVirtualEnvironment(dirname(path), root))

const isModule = (path: string): boolean => /\.([cm]?[jt]sx?|py)$/i.test(path)

/** In a bundle of several files, this module is a chunk, and the others lie beside it. */
const isChunk = (target: string): boolean => {
  const own = settled(import.meta.filename)
  return (
    own !== settled(process.argv[1] ?? "") && dirname(own) === dirname(target) && /\.[cm]?js$/.test(target)
  )
}

/** The files that one import may stand for have one stem: `a.ts`, `a.js`, `a/index.ts`, `a/package.json`. */
const stemOf = (path: string): string => path.replace(/([\\/](index|package))?\.([cm]?[jt]sx?|json)$/, "")

/** The programs and scripts that a command line names. */
const scriptsIn = ([program = "", ...args]: ReadonlyArray<string>, { directory }: Config): Array<string> =>
  [
    ...(/[\\/]/.test(program) ? [program] : []),
    // A shell's script is one argument.
    ...args
      .flatMap((text) => [text, ...text.split(/[\s;&|"'=]+/)])
      .filter((word) => isModule(word) || /\.(\w*sh|rb|pl|php|ps1)$/.test(word)),
  ].flatMap((word) => [resolve(word), resolve(directory, word)])

const drawnInBy = (feature: Feature, catalog: Catalog): Array<string> => [
  ...declaringModules(feature, catalog.sources),
  ...(feature.form === "command" ? scriptsIn([feature.program, ...feature.args], catalog.config) : []),
  ...(feature.form === "agent" ? feature.includes.map(({ name }) => includePath(feature, name)) : []),
  ...catalog
    .grants(feature)
    .mcp.flatMap(({ transport }) =>
      "command" in transport ? scriptsIn([transport.command, ...transport.args], catalog.config) : [],
    ),
]

interface Loaded {
  readonly stems: ReadonlySet<string>
  /** Where links in a root lead, and where Python looks for a script's modules. */
  readonly folders: ReadonlyArray<string>
  /** Modules that import a bare name, which a `package.json` or `tsconfig.json` above them can point anywhere. */
  readonly redirectable: ReadonlyArray<string>
}

const loadedBy = memoize((catalog: Catalog): Loaded => {
  const { config, sources, scan, election } = catalog
  const layer = config.layer?.module
  const named = [
    ...scan.files.map(({ path }) => path),
    ...election.entries.flatMap(({ feature }) => (feature ? drawnInBy(feature, catalog) : [])),
    ...(layer ? [moduleNamed(layer, config.file, sources) ?? resolve(config.directory, layer)] : []),
    ...[...config.backends.values()].flatMap(({ provider = "" }) =>
      /^[./]/.test(provider) ? resolve(config.directory, provider) : [],
    ),
  ]
  const files = [...new Set(named.flatMap((path) => (isModule(path) ? sources.modules(path) : path)))]
  const importsBareName = (path: string): boolean =>
    isModule(path) && !path.endsWith(".py") && !specifiersIn(sources.textOrNothing(path)).every(isRelative)
  const scanned = scan.folders.filter((folder) => config.roots.some(({ path }) => isInside(path, folder)))
  const ownFolders = scan.files
    .filter(({ kind, path }) => kind === "skill" || path.endsWith(".py"))
    .map(({ path }) => dirname(destination(path)))
  return {
    stems: new Set([...files, config.bindings].filter(Boolean).map((path) => stemOf(settled(path)))),
    folders: [...new Set([...scanned, ...ownFolders])].map(settled),
    redirectable: files.filter(importsBareName).map(settled),
  }
})

export const whyProtected = (path: string, workspace: Workspace): string | undefined => {
  const target = folded(path)
  const way = folded(workspace.nameOf(path))
  const fixed =
    byName.find(([pattern]) => pattern.test(way))?.[1] ??
    byPlace(workspace.config).find(([, places]) =>
      places.some((place) => place && isInside(settled(place), target)),
    )?.[0]
  if (fixed) return fixed
  if (isChunk(target)) return "is part of the running program"
  if (isInVirtualEnvironment(dirname(path), workspace.root)) return "is part of a Python environment"
  const { stems, folders, redirectable } = loadedBy(workspace.catalog)
  if (stems.has(stemOf(target)) || folders.some((folder) => isInside(folder, target)))
    return "is loaded by a feature or by the config"
  if (
    /^(package|[jt]sconfig.*)\.json$/.test(basename(target)) &&
    redirectable.some((file) => isInside(dirname(target), file))
  )
    return "decides what a feature's imports load"
  return undefined
}
