import * as Effect from "effect/Effect"
import type { StorageError } from "../../core/errors.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import { type ConfigError, type ConfigOptions, loadConfig } from "../../discovery/config.ts"
import { catalogOf } from "../../discovery/discover.ts"

/** Reads the config and every feature file, and brings the index up to date. A broken file is a diagnostic, not a failure. */
export const discover = (options: ConfigOptions = {}): Effect.Effect<Catalog, ConfigError | StorageError> =>
  Effect.flatMap(loadConfig(options), (config) => {
    let indexError: StorageError | undefined
    const found = catalogOf(config, { onIndexError: (error) => (indexError = error) })
    return Effect.flatMap(found, (catalog) =>
      indexError ? Effect.fail(indexError) : Effect.succeed(catalog),
    )
  })
