/** A run's events as spans, named after OpenTelemetry's GenAI conventions. */
import * as Clock from "effect/Clock"
import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Predicate from "effect/Predicate"
import type * as Tracer from "effect/Tracer"
import type { Listener, RunEvent } from "../core/events.ts"
import { assistantMessage, type Message, type Part } from "../core/message.ts"
import { showValue } from "../core/text.ts"
import type { Secrets } from "../discovery/secrets.ts"
import type { ModelRequest } from "../model/model.ts"
import type { Call } from "./call.ts"

type Attributes = Record<string, unknown>

const capturesContent = (): boolean =>
  /^(true|span_only|span_and_event)$/i.test(
    process.env.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT ?? "",
  )

const conventionalPart = (part: Part): object | [] => {
  switch (part._tag) {
    case "Text":
      return { type: "text", content: part.text }
    case "ToolCall":
      return { type: "tool_call", id: part.id, name: part.name, arguments: part.arguments }
    case "ToolResult":
      return { type: "tool_call_response", id: part.id, response: part.result }
    case "Thinking":
    case "Image":
      return []
  }
}

const conventional = ({ role, parts }: Message): object => ({ role, parts: parts.flatMap(conventionalPart) })

/** The name and attributes of the span that an event opens. */
const opened = (event: RunEvent, runId: string | undefined): readonly [string, Attributes] | undefined => {
  switch (event._tag) {
    case "CallStart": {
      const { kind, from: name, description } = event
      const operation = kind === "agent" || kind === "workflow" ? `invoke_${kind}` : undefined
      return [
        `${operation ?? kind} ${name}`,
        {
          "featuresmith.kind": kind,
          "featuresmith.name": name,
          "featuresmith.run.id": runId,
          "gen_ai.operation.name": operation,
          ...(operation && { [`gen_ai.${kind}.name`]: name }),
          ...(kind === "agent" && { "gen_ai.agent.description": description }),
        },
      ]
    }
    case "StepStart": {
      const { number, label } = event.step
      return [`step ${label}`, { "featuresmith.step.number": number, "featuresmith.step.label": label }]
    }
    case "TurnStart": {
      const { model, params, constrained } = event
      const sampling = ["temperature", "top_p", "top_k", "max_tokens", "seed"]
      return [
        model ? `chat ${model}` : "chat",
        {
          "gen_ai.operation.name": "chat",
          "gen_ai.request.model": model,
          "gen_ai.output.type": constrained ? "json" : undefined,
          ...Object.fromEntries(sampling.map((key) => [`gen_ai.request.${key}`, params[key]])),
        },
      ]
    }
    case "ToolCall":
      return [
        `execute_tool ${event.call.name}`,
        {
          "gen_ai.operation.name": "execute_tool",
          "gen_ai.tool.name": event.call.name,
          "gen_ai.tool.call.id": event.call.id,
          "gen_ai.tool.type": "function",
        },
      ]
    default:
      return undefined
  }
}

/** What a later event adds to its call's span. */
const added = (event: RunEvent): Attributes => {
  switch (event._tag) {
    case "Reply":
      return {
        "gen_ai.provider.name": event.provider,
        "gen_ai.response.finish_reasons": [event.finishReason],
      }
    case "Usage":
      return {
        "gen_ai.usage.input_tokens": event.usage.inputTokens,
        "gen_ai.usage.output_tokens": event.usage.outputTokens,
        "gen_ai.usage.cache_read.input_tokens": event.usage.cachedTokens,
        "gen_ai.usage.cache_creation.input_tokens": event.usage.cacheWriteTokens,
        "featuresmith.cost": event.usage.cost,
      }
    case "ToolResult":
      return { "error.type": event.errorTag }
    case "Reused":
      return { "featuresmith.reused": true }
    case "CallEnd":
    case "StepEnd":
      return { "error.type": event.error?.tag }
    default:
      return {}
  }
}

/** Prompts, arguments and results, which are recorded only when asked for. */
const contentOf = (event: RunEvent, content: unknown): Attributes => {
  switch (event._tag) {
    case "CallStart":
      return { "featuresmith.input": content }
    case "CallEnd":
      return { "featuresmith.result": Predicate.hasProperty(content, "value") ? content.value : undefined }
    case "TurnStart": {
      const { system, turns } = content as ModelRequest
      return {
        "gen_ai.system_instructions": system && [{ type: "text", content: system }],
        "gen_ai.input.messages": turns.map(conventional),
      }
    }
    case "Reply": {
      const said = conventional(assistantMessage(event.text, "", event.toolCalls))
      return { "gen_ai.output.messages": [{ ...said, finish_reason: event.finishReason }] }
    }
    case "ToolCall":
      return { "gen_ai.tool.call.arguments": event.call.arguments }
    case "ToolResult":
      return { "gen_ai.tool.call.result": event.result }
    default:
      return {}
  }
}

/** For one call from outside and all that it leads to, under the span that `context` is in. */
export const spansFor = (
  context: Context.Context<never>,
  runId: string | undefined,
  { redact }: Secrets,
): Pick<Call, "listener" | "spanOf"> => {
  const spans = new Map<string | undefined, Tracer.Span>()
  const run = Effect.runSyncWith(context)
  const withContent = capturesContent()

  const listener: Listener = (event, content) => {
    const [name, attributes = added(event)] = opened(event, runId) ?? []
    if (name !== undefined) {
      const kind = event._tag === "TurnStart" ? "client" : "internal"
      spans.set(event.callId, run(Effect.makeSpan(name, { kind, parent: spans.get(event.parentId) })))
    }
    const span = spans.get(event.callId)
    if (span === undefined) return
    for (const [key, value] of Object.entries(attributes)) if (value !== undefined) span.attribute(key, value)
    for (const [key, value] of Object.entries(withContent ? contentOf(event, content) : {}))
      if (value !== undefined) span.attribute(key, redact(showValue(value)))
    if (event._tag !== "CallEnd" && event._tag !== "StepEnd") return
    // A tool's failure goes back to the model, so its call ends well.
    const tag = span.attributes.get("error.type")
    const { status, error = Predicate.isString(tag) ? { tag, message: tag } : undefined } = event
    // An error's message can quote a prompt or a program's output.
    const failure =
      error &&
      Object.assign(new Error(withContent ? error.message : error.tag), { name: error.tag, stack: error.tag })
    span.end(
      run(Clock.currentTimeNanos),
      failure ? Exit.fail(failure) : status === "done" ? Exit.void : Exit.interrupt(),
    )
    spans.delete(event.callId)
  }
  return { listener, spanOf: (callId) => spans.get(callId) }
}
