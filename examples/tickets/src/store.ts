/** The application's data, in SQLite. */
import * as SqliteClient from "@effect/sql-sqlite-node/SqliteClient"
import { Config, Context, Effect, Layer, Schema } from "effect"
import { SqlClient } from "effect/sql"
import { Order, Ticket } from "./schemas.ts"

const make = Effect.gen(function* () {
  const sql = yield* SqlClient.SqlClient
  yield* sql`CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, email TEXT, item TEXT, placedAt TEXT)`
  yield* sql`CREATE TABLE IF NOT EXISTS tickets (id TEXT PRIMARY KEY, email TEXT, text TEXT, kind TEXT, reply TEXT)`
  yield* sql`CREATE TABLE IF NOT EXISTS refunds (id INTEGER PRIMARY KEY)`
  yield* sql`CREATE TABLE IF NOT EXISTS bugs (id TEXT PRIMARY KEY, text TEXT)`
  yield* sql`CREATE TABLE IF NOT EXISTS outbox (key TEXT PRIMARY KEY, email TEXT, reply TEXT)`
  yield* sql`INSERT OR IGNORE INTO orders VALUES
    (1, 'first@example.com', 'Desk lamp', '2026-11-02T09:00:00.000Z'),
    (2, 'first@example.com', 'Kettle', '2026-12-20T17:30:00.000Z'),
    (3, 'second@example.com', 'Armchair', '2026-12-21T08:15:00.000Z')`

  const orders = Schema.decodeUnknownEffect(Schema.Array(Order))
  const tickets = Schema.decodeUnknownEffect(Schema.Array(Ticket))
  return {
    ordersOf: (email: string, since: Date) =>
      sql`SELECT * FROM orders WHERE email = ${email} AND placedAt >= ${since.toISOString()}`.pipe(
        Effect.flatMap(orders),
        Effect.orDie,
      ),
    refund: (email: string, id: number) =>
      sql`INSERT OR IGNORE INTO refunds SELECT id FROM orders WHERE id = ${id} AND email = ${email} RETURNING id`.pipe(
        Effect.map((rows) => rows.length > 0),
        Effect.orDie,
      ),
    fileBug: (id: string, text: string) =>
      Effect.orDie(sql`INSERT OR IGNORE INTO bugs ${sql.insert({ id, text })}`),
    send: (key: string, email: string, reply: string) =>
      Effect.asVoid(Effect.orDie(sql`INSERT OR IGNORE INTO outbox ${sql.insert({ key, email, reply })}`)),
    tickets: sql`SELECT * FROM tickets ORDER BY rowid`.pipe(Effect.flatMap(tickets), Effect.orDie),
    save: ({ id, email, text, kind, reply }: Ticket) =>
      Effect.orDie(sql`REPLACE INTO tickets ${sql.insert({ id, email, text, kind, reply })}`),
  }
})

export class Store extends Context.Service<Store, Effect.Success<typeof make>>()("tickets/Store") {}

export const StoreLive = Layer.provide(
  Layer.effect(Store, make),
  SqliteClient.layerConfig({ filename: Config.withDefault(Config.String("TICKETS_DB"), "tickets.db") }),
)
