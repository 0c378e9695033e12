/** Sets an agent up for its loop, and runs its hooks on either side. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import { invalidInput } from "../../core/errors.ts"
import { type Message, userMessage } from "../../core/message.ts"
import type { Named } from "../../core/plain.ts"
import { isInferenceResult } from "../../core/result.ts"
import { asText } from "../../core/text.ts"
import type { Agent, Feature, StepList } from "../../definition/feature.ts"
import { lazyImport } from "../../platform/lazy.ts"
import { compileTsGrammar } from "../../schema/ts-grammar.ts"
import type { Arguments, Call, Executor, Running } from "../call.ts"
import { toArguments } from "../edge/arguments.ts"
import { advance } from "../edge/context.ts"
import { toMessages } from "../edge/turns.ts"
import { atChild } from "../journal.ts"
import { Meter } from "../meter.ts"
import type { Options } from "../options.ts"
import type { StepsOutcome } from "../workflow/run.ts"
import { equip } from "./equip.ts"
import { type Conversation, converse } from "./loop.ts"
import { asOffered } from "./offered.ts"
import { forkOf, openingOf, resolveVariables } from "./prompt.ts"
import { isSetting, optionsForTools, resolveSettings } from "./settings.ts"
import { offeredSkills } from "./skill-tools.ts"

const workflows = lazyImport(() => import("../workflow/run.ts"))
const threads = lazyImport(() => import("./thread.ts"))

const runHook = (agent: Feature<Agent>, hook: StepList, args: Arguments, call: Call): Running<StepsOutcome> =>
  Effect.flatMap(workflows, ({ runSteps }) => runSteps(agent, hook, args, atChild(call, hook)))

/** The steps end with the prompt: as text, as an agent's reply, or in an object whose other keys become options. */
const preparePrompt = Effect.fnUntraced(function* (agent: Feature<Agent>, input: Named, call: Call) {
  // Agent Smith's scripts look for the input among the options.
  const shown = Record.filter(input, (_, key) => !isSetting(key))
  const args: Arguments = { shape: "list", named: input, values: [asText(input.prompt)] }
  const { value, options: left } = yield* runHook(agent, "before", args, {
    ...call,
    options: { ...call.options, ...shown },
  })
  const options: Options = {
    ...left,
    ...Record.map(shown, (given, key) => (left[key] === given ? call.options[key] : left[key])),
  }
  if (Predicate.isString(value)) return { prompt: value, options }
  if (isInferenceResult(value)) return { prompt: value.text, options }
  if (!Predicate.isObject(value) || !Predicate.isString(value.prompt)) {
    return yield* invalidInput(
      agent,
      "workflow.before must end with text, an agent, or an object that holds a prompt",
    )
  }
  const { prompt, variables, history, ...others } = value
  const prepared: Options = {
    ...options,
    ...others,
    ...(Array.isArray(history) && { history: toMessages(history) }),
    variables: Object.assign({}, options.variables, variables),
  }
  return { prompt, options: prepared }
})

export const runAgent: Executor<Agent> = Effect.fnUntraced(function* (agent, { named }, outer) {
  if (agent.markdown?.isPrivate && outer.options.chosenByModel)
    return yield* invalidInput(agent, "its file says disable-model-invocation, so a model cannot pick it")
  const given = { prompt: asText(named.prompt), options: outer.options }
  const subagents = new Meter(outer.meter, outer.place?.kept("subagents"))
  const inner = {
    ...outer,
    meter: subagents,
    thread: undefined,
    caller: undefined,
    passesOn: false,
    hasAttachment: false,
  }
  const { prompt, options } = agent.before.length > 0 ? yield* preparePrompt(agent, named, inner) : given
  const call = { ...inner, options }
  const variables = yield* resolveVariables(agent, named, call)
  const { opening, hasSkills } = yield* asOffered(
    "opening",
    call,
    Effect.flatMap(offeredSkills(agent, prompt, call.catalog), ({ skills, hasSkills }) =>
      Effect.map(openingOf(agent, { prompt, variables, skills }, call), (opening) => ({
        opening,
        hasSkills,
      })),
    ),
  )

  const resolved = resolveSettings(agent, call.catalog.config, options)
  const { images, tsGrammar, ...params } = resolved.params
  const settings = { ...resolved, params }
  const grammar =
    Predicate.isString(tsGrammar) && !agent.output
      ? compileTsGrammar(tsGrammar)
      : Result.succeed(agent.output)
  if (Result.isFailure(grammar)) return yield* invalidInput(agent, grammar.failure)

  const lender = call.catalog.usable({ kind: "agent", name: forkOf(options)?.agent ?? "" })
  const owner = lender?.form === "agent" ? lender : agent
  const grants = [...new Set([owner, agent])].map((each) => call.catalog.grants(each))
  const toolbox = yield* equip(
    { ...owner, tools: grants.flatMap(({ tools }) => tools), mcp: grants.flatMap(({ mcp }) => mcp) },
    prompt,
    hasSkills || (owner !== agent && owner.skills.length > 0),
    call,
  )
  const { prompt: _, ...payload } = named
  const inherited = Record.filter({ ...payload, ...variables }, Predicate.isNotUndefined)
  const toolOptions = optionsForTools(options, inherited, settings)
  const thread =
    outer.thread === undefined ? undefined : yield* (yield* threads).openThread(outer.thread, agent, call)
  const task = userMessage(opening.user, [images ?? []].flat().map(asText))
  const transcript: Conversation["transcript"] = {
    history: [...(thread?.earlier ?? options.history ?? []), task],
  }

  // A tool that has run is part of the thread even if the process dies next, or the next call might run it again.
  const onWork =
    thread &&
    ((history: ReadonlyArray<Message>) => {
      transcript.history = history
      return Effect.ignore(thread.save(history, false))
    })
  const conversation = {
    agent,
    settings,
    opening,
    transcript,
    onWork,
    toolbox,
    toolOptions,
    output: grammar.success,
    meter: outer.meter,
  }
  const talk = converse(conversation, call)
  // A call that fails leaves its work in the thread, and one whose recorded run has come to wait its message.
  const saveWork = (cause: Cause.Cause<unknown>) =>
    onWork && (transcript.history.at(-1) !== task || (call.place?.runId && Cause.hasInterruptsOnly(cause)))
      ? onWork(transcript.history)
      : Effect.void
  const { value: result, decoded } = yield* thread
    ? Effect.tap(Effect.onError(talk, saveWork), () => thread.save(transcript.history, true))
    : talk
  if (agent.after.length === 0) return { value: result, decoded, modelSpoke: true }
  const context = advance(toArguments([prompt]), result)
  const { value } = yield* runHook(agent, "after", context, {
    ...call,
    options: { ...options, params: { ...options.params, images: undefined } },
    modelSpoke: true,
  })
  return { value, modelSpoke: true }
}, Effect.scoped)
