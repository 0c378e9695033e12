/**
 * Whether a run's owner lives. An owner's store process holds a lock on a file of its own, which the system frees
 * however the process ends: no heartbeat to wait out, and no process id to be reused.
 */
import * as Result from "effect/Result"
import { mkdirSync, readdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { statOf } from "../../platform/files.ts"

/** When it cannot be told, the owner is taken to live. */
export const isAlive = (folder: string, owner: string): boolean => {
  const path = join(folder, owner)
  if (!statOf(path)?.isFile()) return false
  return Result.isFailure(
    Result.try(() => {
      const lock = new DatabaseSync(path, { readOnly: true })
      try {
        lock.exec("SELECT 1 FROM sqlite_schema")
      } finally {
        lock.close()
      }
    }),
  )
}

/** The name for a new owner's file. Those of the dead are cleared away. */
export const newOwner = (folder: string): string => {
  mkdirSync(folder, { recursive: true })
  // A young file may be one whose owner is about to lock it.
  const isStale = (name: string): boolean =>
    Date.now() - (statOf(join(folder, name))?.mtimeMs ?? 0) > 60_000 && !isAlive(folder, name)
  for (const name of readdirSync(folder).filter(isStale)) rmSync(join(folder, name), { force: true })
  return crypto.randomUUID()
}
