import { Effect } from "effect"
import { Ticket } from "../../src/schemas.ts"
import { Store } from "../../src/store.ts"

export const description = "Keep a ticket with its answer"
export const input = Ticket
export const output = Ticket

export const action = (ticket: Ticket) => Store.use((store) => Effect.as(store.save(ticket), ticket))
