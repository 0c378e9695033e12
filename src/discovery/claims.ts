/** What the flow of data relies on in types that are written in code. The generated module has `tsc` check each. */
import type { FeatureId } from "../core/kinds.ts"
import * as Type from "../schema/type.ts"

export type TypeClaim = { readonly place: string } & (
  | { readonly _tag: "Fits"; readonly given: Type.Type; readonly wanted: Type.Type }
  | { readonly _tag: "Has"; readonly type: Type.Type; readonly field: string }
  /** These are all the arguments that a script with an `input` is given. */
  | { readonly _tag: "Supplies"; readonly script: FeatureId; readonly names: ReadonlyArray<string> }
  /** An item of `each` that is the whole of its input. */
  | { readonly _tag: "Spreads"; readonly script: FeatureId; readonly item: Type.Type }
)

const isInCode = (type: Type.Type): boolean => Type.codeTypesIn(type).length > 0

/** None, where the checker knows both types itself. */
export const claimOfFit = (place: string, given: Type.Type, wanted: Type.Type): Array<TypeClaim> =>
  given.is !== "unknown" && wanted.is !== "unknown" && (isInCode(given) || isInCode(wanted))
    ? [{ _tag: "Fits", place, given, wanted }]
    : []
