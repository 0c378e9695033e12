import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { clusterModule, clusterUrl } from "../cluster.ts"
import { note } from "../output.ts"
import { inProject, orAbsent, type Subcommand, text } from "../root.ts"

export const command: Subcommand<"worker"> = Command.make(
  "worker",
  {
    host: text("host", "HOST", "Where others reach it (127.0.0.1)"),
    port: orAbsent(Flag.Int("port"), "N", "Its port (34431)"),
    listen: text("listen", "HOST", "Where it listens, if not on --host"),
    concurrency: orAbsent(Flag.Int("concurrency"), "N", "Runs at once (32)"),
  },
  Effect.fnUntraced(
    function* (options) {
      const url = yield* clusterUrl
      const { workerLayer } = yield* clusterModule
      yield* Layer.build(workerLayer({ ...options, url }))
      yield* note(`Worker ready on ${options.host ?? "127.0.0.1"}:${options.port ?? 34431}. Ctrl-C stops.`)
      return yield* Effect.never
    },
    Effect.scoped,
    inProject,
  ),
).pipe(
  Command.withShortDescription("Run jobs from a PostgreSQL cluster"),
  Command.withDescription("Run jobs from the PostgreSQL database that FEATURESMITH_CLUSTER_URL names"),
)
