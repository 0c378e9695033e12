/** A request as the options of a call to an AI SDK provider. */
import type {
  LanguageModelV4,
  LanguageModelV4CallOptions,
  LanguageModelV4FilePart,
  LanguageModelV4Message,
  LanguageModelV4ToolResultOutput,
  SharedV4ProviderOptions,
} from "@ai-sdk/provider"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import {
  assistantMessage,
  type Message,
  type Part,
  partsTagged,
  type ToolResult,
} from "../../core/message.ts"
import type { Named } from "../../core/plain.ts"
import { valueAt } from "../../schema/decode.ts"
import { imageBytes } from "../images.ts"
import type { ModelRequest } from "../model.ts"
import { metadataFor } from "../parts.ts"
import { strictForm, withAllParts } from "../schemas.ts"
import { argumentsJson, resultText, tidyTurns } from "../tidy.ts"

type Model = Pick<LanguageModelV4, "provider" | "modelId">

export const nameOf = ({ provider, modelId }: Model): string => `${provider}/${modelId}`
/** The key under which a provider reads its own options. */
export const makerOf = ({ provider }: Model): string => provider.replace(/\..*|^amazon-/g, "")

const filePart = (data: string): LanguageModelV4FilePart => {
  const bytes = imageBytes(data)
  return {
    type: "file",
    mediaType: bytes?.mediaType ?? "image/*",
    data: bytes ? { type: "data", data: bytes.base64 } : { type: "url", url: new URL(data) },
  }
}

const outputOf = (part: ToolResult): LanguageModelV4ToolResultOutput => {
  const value = resultText(part)
  if (part.failed) return { type: "error-text", value }
  return part.images?.length
    ? { type: "content", value: [{ type: "text", text: value }, ...part.images.map(filePart)] }
    : { type: "text", value }
}

const toPrompt = (message: Message, by: string): LanguageModelV4Message => {
  const { role, parts } = message
  if (role === "tool") {
    const results = partsTagged(message, "ToolResult")
    return {
      role,
      content: results.map((part) => ({
        type: "tool-result",
        toolCallId: part.id,
        toolName: part.name,
        output: outputOf(part),
      })),
    }
  }
  if (role === "user") {
    const shown = (part: Part) =>
      part._tag === "Image"
        ? [filePart(part.data)]
        : part._tag === "Text"
          ? [{ type: "text", text: part.text } as const]
          : []
    return { role, content: parts.flatMap<ReturnType<typeof shown>[number]>(shown) }
  }
  const content = parts.flatMap((part): Extract<LanguageModelV4Message, { role: "assistant" }>["content"] => {
    const providerOptions = metadataFor(by, message, part) as SharedV4ProviderOptions | undefined
    if (part._tag === "ToolCall")
      return [
        {
          type: "tool-call",
          toolCallId: part.id,
          toolName: part.name,
          input: JSON.parse(argumentsJson(part)),
          providerOptions,
        },
      ]
    if (part._tag === "Text")
      return part.text.trim() ? [{ type: "text", text: part.text, providerOptions }] : []
    return part._tag === "Thinking" && message.metadata?.featuresmith?.by === by
      ? [{ type: "reasoning", text: part.text, providerOptions }]
      : []
  })
  return { role, content }
}

/** The others cache a prefix unasked. */
const cacheMarkFor = (model: Model): SharedV4ProviderOptions | undefined => {
  if (model.provider.includes("anthropic")) return { anthropic: { cacheControl: { type: "ephemeral" } } }
  return makerOf(model) === "bedrock" && /claude|nova/.test(model.modelId)
    ? { bedrock: { cachePoint: { type: "default" } } }
    : undefined
}

const promptOf = (
  { system, turns, prefill, tools }: ModelRequest,
  model: Model,
): Array<LanguageModelV4Message> => {
  const providerOptions = cacheMarkFor(model)
  const messages: Array<LanguageModelV4Message> = [
    ...(system === undefined ? [] : [{ role: "system", content: system.toWellFormed() } as const]),
    ...tidyTurns(turns, tools.length > 0).map((turn) => toPrompt(turn, nameOf(model))),
  ]
  // Writing to the cache costs extra, which a lone question would never earn back.
  const mayGoOn = tools.length > 0 || turns.length > 1
  return [
    ...messages.map((message, i) =>
      message.role === "system" || (mayGoOn && i === messages.length - 1)
        ? { ...message, providerOptions }
        : message,
    ),
    ...(prefill ? [toPrompt(assistantMessage(prefill), "")] : []),
  ]
}

export const callOptions = (request: ModelRequest, model: Model): LanguageModelV4CallOptions => {
  const {
    max_tokens,
    temperature,
    top_p,
    top_k,
    presence_penalty,
    frequency_penalty,
    seed,
    stop,
    ...others
  } = request.params
  const {
    reasoning,
    reasoning_effort,
    tool_choice,
    parallel_tool_calls,
    providerOptions,
    extra,
    min_p: _,
    repeat_penalty: __,
    ...own
  } = others
  const maker = makerOf(model)
  const isOpenAi = maker === "openai" || maker === "azure"
  const strict = request.format && isOpenAi ? strictForm(request.format) : undefined
  const given: Named = Predicate.isObject(providerOptions) ? providerOptions : {}
  // Nothing is kept at the provider, so a conversation can go on at any later time, and with parts of it hidden.
  const defaults = isOpenAi ? { store: false, strictJsonSchema: strict !== undefined } : {}
  const oneCallAtATime =
    parallel_tool_calls === false &&
    (maker === "anthropic" ? { disableParallelToolUse: true } : { parallelToolCalls: false })
  const toolName = valueAt(tool_choice, ["function", "name"])
  const options = {
    prompt: promptOf(request, model),
    maxOutputTokens: max_tokens,
    temperature,
    topP: top_p,
    topK: top_k,
    presencePenalty: presence_penalty,
    frequencyPenalty: frequency_penalty,
    seed,
    stopSequences: stop && [stop].flat(),
    reasoning: reasoning ?? reasoning_effort,
    responseFormat: request.format && {
      type: "json",
      name: "output",
      schema: strict ?? withAllParts(request.format),
    },
    ...(request.tools.length > 0 && {
      tools: request.tools.map(({ name, description, parameters }) => ({
        type: "function",
        name,
        description,
        inputSchema: withAllParts(parameters),
        strict: isOpenAi ? false : undefined,
      })),
      toolChoice: toolName ? { type: "tool", toolName } : { type: tool_choice ?? "auto" },
    }),
    providerOptions: { ...given, [maker]: Object.assign(defaults, oneCallAtATime, own, extra, given[maker]) },
  }
  // The provider validates what a file has put in them.
  return Record.filter<string, unknown>(options, Predicate.isNotUndefined) as LanguageModelV4CallOptions
}
