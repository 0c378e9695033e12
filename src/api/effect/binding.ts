/** What generated bindings are made of. */
import type * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type { CallError } from "../../core/errors.ts"
import { type FeatureId, keyOf, type Kind } from "../../core/kinds.ts"
import type { RunOptions } from "../../execution/options.ts"
import type { Target } from "../../execution/start.ts"
import { builtinSignatures, type BuiltinTypes } from "./builtins.gen.ts"
import { asSoleCall, Features, type ProjectServices } from "./features.ts"

/** A feature as a function. The input may be left out where nothing in it is required. */
export interface Binding<Input, Result, Error = never> {
  (
    ...args: Record<never, never> extends Input
      ? [input?: Input, options?: RunOptions]
      : readonly [] extends Input
        ? [input?: Input, options?: RunOptions]
        : [input: Input, options?: RunOptions]
  ): Effect.Effect<Result, Error | CallError, Features>
  readonly feature: FeatureId
}

type Returned<F> = F extends (...args: never) => infer Value ? Awaited<Value> : never
type SuccessOf<Value> = Value extends Effect.Effect<infer A, unknown, unknown> ? Awaited<A> : Value

/** What a TypeScript feature's function gives, through a Promise or an Effect. */
export type ResultOf<F> = SuccessOf<Returned<F>>

/** What the Effect that a TypeScript feature returns can fail with. */
export type ErrorOf<F> = 0 extends 1 & Returned<F>
  ? never
  : Effect.Error<Extract<Returned<F>, Effect.Effect<unknown, unknown, unknown>>>

type Needs<F> = 0 extends 1 & Returned<F>
  ? never
  : Exclude<Effect.Services<Extract<Returned<F>, Effect.Effect<unknown, unknown, unknown>>>, ProjectServices>

/** The binding, unless the feature's Effect needs a service that the CLI or an agent could not give it. */
export type SelfContained<F, B> = [Needs<F>] extends [never]
  ? B
  : { readonly "This feature may need only the services of Features.layer(), but it also needs": Needs<F> }

/** The type of `{step.field}`. */
export type FieldOf<T, Key extends string> =
  T extends ReadonlyArray<infer Item>
    ? Key extends "length"
      ? number
      : Item
    : Key extends keyof T
      ? T[Key]
      : T extends null | undefined
        ? undefined
        : unknown

/** The bindings of the built-ins of a kind, but for those that the project replaces. */
export type Builtins<K extends Kind, Replaced extends string = never> = Omit<BuiltinTypes[K], Replaced>

/** For generated code. `own` has a hash for each of the project's features, which ties `Group`'s types to the files. */
export const bind = <Group>(kind: Kind, own: Readonly<Record<string, string>>): Group => {
  const bindings = Record.map<string, string, unknown>(
    { ...builtinSignatures[kind], ...own },
    (signature, name) => {
      const target: Target = { kind, name, signature }
      const run = (input?: unknown, options: RunOptions = {}) =>
        asSoleCall(
          Features.use((features) => features.run(target, input, options)),
          { feature: keyOf(target), input, options },
        )
      return Object.assign(run, { feature: { kind, name } })
    },
  )
  return bindings as Group
}
