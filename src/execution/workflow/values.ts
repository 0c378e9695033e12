/** Fills the references in a step's `with`, `each` and `if`, and in a workflow's `result`. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import { substanceOf } from "../../core/result.ts"
import { asText, messageOf } from "../../core/text.ts"
import type { Feature } from "../../definition/feature.ts"
import { piecesOf, type Reference, soleReference } from "../../definition/reference.ts"

/** The value of a step id, `input` or `item`. */
export type Lookup = (root: string) => unknown

const follow = ({ root, fields }: Reference, lookup: Lookup): unknown =>
  fields.reduce(
    (value, field) =>
      Predicate.isObjectKeyword(value) && Object.hasOwn(value, field) ? Reflect.get(value, field) : undefined,
    lookup(root),
  )

/** Within text, an agent's reply stands for what it said. */
const inText = (value: unknown): string =>
  asText(Array.isArray(value) ? value.map(substanceOf) : substanceOf(value))

/** The texts are those of feature files, so they are few. */
const written = new Map<string, ReturnType<typeof piecesOf>>()
const piecesOfWritten = (text: string): ReturnType<typeof piecesOf> =>
  written.get(text) ?? written.set(text, piecesOf(text)).get(text) ?? []

/** Only the file's own text is searched for references, never the values that are put in. */
export const render = (template: unknown, lookup: Lookup): unknown => {
  if (Array.isArray(template)) return template.map((item) => render(item, lookup))
  if (Predicate.isObject(template)) {
    return Record.filter(
      Record.map(template, (member) => render(member, lookup)),
      Predicate.isNotUndefined,
    )
  }
  if (!Predicate.isString(template) || !template.includes("{")) return template
  const parts = piecesOfWritten(template)
  const sole = soleReference(parts)
  return sole
    ? follow(sole, lookup)
    : parts.map((part) => (Predicate.isString(part) ? part : inText(follow(part, lookup)))).join("")
}

/** A step's `with`, filled in; or why it cannot be, naming the reference that a required argument waited for. */
export const argumentsFrom = (
  template: object,
  { form, parameters = [] }: Feature,
  lookup: Lookup,
): Result.Result<unknown, string> =>
  Result.flatMap(Result.try({ try: () => render(template, lookup), catch: messageOf }), (input) => {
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
