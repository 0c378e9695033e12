/** Taking turns at a file with other processes of this library. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { lstatSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { digest } from "./digest.ts"
import { errorCode } from "./files.ts"

/** A lock is held for one write, so one this old was left by a process that died. */
const staleMillis = 30_000

const remove = (lock: string): boolean => Result.isSuccess(Result.try(() => rmSync(lock, { force: true })))

/** Where no lock can be made or cleared, as on a read-only disk, the work goes ahead without one. */
const take = (lock: string): boolean => {
  const made = Result.try(() => writeFileSync(lock, "", { flag: "wx" }))
  if (Result.isSuccess(made) || errorCode(made.failure) !== "EEXIST") return true
  const held = lstatSync(lock, { throwIfNoEntry: false })
  return held !== undefined && Math.abs(Date.now() - held.mtimeMs) > staleMillis && !remove(lock)
}

export const withFileLock = <A, E>(path: string, work: Effect.Effect<A, E>): Effect.Effect<A, E> => {
  const lock = join(tmpdir(), `featuresmith-${digest(path)}.lock`)
  return Effect.uninterruptibleMask((restore) =>
    Effect.suspend(() =>
      take(lock)
        ? Effect.ensuring(
            work,
            Effect.sync(() => remove(lock)),
          )
        : restore(Effect.delay(withFileLock(path, work), "10 millis")),
    ),
  )
}
