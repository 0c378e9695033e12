/** Every problem in a project, located and in a stable order. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { dirname } from "node:path"
import { type Diagnostic, error, type Finding, type KeyPath, warning } from "../core/finding.ts"
import { keyOf } from "../core/kinds.ts"
import { formatOf } from "../core/source.ts"
import { didYouMean, suggestOrList } from "../core/suggest.ts"
import type { Agent, Feature } from "../definition/feature.ts"
import { readFrontMatter } from "../definition/front-matter.ts"
import { checkStandard } from "../definition/skill.ts"
import { realPath } from "../platform/files.ts"
import { packageOf } from "./backends.ts"
import type { Catalog } from "./catalog.ts"
import type { Entry } from "./entry.ts"
import { evalsIn, loadEval } from "./evals/load.ts"
import { ImportCheck } from "./imports.ts"
import { includePath } from "./link.ts"
import { modelNamedBy } from "./models.ts"
import { declaringModules } from "./sources.ts"

/** The files that features import or include, and their folders: these have a purpose without being features. */
const supportingPaths = ({ election, sources, config }: Catalog): Set<string> => {
  const paths = new Set<string>()
  for (const { feature, file, state } of election.entries) {
    const includes =
      feature?.form === "agent" ? feature.includes.map(({ name }) => includePath(feature, name)) : []
    const imports =
      state !== "helper" && !/\.(ya?ml|md)$/i.test(file.path)
        ? sources.modules(file.path, config.bindings).slice(1)
        : []
    const schemas = (feature ? declaringModules(feature, sources) : []).flatMap((path) =>
      sources.modules(path, config.bindings),
    )
    for (const used of [...includes, ...imports, ...schemas]) {
      for (let path = realPath(used); !paths.has(path); path = dirname(path)) paths.add(path)
    }
  }
  return paths
}

const standardFindings = ({ sources, config }: Catalog, { file }: Entry): Array<Finding> => {
  const front = readFrontMatter(sources.textOrNothing(file.path), config.limits, [])
  return front ? checkStandard(file.name, front.data) : []
}

/** A warning, because a layer can bring backends that the config does not name. */
const backendFindings = (name: unknown, at: KeyPath, { config }: Catalog): Array<Finding> =>
  Predicate.isString(name) && !config.backends.has(name)
    ? [
        warning(
          "odd-value",
          at,
          `no backend is named "${name}"`,
          suggestOrList(name, [...config.backends.keys()]),
        ),
      ]
    : []

/** Nobody expects a server to know Claude Code's tiers, so those fall back without a word. */
const modelFindings = (agent: Feature<Agent>, { config }: Catalog): Array<Finding> => {
  const [first] = agent.markdown?.models ?? []
  const isSettled = modelNamedBy(agent, config) ?? config.agents.get(agent.name)?.model
  if (first === undefined || isSettled || /^(inherit|haiku|sonnet|opus|fable)$/i.test(first.name)) return []
  const message = `the config's "models" has no "${first.name}", so the backend's own model is used`
  return [
    warning(
      "unknown-model",
      first.at,
      message,
      didYouMean(first.name, Object.keys(config.models)) ?? 'add it there, or name a "backend" here',
    ),
  ]
}

/** Any other key of an agent's settings is a sampling key, so only near misses can be told. */
const settingsFindings = (catalog: Catalog): Array<Finding> =>
  [...catalog.config.agents].flatMap(([name, settings]) => {
    const at = ["agents", name]
    const agents = catalog.election.winners.agent
    const misspelt = Object.keys(settings).flatMap((key) => {
      const fix = key === "model" || key === "backend" ? undefined : didYouMean(key, ["model", "backend"])
      return fix ? warning("odd-value", [...at, key], `"${key}" is sent as a sampling setting`, fix) : []
    })
    return agents.has(name)
      ? [...misspelt, ...backendFindings(settings.backend, [...at, "backend"], catalog)]
      : warning("unknown-feature", at, `no agent is named "${name}"`, didYouMean(name, agents.keys()))
  })

const providerFindings = (catalog: Catalog): Array<Finding> =>
  [...catalog.config.backends.values()].flatMap(({ name, provider, fallback = [] }) => {
    const at = ["backends", name]
    const wanted = provider && packageOf(provider)
    const isMissing = wanted && Result.isFailure(catalog.sources.resolve(wanted, catalog.config.file))
    return [
      ...(isMissing
        ? [
            warning(
              "unresolved-import",
              [...at, "provider"],
              `${wanted} is not installed`,
              `npm install ${wanted}`,
            ),
          ]
        : []),
      ...fallback.flatMap((other) => backendFindings(other, [...at, "fallback"], catalog)),
    ]
  })

/** With `strict`, skills are held to the Agent Skills standard. */
export const diagnosticsOf = (catalog: Catalog, { strict = false } = {}): Array<Diagnostic> => {
  // It was checked when it was embedded.
  if (catalog.sources.bundle) return []
  const { entries, winners } = catalog.election
  let supporting: Set<string> | undefined
  const hasPurpose = (path: string): boolean => (supporting ??= supportingPaths(catalog)).has(realPath(path))

  const findingsOf = (entry: Entry): ReadonlyArray<Finding> => {
    const { kind, name, path, root } = entry.file
    if (entry.state === "helper") {
      if (/\.py$/i.test(path) || name.startsWith("_") || hasPurpose(path)) return entry.parsed.findings
      if (kind === "agent" && entry.parsed.findings.length > 0) return entry.parsed.findings
      if (kind === "agent")
        return [
          warning(
            "skipped-file",
            0,
            "this file has no front matter, so it is no agent",
            'add some, or end its name with ".agent.md"',
          ),
        ]
      const wanted = kind === "cmd" ? '"runCmd" or "cmd"' : '"action"'
      const message = `this module has no ${wanted} export, and no feature imports it`
      return [error("missing-export", 0, message, 'export one, or start a helper\'s file name with "_"')]
    }
    const winner = winners[kind].get(name)
    if (winner === entry) {
      const findings = catalog.findings(entry)
      if (entry.feature?.form === "agent")
        return [
          ...findings,
          ...backendFindings(entry.feature.backend, ["backend"], catalog),
          ...modelFindings(entry.feature, catalog),
        ]
      if (!strict || kind !== "skill") return findings
      const asError = (finding: Finding): Finding =>
        finding.code === "skill-front-matter" ? { ...finding, severity: "error" } : finding
      return [...findings.map(asError), ...standardFindings(catalog, entry)]
    }
    if (winner?.file.root === root) return entry.parsed.findings
    const isCopy = formatOf(path) === "markdown" && winner?.parsed.textDigest === entry.parsed.textDigest
    return isCopy ? [] : [warning("shadowed", 0, `${keyOf(entry.file)} is shadowed by ${winner?.file.path}`)]
  }

  // A project cannot mend a plugin, so what it does not use of one must not fail its build.
  let wanted: Set<Entry> | undefined
  const weighed = (entry: Entry, findings: ReadonlyArray<Finding>): ReadonlyArray<Finding> =>
    entry.file.root.origin === "project" || findings.length === 0 || (wanted ??= catalog.wanted()).has(entry)
      ? findings
      : findings.map((finding) => ({ ...finding, severity: "warning" }))

  const imports = new ImportCheck(catalog)
  const ofEntry = (entry: Entry): Array<Diagnostic> => [
    ...catalog.locate(entry.file.path, weighed(entry, findingsOf(entry))),
    ...imports.ofEntry(entry).flatMap(([path, findings]) => catalog.locate(path, weighed(entry, findings))),
  ]

  const { layer, file } = catalog.config
  const [ofLayer = [], pastLayer = []] = layer ? imports.ofExport(layer, file, "layer") : []

  const aliasFindings = Object.entries(catalog.config.models).flatMap(([name, { backend }]) =>
    backendFindings(backend, ["models", name, "backend"], catalog),
  )
  const notes = catalog.scan.notes.filter(
    ({ path, finding }) => finding.code !== "skipped-file" || !hasPurpose(path),
  )
  const whole = (path: string, { at: _, ...finding }: Finding): Diagnostic => ({
    ...finding,
    path,
    line: 1,
    column: 1,
  })
  return [
    ...catalog.config.diagnostics,
    ...catalog.config.locate([
      ...settingsFindings(catalog),
      ...providerFindings(catalog),
      ...aliasFindings,
      ...ofLayer,
    ]),
    ...pastLayer.flatMap(([path, findings]) => catalog.locate(path, findings)),
    ...notes.map(({ path, finding }) => whole(path, finding)),
    ...entries.flatMap(ofEntry),
    ...evalsIn(catalog).flatMap((source) => loadEval(source, catalog).diagnostics),
  ].sort((a, b) => (a.path === b.path ? a.line - b.line || a.column - b.column : a.path < b.path ? -1 : 1))
}
