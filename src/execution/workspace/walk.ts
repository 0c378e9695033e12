/** The files that `Glob` and `Grep` look at. */
import * as Result from "effect/Result"
import type { Dirent, Stats } from "node:fs"
import { readdir } from "node:fs/promises"
import { join, relative, sep } from "node:path"
import picomatch from "picomatch"
import { messageOf } from "../../core/text.ts"
import { statOf } from "../../platform/files.ts"
import { withinMillis } from "../../platform/time-limit.ts"
import { entering, type Ignores, ignoresAt, isIgnored } from "./gitignore.ts"
import type { Workspace } from "./workspace.ts"

export interface Found {
  /** As results show it. */
  readonly name: string
  readonly path: string
  readonly stats: Stats
}

/** Work with a model's pattern, which could otherwise hold the process for ever. */
export const matching = <A>(work: () => A): A => {
  try {
    return withinMillis(1000, work)
  } catch (cause) {
    throw new Error(`the pattern cannot be matched: ${messageOf(cause)}; simplify it`, { cause })
  }
}

/** As in git, `(auth)`, `report (1)` and `[...slug]` are names. `(a|b)`, `?(x)` and their kin stay patterns. */
const withNamesEscaped = (pattern: string): string =>
  pattern.replace(/(?<![\\!@+?])\([^()|]*\)|(?<!\\)\[\[?\.{3}[^\]/]*\]\]?/g, (name) =>
    name.replace(/(?<!\\)[()[\]]/g, "\\$&"),
  )

/** picomatch takes `{1..10}` for a range of characters. */
const expandRange = (from: string, to: string): string => {
  const [low, high] = [Math.min(Number(from), Number(to)), Math.max(Number(from), Number(to))]
  if (!Number.isInteger(high - low)) return `[${from}-${to}]`
  if (high - low > 10_000) throw new Error(`{${from}..${to}} is too long a range`)
  const width = from.startsWith("0") ? from.length : 0
  return `(?:${Array.from({ length: high - low + 1 }, (_, i) => String(low + i).padStart(width, "0")).join("|")})`
}

export const globMatcher = (pattern: string): ((way: string) => boolean) => {
  if (pattern.split(/[/{},]/).includes(".."))
    throw new Error(`the pattern ${pattern} has a ".." after its start; name the folder in "path"`)
  const matches = matching(() =>
    picomatch(withNamesEscaped(pattern), { dot: true, posix: true, expandRange }),
  )
  return (way) => matches(way)
}

/** The folder that a pattern begins with, and the rest of it. */
export const splitPattern = (pattern: string): readonly [folder: string, rest: string] => {
  const { base, glob, negated } = picomatch.scan(withNamesEscaped(pattern))
  if (negated) return ["", pattern]
  const cut = glob ? base.length : base.lastIndexOf("/") + 1
  return [base.slice(0, cut).replace(/\\(.)/g, "$1"), glob || base.slice(cut) || "*"]
}

const searchMillis = 60_000

/** So few that only a bad pattern can use up the time that they are given. */
const namesAtOnce = 500

export class Walk {
  readonly #workspace: Workspace
  readonly #signal: AbortSignal
  readonly #deadline = performance.now() + searchMillis
  #unreadable = 0
  #isLate = false

  constructor(workspace: Workspace, signal: AbortSignal) {
    this.#workspace = workspace
    this.#signal = signal
  }

  /** What a result must say of the files that were not looked at. */
  notes(): Array<string | false> {
    return [
      this.#isLate && `Cut after ${searchMillis / 1000} seconds; narrow the path`,
      this.#unreadable > 0 && `Folders that could not be read: ${this.#unreadable}`,
    ]
  }

  /** A link counts if it leads to a file that may be read. None to a folder is followed. */
  #file(entry: Dirent, written: string): Found | undefined {
    const workspace = this.#workspace
    const path = entry.isSymbolicLink()
      ? Result.getOrUndefined(Result.try(() => workspace.readable(written)))
      : written
    const stats = path === undefined ? undefined : statOf(path)
    return path !== undefined && stats?.isFile() && !workspace.whyPrivate(path, stats)
      ? { name: workspace.nameOf(written), path, stats }
      : undefined
  }

  /** In the order of their names. `wanted` is given the way from `start`, which is a real folder. */
  async *files(start: string, wanted: (way: string) => boolean, depth = Infinity): AsyncGenerator<Found> {
    const { root, config } = this.#workspace
    const ignores = matching(() => ignoresAt(start, root, config.limits))
    yield* this.#within(start, ignores, (path) => wanted(relative(start, path).replaceAll(sep, "/")), depth)
  }

  async *#within(
    folder: string,
    ignores: Ignores,
    wanted: (path: string) => boolean,
    depth: number,
  ): AsyncGenerator<Found> {
    const workspace = this.#workspace
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => undefined)
    if (entries === undefined) this.#unreadable++
    const sorted = (entries ?? []).sort((a, b) => (a.name < b.name ? -1 : 1))
    for (let from = 0; from < sorted.length; from += namesAtOnce) {
      const chosen = matching(() =>
        sorted.slice(from, from + namesAtOnce).flatMap((entry) => {
          const path = join(folder, entry.name)
          const isFolder = entry.isDirectory()
          const isCandidate = isFolder ? depth > 1 && entry.name !== "node_modules" : wanted(path)
          if (!isCandidate || entry.name === ".git" || isIgnored(ignores, path, isFolder)) return []
          return { entry, path }
        }),
      )
      for (const { entry, path } of chosen) {
        this.#signal.throwIfAborted()
        if ((this.#isLate ||= performance.now() > this.#deadline)) return
        if (!entry.isDirectory()) {
          const found = this.#file(entry, path)
          if (found) yield found
        } else if (!workspace.whyPrivate(path, statOf(path)))
          yield* this.#within(path, entering(ignores, path, workspace.config.limits), wanted, depth - 1)
      }
    }
  }
}
