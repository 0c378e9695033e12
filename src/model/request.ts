/** The body of a Chat Completions request. */
import * as Predicate from "effect/Predicate"
import { type Message, partsTagged, textOf } from "../core/message.ts"
import type { Named } from "../core/plain.ts"
import { asText } from "../core/text.ts"
import type { Backend } from "../discovery/backends.ts"
import type { ModelRequest } from "./model.ts"

const flavours: ReadonlyArray<readonly [string, RegExp]> = [
  ["ollama", /:11434\b/],
  ["lmstudio", /:1234\b/],
  ["llamacpp", /:8080\b/],
  ["openrouter", /\/\/openrouter\.ai\b/],
  ["deepseek", /\/\/api\.deepseek\.com\b/],
]

/** Which server this is, from its `type` or its customary address. Agent Smith writes `openai` for all of them. */
export const flavourOf = ({ type = "openai", url }: Backend): string =>
  type === "openai" || type === "browser"
    ? (flavours.find(([, address]) => address.test(url))?.[0] ?? "openai")
    : type

const imageTypes = [
  ["iVBOR", "png"],
  ["R0lGO", "gif"],
  ["UklGR", "webp"],
] as const

export const imageUrl = (data: string): string =>
  /^(https?:\/\/|data:)/.test(data)
    ? data
    : `data:image/${imageTypes.find(([start]) => data.startsWith(start))?.[1] ?? "jpeg"};base64,${data}`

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

const assistantFields = (message: Message, withThinking: boolean): object => {
  const { thinkField, echo } = message.metadata?.openai ?? {}
  const thinking = withThinking && textOf(message, "Thinking")
  const calls = partsTagged(message, "ToolCall").map(({ id, name, arguments: args, metadata }) => ({
    id,
    type: "function",
    // Servers parse these again, and refuse the whole request over one that is not a JSON object.
    function: {
      name,
      arguments: Predicate.isObject(args) ? (metadata?.featuresmith?.json ?? JSON.stringify(args)) : "{}",
    },
    extra_content: metadata?.openai?.extra,
  }))
  return {
    role: "assistant",
    content: textOf(message),
    tool_calls: calls.length > 0 ? calls : undefined,
    ...(thinking && { [thinkField === "reasoning" ? thinkField : "reasoning_content"]: thinking }),
    ...(Predicate.isObject(echo) && echo),
  }
}

const pushMessages = (messages: Array<object>, message: Message, withThinking: boolean): void => {
  if (message.role === "user") messages.push({ role: "user", content: userContent(message) })
  else if (message.role === "assistant") messages.push(assistantFields(message, withThinking))
  else
    for (const { id, result } of partsTagged(message, "ToolResult"))
      messages.push({ role: "tool", tool_call_id: id, content: asText(result) })
}

export const requestBody = (request: ModelRequest, backend: Backend, wantsProgress: boolean): Named => {
  const { model, system, turns, prefill, tools, format } = request
  const { extra, max_tokens, ...params } = request.params
  const flavour = flavourOf(backend)
  const preserves =
    Predicate.hasProperty(params.chat_template_kwargs, "preserve_thinking") &&
    params.chat_template_kwargs.preserve_thinking === true
  const messages: Array<object> = system === undefined ? [] : [{ role: "system", content: system }]
  for (const turn of turns)
    pushMessages(messages, turn, backend.replayThinking ?? (preserves || flavour === "deepseek"))
  if (prefill) messages.push({ role: "assistant", content: prefill })
  return {
    model,
    messages,
    stream: true,
    stream_options: { include_usage: true },
    ...(tools.length > 0 && {
      tools: tools.map((tool) => ({ type: "function", function: tool })),
      tool_choice: "auto",
      parallel_tool_calls: true,
    }),
    ...(format && {
      response_format: { type: "json_schema", json_schema: { name: "output", schema: format } },
    }),
    ...(wantsProgress && flavour === "llamacpp" && { return_progress: true }),
    ...(prefill && flavour === "vllm" && { continue_final_message: true, add_generation_prompt: false }),
    // These ignore the newer name, and OpenAI's newer models refuse the older.
    [["ollama", "lmstudio", "deepseek"].includes(flavour) ? "max_tokens" : "max_completion_tokens"]:
      max_tokens,
    ...params,
    ...(Predicate.isObject(extra) && extra),
  }
}
