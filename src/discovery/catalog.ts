/**
 * The features of a project at one moment. It never changes: a run keeps its catalog, and an edit makes a new
 * one. Linking is lazy, so running one feature does not check ten thousand.
 */
import * as Effect from "effect/Effect"
import { memoize } from "effect/Function"
import * as Result from "effect/Result"
import { FeatureNotFound } from "../core/errors.ts"
import { type Diagnostic, error, type Finding, isError, summarize } from "../core/finding.ts"
import { type FeatureId, keyOf, type Kind, kinds } from "../core/kinds.ts"
import { didYouMean } from "../core/suggest.ts"
import { callSteps, type Feature, type Grants } from "../definition/feature.ts"
import { diagnose } from "../definition/parse.ts"
import { readText } from "../platform/files.ts"
import type { Parameter } from "../schema/json-schema.ts"
import type { TypeClaim } from "./claims.ts"
import type { Config } from "./config.ts"
import { aliasOrder, type Election, type Entry, findTool, isRegistered, twinOf } from "./entry.ts"
import type { Scan } from "./found.ts"
import { link, type Linked } from "./link.ts"
import { type McpFile, mcpFileOf } from "./mcp-file.ts"
import { type Signature, signatureHash, withOptionalVariables } from "./signature.ts"
import type { Sources } from "./sources.ts"

export class Catalog {
  readonly config: Config
  readonly scan: Scan
  readonly election: Election
  readonly sources: Sources
  readonly #mcpFile: McpFile
  /** For each entry judged so far: the entry whose own errors make it unusable, or `null`. */
  readonly #culprits = new Map<Entry, Entry | null>()

  constructor(config: Config, scan: Scan, election: Election, sources: Sources) {
    this.config = config
    this.scan = scan
    this.election = election
    this.sources = sources
    this.#mcpFile = mcpFileOf(config, sources)
  }

  readonly #linked: (feature: Feature) => Linked = memoize((feature: Feature) =>
    link(feature, {
      winners: this.election.winners,
      rivals: this.election.rivals,
      namesakes: this.scan.namesakes,
      sources: this.sources,
      mcpFile: this.#mcpFile,
      limits: this.config.limits,
      signatureOf: (id) => {
        const target = feature.loaded?.targets.get(keyOf(id)) ?? this.registered(id)
        return target && this.signature(target)
      },
    }),
  )

  #needs(entry: Entry): Linked["needs"] {
    return entry.feature ? this.#linked(entry.feature).needs : []
  }

  #ownFindings(entry: Entry): Array<Finding> {
    const { kind, name } = entry.file
    const twin = twinOf(this.election, entry)
    const message = `${entry.file.path} and ${twin?.file.path} both define the ${kind} "${name}"`
    return [
      ...(twin ? [error("duplicate-name", 0, message, "rename one")] : []),
      ...entry.parsed.findings,
      ...(entry.feature ? this.#linked(entry.feature).findings : []),
    ]
  }

  /** Searches all that an entry needs, which may form cycles, since agents may be each other's tools. */
  #culprit(start: Entry): Entry | null {
    const known = this.#culprits.get(start)
    if (known !== undefined) return known
    const neededBy = new Map<Entry, Entry | undefined>([[start, undefined]])
    for (const entry of neededBy.keys()) {
      const judged = this.#culprits.get(entry)
      if (judged === null) continue
      const culprit = judged ?? (this.#ownFindings(entry).some(isError) ? entry : undefined)
      if (culprit) {
        for (let on: Entry | undefined = entry; on; on = neededBy.get(on)) this.#culprits.set(on, culprit)
        return culprit
      }
      for (const need of this.#needs(entry)) if (!neededBy.has(need.entry)) neededBy.set(need.entry, entry)
    }
    for (const entry of neededBy.keys()) this.#culprits.set(entry, null)
    return null
  }

  /** The project's own entries, and all that they need. */
  wanted(): Set<Entry> {
    const found = new Set(this.election.entries.filter(({ file }) => file.root.origin === "project"))
    for (const entry of found) for (const need of this.#needs(entry)) found.add(need.entry)
    return found
  }

  /** Everything that is wrong with a winning entry, including what it inherits from those that it needs. */
  findings(entry: Entry): Array<Finding> {
    const own = this.#ownFindings(entry)
    if (own.some(isError)) return own
    const broken = this.#needs(entry).filter((need) => this.#culprit(need.entry))
    return [
      ...own,
      ...broken.map(({ entry: { file }, at }) =>
        error(
          "broken-dependency",
          at,
          `the ${file.kind} "${file.name}" has errors, so this ${entry.file.kind} cannot run`,
        ),
      ),
    ]
  }

  locate(path: string, findings: ReadonlyArray<Finding>): Array<Diagnostic> {
    if (findings.length === 0) return []
    return diagnose(
      path,
      Result.getOrElse(readText(path, this.config.limits), () => ""),
      findings,
    )
  }

  signature(feature: Feature): Signature {
    return this.#linked(feature).signature
  }

  grants(feature: Feature): Grants {
    return this.#linked(feature).grants
  }

  claims(feature: Feature): ReadonlyArray<TypeClaim> {
    return this.#linked(feature).claims
  }

  /** What a call's input is checked against. An agent looks for its missing variables itself, further afield. */
  inputParameters(feature: Feature): ReadonlyArray<Parameter> | undefined {
    const { parameters } = this.signature(feature)
    return parameters && feature.form === "agent" ? withOptionalVariables(parameters) : parameters
  }

  /** What ties a generated binding to the feature's file. */
  readonly signatureHash: (feature: Feature) => string = memoize((feature: Feature) =>
    signatureHash(this.signature(feature)),
  )

  /** A feature whose own file is sound, whether or not what it refers to is. */
  registered({ kind, name }: FeatureId): Feature | undefined {
    const entry = this.election.winners[kind].get(name)
    return entry && isRegistered(this.election, entry) ? entry.feature : undefined
  }

  /** A feature that can run. */
  usable({ kind, name }: FeatureId): Feature | undefined {
    const entry = this.election.winners[kind].get(name)
    return entry && !this.#culprit(entry) ? entry.feature : undefined
  }

  /** Why a feature is not usable. */
  explain(id: FeatureId | string): {
    readonly message: string
    readonly diagnostics: ReadonlyArray<Diagnostic>
  } {
    const { kind, name } = typeof id === "string" ? { kind: undefined, name: id } : id
    const entry = kind && this.election.winners[kind].get(name)
    const culprit = entry && this.#culprit(entry)
    if (culprit) {
      const diagnostics = this.locate(culprit.file.path, this.#ownFindings(culprit).filter(isError))
      const whose = culprit === entry ? "has errors" : `needs ${keyOf(culprit.file)}, which has errors`
      return {
        message: [`The ${kind} "${name}" ${whose}:`, ...diagnostics.map(summarize)].join("\n  "),
        diagnostics,
      }
    }
    const hint = didYouMean(
      name,
      (kind ? [kind] : kinds).flatMap((each) => [...this.election.winners[each].keys()]),
    )
    return {
      message: `No ${kind ?? "feature"} is named "${name}"${hint ? `; ${hint}` : ""}`,
      diagnostics: [],
    }
  }

  /** What `name` or `kind/name` may stand for, the first being what it does stand for. */
  identify(reference: string): Array<FeatureId> {
    const [, prefix, rest = reference] = /^([a-z]+?)s?\/(.+)$/s.exec(reference) ?? []
    const name = rest.normalize()
    const kind = kinds.find((candidate) => candidate === prefix)
    if (prefix !== undefined) return kind ? [{ kind, name }] : []
    return [...new Set([...aliasOrder, ...kinds])]
      .flatMap((candidate) => this.election.winners[candidate].get(name)?.file ?? [])
      .sort((a, b) => Number(a.root.origin === "builtin") - Number(b.root.origin === "builtin"))
      .map((file) => ({ kind: file.kind, name }))
  }

  /** The feature that a name in an agent's list of tools stands for. */
  tool(name: string): Feature | undefined {
    const entry = findTool(this.election.winners, name)
    return entry && this.usable(entry.file)
  }

  /** Its steps and tools. */
  calledBy(feature: Feature): Array<Feature> {
    const tools = this.grants(feature).tools.map(({ name }) => this.tool(name))
    return [...callSteps(feature).map(({ target }) => this.usable(target)), ...tools].filter(
      (next) => next !== undefined,
    )
  }

  /** A feature with its steps and tools, and theirs. */
  readonly reachableFrom: (feature: Feature) => ReadonlySet<Feature> = memoize((feature: Feature) => {
    const found = new Set([feature])
    for (const each of found) for (const next of this.calledBy(each)) found.add(next)
    return found
  })

  /** The usable features, by kind and then by name, in an order that no locale changes. */
  features(only?: Kind): Array<Feature> {
    return (only ? [only] : kinds).flatMap((kind) =>
      [...this.election.winners[kind].keys()].sort().flatMap((name) => this.usable({ kind, name }) ?? []),
    )
  }
}

export const notFound = (catalog: Catalog, id: FeatureId | string): FeatureNotFound =>
  new FeatureNotFound({
    ...catalog.explain(id),
    ...(typeof id === "string" ? { feature: id } : { feature: id.name, kind: id.kind }),
  })

/** `reference` is an id, or `name` or `kind/name` as text. */
export const lookUp = (
  catalog: Catalog,
  reference: FeatureId | string,
): Effect.Effect<Feature, FeatureNotFound> => {
  const id = typeof reference === "string" ? catalog.identify(reference)[0] : reference
  const feature = id && catalog.usable(id)
  return feature ? Effect.succeed(feature) : Effect.fail(notFound(catalog, id ?? reference))
}
