/** Shared by the HTTP API, the database and the features. */
import { Schema } from "effect"

export class Order extends Schema.Class<Order>("Order")({
  id: Schema.Int,
  item: Schema.String,
  placedAt: Schema.DateFromString,
}) {}

export const Answer = Schema.Struct({
  kind: Schema.Literals(["bug", "refund", "question"]),
  reply: Schema.NonEmptyString.annotate({ description: "What to write to the customer" }),
})

export const NewTicket = Schema.Struct({ email: Schema.NonEmptyString, text: Schema.NonEmptyString })

export class Ticket extends Schema.Class<Ticket>("Ticket")({
  id: Schema.String,
  ...NewTicket.fields,
  ...Answer.fields,
}) {}
