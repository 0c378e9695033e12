/** Assembles a reply from the parts that the AI SDK's providers and Effect's language models stream. */
import * as Record from "effect/Record"
import type { Message, Part } from "../core/message.ts"
import { usageOf } from "../core/result.ts"
import type { ModelReply, OnDelta } from "./model.ts"
import { standardEnding } from "./reply.ts"
import { toolCallOf } from "./tool-deltas.ts"

export type Metadata = NonNullable<Message["metadata"]>

type Figures<Key extends string> = { readonly [_ in Key]?: number | undefined }

interface Counts {
  readonly inputTokens: Figures<"total" | "cacheRead" | "cacheWrite">
  readonly outputTokens: Figures<"total" | "reasoning">
}

interface Block {
  readonly _tag: "Text" | "Thinking"
  text: string
  metadata?: Metadata
}

const merged = (known: Metadata = {}, more: Metadata): Metadata => ({
  ...known,
  ...Record.map(more, (fields, provider) => ({ ...known[provider], ...fields })),
})

/** What `by` attached to a message, for it alone: another model would refuse a signature that is not its own. */
export const metadataFor = (by: string, message: Message, { metadata = {} }: Part): Metadata | undefined => {
  const { featuresmith: _, ...attached } = metadata
  return message.metadata?.featuresmith?.by === by && Object.keys(attached).length > 0 ? attached : undefined
}

export class PartsAssembler {
  bytes = 0
  calls = 0
  readonly #parts: Array<Part> = []
  readonly #open = new Map<string, Block>()
  readonly #ids = new Set<string>()
  readonly #onDelta: OnDelta

  constructor(onDelta: OnDelta) {
    this.#onDelta = onDelta
  }

  /** `type` is such as `text-start` or `reasoning-delta`. A signature may come with any of a block's parts. */
  addToBlock(type: string, id: string, text: string, metadata: Metadata | undefined): void {
    const _tag = type.startsWith("text") ? "Text" : "Thinking"
    const block: Block = this.#open.get(_tag + id) ?? { _tag, text: "" }
    if (!this.#open.has(_tag + id)) this.#parts.push(block)
    if (type.endsWith("-end")) this.#open.delete(_tag + id)
    else this.#open.set(_tag + id, block)
    if (metadata && Object.keys(metadata).length > 0) block.metadata = merged(block.metadata, metadata)
    block.text += text
    this.bytes += text.length
    if (text) this.#onDelta?.({ _tag, text })
  }

  addCallText(text: string): void {
    this.bytes += text.length
    if (text) this.#onDelta?.({ _tag: "ToolCallText", text })
  }

  addCall(id: string, name: string, json: string, metadata: Metadata | undefined): void {
    this.calls++
    this.#parts.push(toolCallOf({ id, name, json }, this.#ids, metadata))
  }

  /** `by` names the provider and its model. */
  finish(
    by: string,
    provider: string,
    reason: string,
    { inputTokens: input, outputTokens: output }: Counts,
  ): ModelReply {
    const usage = usageOf({
      inputTokens: input.total,
      outputTokens: output.total,
      cachedTokens: input.cacheRead,
      cacheWriteTokens: input.cacheWrite,
      reasoningTokens: output.reasoning,
    })
    const parts = this.#parts.filter((part) => !("text" in part) || part.text !== "" || part.metadata)
    const finishReason = standardEnding(reason.replace("tool-calls", "tool_calls"))
    return {
      message: { role: "assistant", parts, metadata: { featuresmith: { by } } },
      finishReason,
      usage,
      provider,
    }
  }
}
