import { Effect, Schema } from "effect"
import { Store } from "../../src/store.ts"

export const description = "File a ticket as a bug, and say what the customer is to be told of it"
export const input = Schema.Struct({ id: Schema.String, text: Schema.String })

export const action = ({ id, text }: typeof input.Type) =>
  Store.use((store) => Effect.as(store.fileBug(id, text), `Say that it is filed as bug ${id}.`))
