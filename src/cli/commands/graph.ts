import * as Command from "effect/cli/Command"
import * as Effect from "effect/Effect"
import { renderGraph } from "../../codegen/graph.ts"
import { newestCatalog } from "../../discovery/project.ts"
import { print } from "../output.ts"
import { featureName, featureNamed, inProject, type Subcommand } from "../root.ts"

export const command: Subcommand<"graph"> = Command.make(
  "graph",
  { name: featureName },
  Effect.fnUntraced(function* ({ name }) {
    const catalog = yield* inProject(newestCatalog)
    yield* print(renderGraph(yield* featureNamed(catalog, name), catalog))
  }),
).pipe(Command.withDescription("Print a Mermaid diagram of a workflow or an agent"))
