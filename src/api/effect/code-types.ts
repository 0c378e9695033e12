/** How generated bindings read the types of a feature's function and schemas. */
import type * as Effect from "effect/Effect"
import type * as Equal from "effect/Equal"
import type * as Scope from "effect/Scope"
import type { Refused, StepError } from "../../core/errors.ts"
import type { ProjectServices } from "./features.ts"

type Returned<F> = F extends (...args: never) => infer Value ? Awaited<Value> : never
type SuccessOf<Value> = Value extends Effect.Effect<infer A, unknown, unknown> ? Awaited<A> : Value
type EffectOf<F> = 0 extends 1 & Returned<F>
  ? never
  : Extract<Returned<F>, Effect.Effect<unknown, unknown, unknown>>

/** What a TypeScript feature's function gives, through a Promise or an Effect. */
export type ResultOf<F> = SuccessOf<Returned<F>>

/** What the Effect that a TypeScript feature returns can fail with. */
export type ErrorOf<F> = Effect.Error<EffectOf<F>>

/** What is left of these errors after a `catch` of those tags, or with `true` of all but a refusal. */
export type Uncaught<E, Tags> =
  E extends StepError<infer Reason>
    ? [Uncaught<Reason, Tags>] extends [never]
      ? never
      : StepError<Uncaught<Reason, Tags>>
    : E extends { readonly _tag: Tags }
      ? never
      : true extends Tags
        ? Extract<E, Refused>
        : E

/** What that Effect needs of the application. Each call has a scope of its own. */
export type ServicesOf<F> = Exclude<Effect.Services<EffectOf<F>>, ProjectServices | Scope.Scope>

/** What an Effect Schema needs, to decode and to encode. */
export type SchemaServices<S> = S extends {
  readonly DecodingServices: infer D
  readonly EncodingServices: infer E
}
  ? Exclude<D | E, ProjectServices>
  : never

type Standard<S, Side extends "input" | "output"> = S extends {
  readonly "~standard": { readonly types?: { readonly [Key in Side]: infer T } | undefined }
}
  ? T
  : unknown

export type Encoded<S> = S extends { readonly Encoded: infer T } ? T : Standard<S, "input">
export type Decoded<S> = S extends { readonly Encoded: unknown; readonly Type: infer T }
  ? T
  : Standard<S, "output">

/** What a function with this `output` returns. Only an Effect Schema can encode. */
export type Returnable<S> = S extends { readonly Encoded: unknown; readonly Type: infer T }
  ? T
  : Standard<S, "input">

type AsJson<T> = T extends string | number | boolean | null | undefined
  ? T
  : T extends Date | URL | bigint | Uint8Array
    ? string
    : T extends Equal.Equal | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>
      ? unknown
      : T extends object
        ? { readonly [Key in keyof T]: AsJson<T[Key]> }
        : unknown

/** A result as it passes between steps. */
export type Carried<S> = AsJson<S extends { readonly Encoded: infer T } ? T : Standard<S, "output">>

/** What steps may give to a schema. */
export type Accepted<S> = S extends { readonly Encoded: infer T } ? T | AsJson<T> : Standard<S, "input">

type Lookup<T, Key extends string> =
  T extends ReadonlyArray<infer Item>
    ? Key extends "length"
      ? [number]
      : Key extends `${number}`
        ? [Item]
        : never
    : Key extends keyof T
      ? [T[Key]]
      : T extends ReadonlyMap<unknown, unknown>
        ? [unknown]
        : T extends object
          ? [Exclude<keyof T, number>] extends [never]
            ? [unknown]
            : never
          : never

/** Whether some member of `T` may have the field. */
export type MayHave<T, Key extends string> = unknown extends T
  ? true
  : [Lookup<T, Key>] extends [never]
    ? false
    : true

type OrAbsent<T, Key extends string> = T extends unknown
  ? [Lookup<T, Key>] extends [never]
    ? undefined
    : Lookup<T, Key>[0]
  : never

/** The type of `{step.field}`. */
export type FieldOf<T, Key extends string> = [Lookup<T, Key>] extends [never] ? unknown : OrAbsent<T, Key>

/** A workflow's input of this name, which is optional if its type allows. */
export type Argument<Name extends string, T> = undefined extends T
  ? { readonly [Key in Name]?: T }
  : { readonly [Key in Name]: T }
