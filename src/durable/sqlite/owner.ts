/**
 * Whether a run's owner lives. An owner holds a lock on a file of its own, which the system frees however
 * the process ends: no heartbeat to wait out, and no process id to be reused.
 */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { mkdirSync, readdirSync, rmSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { statOf } from "../../platform/files.ts"

export const isAlive = (folder: string, owner: string): boolean => {
  let lock: DatabaseSync | undefined
  try {
    lock = new DatabaseSync(join(folder, owner), { readOnly: true })
    lock.exec("SELECT 1 FROM sqlite_schema")
    return false
  } catch (cause) {
    return String(cause).includes("locked")
  } finally {
    lock?.close()
  }
}

/** Returns the new owner's name. */
export const becomeOwner = (folder: string): Effect.Effect<string, never, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.sync(() => {
      mkdirSync(folder, { recursive: true })
      // A young file may be one whose owner is about to lock it.
      const isStale = (name: string): boolean =>
        Date.now() - (statOf(join(folder, name))?.mtimeMs ?? 0) > 60_000 && !isAlive(folder, name)
      for (const name of readdirSync(folder).filter(isStale)) rmSync(join(folder, name), { force: true })
      const name = crypto.randomUUID()
      const lock = new DatabaseSync(join(folder, name))
      lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE")
      return { name, lock }
    }),
    ({ name, lock }) =>
      Effect.ignore(
        Effect.try(() => {
          lock.close()
          rmSync(join(folder, name), { force: true })
        }),
      ),
  ).pipe(Effect.map(({ name }) => name))
