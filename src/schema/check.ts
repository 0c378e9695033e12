/** Whether JSON data fits a schema, in bounded time. */
import type { OutputUnit, Schema as Validated } from "@cfworker/json-schema"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type { KeyPath } from "../core/finding.ts"
import type { Named } from "../core/plain.ts"
import { messageOf } from "../core/text.ts"
import { jsonSchemaLibrary, onFirstUse } from "../platform/libraries.ts"
import { withinMillis } from "../platform/time-limit.ts"
import { type JsonSchema, mapHeld } from "./json-schema.ts"

/** What Pydantic and Zod accept under these formats goes beyond their RFCs. */
const everydayFormats: Readonly<
  Record<string, (text: string, strict: (text: string) => boolean) => boolean>
> = {
  "date-time": (text, strict) => strict(text) || strict(`${text}Z`),
  time: (text, strict) => strict(text) || strict(`${text}Z`),
  duration: (text) => /^[-+]?P(?=.)([\d.,]+[YMWD])*(T(?=.)([\d.,]+[HMS])+)?$/.test(text),
  uri: (text) => URL.canParse(text) && !/\s/.test(text),
}

const library = onFirstUse(() => {
  const { format, dereference, validate } = jsonSchemaLibrary()
  // Under names of our own, since the application may use the library too.
  for (const [name, accepts] of Object.entries(everydayFormats))
    format[`everyday ${name}`] = (text) => accepts(text, format[name] ?? Boolean)
  return { dereference, validate }
})

/** The validator compares each pair of items, so where no union or reference intervenes, `distinct` is ours to check. */
const forValidator = (node: unknown, isDirect: boolean): unknown => {
  if (!Predicate.isObject(node)) return node
  const isOnTheWay = (key: unknown): boolean => key === "properties" || (key === "items" && !node.prefixItems)
  const { $schema: _, ...copy } = mapHeld(node, (held, [key]) =>
    forValidator(held, isDirect && isOnTheWay(key)),
  )
  if (Object.hasOwn(everydayFormats, String(copy.format))) copy.format = `everyday ${String(copy.format)}`
  return isDirect && copy.uniqueItems ? { ...copy, uniqueItems: false, distinct: true } : copy
}

/** A schema as the validator has it. Any part of `root` can be checked on its own. */
export class Checker {
  readonly root: JsonSchema
  readonly #mayRunAway: boolean
  readonly #lookup = onFirstUse(() => library().dereference(this.root as Validated))

  constructor(schema: JsonSchema) {
    const text = JSON.stringify(schema)
    const hasReferences = /"\$(ref|dynamicRef)"/.test(text)
    this.root = forValidator(schema, !hasReferences) as JsonSchema
    this.#mayRunAway = hasReferences || /"(pattern|patternProperties|format|uniqueItems)"/.test(text)
  }

  targetOf(part: JsonSchema): JsonSchema | undefined {
    if (part.$ref === undefined) return undefined
    const lookup = this.#lookup()
    const found = lookup[String(Reflect.get(part, "__absolute_ref__"))]
    return Predicate.isObject(found) ? (found as JsonSchema) : undefined
  }

  /** `size` is the data's, in members and kilobytes. Throws if it takes too long. */
  errors(part: JsonSchema, data: unknown, size: number): ReadonlyArray<OutputUnit> {
    const lookup = this.#lookup()
    const validate = () => library().validate(data, part as Validated, "2020-12", lookup, false).errors
    return this.#mayRunAway ? withinMillis(250 + Math.round(size / 10), validate) : validate()
  }
}

/** Why a schema cannot be enforced, if it cannot. */
export const compileFault = (
  schema: JsonSchema,
): { readonly message: string; readonly at: KeyPath } | undefined => {
  let at: KeyPath = []
  const visit = (node: unknown, way: KeyPath, known: Named): void => {
    if (!Predicate.isObject(node)) return
    at = [...way, "pattern"]
    for (const pattern of [node.pattern, ...Object.keys(node.patternProperties ?? {})].filter(
      Predicate.isString,
    ))
      RegExp(pattern, "u")
    at = [...way, "$ref"]
    if (Predicate.isString(node.$ref) && known[String(node.__absolute_ref__)] === undefined)
      throw new Error(`"${node.$ref}" names nothing in this schema`)
    mapHeld(node, (held, next) => visit(held, [...way, ...next], known))
  }
  const text = JSON.stringify(schema)
  const copy = JSON.parse(text)
  const checked = Result.try(() =>
    visit(copy, [], text.includes('"$ref"') ? jsonSchemaLibrary().dereference(copy) : {}),
  )
  return Result.isFailure(checked) ? { message: messageOf(checked.failure), at } : undefined
}
