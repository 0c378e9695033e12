/** A script while it runs. Whatever it calls back into joins its run, and ends when it is interrupted. */
import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Result from "effect/Result"
import { AsyncLocalStorage } from "node:async_hooks"
import type { FeatureId } from "../../core/kinds.ts"
import { Project, type ProjectShape } from "../../discovery/project.ts"
import type { Call, Outcome, Running, RunServices } from "../call.ts"
import { ScriptOptions } from "../edge/script-options.ts"
import { Journal, type JournalShape } from "../journal.ts"
import { type Options, withChanges } from "../options.ts"

/** For the Effect that a script returns. */
export const CurrentInvocation: Context.Reference<Invocation | undefined> = Context.Reference<
  Invocation | undefined
>("featuresmith/Invocation", { defaultValue: () => undefined })

/** For a script's promises. */
const storage = new AsyncLocalStorage<Invocation | undefined>()

export class Invocation {
  readonly call: Call
  readonly scriptOptions: ScriptOptions
  readonly #journal: JournalShape | undefined
  readonly #fiber: Fiber.Fiber<unknown, unknown>
  readonly #context: Context.Context<never>
  readonly #reads: Set<string> | undefined
  #joined: Set<Fiber.Fiber<unknown, unknown>> | undefined
  #controller: AbortController | undefined
  #calledBack = false
  #modelSpoke: boolean
  #mayKnow = false
  #defect: Effect.Effect<never> | undefined

  constructor(call: Call, journal: JournalShape | undefined, fiber: Fiber.Fiber<unknown, unknown>) {
    this.call = call
    this.#journal = journal
    this.#fiber = fiber
    this.#context = fiber.context
    this.#modelSpoke = call.modelSpoke
    this.#reads = call.place?.runId === undefined ? undefined : new Set()
    const signal = (): AbortSignal => {
      this.#mayKnow = true
      return (this.#controller ??= new AbortController()).signal
    }
    this.scriptOptions = new ScriptOptions(call, signal, this.#reads)
  }

  /** The script that the running code belongs to, if any. */
  static current(): Invocation | undefined {
    const stored = storage.getStore()
    const fiber = Fiber.getCurrent()
    return stored && stored.#fiber === fiber ? stored : (fiber?.getRef(CurrentInvocation) ?? stored)
  }

  get project(): ProjectShape | undefined {
    return Context.getOrUndefined(this.#context, Project)
  }

  get modelSpoke(): boolean {
    return this.#modelSpoke
  }

  /** A call of the script's has died. A promise can only reject with that, but the run ends all the same. */
  get defect(): Effect.Effect<never> | undefined {
    return this.#defect
  }

  /** Once interrupted: whether it could have noticed, and so have returned without doing its work. */
  get mayKnowOfInterruption(): boolean {
    return this.#mayKnow
  }

  /** With what the script has changed so far. */
  options(): Options {
    this.#calledBack = true
    return withChanges(this.call.options, ScriptOptions.changesIn(this.scriptOptions))
  }

  outcome(value: unknown): Outcome {
    return {
      value,
      changes: this.call.passesOn ? ScriptOptions.changesIn(this.scriptOptions) : undefined,
      modelSpoke: this.#modelSpoke,
      reads: this.#reads && !this.#calledBack ? [...this.#reads] : undefined,
    }
  }

  /** Around a call that the script makes. An agent's error can hold a model's text too. */
  hearing({ kind }: FeatureId, run: Running): Running {
    return Effect.onExit(run, (exit) =>
      Effect.sync(() => {
        this.#modelSpoke ||= Exit.isSuccess(exit) ? exit.value.modelSpoke === true : kind !== "action"
      }),
    )
  }

  enter<A>(script: () => A): A {
    return storage.run(this, script)
  }

  /** Makes an Effect part of this script. */
  adopt<A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> {
    return Effect.provideService(
      Effect.provideService(effect, CurrentInvocation, this),
      Journal,
      this.#journal,
    )
  }

  /** Runs an Effect with the services of the calling run. */
  join<A, E>(effect: Running<A, E>): Promise<Exit.Exit<A, E>> {
    const late = this.#controller?.signal.aborted ?? false
    this.#mayKnow ||= late
    // The script itself was run with them.
    const services = this.#context as Context.Context<RunServices>
    const fiber = storage.run(undefined, () =>
      Effect.runForkWith(services)(late ? Effect.interrupt : (this.#defect ?? this.adopt(effect))),
    )
    const joined = (this.#joined ??= new Set()).add(fiber)
    return new Promise((resolve) =>
      fiber.addObserver((exit) => {
        joined.delete(fiber)
        const died = Exit.isFailure(exit) && Cause.findDefect(exit.cause)
        if (died && Result.isSuccess(died)) this.#defect ??= Effect.die(died.success)
        resolve(exit)
      }),
    )
  }

  interrupt(): Effect.Effect<void> {
    const joined = [...(this.#joined ?? [])]
    this.#mayKnow ||= joined.length > 0
    ;(this.#controller ??= new AbortController()).abort()
    return Fiber.interruptAll(joined)
  }
}
