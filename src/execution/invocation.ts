/** A script while it runs. Whatever it calls back into joins its run, and ends when it is interrupted. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import { AsyncLocalStorage } from "node:async_hooks"
import type { Call } from "./call.ts"

/** For the Effect that a script returns. */
export const CurrentInvocation: Context.Reference<Invocation | undefined> = Context.Reference<
  Invocation | undefined
>("featuresmith/Invocation", { defaultValue: () => undefined })

/** For a script's promises. */
const storage = new AsyncLocalStorage<Invocation | undefined>()

export class Invocation {
  readonly call: Call
  readonly #fiber: Fiber.Fiber<unknown, unknown>
  readonly #context: Context.Context<never>
  #joined: Set<Fiber.Fiber<unknown, unknown>> | undefined
  #controller: AbortController | undefined

  constructor(call: Call, fiber: Fiber.Fiber<unknown, unknown>) {
    this.call = call
    this.#fiber = fiber
    this.#context = fiber.context
  }

  /** The script that the running code belongs to, if any. */
  static current(): Invocation | undefined {
    const stored = storage.getStore()
    const fiber = Fiber.getCurrent()
    return stored && stored.#fiber === fiber ? stored : (fiber?.getRef(CurrentInvocation) ?? stored)
  }

  get signal(): AbortSignal {
    return (this.#controller ??= new AbortController()).signal
  }

  enter<A>(script: () => A): A {
    return storage.run(this, script)
  }

  /** Runs an Effect with the services of the calling run. */
  join<A, E>(effect: Effect.Effect<A, E>): Promise<Exit.Exit<A, E>> {
    const context = Context.add(this.#context, CurrentInvocation, this)
    const guarded = this.#controller?.signal.aborted ? Effect.interrupt : effect
    const fiber = storage.run(undefined, () => Effect.runForkWith(context)(guarded))
    const joined = (this.#joined ??= new Set()).add(fiber)
    return new Promise((resolve) =>
      fiber.addObserver((exit) => {
        joined.delete(fiber)
        resolve(exit)
      }),
    )
  }

  interrupt(): Effect.Effect<void> {
    ;(this.#controller ??= new AbortController()).abort()
    return Fiber.interruptAll([...(this.#joined ?? [])])
  }
}
