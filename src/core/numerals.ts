/** Reading JSON without losing a number's digits. */
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { messageOf } from "./text.ts"

/** A number that JavaScript would write otherwise, such as 1.10 or a long id. Where text is wanted, it is its digits. */
export class Numeral {
  readonly digits: string

  constructor(digits: string) {
    this.digits = digits
  }

  toJSON(): number | bigint {
    return this.value
  }

  /** A bigint where a number would be rounded. */
  get value(): number | bigint {
    const number = Number(this.digits)
    return Number.isSafeInteger(number) || !/^-?\d+$/.test(this.digits) ? number : BigInt(this.digits)
  }
}

/** Whether JSON may hold one. */
export const mayHoldNumerals = (json: string): boolean =>
  /\d{16}|\d[eE]|\.\d*0(?!\d)|-0(?![.\d])|0\.0{6}/.test(json)

// Python writes these, which JSON lacks. No program writes the literals that stand in for them.
const standIns = new Map([
  ["NaN", "0E-00000"],
  ["Infinity", "1E+00999"],
])

/** `read` gives the value of each Numeral. */
export const readJson = (
  text: string,
  read: (numeral: Numeral) => unknown,
): Result.Result<unknown, string> => {
  const json = /NaN|Infinity/.test(text)
    ? text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|NaN|Infinity/gs, (token) => standIns.get(token) ?? token)
    : text
  const revive = (_: string, value: unknown, { source = "" }: { source?: string } = {}): unknown => {
    if (!Predicate.isNumber(value)) return value
    if (source.endsWith(standIns.get("NaN") ?? "")) return NaN
    if (source.endsWith(standIns.get("Infinity") ?? "")) return value
    if (!Number.isFinite(value) && /[.e]/i.test(source))
      throw new Error(`${source} is too large for a number`)
    const isRounded = !Number.isSafeInteger(value) && /^-?\d+$/.test(source)
    return isRounded || String(value) !== source ? read(new Numeral(source)) : value
  }
  return Result.try({
    try: (): unknown => JSON.parse(json, mayHoldNumerals(json) ? revive : undefined),
    catch: messageOf,
  })
}

/** For a value that no schema will see. */
export const readValue = (text: string): Result.Result<unknown, string> =>
  readJson(text, ({ value }) => value)

/** For a value that is about to be checked, which settles each Numeral. */
export const readUnsettled = (text: string): Result.Result<unknown, string> =>
  readJson(text, (numeral) => numeral)
