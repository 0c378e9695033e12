/** What a part of a schema says of a value's form, with its `allOf` and its reference taken in. */
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import { isPlainObject, own } from "../core/plain.ts"
import { showJson } from "../core/text.ts"
import { onFirstUse } from "../platform/libraries.ts"
import { Checker } from "./check.ts"
import { folded, type JsonSchema } from "./json-schema.ts"

const jsonTypeOf = (value: unknown): string =>
  value === null ? "null" : Array.isArray(value) ? "array" : typeof value

export class Shape {
  readonly schema: JsonSchema
  readonly #checker: Checker
  readonly #partOf: (part: JsonSchema) => Shape
  readonly #view: JsonSchema
  readonly #isBasic: boolean
  readonly #defaults = onFirstUse(() =>
    Object.entries(this.#view.properties ?? {}).flatMap(([name, field]) =>
      field.default !== undefined && this.#partOf(field).fits(field.default)
        ? [[name, field.default] as const]
        : [],
    ),
  )
  readonly #nullable = onFirstUse(() => this.fits(null))
  /** The members of a union, with those of each union among them. */
  readonly members: () => ReadonlyArray<Shape> = onFirstUse(() => {
    const found = new Set<Shape>([this])
    for (const shape of found)
      for (const member of shape.#view.anyOf ?? shape.#view.oneOf ?? []) found.add(this.#partOf(member))
    return [...found].filter((shape) => shape !== this && !(shape.#view.anyOf ?? shape.#view.oneOf))
  })

  constructor(schema: JsonSchema, checker: Checker, partOf: (part: JsonSchema) => Shape) {
    this.schema = schema
    this.#checker = checker
    this.#partOf = partOf
    this.#isBasic = Object.keys(schema).every((key) =>
      /^(type|properties|required|items|description|title|default)$/.test(key),
    )
    this.#view = folded(schema, (part) => checker.targetOf(part))
  }

  errors(data: unknown, size: number): ReturnType<Checker["errors"]> {
    return this.#checker.errors(this.schema, data, size)
  }

  fits(value: unknown): boolean {
    if (this.#isBasic && !Predicate.isObjectKeyword(value)) return this.plainlyAccepts(value)
    const json = showJson(value)
    return this.errors(JSON.parse(json), json.length / 8).length === 0
  }

  hasType(type: string): boolean {
    const declared = this.#view.type
    return declared === type || (Array.isArray(declared) && declared.includes(type))
  }

  /** Whether it surely wants a value of this one's type. */
  takesTypeOf(value: unknown): boolean {
    return this.hasType(jsonTypeOf(value)) || (Number.isInteger(value) && this.hasType("integer"))
  }

  /** Most schemas say only a type and what is required. A value whose every part passes this needs no validator. */
  plainlyAccepts(value: unknown): boolean {
    const { type, required } = this.schema
    if (!this.#isBasic || (type !== undefined && !this.takesTypeOf(value))) return false
    return !Predicate.isObject(value) || (required?.every((name) => Object.hasOwn(value, name)) ?? true)
  }

  get wantsDistinctItems(): boolean {
    return "distinct" in this.schema
  }

  item(index: number): Shape | undefined {
    const item = this.#view.prefixItems?.[index] ?? this.#view.items
    return item && this.#partOf(item)
  }

  field(name: string): Shape | undefined {
    const { properties = {}, additionalProperties: rest, patternProperties } = this.#view
    const field = Object.hasOwn(properties, name) ? properties[name] : !patternProperties && rest
    return Predicate.isObject(field) ? this.#partOf(field) : undefined
  }

  get fieldNames(): Array<string> {
    return Object.keys(this.#view.properties ?? {})
  }

  /** Whether it names its fields, and says nothing of one of this name. */
  leavesOut(name: string): boolean {
    const { properties, additionalProperties, patternProperties } = this.#view
    return (
      properties !== undefined &&
      !Object.hasOwn(properties, name) &&
      !additionalProperties &&
      !patternProperties
    )
  }

  /** Whether `null` for this field can only mean that it is left out. */
  omitsByNull(name: string): boolean {
    const { properties = {}, required } = this.#view
    const field = Object.hasOwn(properties, name) && !required?.includes(name) ? this.field(name) : undefined
    return field !== undefined && !field.#nullable()
  }

  defaults(): ReadonlyArray<readonly [name: string, value: unknown]> {
    return this.#defaults()
  }

  /** The member of a union that a list or an object is meant as. Its type and tags mostly tell, with no checking. */
  memberFor(value: object): Shape | undefined {
    const isMeant = (member: Shape): boolean => {
      const { type, required = [], properties = {} } = member.#view
      if (type !== undefined && !member.takesTypeOf(value)) return false
      if (!isPlainObject(value)) return true
      const isOtherTag = ([name, { const: tag, enum: tags = tag === undefined ? undefined : [tag] }]: [
        string,
        JsonSchema,
      ]): boolean =>
        Predicate.isString(own(value, name)) &&
        tags?.every(Predicate.isString) === true &&
        !tags.includes(String(value[name]))
      return (
        required.every((name) => own(value, name) !== undefined || properties[name]?.default !== undefined) &&
        !Object.entries(properties).some(isOtherTag)
      )
    }
    const meant = this.members().filter(isMeant)
    return (meant.length > 1 && meant.find((member) => member.fits(value))) || meant[0]
  }
}

export const shapeOf: (schema: JsonSchema) => Shape = memoize((schema: JsonSchema) => {
  const checker = new Checker(schema)
  const partOf: (part: JsonSchema) => Shape = memoize((part: JsonSchema) => new Shape(part, checker, partOf))
  return partOf(checker.root)
})
