/** A feature file with what was parsed from it, and the choice among files that share a name. */
import * as Result from "effect/Result"
import { dirname, join } from "node:path"
import { crc32 } from "node:zlib"
import { isError } from "../core/finding.ts"
import { keyOf, type Kind } from "../core/kinds.ts"
import type { Limits } from "../core/limits.ts"
import type { Feature } from "../definition/feature.ts"
import { parseFeature } from "../definition/parse.ts"
import type { Parsed } from "../definition/parsed.ts"
import { digest } from "../platform/digest.ts"
import { readText } from "../platform/files.ts"
import { version } from "../platform/package.ts"
import type { FeatureFile } from "./found.ts"

/** Names the shape of what is parsed from a file. Raise its number when that changes between releases of one version. */
export const parsedFormat: string = `${version} 1`

export type State = "ok" | "broken" | "helper"

type Stored = Parsed & { readonly textDigest: string }

/** SQLite does not notice damage inside a value, and a damaged command would still fit any Schema. */
export const sealed = (json: string): string => `${crc32(json).toString(16).padStart(8, "0")}${json}`

export const checksumOf = (sealedJson: string): string => sealedJson.slice(0, 8)

/** Holds its parse as JSON until asked, so that a start pays only for the features that it uses. */
export class Entry {
  readonly file: FeatureFile
  readonly state: State
  readonly fileState: State
  readonly json: string
  readonly #limits: Limits
  #parsed: Stored | undefined
  #feature: Feature | undefined

  constructor(file: FeatureFile, state: State, json: string, limits: Limits) {
    this.file = file
    this.state = state
    this.fileState = state
    this.json = json
    this.#limits = limits
  }

  static read(file: FeatureFile, limits: Limits): Entry {
    const text = readText(file.path, limits, file.size)
    const parsed: Stored = Result.isSuccess(text)
      ? { ...parseFeature(file, text.success, limits), textDigest: digest(text.success) }
      : { findings: [text.failure], textDigest: "" }
    const state = parsed.findings.some(isError) ? "broken" : parsed.helper ? "helper" : "ok"
    // A failure to read may pass without the file changing, so it is not remembered.
    const entry = new Entry(
      Result.isSuccess(text) ? file : { ...file, stamp: "" },
      state,
      sealed(JSON.stringify(parsed)),
      limits,
    )
    entry.#parsed = parsed
    return entry
  }

  get parsed(): Stored {
    if (this.#parsed) return this.#parsed
    const json = this.json.slice(8)
    const parsed: Stored =
      sealed(json) === this.json ? JSON.parse(json) : Entry.read(this.file, this.#limits).parsed
    return (this.#parsed = parsed)
  }

  /** Its row still has its own `fileState`, since the importer may change without it. */
  asHelper(): Entry {
    return Object.assign(new Entry(this.file, this.fileState, this.json, this.#limits), { state: "helper" })
  }

  get feature(): Feature | undefined {
    const { kind, name, path, root } = this.file
    const { definition, textDigest } = this.parsed
    return (this.#feature ??= definition && {
      ...definition,
      kind,
      name,
      path,
      textDigest,
      builtin: root.origin === "builtin",
    })
  }
}

export interface Election {
  readonly entries: ReadonlyArray<Entry>
  /** By kind and name: the entry from the earliest root. */
  readonly winners: Record<Kind, Map<string, Entry>>
  /** By `kind/name`: the later entries with a winner's name. */
  readonly rivals: Map<string, Array<Entry>>
}

/** Python files with no header that a script beside them imports. Their rows are searched, to parse few of them. */
const importedModules = (entries: ReadonlyArray<Entry>): Set<Entry> => {
  const scripts = entries.filter(({ file }) => file.path.endsWith(".py"))
  const importable = scripts.filter(({ json }) => json.includes('"importable":true'))
  const imported = new Set(
    (importable.length > 0 ? scripts : [])
      .filter(({ json }) => json.includes('"imports":['))
      .flatMap(({ file, parsed }) => parsed.imports?.map((name) => join(dirname(file.path), name)) ?? []),
  )
  return new Set(importable.filter(({ file }) => imported.has(join(dirname(file.path), file.name))))
}

export const elect = (found: ReadonlyArray<Entry>): Election => {
  const modules = importedModules(found)
  const entries =
    modules.size === 0 ? found : found.map((entry) => (modules.has(entry) ? entry.asHelper() : entry))
  const winners: Election["winners"] = {
    action: new Map(),
    agent: new Map(),
    workflow: new Map(),
    adaptater: new Map(),
    cmd: new Map(),
    skill: new Map(),
  }
  const rivals: Election["rivals"] = new Map()
  for (const entry of entries) {
    const { file } = entry
    if (entry.state === "helper") continue
    if (winners[file.kind].has(file.name))
      rivals.set(keyOf(file), [...(rivals.get(keyOf(file)) ?? []), entry])
    else winners[file.kind].set(file.name, entry)
  }
  return { entries, winners, rivals }
}

/** Another file of the same kind and name in the winner's own root. */
export const twinOf = ({ rivals }: Election, { file }: Entry): Entry | undefined =>
  rivals.size === 0 ? undefined : rivals.get(keyOf(file))?.find((rival) => rival.file.root === file.root)

/** Whether the entry is the one well-formed file that its name stands for. */
export const isRegistered = (election: Election, entry: Entry): boolean =>
  entry.state === "ok" &&
  election.winners[entry.file.kind].get(entry.file.name) === entry &&
  !twinOf(election, entry)

/** Which kind a bare name means: on the command line, and in an agent's list of tools. */
export const aliasOrder: ReadonlyArray<Kind> = ["agent", "action", "workflow"]
export const toolOrder: ReadonlyArray<Kind> = ["workflow", "action", "agent"]

/** Among features that share a name, one that declares itself a tool is the one meant. */
export const findTool = (winners: Election["winners"], name: string): Entry | undefined => {
  const candidates = toolOrder.flatMap((kind) => winners[kind].get(name) ?? [])
  // A new built-in must not take a name from the project. A Markdown agent called Bash is no `Bash`, though.
  const own = candidates.filter(({ file }) => file.root.origin !== "builtin")
  const preferred = own.some(({ file }) => !file.path.endsWith(".md")) ? own : candidates
  return preferred.find((entry) => entry.feature?.tool) ?? preferred[0]
}
