/** Threads on one machine, in `threads.db`. It is the user's data. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { join } from "node:path"
import type { Config } from "../../discovery/config.ts"
import type { ThreadsShape } from "../../execution/threads.ts"
import { statOf } from "../../platform/files.ts"
import { inFile, type Migrations } from "../../platform/sqlite.ts"
import { makeThreads } from "../threads.ts"
import { keptOpen, openThroughProcess } from "./open.ts"

const migrations: Migrations = [
  [
    `CREATE TABLE exchange (
      number INTEGER PRIMARY KEY AUTOINCREMENT, thread TEXT NOT NULL, key TEXT NOT NULL, run TEXT NOT NULL,
      messages TEXT NOT NULL, count INTEGER NOT NULL, answered INTEGER NOT NULL, at INTEGER NOT NULL, UNIQUE (thread, key))`,
  ],
]

export const makeLocalThreads = ({
  stateDirectory,
  runs,
}: Config): Effect.Effect<ThreadsShape, never, Scope.Scope> => {
  const path = join(stateDirectory, "threads.db")
  // What is deleted must not stay in the file's free pages.
  const open = Effect.tap(
    openThroughProcess(path, migrations, runs.sync),
    ({ sql }) => sql`PRAGMA secure_delete = ON`,
  )
  return Effect.map(keptOpen(open), (store) =>
    makeThreads((use, writes) =>
      Effect.suspend(() =>
        writes || statOf(path)
          ? inFile(path)(Effect.flatMap(store, ({ sql }) => use(sql, sql("exchange"))))
          : Effect.succeed([]),
      ),
    ),
  )
}
