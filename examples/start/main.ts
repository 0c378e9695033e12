/** Where is the code? A shell command lists the files, Python counts their lines, and TypeScript draws. */
import { Console, Effect } from "effect"
import { Features } from "featuresmith"
import { actions } from "./features.gen.ts"

const chartOf = Effect.fn("chartOf")(function* (folder: string) {
  const listing = yield* actions["find-files"]({ folder })
  const paths = listing.split("\n").filter((path) => /\.(ts|js|py)$/.test(path))
  const totals = yield* actions["count-lines"]({ paths })
  return yield* actions["bar-chart"]({
    bars: totals.map(({ folder, lines }) => ({ label: folder, value: lines })),
  })
})

await chartOf(process.argv[2] ?? "src").pipe(
  Effect.catchTag("ShellError", (error) => Effect.succeed(`Nothing to count: ${error.stderr.trim()}`)),
  Effect.flatMap(Console.log),
  Effect.provide(Features.layer()),
  Effect.runPromise,
)
