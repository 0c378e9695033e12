/** The project's own token for its HTTP server, which stays the same so that a client's config does. */
import * as Effect from "effect/Effect"
import { randomBytes } from "node:crypto"
import { readFileSync, writeFileSync } from "node:fs"
import { dirname } from "node:path"
import type { StorageError } from "../../core/errors.ts"
import { makeStateDirectory, statOf, storageError } from "../../platform/files.ts"

export const storedToken = (path: string): Effect.Effect<string, StorageError> =>
  Effect.try({
    try: () => {
      makeStateDirectory(dirname(path))
      if (!statOf(path)?.size)
        writeFileSync(path, `${randomBytes(32).toString("base64url")}\n`, { mode: 0o600 })
      return readFileSync(path, "utf8").trim()
    },
    catch: (cause) => storageError(path, cause),
  })
