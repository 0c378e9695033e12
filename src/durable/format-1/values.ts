/** Inputs and results, in the forms that format 1 hashed and stored. */
import * as Arr from "effect/Array"
import { identity } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { type FeatureError, JsError, PythonError, ShellError } from "../../core/errors.ts"
import { assistantMessage } from "../../core/message.ts"
import { mapPlain, type Named } from "../../core/plain.ts"
import { InferenceResult, type ResultFields, Stats, Usage } from "../../core/result.ts"
import type { Feature } from "../../definition/feature.ts"
import type { Call, Outcome } from "../../execution/call.ts"
import {
  fromTurnCall,
  type HistoryTurn,
  saysFailure,
  toMessages,
  toTurnCall,
  toTurns,
  type TurnCall,
  withTurnsIn,
} from "../../execution/edge/turns.ts"
import type { Work } from "../../execution/journal.ts"
import type { Options, Patch } from "../../execution/options.ts"
import type { ModelReply } from "../../model/model.ts"
import { pack } from "../codec.ts"
import { lostBehind } from "../lost.ts"

/** As format 1 wrote it, which gave up on the types that came later. */
export const encode1 = (value: unknown): string | undefined => {
  const text = JSON.stringify(pack(withTurnsIn(value, identity), { keys: [] }))
  return /"\$":"(?!(undefined|number|bigint|object|bare|Date|Map|Set|Buffer|Uint8Array)")/.test(text)
    ? undefined
    : text
}

const Said = Schema.Struct({
  text: Schema.String,
  thinkingText: Schema.String,
  finishReason: Schema.String,
  usage: Usage,
  stats: Stats,
})
type Said1 = typeof Said.Type & Pick<HistoryTurn, "provider"> & Partial<ResultFields<HistoryTurn, TurnCall>>
const isSaid = (value: unknown): value is Said1 => Schema.is(Said)(value)

/** Format 1 told an agent's result by its fields. */
export const withResultsIn = (value: unknown): unknown =>
  mapPlain(value, (member) => {
    if (lostBehind(Object(member)) || !isSaid(member)) return member
    const { toolCalls, history = [], ...said } = member
    return new InferenceResult({
      ...said,
      history: toMessages(history),
      ...(toolCalls && { toolCalls: toolCalls.map(fromTurnCall) }),
    })
  })

const stateOf = ({ history, ...others }: Options, order: ReadonlyArray<string>): Named =>
  Object.fromEntries(
    order
      .map((key) => [key, key === "history" ? history && toTurns(history) : others[key]] as const)
      .filter(
        ([key, value]) =>
          value !== undefined && !Predicate.isFunction(value) && key !== "debug" && key !== "verbose",
      ),
  )

export const subject1 = (
  work: Exclude<Work, { _tag: "Note" | "Question" }>,
  { catalog, options }: Call,
  isStep: boolean,
): { kind: string; name: string; given: string } => {
  switch (work._tag) {
    case "Feature": {
      const {
        feature: { kind, name, form },
        args,
      } = work
      const input = encode1([args?.shape, args?.named, args?.values])
      return {
        kind,
        name,
        given:
          form === "workflow" && isStep ? "" : `${input}${encode1(stateOf(options, Object.keys(options)))}`,
      }
    }
    case "Tool":
      return { kind: "tool", name: work.call.name, given: `${encode1([toTurnCall(work.call), work.server])}` }
    case "Turn": {
      const { agent, backend, model, system, turns: messages, prefill, tools, params, format } = work.request
      const feature = catalog.registered({ kind: "agent", name: agent })
      const shown = 2 * (feature?.form === "agent" ? feature.shots.length : 0)
      const shots = Arr.chunksOf(toTurns(messages.slice(0, shown)), 2).map((pair) =>
        Object.assign({}, ...pair),
      )
      const turns = [...shots, ...toTurns(messages.slice(shown))]
      const request = { agent, model, system, turns, prefill, tools, params, format }
      return { kind: "model", name: model ?? backend, given: `${encode1([backend, request])}` }
    }
  }
}

export const result1 = (work: Work, recorded: unknown, { options: before }: Call): unknown => {
  const { result, options, modelSpoke } = Predicate.isObject(recorded) ? recorded : {}
  if (work._tag === "Tool") return { result, failed: saysFailure(result) }
  if (work._tag === "Turn" && isSaid(result)) {
    const { text, thinkingText, toolCalls = [], provider, finishReason, usage, stats } = result
    const message = {
      ...assistantMessage(text, thinkingText, toolCalls.map(fromTurnCall)),
      ...(provider && { metadata: { openai: provider } }),
    }
    return { message, finishReason, usage, stats } satisfies ModelReply
  }
  const { variables, params, history, ...others } = Predicate.isObject(options) ? options : {}
  const patch = (record: Named, set: unknown): Patch =>
    Predicate.isObject(set)
      ? { set, unset: Object.keys(record).filter((key) => !(key in set)) }
      : { set: {}, unset: [] }
  const changes = {
    others: { ...others, ...(Array.isArray(history) && { history: toMessages(history) }) },
    variables: patch(before.variables, variables),
    params: patch(before.params, params),
  }
  return {
    value: withResultsIn(result),
    changes: options ? changes : undefined,
    modelSpoke: modelSpoke === true,
  } satisfies Outcome
}

/** Format 1 kept only an error's message. */
export const failure1 = ({ form, name: feature }: Feature, message: string): FeatureError | undefined => {
  const failure = {
    feature,
    message,
    exitCode: Number(/exited with code (\d+)/.exec(message)?.[1]) || null,
    signal: null,
    stdout: "",
    stderr: "",
  }
  if (form === "javascript") return new JsError({ feature, message, cause: new Error(message) })
  if (form === "python") return new PythonError({ ...failure, traceback: "" })
  return form === "command" ? new ShellError(failure) : undefined
}
