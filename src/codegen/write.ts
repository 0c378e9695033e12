/** Puts a generated file on disk: atomically, only on a change, and never over somebody's own work. */
import * as Effect from "effect/Effect"
import { readFileSync } from "node:fs"
import type { StorageError } from "../core/errors.ts"
import { cleanText } from "../core/source.ts"
import { statOf, storageError, writeAtomically } from "../platform/files.ts"
import { banner } from "./bindings.ts"

/** Whether the file was out of date. With `dryRun`, it stays so. */
export const writeGenerated = (
  path: string,
  text: string,
  { dryRun = false } = {},
): Effect.Effect<boolean, StorageError> =>
  Effect.try({
    try: () => {
      // A checkout may have changed the line ends.
      const current = statOf(path) ? cleanText(readFileSync(path, "utf8")) : ""
      if (current === text || dryRun) return current !== text
      const ours = current.trim() === "" || current.includes(banner) || /\.gen\.m?ts$/.test(path)
      if (!ours)
        throw new Error("featuresmith did not generate this file, so it is left alone; choose another path")
      writeAtomically(path, text)
      return true
    },
    catch: (cause) => storageError(path, cause),
  })
