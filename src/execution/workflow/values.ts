/** Fills the references in a step's `with`, `each` and `if`, and in a workflow's `result`. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import { substanceOf } from "../../core/result.ts"
import { asText, messageOf, tryText } from "../../core/text.ts"
import type { CallStep, Feature } from "../../definition/feature.ts"
import { piecesOf, type Reference, soleReference } from "../../definition/reference.ts"
import { briefly } from "../../schema/decode.ts"
import type { Call } from "../call.ts"

/** The value of a step id, `input` or `item`. */
export type Lookup = (root: string) => unknown

const follow = ({ root, fields, source }: Reference, lookup: Lookup): unknown =>
  fields.reduce((value, field) => {
    if (Predicate.isNullish(value)) return undefined
    if (value instanceof Map) return value.get(field)
    if (!Predicate.isObjectKeyword(value)) {
      const hint =
        Predicate.isString(value) && /[[{]/.test(value)
          ? "; a program must print JSON and nothing else, with its logs on stderr"
          : ""
      throw new Error(`${source} asks for the field "${field}" of ${briefly(value)}, which has none${hint}`)
    }
    // A class's getter is a field too, and a method is not.
    const found: unknown =
      Object.hasOwn(value, field) || !(field in Object.prototype) ? Reflect.get(value, field) : undefined
    return Predicate.isFunction(found) && !Object.hasOwn(value, field) ? undefined : found
  }, lookup(root))

/** Within text, an agent's reply stands for what it said. */
const inText = (reference: Reference, lookup: Lookup): string => {
  const value = follow(reference, lookup)
  const text = tryText(Array.isArray(value) ? value.map(substanceOf) : substanceOf(value))
  return Result.getOrThrowWith(text, (why) => new Error(`in ${reference.source}, ${why}`))
}

/** The texts are those of feature files, so they are few. */
const written = new Map<string, ReturnType<typeof piecesOf>>()
const piecesOfWritten = (text: string): ReturnType<typeof piecesOf> =>
  written.get(text) ?? written.set(text, piecesOf(text)).get(text) ?? []

/** Only the file's own text is searched for references, never the values that are put in. */
const filled = (template: unknown, lookup: Lookup): unknown => {
  if (Array.isArray(template)) return template.map((item) => filled(item, lookup))
  if (Predicate.isObject(template)) {
    return Record.filter(
      Record.map(template, (member) => filled(member, lookup)),
      Predicate.isNotUndefined,
    )
  }
  if (!Predicate.isString(template) || !template.includes("{")) return template
  const parts = piecesOfWritten(template)
  const sole = soleReference(parts)
  return sole
    ? follow(sole, lookup)
    : parts.map((part) => (Predicate.isString(part) ? part : inText(part, lookup))).join("")
}

export const render = (template: unknown, lookup: Lookup): Result.Result<unknown, string> =>
  Result.try({ try: () => filled(template, lookup), catch: messageOf })

/** A step's `with`, filled in; or why it cannot be, naming the reference that a required argument waited for. */
export const argumentsFrom = (
  template: object,
  { form, parameters = [] }: Feature,
  lookup: Lookup,
): Result.Result<unknown, string> =>
  Result.flatMap(render(template, lookup), (input) => {
    const empty = parameters.find(
      ({ name, required }) =>
        required && Object.hasOwn(template, name) && !Predicate.hasProperty(input, name),
    )
    return empty && form !== "agent"
      ? Result.fail(
          `"${empty.name}" is missing, because ${asText(Reflect.get(template, empty.name))} has no value`,
        )
      : Result.succeed(input)
  })

/** Also false: an empty list, and the "false" or "0" that a program prints. */
export const holds = (value: unknown): boolean => {
  const said = substanceOf(value)
  if (Array.isArray(said)) return said.length > 0
  return Predicate.isString(said) ? !/^\s*(false|0)?\s*$/i.test(said) : Boolean(said)
}

/** The rendered arguments whose first character the file's author wrote, or a trusted caller did. */
export const vouchedFor = (template: object, rendered: unknown, trustInput: boolean): Set<unknown> =>
  new Set(
    Object.entries(template)
      .filter(([, text]) => {
        const parts = Predicate.isString(text) ? piecesOf(text) : []
        // Every reference counts, since one that is empty puts the next in front.
        const given = parts.every((part) => Predicate.isString(part) || part.root === "input")
        return !Predicate.isObject(parts[0]) || (trustInput && given)
      })
      .map(([key]) => (Predicate.hasProperty(rendered, key) ? rendered[key] : undefined)),
  )

const noThread = Result.succeed({ thread: undefined })

/** What a step's `model`, `backend` and `thread` change of its call. */
export const settingsOf = (
  step: CallStep,
  lookup: Lookup,
  outer: Call,
): Result.Result<Partial<Call>, string> => {
  if ((step.model ?? step.backend ?? step.thread) === undefined) return noThread
  return Result.flatMap(render([step.model, step.backend, step.thread], lookup), (rendered) => {
    const [model = outer.options.model, backend = outer.options.backend, named] = [rendered]
      .flat()
      .map((value) => (Predicate.isNullish(value) ? undefined : asText(value)))
    if (Predicate.isString(step.thread) && !named)
      return Result.fail(`its thread, ${step.thread}, has no value`)
    return Result.succeed({
      options: { ...outer.options, model, backend },
      thread: step.thread === true ? outer.thread : named,
    })
  })
}
