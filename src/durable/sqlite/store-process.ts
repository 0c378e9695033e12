/** A SQL client for a file of the state, by way of the store process. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Reactivity from "effect/reactivity/Reactivity"
import type * as Scope from "effect/Scope"
import * as SqlClient from "effect/sql/SqlClient"
import type { Connection } from "effect/sql/SqlConnection"
import { SqlError, UnknownError } from "effect/sql/SqlError"
import * as Statement from "effect/sql/Statement"
import * as Stream from "effect/Stream"
import { spawn } from "node:child_process"
import { inOwnGroup } from "../../platform/processes.ts"
import type { Sql } from "../../platform/sqlite.ts"
import { serveStore, type StoreAnswer } from "./serve.ts"

export interface StoreProcess {
  /** For single statements: it has no transactions. */
  readonly sql: Sql
  /** Locks the file for as long as this process lives. */
  readonly hold: (path: string) => Effect.Effect<unknown, SqlError>
  readonly isAlive: () => boolean
}

type Answered = Effect.Effect<ReadonlyArray<object>, SqlError>

const failure = (message: string): Answered =>
  Effect.fail(new SqlError({ reason: new UnknownError({ cause: new Error(message), message }) }))

export const startStoreProcess: (
  path: string,
  sync: boolean,
) => Effect.Effect<StoreProcess, never, Scope.Scope> = Effect.fnUntraced(function* (path, sync) {
  const program = `(${serveStore.toString()})(${JSON.stringify(path)}, ${sync})`
  const child = spawn(process.execPath, ["--eval", program], {
    ...inOwnGroup,
    env: {},
    serialization: "advanced",
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  })
  const waiting = new Map<number, (rows: Answered) => void>()
  const ended = Deferred.makeUnsafe<void>()
  const isAlive = (): boolean => !Deferred.isDoneUnsafe(ended)
  const gone = (): Answered => failure("the process that writes this file has ended")
  let requests = 0

  child.on("message", (answers: ReadonlyArray<StoreAnswer>) => {
    for (const [id, rows, error] of answers) {
      const resume = waiting.get(id)
      waiting.delete(id)
      resume?.(error === undefined ? Effect.succeed(rows) : failure(error))
    }
    if (waiting.size === 0) child.channel?.unref?.()
  })
  const onEnd = (): void => {
    Deferred.doneUnsafe(ended, Effect.void)
    for (const resume of waiting.values()) resume(gone())
    waiting.clear()
  }
  child.on("error", onEnd).on("exit", onEnd).unref()
  yield* Effect.addFinalizer(() => {
    child.ref()
    if (child.connected) child.disconnect()
    return Deferred.await(ended)
  })

  const ask = (text: string, params?: ReadonlyArray<unknown>): Answered =>
    Effect.callback((resume) => {
      if (!child.connected) return resume(gone())
      waiting.set(++requests, resume)
      child.channel?.ref?.()
      child.send(params ? [requests, text, params] : [requests, text])
    })
  const unsupported = (): Effect.Effect<never> => Effect.die("The store process only runs statements")
  const connection: Connection = {
    execute: ask,
    executeRaw: ask,
    executeUnprepared: ask,
    executeValues: unsupported,
    executeValuesUnprepared: unsupported,
    executeStream: () => Stream.fromEffect(unsupported()),
  }
  const sql = yield* SqlClient.make({
    driver: "sqlite-process",
    acquirer: Effect.succeed(connection),
    borrower: (use) => use(connection),
    compiler: Statement.makeCompilerSqlite(),
    spanAttributes: [],
  }).pipe(Effect.provideServiceEffect(Reactivity.Reactivity, Reactivity.make))
  return { sql, hold: (file) => ask(file), isAlive }
})
