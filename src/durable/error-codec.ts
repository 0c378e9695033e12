/** Errors as data and back, with their classes wherever this process can find those by name. */
import * as Data from "effect/Data"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { FeatureError } from "../core/errors.ts"
import type { Named } from "../core/plain.ts"

const ownErrors = new Map<unknown, new (fields: never) => Error>(
  FeatureError.members.map((member) => [member.identifier, member]),
)

const prototypes = new Map<unknown, object>()

/** Makes the error classes among `values` known. */
export const learnErrorClasses = (values: Iterable<unknown>): void => {
  for (const value of values)
    if (Predicate.isFunction(value) && value.prototype instanceof Error)
      prototypes.set(value.name, value.prototype)
}
learnErrorClasses([TypeError, RangeError, SyntaxError, ReferenceError, EvalError, URIError, AggregateError])

/** A tagged error whose class is not known comes back with its tag, name and fields. */
class ReplayedError extends Data.Error<Named> {}

const classesOf = (value: object): Array<{ readonly name: string }> => {
  const prototype: unknown = Object.getPrototypeOf(value)
  return prototype instanceof Error ? [prototype.constructor, ...classesOf(prototype)] : []
}

export const errorAsData = (
  error: Error,
): readonly [classes: ReadonlyArray<string>, name: string, fields: Named] => {
  const classes = classesOf(error)
  learnErrorClasses(classes)
  const hidden = ["_tag", "message", "cause", "errors"]
    .filter((key) => key in error)
    .map((key) => [key, Reflect.get(error, key)])
  return [
    classes.map(({ name }) => name).filter(Boolean),
    error.name,
    Object.assign({}, error, Object.fromEntries(hidden)),
  ]
}

export const errorFromData = ([classes, name, given]: ReadonlyArray<unknown>): Error => {
  const fields = Predicate.isObject(given) ? given : {}
  const Own = ownErrors.get(fields._tag)
  const own = Own && Result.getOrUndefined(Result.try(() => new Own(fields as never)))
  if (own) return own
  const names: ReadonlyArray<unknown> = Array.isArray(classes) ? classes : []
  const { message, cause, ...others } = fields
  if (names.includes("DOMException")) return new DOMException(String(message), String(name))
  const error =
    "_tag" in fields
      ? new ReplayedError(fields)
      : Object.assign(new Error(String(message), "cause" in fields ? { cause } : {}), others)
  const prototype = ("_tag" in fields ? names.slice(0, 1) : names)
    .map((each) => prototypes.get(each))
    .find(Boolean)
  if (prototype) Object.setPrototypeOf(error, prototype)
  return error.name === name ? error : Object.defineProperty(error, "name", { value: name, writable: true })
}
