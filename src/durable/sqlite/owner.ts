/**
 * Whether a run's owner lives. An owner's store process holds a lock on a file of its own, which the system frees
 * however the process ends: no heartbeat to wait out, and no process id to be reused.
 */
import * as Result from "effect/Result"
import { readdirSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync } from "node:sqlite"
import { statOf } from "../../platform/files.ts"
import type { SummaryRow } from "../tables.ts"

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

/** The files of owners that have died, logs included. A young one may be about to be locked. */
export const leftBehind = (folder: string): Array<{ readonly owner: string; readonly path: string }> =>
  readdirSync(folder)
    .filter((name) => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}(\.|$)/.test(name))
    .map((name) => ({ owner: name.split(".", 1)[0] ?? "", path: join(folder, name) }))
    .filter(
      ({ owner, path }) => Date.now() - (statOf(path)?.mtimeMs ?? 0) > 60_000 && !isAlive(folder, owner),
    )

/** A file that tells the owner of a cancel before its next action, for less than a query would cost. */
export const cancelNotice = (folder: string, { owner, number }: SummaryRow): string =>
  join(folder, `${owner}.cancel-${number}`)
