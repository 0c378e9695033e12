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

let lending = 0

/** For a module with a CommonJS dependency. In an ES bundle, esbuild leaves that to look for a global `require`. */
export const withRequire = async <Module>(load: () => Promise<Module>): Promise<Module> => {
  if (lending === 0 && "require" in globalThis) return load()
  if (lending++ === 0) Reflect.set(globalThis, "require", (name: string) => process.getBuiltinModule(name))
  try {
    return await load()
  } finally {
    if (--lending === 0) Reflect.deleteProperty(globalThis, "require")
  }
}

/** A service whose methods each wait for the real one. Its type lacks any method that is not named. */
export const forwardingTo = <Service, Name extends keyof Service & string>(
  real: Effect.Effect<Service>,
  names: ReadonlyArray<Name>,
): Pick<Service, Name> => {
  type Method = (...args: ReadonlyArray<unknown>) => Effect.Effect<unknown>
  const forward =
    (name: Name): Method =>
    (...args) =>
      Effect.flatMap(real, (service) => (service[name] as Method)(...args))
  return Object.fromEntries(names.map((name) => [name, forward(name)])) as Pick<Service, Name>
}
