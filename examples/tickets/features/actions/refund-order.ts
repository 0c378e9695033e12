import { Data, Effect, Schema } from "effect"
import { Sender } from "../../src/sender.ts"
import { Store } from "../../src/store.ts"

export const description = "Refund one of this customer's orders"
export const input = Schema.Struct({ id: Schema.Int })

export class NoSuchOrder extends Data.TaggedError("NoSuchOrder")<{ readonly message: string }> {}

export const action = Effect.fn(function* ({ id }: typeof input.Type) {
  const [store, { email }] = [yield* Store, yield* Sender]
  if (yield* store.refund(email, id)) return `Order ${id} is refunded`
  return yield* new NoSuchOrder({ message: `Order ${id} is not this customer's, or is refunded already` })
})
