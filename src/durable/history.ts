/** A run's entries, as a tree. */
import { parentOf, type RunEntry } from "./entries.ts"

export class History {
  readonly #entries = new Map<string, RunEntry>()
  readonly #children = new Map<string, Set<string>>()

  constructor(entries: Iterable<readonly [string, RunEntry]>) {
    for (const [key, entry] of entries) this.set(key, entry)
  }

  set(key: string, entry: RunEntry | undefined): void {
    if (entry === undefined) return void this.#entries.delete(key)
    this.#entries.set(key, entry)
    for (let path = key; path.startsWith("/"); path = parentOf(path)) {
      const siblings = this.#children.get(parentOf(path))
      if (siblings) return void siblings.add(path)
      this.#children.set(parentOf(path), new Set([path]))
    }
  }

  get<Tag extends RunEntry["_tag"]>(key: string, tag: Tag): Extract<RunEntry, { _tag: Tag }> | undefined {
    const entry = this.#entries.get(key)
    return entry?._tag === tag ? (entry as Extract<RunEntry, { _tag: Tag }>) : undefined
  }

  /** Whether anything is recorded at `path` or within it. */
  knows(path: string): boolean {
    return this.#entries.has(path) || this.#children.has(path)
  }

  childrenOf(path: string): Iterable<string> {
    return this.#children.get(path) ?? []
  }

  /** Each parent comes before its children. */
  *within(path: string): Generator<readonly [string, RunEntry]> {
    for (const child of this.childrenOf(path)) {
      const entry = this.#entries.get(child)
      if (entry) yield [child, entry]
      yield* this.within(child)
    }
  }

  /** Whether work at `path` or within it has finished, and no redo is pending for it. */
  hasFinished(path: string): boolean {
    const entry = this.get(path, "Work")
    if (entry?.redo === "afresh" || entry?.redo === "check") return false
    if (entry?.result !== undefined && entry.redo === undefined) return entry.kind !== "note"
    return Iterator.from(this.childrenOf(path)).some((child) => this.hasFinished(child))
  }
}
