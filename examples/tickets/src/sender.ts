import { Context } from "effect"

/** Whose ticket is being answered. Each request provides its own, so no model can choose whose orders it sees. */
export class Sender extends Context.Service<Sender, { readonly email: string }>()("tickets/Sender") {}
