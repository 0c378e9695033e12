/**
 * The checks that a generated module has `tsc` make. Each is `true`, or an object whose keys say in a sentence
 * what is wrong, since the compiler prints it.
 */
import type { InferenceResult, TypedResult } from "../../core/result.ts"
import type { MayHave } from "./code-types.ts"

export type Holds<Check extends true> = Check

/**
 * - `exact`: nothing checks the value later.
 * - `declared`: it is validated at run time, so what is unknown passes.
 * - `inferred`: so does `string` for `"a" | "b"`, since TypeScript widens what a function returns.
 */
type Rigour = "exact" | "declared" | "inferred"
type Depth = ReadonlyArray<0>

/** Assignability, but for `readonly`, index signatures and the difference between absent and `undefined`. */
type Fit<Given, Wanted, How extends Rigour, D extends Depth = []> = [Given] extends [Wanted]
  ? true
  : unknown extends Given
    ? How extends "exact"
      ? false
      : true
    : D["length"] extends 6
      ? true
      : false extends EachFits<Given, Wanted, How, [...D, 0]>
        ? false
        : true

type EachFits<Given, Wanted, How extends Rigour, D extends Depth> = Given extends Wanted
  ? true
  : true extends FitsMember<Given, Wanted, How, D>
    ? true
    : false

type FitsMember<Given, Wanted, How extends Rigour, D extends Depth> = Wanted extends object
  ? Wanted extends string | number
    ? FitsPrimitive<Given, Wanted, How>
    : Given extends object
      ? FitsObject<Given, Wanted, How, D>
      : false
  : FitsPrimitive<Given, Wanted, How>

type FitsPrimitive<Given, Wanted, How extends Rigour> = Given extends `${Wanted & string}`
  ? true
  : How extends "inferred"
    ? Wanted extends Given
      ? true
      : [Given, Wanted] extends [null, undefined]
        ? true
        : false
    : false

type FitsObject<Given, Wanted, How extends Rigour, D extends Depth> =
  Given extends ReadonlyArray<infer Item>
    ? Wanted extends ReadonlyArray<infer WantedItem>
      ? number extends Given["length"] | Wanted["length"]
        ? Fit<Item, WantedItem, How, D>
        : FieldsFit<Given, Wanted, keyof Wanted & `${number}`, How, D>
      : false
    : Wanted extends ReadonlyArray<unknown>
      ? false
      : FieldsFit<Given, Wanted, keyof Wanted, How, D>

type FieldsFit<
  Given,
  Wanted,
  Keys extends keyof Wanted,
  How extends Rigour,
  D extends Depth,
> = false extends (Keys extends unknown ? Fit<ValueAt<Given, Keys, How>, Wanted[Keys], How, D> : never)
  ? false
  : true

type ValueAt<T, Key, How extends Rigour> = string extends Key
  ? T[keyof T]
  : number extends Key
    ? never
    : Key extends keyof T
      ? T[Key]
      : [keyof T, How] extends [never, "inferred"]
        ? unknown
        : undefined

type Unless<Passes, Complaint> = Passes extends true ? true : Complaint

export type Fits<Place extends string, Given, Wanted, How extends Rigour> = Unless<
  Fit<Given, Wanted, How>,
  { [Key in `${Place} must be`]: Wanted } & { "but is": Given }
>

export type Has<Place extends string, T, Field extends string> = Unless<
  [T] extends [never] ? true : MayHave<T, Field>,
  `${Place} has no field ${Field}`
>

type RequiredKeys<T> = {
  [Key in keyof T]-?: Record<never, never> extends Pick<T, Key> ? never : Key
}[keyof T]

type Complaints<Found> = [Found] extends [never] ? true : Found

export type Supplies<Place extends string, Input, Names extends string> = unknown extends Input
  ? true
  : Complaints<
      | `${Place} lacks the argument ${Exclude<RequiredKeys<Input>, Names> & string}`
      | `${Place} takes no argument ${Exclude<Names, keyof Input>}`
    >

/** Anything but an object is matched to the arguments by position. */
export type Spreads<Place extends string, Item, Input> = [Item] extends [ReadonlyArray<unknown>]
  ? true
  : [Item] extends [object]
    ? Fits<Place, Item, Input, "inferred">
    : true

type Argument<F> = F extends (args: infer Given, ...more: never) => unknown ? Given : unknown

type Misfits<Place extends string, Named, Taken, Key extends keyof Taken & string> = Key extends unknown
  ? Fit<ValueAt<Named, Key, "exact">, Taken[Key], "exact"> extends true
    ? never
    : Key extends keyof Named
      ? { [_ in `${Place}: the function takes ${Key} as`]: Taken[Key] } & {
          "but it is declared as": Named[Key]
        }
      : `${Place}: the function needs ${Key}, which is not declared`
  : never

type TakesMember<Place extends string, Named, InOrder, Taken> =
  Taken extends ReadonlyArray<infer Item>
    ? number extends Taken["length"]
      ? Fits<`${Place}: each argument`, NonNullable<InOrder[number & keyof InOrder]>, Item, "exact">
      : Fits<`${Place}: the list of arguments`, InOrder, Taken, "exact">
    : Taken extends object
      ? Complaints<Misfits<Place, Named, Taken, keyof Taken & string>>
      : { [_ in `${Place}: the function takes`]: Taken } & { "but gets its arguments by name": Named }

type AnyOf<Checks> = true extends Checks ? true : Checks

/** Whether a function takes the arguments that its header declares, by name or in order. */
export type Takes<Place extends string, F, Named, InOrder> =
  unknown extends Argument<F> ? true : AnyOf<TakesMember<Place, Named, InOrder, NonNullable<Argument<F>>>>

type Undeclared<Value, Taken> = string extends keyof Taken | keyof Value
  ? never
  : Exclude<keyof Taken & string, keyof Value>

/** Whether a function takes what its `input` decodes to. It never gets a field that is not in that. */
export type TakesDecoded<Place extends string, F, Value> = [Value] extends [Argument<F>]
  ? Complaints<`${Place}: the function reads ${Undeclared<Value, NonNullable<Argument<F>>>}, which is not declared`>
  : Value extends object
    ? AnyOf<TakesMember<Place, Value, [], NonNullable<Argument<F>>>>
    : Fits<`${Place}: the decoded input`, Value, Argument<F>, "exact">

export type IsSchema<Place extends string, S> = S extends
  | { readonly Encoded: unknown }
  | { readonly "~standard": { readonly jsonSchema: unknown } }
  ? true
  : `${Place} is neither an Effect Schema nor a Standard Schema with a JSON Schema`

/** An agent's reply stands for what it said. */
export type Substance<T> =
  T extends TypedResult<infer Output> ? Output : T extends InferenceResult ? string : T
