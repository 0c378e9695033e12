import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Effect from "effect/Effect"
import { labelOf, textOfPart } from "../../execution/agent/recall.ts"
import { Threads, type ThreadsShape } from "../../execution/threads.ts"
import { withCluster } from "../cluster.ts"
import { inert, note, paintOut, plural, print, printJson, table } from "../output.ts"
import { failure, inProject, json, onCluster, operand, orAbsent, type Subcommand } from "../root.ts"
import { showTime } from "../run-report.ts"

const id = operand("id", "The thread's id")

const withThreads = <A, E>(cluster: boolean, use: (threads: ThreadsShape) => Effect.Effect<A, E>) =>
  Effect.gen(function* () {
    return cluster ? yield* withCluster(({ threads }) => use(threads)) : yield* Threads.use(use)
  })

const absent = (id: string) => failure(`No thread is named "${id}"`)

const list = Command.make(
  "list",
  { limit: orAbsent(Flag.Int("limit"), "N", "Show this many (50)"), cluster: onCluster, json },
  Effect.fnUntraced(function* ({ limit, cluster, json }) {
    const found = yield* withThreads(cluster, (threads) => threads.list(limit))
    if (json) return yield* printJson(found)
    const rows = found.map((thread) => [
      inert(thread.id),
      plural(thread.messages, "message"),
      showTime(thread.updatedAt),
    ])
    return yield* rows.length > 0 ? print(table(rows)) : note("There are no threads.")
  }, inProject),
).pipe(Command.withDescription("List threads, the latest first"))

const show = Command.make(
  "show",
  { id, cluster: onCluster, json },
  Effect.fnUntraced(function* ({ id, cluster, json }) {
    const messages = yield* withThreads(cluster, (threads) => threads.read(id))
    if (messages.length === 0) return yield* absent(id)
    const parts = messages.flatMap((message) =>
      message.parts.flatMap((part) =>
        part._tag === "Thinking"
          ? []
          : `${paintOut("dim", inert(labelOf(message, part)))}\n${inert(textOfPart(part))}`,
      ),
    )
    return yield* json ? printJson(messages) : print(parts.join("\n\n"))
  }, inProject),
).pipe(Command.withDescription("Show a thread's messages"))

const remove = Command.make(
  "delete",
  { id, cluster: onCluster },
  Effect.fnUntraced(function* ({ id, cluster }) {
    const wasThere = yield* withThreads(cluster, (threads) => threads.delete(id))
    return yield* wasThere ? note(`Thread ${inert(id)} is deleted.`) : Effect.fail(absent(id))
  }, inProject),
).pipe(Command.withDescription("Delete a thread"))

export const command: Subcommand<"threads"> = Command.make("threads").pipe(
  Command.withDescription("List, show and delete conversations"),
  Command.withSubcommands([list, show, remove]),
)
