/** One round of tool calls. Whatever goes wrong with a call goes back to the model, for it to correct. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { BudgetExceeded, chainOf, LimitExceeded, limitExceeded } from "../../core/errors.ts"
import type { EventOf } from "../../core/events.ts"
import type { ToolCall, ToolResult } from "../../core/message.ts"
import { suggestOrList } from "../../core/suggest.ts"
import { messageOf } from "../../core/text.ts"
import { type Call, emit, type Running, type RunServices } from "../call.ts"
import { errorMark } from "../edge/turns.ts"
import { atChild, remembered } from "../journal.ts"
import { describeFailure, observed } from "../observe.ts"
import { Illustrated } from "../services.ts"
import { forModel } from "../tool.ts"
import type { Tool, Toolbox } from "./toolbox.ts"

/** Runaway nesting and a spent budget end the whole run: told of them, each level's model would only try again. */
const fatalIn = (error: unknown, { meter }: Call): Fatal | undefined =>
  chainOf(error).find(
    (link): link is Fatal =>
      (link instanceof LimitExceeded && link.limit === "depth") ||
      (link instanceof BudgetExceeded && meter?.exceeded() !== undefined),
  )

type Fatal = LimitExceeded | BudgetExceeded

type Response = Pick<EventOf<"ToolResult">, "result" | "failed" | "errorTag"> & Pick<ToolResult, "images">

const failure = (name: string, why: string): string => `${errorMark} ${name}: ${why}`

const respond = Effect.fnUntraced(function* (tool: Tool, toolCall: ToolCall, call: Call) {
  const { limits, secrets } = call.catalog.config
  const outcome = yield* Effect.result(tool.run(toolCall, call))
  const fatal = Result.isFailure(outcome) && fatalIn(outcome.failure, call)
  if (fatal) return yield* fatal
  const shown =
    Result.isSuccess(outcome) && outcome.success instanceof Illustrated ? outcome.success : undefined
  const written = Result.flatMap(outcome, (value) => forModel(shown?.text ?? value, secrets))
  const response: Response = Result.isSuccess(written)
    ? { result: written.success, failed: false, ...(shown && { images: shown.images }) }
    : {
        result: secrets.redact(failure(toolCall.name, messageOf(written.failure))),
        failed: true,
        errorTag: describeFailure(written.failure, call).tag,
      }
  const { length } = Predicate.isString(response.result) ? response.result : JSON.stringify(response.result)
  if (length > limits.toolResult)
    return yield* limitExceeded(
      limits,
      "toolResult",
      `${toolCall.name} returned ${length} characters, more than`,
    )
  return response
})

const answer = (toolCall: ToolCall, { tools, spare }: Toolbox, outer: Call): Running<ToolResult, Fatal> => {
  const { id, name } = toolCall
  const tool = tools.get(name) ?? (spare?.spec.name === name ? spare : undefined)
  const type = tool?.type ?? "unknown"
  const opening = () =>
    ({ _tag: "ToolCall", call: toolCall, type, ...(tool?.origin && { origin: tool.origin }) }) as const
  return observed(outer, opening, undefined, (call) => {
    // What has finished is kept, even if the agent has lost that tool since.
    const responded = remembered<Response, Fatal, RunServices>(
      { _tag: "Tool", call: toolCall, server: tool?.server },
      call,
      tool
        ? respond(tool, toolCall, call)
        : Effect.succeed({
            result: failure(name, `there is no such tool (${suggestOrList(name, [...tools.keys()])})`),
            failed: true,
            errorTag: "FeatureNotFound",
          }),
    )
    return Effect.map(responded, ({ images, ...response }): ToolResult => {
      emit(call, { _tag: "ToolResult", call: toolCall, type, ...response })
      const { result, failed } = response
      return {
        _tag: "ToolResult",
        id,
        name,
        result,
        failed,
        ...(images && { images }),
        metadata: { featuresmith: { from: call.from, type } },
      }
    })
  })
}

type Run = (toolCall: ToolCall) => Running<ToolResult, Fatal>
type OnProgress = (results: Array<ToolResult>) => Running<void, never>

const unfinished = ({ id, name }: ToolCall): ToolResult => ({
  _tag: "ToolResult",
  id,
  name,
  result: failure(name, "it has given no result, and may or may not have run"),
  failed: true,
})

/** As each call ends, gives a result for every call, since servers refuse one that has none. */
const reporting = (run: Run, toolCalls: ReadonlyArray<ToolCall>, onProgress: OnProgress): Run => {
  const results = toolCalls.map(unfinished)
  const report = Effect.suspend(() => onProgress([...results]))
  return (toolCall) =>
    Effect.tap(
      Effect.tapError(run(toolCall), () => report),
      (result) => {
        results[toolCalls.indexOf(toolCall)] = result
        return report
      },
    )
}

/** Calls that may overlap run together, then the others in turn. Results keep the order of the calls. */
export const runToolCalls = (
  toolCalls: ReadonlyArray<ToolCall>,
  toolbox: Toolbox,
  call: Call,
  onProgress: OnProgress | undefined,
): Running<Array<ToolResult>, Fatal> => {
  const answered: Run = (toolCall) =>
    answer(toolCall, toolbox, atChild(call, String(toolCalls.indexOf(toolCall))))
  const run = onProgress ? reporting(answered, toolCalls, onProgress) : answered
  const overlapping = toolCalls.filter(({ name }) => toolbox.tools.get(name)?.parallel)
  if (overlapping.length === 0 || toolCalls.length === 1) return Effect.forEach(toolCalls, run)
  return Effect.flatMap(Effect.forEach(overlapping, run, { concurrency: "unbounded" }), (done) =>
    Effect.forEach(toolCalls, (toolCall) => {
      const result = done[overlapping.indexOf(toolCall)]
      return result ? Effect.succeed(result) : run(toolCall)
    }),
  )
}
