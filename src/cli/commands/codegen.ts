import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import { resolve } from "node:path"
import { renderBindings } from "../../codegen/bindings.ts"
import { writeBindings } from "../../codegen/write.ts"
import { isError } from "../../core/finding.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import { loadConfig } from "../../discovery/config.ts"
import { diagnosticsOf } from "../../discovery/diagnostics.ts"
import { discover } from "../../discovery/discover.ts"
import { makeWatcher } from "../../discovery/watch.ts"
import type { StorageError } from "../../platform/files.ts"
import { renderDiagnostics, tally } from "../diagnostics.ts"
import { note, plural, shortPath } from "../output.ts"
import { configOptions, failure, misuse, type Subcommand, text, toggle } from "../root.ts"

export interface Generated {
  readonly report: string
  /** The diagnostics alone. */
  readonly problems: string
  readonly changed: boolean
  readonly hasErrors: boolean
}

/** With errors, the usable features are still bound. */
export const generate = (
  catalog: Catalog,
  path: string,
  { dryRun = false } = {},
): Effect.Effect<Generated, StorageError> =>
  Effect.map(writeBindings(path, renderBindings(catalog, path), { dryRun }), (changed) => {
    const diagnostics = diagnosticsOf(catalog)
    const count = plural(catalog.features().filter(({ builtin }) => !builtin).length, "feature")
    const state = changed
      ? dryRun
        ? "is out of date; run `featuresmith codegen`"
        : "written"
      : "is up to date"
    const problems = diagnostics.length > 0 ? `${renderDiagnostics(diagnostics)}\n` : ""
    return {
      changed,
      problems,
      hasErrors: diagnostics.some(isError),
      report: `${problems}${shortPath(path)} ${state}: ${count}, ${tally(diagnostics)}`,
    }
  })

export const command: Subcommand<"codegen"> = Command.make(
  "codegen",
  {
    out: text("out", "FILE", "Write the bindings here"),
    check: toggle("check", "Write nothing; fail if they are out of date"),
    watch: toggle("watch", "Generate again whenever a file changes"),
  },
  Effect.fnUntraced(function* ({ out, check, watch }) {
    if (check && watch) return yield* misuse("--check and --watch cannot be used together")
    const config = yield* loadConfig(yield* configOptions)
    const path = out === undefined ? config.bindings : resolve(out)
    const watcher = watch ? yield* makeWatcher : undefined
    let indexError: StorageError | undefined
    const rediscover = discover(config, {
      onRead: watcher?.follow,
      onIndexError: (error) => (indexError = error),
    })
    const catalog = yield* rediscover
    const first = yield* generate(catalog, path, { dryRun: check })
    yield* note(first.report)
    if (watcher === undefined) {
      if (indexError && !check) return yield* failure(`The index was not written: ${indexError.message}`)
      return first.hasErrors || (check && first.changed) ? yield* failure() : undefined
    }

    let shown = first.problems
    const again = (next: Catalog): Effect.Effect<void> =>
      Effect.matchEffect(generate(next, path), {
        onFailure: ({ message }) => note(message),
        onSuccess: ({ report, problems, changed }) => {
          const isNews = changed || problems !== shown
          shown = problems
          return isNews ? note(report) : Effect.void
        },
      })
    yield* note("Watching for changes. Ctrl-C stops.")
    return yield* watcher.run(catalog, Effect.tap(rediscover, again))
  }, Effect.scoped),
).pipe(Command.withDescription("Validate, update the index and write the typed bindings"))
