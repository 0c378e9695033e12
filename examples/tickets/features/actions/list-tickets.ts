import { Schema } from "effect"
import { Ticket } from "../../src/schemas.ts"
import { Store } from "../../src/store.ts"

export const description = "List the tickets that have been answered"
export const output = Schema.Array(Ticket)

export const action = () => Store.use((store) => store.tickets)
