/** A catalog's bindings, written, with all that is wrong in it. */
import * as Effect from "effect/Effect"
import { resolve } from "node:path"
import type { StorageError } from "../core/errors.ts"
import { type Diagnostic, isError } from "../core/finding.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { embedPathFor } from "../discovery/config.ts"
import { diagnosticsOf } from "../discovery/diagnostics.ts"
import { statOf, storageError } from "../platform/files.ts"
import { renderBindings } from "./bindings.ts"
import { writeGenerated } from "./write.ts"

export interface GenerateOptions {
  /** Default: the config's `bindings`. */
  readonly out?: string | undefined
  /** Also writes `features.embed.ts`, beside the bindings. One that is there is always kept up to date. */
  readonly embed?: boolean | undefined
  /** Writes nothing, and only tells whether the file is out of date. */
  readonly check?: boolean | undefined
}

export interface Generated {
  readonly path: string
  /** Of `features.embed.ts`, if there is one. */
  readonly embedPath: string | undefined
  /** Whether a file was out of date. */
  readonly changed: boolean
  /** How many of the project's features, and its plugins', are bound. */
  readonly features: number
  readonly diagnostics: ReadonlyArray<Diagnostic>
  readonly hasErrors: boolean
}

/** With errors, the usable features are still bound. */
export const generate = (
  catalog: Catalog,
  { out, embed = false, check = false }: GenerateOptions = {},
): Effect.Effect<Generated, StorageError> =>
  Effect.gen(function* () {
    const path = resolve(out ?? catalog.config.bindings)
    const hasChanged = [yield* writeGenerated(path, renderBindings(catalog, path), { dryRun: check })]
    const diagnostics = diagnosticsOf(catalog)
    const embedPath = embed || statOf(embedPathFor(path)) ? embedPathFor(path) : undefined
    // A bundle that lacked the features with errors would fail only once it is deployed.
    if (embedPath && !diagnostics.some(isError)) {
      const { renderEmbedded } = yield* Effect.promise(() => import("./embed.ts"))
      const rendered = yield* Effect.try({
        try: () => renderEmbedded(catalog, embedPath),
        catch: (cause) => storageError(embedPath, cause),
      })
      diagnostics.push(...rendered.diagnostics)
      if (rendered.diagnostics.length === 0)
        hasChanged.push(yield* writeGenerated(embedPath, rendered.text, { dryRun: check }))
    }
    const changed = hasChanged.includes(true)
    const features = catalog.features().filter(({ builtin }) => !builtin).length
    return { path, embedPath, changed, features, diagnostics, hasErrors: diagnostics.some(isError) }
  })
