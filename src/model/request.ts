/** The body of a Chat Completions request. */
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import { type Message, type Part, partsTagged, textOf } from "../core/message.ts"
import type { Named } from "../core/plain.ts"
import type { Backend } from "../discovery/backends.ts"
import type { JsonSchema } from "../schema/json-schema.ts"
import { flavourOf, isLocal } from "./flavour.ts"
import { imageUrl } from "./images.ts"
import type { ModelRequest, ToolSpec } from "./model.ts"
import type { Quirks } from "./quirks.ts"
import { strictForm, withAllParts } from "./schemas.ts"
import { argumentsJson, plainId, resultText, tidyTurns } from "./tidy.ts"

/** How one server wants its messages. */
export interface Dialect {
  readonly backend: string
  readonly flavour: string
  readonly withThinking: boolean
  readonly takesImages: boolean
}

export const toolImagesIn = (message: Message): Array<string> =>
  message.role === "tool" ? partsTagged(message, "ToolResult").flatMap(({ images = [] }) => images) : []

/** A tool's message holds only text, so its images follow it in a user's. */
export const imagesAfter = (
  message: Message,
  { takesImages }: Pick<Dialect, "takesImages">,
): Array<Message> => {
  const images = takesImages ? toolImagesIn(message).map((data): Part => ({ _tag: "Image", data })) : []
  return images.length > 0
    ? [{ role: "user", parts: [{ _tag: "Text", text: "The images of those results:" }, ...images] }]
    : []
}

const userContent = (message: Message): string | Array<object> =>
  message.parts.some((part) => part._tag === "Image")
    ? message.parts.flatMap((part): object | [] =>
        part._tag === "Image"
          ? { type: "image_url", image_url: { url: imageUrl(part.data), detail: "auto" } }
          : part._tag === "Text"
            ? { type: "text", text: part.text }
            : [],
      )
    : textOf(message)

const idFor = (id: string, { flavour }: Dialect): string => (flavour === "mistral" ? plainId(id) : id)

const assistantFields = (message: Message, dialect: Dialect): object => {
  const { thinkField, echo, backend = dialect.backend } = message.metadata?.openai ?? {}
  const thinking = dialect.withThinking && textOf(message, "Thinking")
  const calls = partsTagged(message, "ToolCall").map((call) => ({
    id: idFor(call.id, dialect),
    type: "function",
    function: { name: call.name, arguments: argumentsJson(call) },
    // What one server attached means nothing to another, which may refuse it.
    extra_content: backend === dialect.backend ? call.metadata?.openai?.extra : undefined,
  }))
  return {
    role: "assistant",
    // A local model's template may need text, and hosted ones refuse an empty one.
    content: textOf(message) || (isLocal(dialect.flavour) ? "" : null),
    tool_calls: calls.length > 0 ? calls : undefined,
    ...(thinking && { [thinkField === "reasoning" ? thinkField : "reasoning_content"]: thinking }),
    ...(backend === dialect.backend && Predicate.isObject(echo) && echo),
  }
}

const onTheWire = (message: Message, dialect: Dialect): Array<object> => {
  if (message.role === "user") return [{ role: "user", content: userContent(message) }]
  if (message.role === "assistant") return [assistantFields(message, dialect)]
  return [
    ...partsTagged(message, "ToolResult").map((part) => ({
      role: "tool",
      tool_call_id: idFor(part.id, dialect),
      content: resultText(part),
    })),
    ...imagesAfter(message, dialect).flatMap((images) => onTheWire(images, dialect)),
  ]
}

export const functionTool: (tool: ToolSpec) => object = memoize((tool: ToolSpec) => ({
  type: "function",
  function: { ...tool, parameters: withAllParts(tool.parameters) },
}))

const responseFormat = (schema: JsonSchema, flavour: string, { format }: Quirks): object | undefined => {
  if (format === "none") return undefined
  const strict = format === "strict" && !isLocal(flavour) && strictForm(schema)
  const json_schema = strict
    ? { name: "output", schema: strict, strict: true }
    : { name: "output", schema: isLocal(flavour) ? schema : withAllParts(schema) }
  return { type: "json_schema", json_schema }
}

export const requestBody = (
  request: ModelRequest,
  backend: Backend,
  quirks: Quirks,
  wantsProgress: boolean,
): Named => {
  const { model, system, turns, prefill, tools, format } = request
  const { extra, max_tokens, ...params } = request.params
  const flavour = flavourOf(backend)
  const preserves =
    Predicate.hasProperty(params.chat_template_kwargs, "preserve_thinking") &&
    params.chat_template_kwargs.preserve_thinking === true
  const withThinking = backend.replayThinking ?? (preserves || flavour === "deepseek")
  const dialect: Dialect = { backend: backend.name, flavour, withThinking, takesImages: quirks.takesImages }
  // Hosted servers refuse earlier calls in a request that has no tools.
  const needsTools = tools.length === 0 && !isLocal(flavour) && turns.some(({ role }) => role === "tool")
  const withheld = needsTools ? (request.withheld ?? []) : []
  const messages: Array<object> =
    system === undefined ? [] : [{ role: "system", content: system.toWellFormed() }]
  for (const turn of tidyTurns(turns, !needsTools || withheld.length > 0))
    messages.push(...onTheWire(turn, dialect))
  if (prefill) messages.push({ role: "assistant", content: prefill })
  const body = {
    model,
    messages,
    stream: true,
    stream_options: { include_usage: true },
    ...(tools.length > 0 && {
      tools: tools.map(functionTool),
      tool_choice: "auto",
      parallel_tool_calls: true,
    }),
    ...(format && { response_format: responseFormat(format, flavour, quirks) }),
    ...(wantsProgress && flavour === "llamacpp" && { return_progress: true }),
    ...(prefill && flavour === "vllm" && { continue_final_message: true, add_generation_prompt: false }),
    [quirks.tokenLimitKey]: max_tokens,
    ...params,
    ...(tools.length === 0 && { parallel_tool_calls: undefined, tool_choice: undefined }),
    ...(withheld.length > 0 && { tools: withheld.map(functionTool), tool_choice: "none" }),
    ...(Predicate.isObject(extra) && extra),
  }
  return quirks.trimmed(body)
}
