import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Struct from "effect/Struct"
import { isError } from "../../core/finding.ts"
import { kinds } from "../../core/kinds.ts"
import { evalsIn, loadEval } from "../../discovery/evals/load.ts"
import { newestCatalog } from "../../discovery/project.ts"
import { inert, note, paintOut, plural, print, printJson, table } from "../output.ts"
import { inProject, json, type Subcommand } from "../root.ts"

const kind = Argument.Literals("kind", [...kinds, "eval"]).pipe(
  Argument.withDescription("Only this kind"),
  Argument.optional,
)

export const command: Subcommand<"list"> = Command.make(
  "list",
  { kind, json },
  Effect.fnUntraced(function* ({ kind, json }) {
    const catalog = yield* inProject(newestCatalog)
    const only = Option.getOrUndefined(kind)
    const shown = kinds.filter((each) => each === (only ?? each))
    const sources = (only ?? "eval") === "eval" ? evalsIn(catalog) : []
    const evals = sources.flatMap((source) => {
      const { loaded, diagnostics } = loadEval(source, catalog)
      return loaded && !diagnostics.some(isError) ? { ...loaded, kind: "eval", builtin: false } : []
    })
    const features = [...shown.flatMap((each) => catalog.features(each)), ...evals]
    if (json) return yield* printJson(features.map(Struct.pick(["kind", "name", "path", "builtin"])))
    const rows = features
      .toSorted((a, b) => Number(a.builtin) - Number(b.builtin))
      .map(({ kind, name, builtin, description = "" }) => [
        paintOut("dim", kind),
        paintOut(builtin ? "dim" : "bold", inert(name)),
        builtin ? `(built in) ${description}` : description,
      ])
    if (rows.length > 0) yield* print(table(rows))
    const unusable =
      shown.reduce((sum, each) => sum + catalog.election.winners[each].size, sources.length) - features.length
    return yield* unusable > 0
      ? note(`${plural(unusable, "feature")} with errors left out; see \`featuresmith check\``)
      : Effect.void
  }),
).pipe(Command.withDescription("List the usable features"))
