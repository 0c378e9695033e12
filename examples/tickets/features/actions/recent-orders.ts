import { Effect, Schema } from "effect"
import { Order } from "../../src/schemas.ts"
import { Sender } from "../../src/sender.ts"
import { Store } from "../../src/store.ts"

export const description = "List this customer's orders"
export const input = Schema.Struct({
  since: Schema.optionalKey(Schema.DateFromString.annotate({ description: "A date, such as 2026-01-31" })),
})
export const output = Schema.Array(Order)

export const action = Effect.fn(function* ({ since = new Date(0) }: typeof input.Type) {
  const [store, { email }] = [yield* Store, yield* Sender]
  return yield* store.ordersOf(email, since)
})
