/**
 * The program of the store process. POSIX drops all of a process's locks on a file when any code in it closes that
 * file, as an action that reads the whole project does. So the database is open only here, where no action runs.
 */
import type { DatabaseSync, SQLInputValue, StatementSync } from "node:sqlite"

/** A statement, or with no parameters the path of an owner's file to hold. */
export type StoreRequest = readonly [id: number, text: string, params?: ReadonlyArray<unknown>]
export type StoreAnswer = readonly [id: number, rows: ReadonlyArray<object>, error?: string]

/** It is started from its own source text, so it may use nothing from outside itself. */
export function serveStore(path: string, sync: boolean): void {
  const sqlite = process.getBuiltinModule("node:sqlite")
  const statements = new Map<string, StatementSync>()
  const held = new Map<string, DatabaseSync>()
  let opened: DatabaseSync | undefined
  let queue: Array<StoreRequest> = []

  const database = (): DatabaseSync => {
    if (opened) return opened
    const connection = new sqlite.DatabaseSync(path, { timeout: 30_000 })
    connection.exec(sync ? "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON" : "PRAGMA synchronous = NORMAL")
    return (opened = connection)
  }
  const perform = ([id, text, params]: StoreRequest): StoreAnswer => {
    if (params === undefined) {
      const lock = new sqlite.DatabaseSync(text, { timeout: 30_000 })
      held.set(text, lock)
      lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE")
      return [id, []]
    }
    const statement = statements.get(text) ?? database().prepare(text)
    statements.set(text, statement)
    return [id, statement.all(...(params as Array<SQLInputValue>))]
  }
  const alone = (request: StoreRequest): StoreAnswer => {
    try {
      return perform(request)
    } catch (cause) {
      return [request[0], [], cause instanceof Error ? cause.message : String(cause)]
    }
  }
  // Writes that arrive together share one transaction, and so one sync.
  const together = (requests: ReadonlyArray<StoreRequest>): Array<StoreAnswer> => {
    if (requests.filter(([, text]) => /^\s*(INSERT|UPDATE)/.test(text)).length < 2) return requests.map(alone)
    try {
      database().exec("BEGIN IMMEDIATE")
      const answers = requests.map((request) => (request[2] ? perform(request) : alone(request)))
      database().exec("COMMIT")
      return answers
    } catch {
      if (opened?.isTransaction) opened.exec("ROLLBACK")
      return requests.map(alone)
    }
  }
  const drain = (): void => {
    const answers = together(queue)
    queue = []
    if (process.connected) process.send?.(answers, () => {})
  }

  process.on("message", (request: StoreRequest) => queue.push(request) === 1 && setImmediate(drain))
  // It ends with its parent and not before, so that a parent which is told to stop can still record that.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => {})
  process.on("disconnect", () => {
    drain()
    opened?.close()
    for (const [file, lock] of held) {
      lock.close()
      process.getBuiltinModule("node:fs").rmSync(file, { force: true })
    }
    process.exit()
  })
}
