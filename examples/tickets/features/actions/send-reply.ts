import { Schema } from "effect"
import type { ActionOptions } from "featuresmith"
import { Store } from "../../src/store.ts"

export const description = "Put a reply in the outbox"
export const input = Schema.Struct({ email: Schema.String, reply: Schema.String })

export const action = ({ email, reply }: typeof input.Type, { idempotencyKey }: ActionOptions) =>
  Store.use((store) => store.send(idempotencyKey ?? crypto.randomUUID(), email, reply))
