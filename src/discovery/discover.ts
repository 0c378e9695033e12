/** From a config to a catalog, by way of the index. */
import * as Effect from "effect/Effect"
import type { StorageError } from "../core/errors.ts"
import { Catalog } from "./catalog.ts"
import type { Config } from "./config.ts"
import { elect, Entry } from "./entry.ts"
import { withIndex } from "./index/database.ts"
import { updateIndex } from "./index/update.ts"
import { scan } from "./scan.ts"
import { makeSources } from "./sources.ts"

export interface DiscoverOptions {
  /** Told of each include, skill body and module as the catalog comes to read it. */
  readonly onRead?: ((path: string) => void) | undefined
  /** Told when the index cannot be written, as in a read-only project. Every file is then read afresh. */
  readonly onIndexError?: (error: StorageError) => void
}

/** Synchronous throughout, so that `getFeatureSpec` can use it. */
export const catalogOf = (
  config: Config,
  { onRead, onIndexError }: DiscoverOptions = {},
): Effect.Effect<Catalog> =>
  Effect.gen(function* () {
    const { limits } = config
    const found = scan(config.roots, limits)
    const election = yield* withIndex(config, (sql) => updateIndex(sql, found.files, limits)).pipe(
      Effect.catch((error) => {
        onIndexError?.(error)
        return Effect.succeed(elect(found.files.map((file) => Entry.read(file, limits))))
      }),
    )
    return new Catalog(config, found, election, makeSources(limits, onRead))
  })
