/** Which paths the file tools may touch. Each method throws an error that says why not. */
import { readdirSync, type Stats } from "node:fs"
import { basename, dirname, join, relative, sep } from "node:path"
import * as Result from "effect/Result"
import type { Catalog } from "../../discovery/catalog.ts"
import type { Config } from "../../discovery/config.ts"
import { expandPath } from "../../discovery/roots.ts"
import { destination, isInside, isReadOnly, realPath, statOf } from "../../platform/files.ts"
import { onFirstUse } from "../../platform/libraries.ts"
import { folded, isEnvName } from "../../platform/names.ts"
import { whyProtected } from "./protected.ts"

const identityOf = ({ dev, ino }: Stats): string => `${dev} ${ino}`

const filesIn = (folder: string): Array<string> =>
  Result.getOrElse(
    Result.try(() => readdirSync(folder).map((name) => join(folder, name))),
    () => [],
  )

/** The disk as one call finds it. */
export class Workspace {
  readonly catalog: Catalog
  readonly config: Config
  /** With links followed, as is every path that the methods give. */
  readonly root: string
  readonly #state: string

  constructor(catalog: Catalog) {
    this.catalog = catalog
    this.config = catalog.config
    const { workspace, stateDirectory } = this.config
    if (!statOf(workspace.folder)?.isDirectory())
      throw new Error(
        `the workspace ${workspace.folder} is not a folder; check workspace.folder in the config`,
      )
    this.root = realPath(workspace.folder)
    this.#state = folded(destination(stateDirectory))
  }

  /** As results show it. */
  nameOf(path: string): string {
    return relative(this.root, path).replaceAll(sep, "/") || "."
  }

  /** A hard link, or the target of a linked `.env`, has another name for the same secrets. */
  readonly #privateFiles: () => ReadonlySet<string> = onFirstUse(() => {
    const { directory, stateDirectory } = this.config
    const envFiles = [directory, this.root].flatMap(filesIn).filter((path) => isEnvName(basename(path)))
    const found = [...envFiles, ...filesIn(stateDirectory)].flatMap((path) => statOf(path) ?? [])
    return new Set(found.filter((stats) => stats.isFile()).map(identityOf))
  })

  /** `path` is real, and `stats` are its own if it exists. */
  whyPrivate(path: string, stats: Stats | undefined): string | undefined {
    if (isInside(this.#state, folded(path)) || folded(this.nameOf(path)).split("/").includes(".featuresmith"))
      return "is in featuresmith's state"
    if (stats?.isDirectory()) return undefined
    if (isEnvName(basename(path))) return "is an .env file"
    if (stats && this.#privateFiles().has(identityOf(stats)))
      return "is a link to an .env file or to the state"
    return undefined
  }

  /** A skill may lie anywhere, and `load-skill` decides which of them an agent may read. */
  #wayToSkill(path: string): string {
    const skill = this.catalog.scan.files.find(
      (file) => file.kind === "skill" && isInside(dirname(file.path), path),
    )
    return skill ? "; read a skill's files with load-skill and its file argument" : ""
  }

  /** The real path of a file or folder, which need not exist. */
  readable(given: string): string {
    if (/\p{Cc}/u.test(given)) throw new Error(`the path ${JSON.stringify(given)} holds a control character`)
    const written = expandPath(this.root, given)
    const outside = (): Error =>
      new Error(`${given} is outside the workspace, ${this.root}${this.#wayToSkill(written)}`)
    // On Windows, merely looking at \\host\share would connect to that host.
    if (written.startsWith("\\\\") && !isInside(this.root, written)) throw outside()
    const path = destination(written)
    if (!isInside(this.root, path)) throw outside()
    const stats = statOf(path)
    const why = this.whyPrivate(path, stats) ?? this.whyPrivate(written, stats)
    if (why) throw new Error(`${given} ${why}, which the file tools never read or write`)
    return path
  }

  writable(given: string): string {
    const path = this.readable(given)
    const why = whyProtected(path, this) ?? whyProtected(expandPath(this.root, given), this)
    if (why) throw new Error(`${given} ${why}, which the file tools never write`)
    if (/[\\/]$/.test(given)) throw new Error(`${given} names a folder, not a file`)
    let parent = dirname(path)
    while (!statOf(parent)) parent = dirname(parent)
    if (!statOf(parent)?.isDirectory()) throw new Error(`${this.nameOf(parent)} is not a folder`)
    if (isReadOnly(path) || isReadOnly(parent)) throw new Error(`${given} is read-only`)
    return path
  }
}
