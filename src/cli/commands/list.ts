import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { summaryOf } from "../../api/effect/features.ts"
import { kinds } from "../../core/kinds.ts"
import { newestCatalog } from "../../discovery/project.ts"
import { inert, note, paintOut, plural, print, printJson, table } from "../output.ts"
import { inProject, json, type Subcommand } from "../root.ts"

const kind = Argument.Literals("kind", kinds).pipe(
  Argument.withDescription("Only this kind"),
  Argument.optional,
)

export const command: Subcommand<"list"> = Command.make(
  "list",
  { kind, json },
  Effect.fnUntraced(function* ({ kind, json }) {
    const catalog = yield* inProject(newestCatalog)
    const only = Option.getOrUndefined(kind)
    const features = catalog.features(only)
    if (json) return yield* printJson(features.map(summaryOf))
    const rows = features
      .toSorted((a, b) => Number(a.builtin) - Number(b.builtin))
      .map(({ kind, name, builtin, description = "" }) => [
        paintOut("dim", kind),
        paintOut(builtin ? "dim" : "bold", inert(name)),
        builtin ? `(built in) ${description}` : description,
      ])
    if (rows.length > 0) yield* print(table(rows))
    const unusable =
      (only ? [only] : kinds).flatMap((each) => [...catalog.election.winners[each].keys()]).length -
      features.length
    return yield* unusable > 0
      ? note(`${plural(unusable, "feature")} with errors left out; see \`featuresmith check\``)
      : Effect.void
  }),
).pipe(Command.withDescription("List the usable features"))
