/** Piped input. */
import * as Effect from "effect/Effect"
import { fstatSync } from "node:fs"
import { text } from "node:stream/consumers"
import { isatty } from "node:tty"

/** A parent program hands over a socket whether or not it has anything to say, and may never close it. */
const speaksAtOnce = Effect.callback<boolean>((resume) => {
  const answer = (speaks: boolean): void => {
    process.stdin.off("readable", heard)
    clearTimeout(timer)
    resume(Effect.succeed(speaks))
  }
  const heard = (): void => answer(true)
  // The immediate lets the event loop look at the socket first, however late the timer is.
  const timer = setTimeout(() => setImmediate(() => answer(false)), 5)
  process.stdin.on("readable", heard)
})

/** All of stdin without its final line end, or `undefined` if it is a terminal or empty. */
export const readStdin = ({ needed }: { readonly needed: boolean }): Effect.Effect<string | undefined> =>
  Effect.gen(function* () {
    if (isatty(0) || (!needed && fstatSync(0).isSocket() && !(yield* speaksAtOnce))) return undefined
    return (yield* Effect.promise(() => text(process.stdin))).replace(/\r?\n$/, "") || undefined
  })
