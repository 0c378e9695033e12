import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import { basename } from "node:path"
import { discover } from "../../api/codegen/discover.ts"
import { generate, type Generated, type GenerateOptions } from "../../codegen/generate.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import { type Config, loadConfig } from "../../discovery/config.ts"
import { catalogOf } from "../../discovery/discover.ts"
import { makeWatcher } from "../../discovery/watch.ts"
import { renderDiagnostics, tally } from "../diagnostics.ts"
import { note, plural, shortPath } from "../output.ts"
import { configOptions, failure, misuse, type Subcommand, text, toggle } from "../root.ts"

const problemsOf = ({ diagnostics }: Generated): string =>
  diagnostics.length > 0 ? `${renderDiagnostics(diagnostics)}\n` : ""

export const reportOn = (generated: Generated, check = false): Effect.Effect<void> => {
  const { path, embedPath, changed, features, diagnostics, hasErrors } = generated
  const files = embedPath && !hasErrors ? `${shortPath(path)} (with ${basename(embedPath)})` : shortPath(path)
  const state = changed ? (check ? "is out of date; run `featuresmith codegen`" : "written") : "is up to date"
  return note(
    `${problemsOf(generated)}${files} ${state}: ${plural(features, "feature")}, ${tally(diagnostics)}`,
  )
}

const keepGenerating = Effect.fnUntraced(function* (config: Config, options: GenerateOptions) {
  const watcher = yield* makeWatcher
  const rediscover = catalogOf(config, { onRead: watcher.follow })
  const catalog = yield* rediscover
  let shown = yield* Effect.tap(generate(catalog, options), (generated) => reportOn(generated))
  const again = (next: Catalog): Effect.Effect<void> =>
    Effect.matchEffect(generate(next, options), {
      onFailure: ({ message }) => note(message),
      onSuccess: (generated) => {
        const isNews = generated.changed || problemsOf(generated) !== problemsOf(shown)
        shown = generated
        return isNews ? reportOn(generated) : Effect.void
      },
    })
  yield* note("Watching for changes. Ctrl-C stops.")
  return yield* watcher.run(catalog, Effect.tap(rediscover, again))
}, Effect.scoped)

export const command: Subcommand<"codegen"> = Command.make(
  "codegen",
  {
    out: text("out", "FILE", "Write the bindings here"),
    embed: toggle("embed", "Also write features.embed.ts, for a bundle"),
    check: toggle("check", "Write nothing; fail if they are out of date"),
    watch: toggle("watch", "Generate again whenever a file changes"),
  },
  Effect.fnUntraced(function* ({ out, embed, check, watch }) {
    if (check && watch) return yield* misuse("--check and --watch cannot be used together")
    const options = yield* configOptions
    if (watch) return yield* keepGenerating(yield* loadConfig(options), { out, embed })
    // A check must work in a read-only checkout, where there can be no index.
    const catalog = yield* check
      ? Effect.flatMap(loadConfig(options), (config) => catalogOf(config))
      : discover(options)
    const generated = yield* generate(catalog, { out, embed, check })
    yield* reportOn(generated, check)
    return generated.hasErrors || (check && generated.changed) ? yield* failure() : undefined
  }),
).pipe(Command.withDescription("Validate, update the index and write the typed bindings"))
