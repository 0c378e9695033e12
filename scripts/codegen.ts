/** Binds this repository's own features. */
import { Console, Effect } from "effect"
import { discover, generate, summarize } from "featuresmith/codegen"

const program = Effect.gen(function* () {
  const { path, changed, features, diagnostics, hasErrors } = yield* generate(yield* discover())
  for (const diagnostic of diagnostics) yield* Console.error(summarize(diagnostic))
  yield* Console.error(`${path} ${changed ? "written" : "is up to date"}: ${features} features`)
  if (hasErrors) process.exitCode = 1
})

await Effect.runPromise(program)
