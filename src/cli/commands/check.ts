import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import { isError } from "../../core/finding.ts"
import { diagnosticsOf } from "../../discovery/diagnostics.ts"
import { newestCatalog } from "../../discovery/project.ts"
import { renderDiagnostics, tally } from "../diagnostics.ts"
import { note, paintOut, plural, print, printJson } from "../output.ts"
import { failure, inProject, json, type Subcommand, toggle } from "../root.ts"

const strict = toggle("strict", "Hold skills to the Agent Skills standard")

export const command: Subcommand<"check"> = Command.make(
  "check",
  { strict, json },
  Effect.fnUntraced(function* ({ strict, json }) {
    const found = yield* Effect.result(inProject(newestCatalog))
    const diagnostics =
      found._tag === "Success" ? diagnosticsOf(found.success, { strict }) : found.failure.diagnostics
    if (json) {
      yield* printJson(diagnostics)
    } else {
      const usable =
        found._tag === "Success" ? found.success.features().filter(({ builtin }) => !builtin) : []
      if (diagnostics.length > 0) yield* print(renderDiagnostics(diagnostics, paintOut))
      yield* note(`${plural(usable.length, "usable feature")}, ${tally(diagnostics)}`)
    }
    if (diagnostics.some(isError)) yield* failure()
  }),
).pipe(Command.withDescription("Report every problem in the feature files"))
