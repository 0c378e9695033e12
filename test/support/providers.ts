/** Replies in the protocols of Anthropic, OpenAI's Responses API and Google, as their AI SDK packages read them. */
import { mkdirSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { type Project, repository } from "./project.ts"

/** Every reply counts the same: its input includes what was cached, and its output what was thought. */
export const counted = { inputTokens: 100, cachedTokens: 60, outputTokens: 30, reasoningTokens: 20 }

export interface Reply {
  /** Thinking, in pieces, and the signature of all of it. */
  thought?: [pieces: Array<string>, signature: string]
  text?: string
  call?: [name: string, args: object]
  ending?: "length" | "filter"
}

const halves = (text: string) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)]

export const anthropic = ({ thought, text, call, ending }: Reply): Array<object> => {
  const blocks: Array<[start: object, ...deltas: Array<object>]> = []
  if (thought)
    blocks.push(
      [
        { type: "thinking", thinking: "" },
        ...thought[0].map((thinking) => ({ type: "thinking_delta", thinking })),
        { type: "signature_delta", signature: thought[1] },
      ],
      [{ type: "redacted_thinking", data: `hidden-${thought[1]}` }],
    )
  if (text)
    blocks.push([
      { type: "text", text: "" },
      ...halves(text).map((piece) => ({ type: "text_delta", text: piece })),
    ])
  if (call)
    blocks.push([
      { type: "tool_use", id: "toolu_1", name: call[0], input: {} },
      ...halves(JSON.stringify(call[1])).map((partial_json) => ({ type: "input_json_delta", partial_json })),
    ])
  const usual = call ? "tool_use" : "end_turn"
  return [
    {
      type: "message_start",
      message: {
        id: "msg_1",
        role: "assistant",
        usage: { input_tokens: 30, cache_creation_input_tokens: 10, cache_read_input_tokens: 60 },
      },
    },
    ...blocks.flatMap(([content_block, ...deltas], index) => [
      { type: "content_block_start", index, content_block },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]),
    {
      type: "message_delta",
      delta: { stop_reason: ending ? { length: "max_tokens", filter: "refusal" }[ending] : usual },
      usage: { output_tokens: 30, output_tokens_details: { thinking_tokens: 20 } },
    },
    { type: "message_stop" },
  ]
}

export const openai = ({ thought, text, call, ending }: Reply): Array<object> => {
  const items: Array<[item: { id: string; [key: string]: unknown }, whole: object, ...Array<object>]> = []
  if (thought)
    items.push([
      { type: "reasoning", id: `rs_${thought[1]}` },
      { encrypted_content: thought[1] },
      { type: "response.reasoning_summary_part.added", summary_index: 0 },
      ...thought[0].map((delta) => ({
        type: "response.reasoning_summary_text.delta",
        summary_index: 0,
        delta,
      })),
      { type: "response.reasoning_summary_part.done", summary_index: 0 },
    ])
  if (text)
    items.push([
      { type: "message", id: "msg_1" },
      {},
      ...halves(text).map((delta) => ({ type: "response.output_text.delta", delta })),
    ])
  if (call) {
    const json = JSON.stringify(call[1])
    items.push([
      { type: "function_call", id: "fc_1", call_id: "call_1", name: call[0], arguments: "" },
      { arguments: json, status: "completed" },
      ...halves(json).map((delta) => ({ type: "response.function_call_arguments.delta", delta })),
    ])
  }
  return [
    { type: "response.created", response: { id: "resp_1", created_at: 1, model: "gpt-5" } },
    ...items.flatMap(([item, whole, ...events], output_index) => [
      { type: "response.output_item.added", output_index, item },
      ...events.map((event) => ({ ...event, item_id: item.id, output_index })),
      { type: "response.output_item.done", output_index, item: { ...item, ...whole } },
    ]),
    {
      type: ending ? "response.incomplete" : "response.completed",
      response: {
        incomplete_details: ending && {
          reason: { length: "max_output_tokens", filter: "content_filter" }[ending],
        },
        usage: {
          input_tokens: 100,
          input_tokens_details: { cached_tokens: 60 },
          output_tokens: 30,
          output_tokens_details: { reasoning_tokens: 20 },
        },
      },
    },
  ]
}

export const google = ({ thought, text, call, ending }: Reply): Array<object> => {
  const thoughtSignature = thought?.[1]
  const parts = [
    ...(thought?.[0] ?? []).map((piece) => ({ text: piece, thought: true })),
    ...(text ? halves(text).map((piece) => ({ text: piece })) : []),
    // The signature is on the call, or else on an empty last part.
    call
      ? { functionCall: { id: "fc_1", name: call[0], args: call[1] }, thoughtSignature }
      : { text: "", thoughtSignature },
  ]
  return [
    ...parts.map((part) => ({ candidates: [{ content: { role: "model", parts: [part] } }] })),
    {
      candidates: [{ finishReason: ending ? { length: "MAX_TOKENS", filter: "SAFETY" }[ending] : "STOP" }],
      usageMetadata: {
        promptTokenCount: 100,
        cachedContentTokenCount: 60,
        candidatesTokenCount: 10,
        thoughtsTokenCount: 20,
        totalTokenCount: 130,
      },
    },
  ]
}

/** As after `npm install` of the three packages. */
export const withProviders = (p: Project) => {
  mkdirSync(p.path("node_modules"), { recursive: true })
  symlinkSync(join(repository, "node_modules", "@ai-sdk"), p.path("node_modules", "@ai-sdk"))
  return p
}
