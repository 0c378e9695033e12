/** A catalog's bindings, written, with all that is wrong in it. */
import * as Effect from "effect/Effect"
import { resolve } from "node:path"
import { type Diagnostic, isError } from "../core/finding.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { diagnosticsOf } from "../discovery/diagnostics.ts"
import type { StorageError } from "../platform/files.ts"
import { renderBindings } from "./bindings.ts"
import { writeBindings } from "./write.ts"

export interface GenerateOptions {
  /** Default: the config's `bindings`. */
  readonly out?: string | undefined
  /** Writes nothing, and only tells whether the file is out of date. */
  readonly check?: boolean | undefined
}

export interface Generated {
  readonly path: string
  /** Whether the file was out of date. */
  readonly changed: boolean
  /** How many of the project's features, and its plugins', are bound. */
  readonly features: number
  readonly diagnostics: ReadonlyArray<Diagnostic>
  readonly hasErrors: boolean
}

/** With errors, the usable features are still bound. */
export const generate = (
  catalog: Catalog,
  { out, check = false }: GenerateOptions = {},
): Effect.Effect<Generated, StorageError> =>
  Effect.gen(function* () {
    const path = resolve(out ?? catalog.config.bindings)
    const changed = yield* writeBindings(path, renderBindings(catalog, path), { dryRun: check })
    const diagnostics = diagnosticsOf(catalog)
    const features = catalog.features().filter(({ builtin }) => !builtin).length
    return { path, changed, features, diagnostics, hasErrors: diagnostics.some(isError) }
  })
