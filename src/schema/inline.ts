/** Puts what each `$ref` names in its place, so that types and defaults can be told. A recursive one stays. */
import * as JsonPointer from "effect/JsonPointer"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { valueAt } from "./decode.ts"
import { mapHeld } from "./json-schema.ts"

const mostInlined = 2000
const labels = new Set(["description", "title", "default", "examples", "deprecated"])

const targetOf = (root: unknown, pointer: string): unknown =>
  /^#\/(\$defs|definitions)\//.test(pointer)
    ? Result.getOrUndefined(
        Result.try(() =>
          valueAt(root, decodeURIComponent(pointer).split("/").slice(1).map(JsonPointer.unescapeToken)),
        ),
      )
    : undefined

export const inlineReferences = (root: unknown): unknown => {
  const text = JSON.stringify(root)
  // An id or an anchor gives a schema an address, which its copy would have too.
  if (!Predicate.isObject(root) || !text.includes('"$ref"') || /"\$(id|anchor|dynamic\w+)"/.test(text))
    return root
  let budget = mostInlined
  let isWhole = true
  const visit = (node: unknown, open: ReadonlyArray<string>): unknown => {
    if (!Predicate.isObject(node)) return node
    const { $ref, ...own } = mapHeld(node, (held) => visit(held, open))
    if (!Predicate.isString($ref)) return $ref === undefined ? own : { ...own, $ref }
    const found = open.includes($ref) || --budget < 0 ? undefined : targetOf(root, $ref)
    const target = visit(found, [...open, $ref])
    if (!Predicate.isObject(target)) {
      isWhole = false
      return { ...own, $ref }
    }
    return Object.keys(own).every((key) => labels.has(key))
      ? { ...target, ...own }
      : { ...own, allOf: [own.allOf ?? [], target].flat() }
  }
  const { $defs: _, definitions: __, $schema: ___, ...body } = root
  const inlined = visit(body, [])
  if (budget < 0) return root
  const { $defs, definitions } = root
  return isWhole ? inlined : Object.assign({}, inlined, $defs && { $defs }, definitions && { definitions })
}
