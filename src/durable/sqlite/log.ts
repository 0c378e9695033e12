/**
 * What a running run writes goes first to a log beside its owner's file, which needs no lock and so no other
 * process. It is copied to `runs.db` in bulk: by the owner, or by whoever finds that the owner has died.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import * as fs from "node:fs"
import { dirname, join } from "node:path"
import { createInterface } from "node:readline"
import type { Rows } from "../store.ts"
import type { Claim } from "../tables.ts"

/** Past this, runs that begin get a new log. */
const fullAt = 4 * 2 ** 20

export class Log {
  /** The runs whose writes in it are not all in `runs.db`. */
  users = 0
  #length = 0
  readonly #path: string
  readonly #file: number
  readonly #sync: boolean
  #isSyncing = false
  #nextSync: Deferred.Deferred<void, unknown> | undefined

  constructor(path: string, sync: boolean) {
    this.#path = path
    this.#sync = sync
    this.#file = fs.openSync(path, "wx", 0o600)
    // So that the name survives a power cut too. Windows cannot open a folder, and does not need to.
    if (sync && process.platform !== "win32") {
      const folder = fs.openSync(dirname(path), "r")
      fs.fsyncSync(folder)
      fs.closeSync(folder)
    }
  }

  get isFull(): boolean {
    return this.#length > fullAt
  }

  append({ number, claims }: Claim, rows: Rows): Effect.Effect<void, unknown> {
    const bytes = Buffer.from(`\n${JSON.stringify([number, claims, rows])}\n`)
    const written = Result.try(() => {
      for (let done = 0; done < bytes.length;)
        done += fs.writeSync(this.#file, bytes, done, bytes.length - done, this.#length + done)
    })
    if (Result.isFailure(written)) return Effect.fail(written.failure)
    this.#length += bytes.length
    if (!this.#sync) return Effect.void
    const synced = (this.#nextSync ??= Deferred.makeUnsafe())
    if (!this.#isSyncing) this.#startSync()
    return Deferred.await(synced)
  }

  /** All that is appended during one sync shares the next. */
  #startSync(): void {
    const synced = this.#nextSync
    this.#nextSync = undefined
    this.#isSyncing = synced !== undefined
    if (synced === undefined) return
    fs.fdatasync(this.#file, (error) => {
      this.#startSync()
      Deferred.doneUnsafe(synced, error ? Effect.fail(error) : Effect.void)
    })
  }

  /** Overwriting syncs faster than growing. The old lines are of claims that have ended, which nobody looks for. */
  rewind(): void {
    this.#length = 0
  }

  close(): void {
    fs.closeSync(this.#file)
    if (this.users === 0) fs.rmSync(this.#path, { force: true })
  }
}

/** One owner's logs. Each of a run's claims writes to one alone. */
export class Logs {
  readonly #open = new Set<Log>()
  readonly #ownerPath: string
  readonly #sync: boolean
  #current: Log | undefined
  #made = 0

  constructor(ownerPath: string, sync: boolean) {
    this.#ownerPath = ownerPath
    this.#sync = sync
  }

  take(): Log {
    if (this.#current === undefined || this.#current.isFull) {
      this.#current = new Log(`${this.#ownerPath}.${++this.#made}`, this.#sync)
      this.#open.add(this.#current)
    }
    this.#current.users++
    return this.#current
  }

  /** Once the run's claim has ended, with all its writes in `runs.db`. */
  giveBack(log: Log): void {
    if (--log.users > 0) return
    if (log === this.#current && !log.isFull) return log.rewind()
    this.#open.delete(log)
    log.close()
  }

  close(): void {
    for (const log of this.#open) log.close()
    this.#open.clear()
  }
}

const decodeLine = Schema.decodeUnknownOption(
  Schema.fromJsonString(
    Schema.Tuple([Schema.Int, Schema.Int, Schema.Record(Schema.String, Schema.NullOr(Schema.String))]),
  ),
)

/** The writes of a claim whose owner has died, in order. A line that was cut short was never waited for to the end. */
export const loggedBy = async (
  folder: string,
  owner: string,
  { number, claims }: Claim,
): Promise<Array<Rows>> => {
  const found: Array<Rows> = []
  const names = fs.existsSync(folder) ? fs.readdirSync(folder) : []
  for (const name of names.filter((each) => each.startsWith(`${owner}.`)))
    for await (const line of createInterface({ input: fs.createReadStream(join(folder, name)) }))
      if (line.startsWith(`[${number},${claims},`))
        found.push(...Option.toArray(decodeLine(line)).map(([, , rows]) => rows))
  return found
}
