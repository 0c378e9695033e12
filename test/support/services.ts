/** An application with one service, an action that needs it, and a layer that logs its life. */
export const userService = {
  "src/live.ts": `
    import { Context, Effect, Layer } from "effect"
    import { appendFileSync } from "node:fs"
    export class User extends Context.Service<User, { readonly name: string }>()("User") {}
    const log = (line: string) => Effect.sync(() => appendFileSync("$DIR/log", line + "\\n"))
    export const Live = Layer.effect(User, Effect.acquireRelease(log("open"), () => log("close")).pipe(Effect.as({ name: "configured" })))`,
  "actions/whoami.ts": `
    import { Effect } from "effect"
    import { User } from "../../src/live.ts"
    export const description = "Who is asking"
    export const action = () => Effect.delay(User.useSync(({ name }) => name), 1)`,
}
