/** Keeps a catalog current. Folders are watched, not files, so a save by rename is seen like any other. */
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import type * as Scope from "effect/Scope"
import { type FSWatcher, watch } from "node:fs"
import { basename, dirname, join } from "node:path"
import { isInside, statOf } from "../platform/files.ts"
import type { Catalog } from "./catalog.ts"

export interface Watcher {
  /** Adds a file that features draw on. */
  readonly follow: (path: string) => void
  /** Calls `refresh` after each burst of changes, for as long as it runs. */
  readonly run: (first: Catalog, refresh: Effect.Effect<Catalog>) => Effect.Effect<never>
}

/** Each root, and the folders above it that are the project's or are missing: any of them may come or go. */
const waysToRoots = ({ config: { roots, directory } }: Catalog): Array<string> => {
  const wayTo = (path: string): Array<string> => {
    const parent = dirname(path)
    const mayChange = parent !== directory && (isInside(directory, parent) || !statOf(parent))
    return mayChange && parent !== path ? [path, ...wayTo(parent)] : [path]
  }
  return roots
    .filter(({ origin, listed }) => origin === "project" && !listed)
    .flatMap(({ path }) => wayTo(path))
}

export const makeWatcher: Effect.Effect<Watcher, never, Scope.Scope> = Effect.gen(function* () {
  const changes = yield* Queue.sliding<void>(1)
  const watchers = new Map<string, FSWatcher>()
  const followed = new Set<string>()
  let scanned = new Set<string>()
  let ways = new Set<string>()
  let unwatchable = false
  let closed = false

  const forget = (folder: string): void => {
    watchers.get(folder)?.close()
    watchers.delete(folder)
  }
  const arm = (folder: string): boolean => {
    if (closed || watchers.has(folder)) return false
    try {
      const watcher = watch(folder, (_, name) => {
        // A watcher follows its folder's inode: one that is deleted or moved needs watching anew.
        const itself = name === null || name === basename(folder)
        const changed = itself ? folder : join(folder, name)
        if (itself || ways.has(changed))
          for (const key of watchers.keys()) if (isInside(changed, key)) forget(key)
        if (
          itself ||
          followed.has(changed) ||
          ways.has(changed) ||
          (scanned.has(folder) && !name.startsWith("."))
        ) {
          Queue.offerUnsafe(changes, undefined)
        }
      })
      watchers.set(
        folder,
        watcher.on("error", () => forget(folder)),
      )
      return true
    } catch {
      unwatchable ||= statOf(folder) !== undefined
      return false
    }
  }
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      closed = true
      for (const key of watchers.keys()) forget(key)
    }),
  )

  return {
    follow: (path) => {
      followed.add(path)
      arm(dirname(path))
    },
    run: Effect.fnUntraced(function* (first, refresh) {
      for (let catalog = first; ; catalog = yield* refresh) {
        scanned = new Set(catalog.scan.folders)
        ways = new Set(waysToRoots(catalog))
        // What changed between the scan and a new watcher's start needs one more look.
        if ([...scanned, ...ways.values().map(dirname)].filter(arm).length > 0) continue
        // Past the system's limit on watchers, polling stands in.
        yield* unwatchable ? Effect.timeoutOption(Queue.take(changes), "1 second") : Queue.take(changes)
        yield* Effect.sleep("25 millis")
        yield* Queue.clear(changes)
      }
    }),
  }
})
