/** Threads in a table, in SQLite and in PostgreSQL. Each operation is one statement. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Statement from "effect/sql/Statement"
import type { StorageError } from "../core/errors.ts"
import { Message } from "../core/message.ts"
import { asJson } from "../core/text.ts"
import type { ThreadsShape } from "../execution/threads.ts"
import type { Sql } from "../platform/sqlite.ts"
import type { TableError } from "./tables.ts"

const decodeExchanges = Schema.decodeUnknownEffect(
  Schema.Array(Schema.Struct({ messages: Schema.fromJsonString(Schema.Array(Message)) })),
)

/** Runs a query on the table, and words its failure. Unless it `writes`, a store that does not exist has no rows. */
export type ThreadQuery = <Row>(
  use: (sql: Sql, table: Statement.Identifier) => Effect.Effect<ReadonlyArray<Row>, TableError>,
  writes?: boolean,
) => Effect.Effect<ReadonlyArray<Row>, StorageError>

export const makeThreads = (query: ThreadQuery): ThreadsShape => ({
  list: (limit = 50) =>
    Effect.map(
      query(
        (sql, table) => sql<{ thread: string; total: number; latest: number }>`
        SELECT thread, sum(count) AS total, max(at) AS latest FROM ${table} GROUP BY thread ORDER BY max(at) DESC LIMIT ${limit}`,
      ),
      (rows) =>
        rows.map(({ thread, total, latest }) => ({ id: thread, messages: Number(total), updatedAt: latest })),
    ),
  read: (id, upTo) =>
    Effect.map(
      query((sql, table) =>
        Effect.flatMap(
          sql`SELECT messages FROM ${table} WHERE thread = ${id} ${upTo === undefined ? sql`` : sql`AND number <= ${upTo}`} ORDER BY number`,
          decodeExchanges,
        ),
      ),
      (rows) => rows.flatMap(({ messages }) => messages),
    ),
  delete: (id) =>
    Effect.map(
      query((sql, table) => sql`DELETE FROM ${table} WHERE thread = ${id} RETURNING 1 AS deleted`),
      ({ length }) => length > 0,
    ),
  position: (id) =>
    Effect.map(
      query(
        (sql, table) =>
          sql<{ last: number | null }>`SELECT max(number) AS last FROM ${table} WHERE thread = ${id}`,
      ),
      ([row]) => Number(row?.last ?? 0),
    ),
  save: (thread, { key, run, messages, isAnswered }) =>
    Effect.asVoid(
      query(
        (sql, table) => sql`
          INSERT INTO ${table} ${sql.insert({ thread, key, run, messages: asJson(messages), count: messages.length, at: Date.now(), answered: Number(isAnswered) })}
          ON CONFLICT (thread, key) DO UPDATE SET messages = excluded.messages, count = excluded.count, at = excluded.at, answered = excluded.answered
          WHERE excluded.answered >= ${table}.answered`,
        true,
      ),
    ),
  rewind: (id, prefix) =>
    Effect.asVoid(
      query(
        (sql, table) => sql`DELETE FROM ${table} WHERE thread = ${id} AND number >= (
        SELECT min(number) FROM ${table} WHERE thread = ${id} AND substr(run, 1, length(${prefix})) = ${prefix})`,
      ),
    ),
})
