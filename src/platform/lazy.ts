/** Paying for modules and resources only when a run needs them. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"

/** A module that loads when first needed, and costs no further tick after that. */
export const lazyImport = <Module>(load: () => Promise<Module>): Effect.Effect<Module> => {
  let loaded: Effect.Effect<Module> | undefined
  return Effect.suspend(
    () => loaded ?? Effect.flatMap(Effect.promise(load), (module) => (loaded = Effect.succeed(module))),
  )
}

/** A resource of the current scope that is acquired on first use. A failed attempt is not remembered. */
export const onDemand = <A, E>(
  acquire: Effect.Effect<A, E, Scope.Scope>,
): Effect.Effect<Effect.Effect<A, E>, never, Scope.Scope> =>
  Effect.flatMap(Effect.scope, (scope) =>
    Effect.cachedWithTTL(Scope.provide(acquire, scope), (exit) => (Exit.isSuccess(exit) ? Infinity : 0)),
  )
