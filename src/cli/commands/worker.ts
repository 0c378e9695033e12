import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { withApplication } from "../../api/effect/application.ts"
import { millisOf } from "../../schema/decode.ts"
import { clusterModule, clusterUrl } from "../cluster.ts"
import { note } from "../output.ts"
import { inProject, misuse, orAbsent, type Subcommand, text } from "../root.ts"

export const command: Subcommand<"worker"> = Command.make(
  "worker",
  {
    host: text("host", "HOST", "Its name (this machine's)"),
    port: orAbsent(Flag.Int("port"), "N", "A number to add to its name"),
    takeoverAfter: text("takeover-after", "TIME", "How long a worker may be silent (60s)"),
    concurrency: orAbsent(Flag.Int("concurrency"), "N", "Runs at once (32)"),
  },
  Effect.fnUntraced(
    function* ({ takeoverAfter: silence, ...options }) {
      const takeoverAfter = millisOf(silence)
      if (silence !== undefined && (takeoverAfter ?? 0) < 1000)
        return yield* misuse('--takeover-after takes a time of a second or more, such as "90s"')
      if ((options.concurrency ?? 1) < 1) return yield* misuse("--concurrency must be 1 or more")
      const url = yield* clusterUrl
      const { workerLayer, workerName } = yield* clusterModule
      yield* Layer.build(workerLayer({ ...options, takeoverAfter, url }))
      yield* note(
        `Worker ready on ${workerName(options)}. Ctrl-C stops it once its steps in flight have finished.`,
      )
      return yield* Effect.onInterrupt(Effect.never, () => {
        for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(130))
        return note(
          "Finishing the steps in flight. Another Ctrl-C ends them now, for another worker to repeat.",
        )
      })
    },
    Effect.scoped,
    withApplication,
    inProject,
  ),
).pipe(
  Command.withShortDescription("Run jobs from a PostgreSQL cluster"),
  Command.withDescription("Run jobs from the PostgreSQL database that FEATURESMITH_CLUSTER_URL names"),
)
