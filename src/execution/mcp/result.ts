/** What a model is shown of an MCP tool's result. */
import type { CallToolResult } from "@modelcontextprotocol/client"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { isDeepStrictEqual } from "node:util"
import { parseJson } from "../../core/text.ts"

/** The SDK has parsed the result, so a long integer's last digits are gone. A model must not take it for an id. */
const unrounded = (_: string, value: unknown): unknown =>
  Number.isInteger(value) && !Number.isSafeInteger(value)
    ? `<about ${Number(value).toPrecision(15)}; its exact digits were lost>`
    : value

const isForModels = ({ annotations }: CallToolResult["content"][number]): boolean =>
  annotations?.audience?.includes("assistant") ?? true

/** Of the kinds that models take, as data URIs. */
export const imagesIn = ({ content }: CallToolResult): Array<string> =>
  content.flatMap((part) =>
    part.type === "image" && isForModels(part) && /^image\/(png|jpeg|gif|webp)$/.test(part.mimeType)
      ? `data:${part.mimeType};base64,${part.data}`
      : [],
  )

export const textIn = ({ content, structuredContent }: CallToolResult): string => {
  const forModels = content.filter(isForModels)
  const parts = forModels.map((part) => {
    if (part.type === "text") return part.text
    if (part.type === "resource")
      return "text" in part.resource ? part.resource.text : `[binary resource ${part.resource.uri}]`
    return part.type === "resource_link" ? `[resource ${part.uri}]` : `[${part.type} ${part.mimeType}]`
  })
  // Most servers give the same twice, some under a key of its own.
  const values = Predicate.isObject(structuredContent) ? Object.values(structuredContent) : []
  const forms = [structuredContent, ...(values.length === 1 ? values : [])]
  const isSaid = parts.some((text) =>
    forms.some((form) => form === text || isDeepStrictEqual(form, Result.getOrUndefined(parseJson(text)))),
  )
  return [
    ...parts,
    ...(isSaid || structuredContent === undefined ? [] : [JSON.stringify(structuredContent, unrounded)]),
  ]
    .filter(Boolean)
    .join("\n")
}
