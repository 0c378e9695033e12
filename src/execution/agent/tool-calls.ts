/** One round of tool calls. Whatever goes wrong with a call goes back to the model, for it to correct. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { chainOf, LimitExceeded, limitExceeded } from "../../core/errors.ts"
import { suggestOrList } from "../../core/suggest.ts"
import { asText, messageOf } from "../../core/text.ts"
import type { ToolCall, ToolTurn } from "../../model/model.ts"
import { type Call, copyOptions, emit } from "../call.ts"
import { traced } from "../tracing.ts"
import type { Tool, Toolbox } from "./toolbox.ts"

const errorMark = "[Error] running tool call"

/** Runaway nesting ends the whole run: told of it, each level's model would only try again. */
const depthLimitIn = (error: unknown): LimitExceeded | undefined =>
  chainOf(error).find(
    (link): link is LimitExceeded => link instanceof LimitExceeded && link.limit === "depth",
  )

const respond = Effect.fnUntraced(function* (tool: Tool, toolCall: ToolCall, call: Call) {
  const { limits } = call.catalog.config
  const span = () => ({
    name: `execute_tool ${toolCall.name}`,
    attributes: {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": toolCall.name,
      "gen_ai.tool.call.id": toolCall.id,
      "gen_ai.tool.type": "function",
    },
    content: (result: unknown) => ({
      "gen_ai.tool.call.arguments": toolCall.arguments,
      "gen_ai.tool.call.result": result,
    }),
  })
  const outcome = yield* Effect.result(traced(call, span, tool.run(toolCall, call)))
  const runaway = Result.isFailure(outcome) && depthLimitIn(outcome.failure)
  if (runaway) return yield* runaway
  const written = Result.flatMap(outcome, (value) => Result.try(() => asText(value)))
  const text = Result.isSuccess(written)
    ? written.success
    : `${errorMark} ${toolCall.name}: ${messageOf(written.failure)}`
  if (text.length > limits.toolResult)
    return yield* limitExceeded(
      limits,
      "toolResult",
      `${toolCall.name} returned ${text.length} characters, more than`,
    )
  // What a tool prints goes on to the model's server, and into the history.
  const safe = call.host.redact(text)
  const structured =
    Result.isSuccess(written) &&
    Result.isSuccess(outcome) &&
    !Predicate.isString(outcome.success) &&
    text !== "" &&
    safe === text
  const response: unknown = structured ? JSON.parse(text) : safe
  return response
})

const answer = Effect.fnUntraced(function* (
  toolCall: ToolCall,
  { tools }: Toolbox,
  from: string,
  shared: Call,
) {
  const { name } = toolCall
  const tool = tools.get(name)
  const type = tool?.type ?? "unknown"
  const call = { ...shared, options: copyOptions(shared.options) }
  emit(call, from, { _tag: "ToolCall", call: toolCall, type })
  const response = tool
    ? yield* (
        call.journal?.once({ kind: "tool", name, input: [toolCall, tool.server] }, call, (inner) =>
          respond(tool, toolCall, inner),
        ) ?? respond(tool, toolCall, call)
      )
    : `${errorMark} ${name}: there is no such tool (${suggestOrList(name, [...tools.keys()])})`
  const turn: ToolTurn = { call: toolCall, response, from, type }
  emit(call, from, {
    _tag: "ToolResult",
    turn,
    failed: Predicate.isString(response) && response.startsWith(errorMark),
  })
  return turn
})

/** Calls that may overlap run together, then the others in turn. Responses keep the order of the calls. */
export const runToolCalls: (
  toolCalls: ReadonlyArray<ToolCall>,
  toolbox: Toolbox,
  from: string,
  call: Call,
) => Effect.Effect<Array<ToolTurn>, LimitExceeded> = Effect.fnUntraced(
  function* (toolCalls, toolbox, from, call) {
    const run = (toolCall: ToolCall) => answer(toolCall, toolbox, from, call)
    const overlapping =
      toolCalls.length > 1 ? toolCalls.filter(({ name }) => toolbox.tools.get(name)?.parallel) : []
    const done = yield* Effect.forEach(overlapping, run, { concurrency: "unbounded" })
    const turns: Array<ToolTurn> = []
    for (const toolCall of toolCalls)
      turns.push(done[overlapping.indexOf(toolCall)] ?? (yield* run(toolCall)))
    return turns
  },
)
