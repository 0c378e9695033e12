/** What generated bindings are made of. */
import type * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type { CallError } from "../../core/errors.ts"
import { type FeatureId, keyOf, type Kind } from "../../core/kinds.ts"
import type { RunOptions } from "../../execution/options.ts"
import type { Target } from "../../execution/start.ts"
import { builtinSignatures, type BuiltinTypes } from "./builtins.gen.ts"
import { asSoleCall, Features } from "./features.ts"

/**
 * A feature as a function. The input may be left out where nothing in it is required. `Needs` are the services of
 * every action that it can reach. `Returned` is what a double gives, where a schema decodes that to `Result`.
 */
export interface Binding<Input, Result, Error = never, Needs = never, Returned = Result> {
  (
    ...args: Record<never, never> extends Input
      ? [input?: Input, options?: RunOptions]
      : readonly [] extends Input
        ? [input?: Input, options?: RunOptions]
        : [input: Input, options?: RunOptions]
  ): Effect.Effect<Result, Error | CallError, Features | Needs>
  readonly feature: FeatureId
  readonly "~types"?: { readonly needs: Needs; readonly returned: Returned }
}

/** The services that a binding needs, besides `Features`. */
export type NeedsOf<B> = B extends { readonly "~types"?: { readonly needs: infer Needs } }
  ? unknown extends Needs
    ? never
    : Needs
  : never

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
