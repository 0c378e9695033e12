/**
 * The tables of recorded runs, in SQLite and in PostgreSQL. Each operation is one statement, so none holds a lock
 * while this process does something else. A run's `claims` counts its owners: a write under an earlier one is void.
 */
import * as Arr from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schema from "effect/Schema"
import type { SqlError } from "effect/sql/SqlError"
import type * as Statement from "effect/sql/Statement"
import type { Named } from "../core/plain.ts"
import { messageOf } from "../core/text.ts"
import type { Config } from "../discovery/config.ts"
import type { Secrets } from "../discovery/secrets.ts"
import type { Sql } from "../platform/sqlite.ts"
import { entryKeys } from "./entries.ts"
import { PendingApproval, RunSuspended } from "./errors.ts"
import { type Format1Rows, Format1State, Format1Step, Format1Trace } from "./format-1/rows.ts"
import { type RunStatus, runStatuses } from "./runs.ts"
import type { Rows, Store } from "./store.ts"
import { longestError, type StoredTrace } from "./timeline.ts"

const nullable = Schema.NullOr(Schema.String)

const SummaryRow = Schema.Struct({
  number: Schema.Union([Schema.Number, Schema.BigInt]),
  id: Schema.String,
  name: nullable,
  status: Schema.Literals(runStatuses),
  owner: nullable,
  claims: Schema.Int,
  approvals: Schema.NullOr(Schema.fromJsonString(Schema.Array(PendingApproval))),
  error: nullable,
  started: Schema.Number,
  updated: Schema.Number,
})
export type SummaryRow = typeof SummaryRow.Type

const RunRow = Schema.Struct({
  ...SummaryRow.fields,
  origin: nullable,
  format1: Schema.NullOr(Schema.fromJsonString(Format1State)),
})
export type RunRow = typeof RunRow.Type

export type Claim = Pick<RunRow, "number" | "id" | "claims">

const rowsOf = <A>(row: Schema.Codec<A, unknown>) => {
  const decodeRows = Schema.decodeUnknownEffect(Schema.Array(row))
  return <E>(statement: Effect.Effect<unknown, E>): Effect.Effect<ReadonlyArray<A>, E | Schema.SchemaError> =>
    Effect.flatMap(statement, decodeRows)
}
const summaries = rowsOf(SummaryRow)
const runRows = rowsOf(RunRow)
const texts = rowsOf(Schema.Struct({ key: Schema.String, value: Schema.String }))
const traces = rowsOf(Schema.Struct({ trace: Schema.fromJsonString(Format1Trace) }))
const format1Steps = rowsOf(Format1Step)

export interface Ending {
  readonly status: RunStatus
  readonly error?: string | undefined
  readonly approvals?: ReadonlyArray<PendingApproval> | undefined
}

export const endingOf = (exit: Exit.Exit<unknown, unknown>, { redact }: Secrets): Ending => {
  if (Exit.isSuccess(exit)) return { status: "done" }
  if (Cause.hasInterruptsOnly(exit.cause)) return { status: "interrupted" }
  const error = Cause.squash(exit.cause)
  return error instanceof RunSuspended
    ? { status: "waiting", approvals: error.approvals }
    : {
        status: "failed",
        error: redact(messageOf(error)).slice(0, longestError).replaceAll("\0", "").toWellFormed(),
      }
}

export type TableError = SqlError | Schema.SchemaError
type Query<A> = Effect.Effect<A, TableError>

export class RunTables {
  readonly sql: Sql
  readonly run: Statement.Identifier
  readonly entry: Statement.Identifier
  /** Format 1's entries, which are only read. */
  readonly #step: Statement.Identifier
  readonly #writing: string

  constructor(sql: Sql, prefix: string) {
    this.sql = sql
    this.run = sql(`${prefix}run`)
    this.entry = sql(`${prefix}entry`)
    this.#step = sql(`${prefix}step`)
    const [pairs, mine] = sql.onDialectOrElse({
      // The lock keeps a takeover from reading the entries before this write has landed.
      pg: () => ["json_each_text($1::text::json)", "number = $2 AND claims = $3 FOR SHARE"],
      orElse: () => ["json_each(?)", "number = ? AND claims = ?"],
    })
    this.#writing = `INSERT INTO ${prefix}entry (run, key, value)
      SELECT mine.number, pair.key, pair.value FROM ${pairs} AS pair, (SELECT number FROM ${prefix}run WHERE ${mine}) AS mine
      WHERE true ON CONFLICT (run, key) DO UPDATE SET value = excluded.value RETURNING 1 AS written`
  }

  find(id: string): Query<RunRow | undefined> {
    return Effect.map(runRows(this.sql`SELECT * FROM ${this.run} WHERE id = ${id}`), ([row]) => row)
  }

  list(limit: number): Query<ReadonlyArray<SummaryRow>> {
    const columns = this.sql.literal(Object.keys(SummaryRow.fields).join())
    return summaries(this.sql`SELECT ${columns} FROM ${this.run} ORDER BY number DESC LIMIT ${limit}`)
  }

  /** The row, unless there is one of that id already. */
  add(columns: Named & { readonly id: string }): Query<RunRow | undefined> {
    const { sql } = this
    const row = sql.insert({ started: Date.now(), ...columns, updated: Date.now() })
    return Effect.map(
      runRows(sql`INSERT INTO ${this.run} ${row} ON CONFLICT (id) DO NOTHING RETURNING *`),
      ([added]) => added,
    )
  }

  /** Whether the run was still as `from` has it, and has been changed. */
  change(from: Claim & Pick<RunRow, "status">, columns: Named): Query<boolean> {
    const { sql } = this
    const changed = sql`UPDATE ${this.run} SET ${sql.update({ ...columns, updated: Date.now() })}
      WHERE number = ${from.number} AND claims = ${from.claims} AND status = ${from.status} RETURNING 1 AS changed`
    return Effect.map(changed, (rows) => rows.length > 0)
  }

  release(claim: Claim, { status, error, approvals }: Ending, more: Named = {}): Query<boolean> {
    const columns = {
      status,
      owner: null,
      error: error ?? null,
      approvals: JSON.stringify(approvals) ?? null,
      ...more,
    }
    return this.change({ ...claim, status: "running" }, columns)
  }

  isRunning({ number, claims }: Claim): Query<boolean> {
    const found = this.sql`SELECT 1 AS found FROM ${this.run} WHERE number = ${number} AND claims = ${claims} AND status = 'running'`
    return Effect.map(found, (rows) => rows.length > 0)
  }

  /** Whether the claim still holds, and the rows have been written. */
  write({ number, claims }: Claim, rows: Rows): Query<boolean> {
    return Effect.map(
      this.sql.unsafe(this.#writing, [JSON.stringify(rows), number, claims]),
      ({ length }) => length > 0,
    )
  }

  entries({ number }: Claim): Query<Store["rows"]> {
    const [part, trace] = [`${entryKeys.part("")}%`, `${entryKeys.trace("")}%`]
    const found = texts(this.sql`SELECT key, CASE WHEN key LIKE ${part} THEN '' ELSE value END AS value
      FROM ${this.entry} WHERE run = ${number} AND key NOT LIKE ${trace} AND value IS NOT NULL`)
    return Effect.map(found, (rows) => rows.map(({ key, value }) => [key, value] as const))
  }

  read({ number }: Claim, keys: ReadonlyArray<string>): Query<ReadonlyMap<string, string>> {
    const { sql } = this
    const some = (chunk: ReadonlyArray<string>) =>
      texts(sql`SELECT key, value FROM ${this.entry} WHERE run = ${number} AND key IN ${sql.in(chunk)}`)
    return Effect.map(
      Effect.forEach(Arr.chunksOf(keys, 500), some),
      (found) => new Map(found.flat().map(({ key, value }) => [key, value])),
    )
  }

  timeline({ number }: Claim): Query<Array<StoredTrace>> {
    const found = traces(this.sql`
      SELECT value AS trace FROM ${this.entry} WHERE run = ${number} AND key LIKE ${`${entryKeys.trace("")}%`}
      UNION ALL SELECT trace FROM ${this.#step} WHERE run = ${number} AND trace IS NOT NULL`)
    return Effect.map(found, (rows) =>
      rows
        .map(({ trace }): StoredTrace => ({
          ...trace,
          status: trace.status === "unrecorded" ? "done" : trace.status,
        }))
        .sort((a, b) => a.startedAt - b.startedAt),
    )
  }

  format1({ number, format1 }: RunRow): Query<Format1Rows | undefined> {
    return Effect.map(
      format1Steps(this.sql`SELECT key, value, trace FROM ${this.#step} WHERE run = ${number}`),
      (steps) => (format1 || steps.length > 0 ? { steps, state: format1 ?? undefined } : undefined),
    )
  }

  owners(): Query<Set<string>> {
    const found = this.sql<{ owner: string }>`SELECT DISTINCT owner FROM ${this.run} WHERE status = 'running'`
    return Effect.map(found, (rows) => new Set(rows.map(({ owner }) => owner)))
  }

  /** Runs that can still be continued, failed ones among them, are never pruned, unless nobody asked for their record. */
  prune({ keep, keepDays }: Config["runs"]): Query<unknown> {
    return this.sql`DELETE FROM ${this.run} WHERE updated < ${Date.now() - keepDays * 86_400_000}
      AND (status IN ('done', 'rejected', 'cancelled') OR status IN ('failed', 'interrupted')
        AND EXISTS (SELECT 1 FROM ${this.entry} WHERE run = number AND key = ${entryKeys.incidental}))
      AND number NOT IN (SELECT number FROM ${this.run} ORDER BY updated DESC LIMIT ${keep})`
  }
}
