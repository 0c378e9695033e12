/** Where is the code? A workflow has a command list the files and Python count their lines; TypeScript draws. */
import { Console, Effect } from "effect"
import { Features } from "featuresmith"
import { actions, workflows } from "../features.gen.ts"

const program = Effect.gen(function* () {
  const totals = yield* workflows["line-counts"]({ folder: process.argv[2] })
  const bars = totals.map(({ folder, lines }) => ({ label: folder, value: lines }))
  return yield* actions["bar-chart"]({ bars })
})

await program.pipe(
  Effect.catchReason("StepError", "ShellError", ({ stderr }) =>
    Effect.succeed(`Nothing to count: ${stderr.trim()}`),
  ),
  Effect.flatMap(Console.log),
  Effect.provide(Features.layer()),
  Effect.runPromise,
)
