/** Sets an agent up for its loop, and runs its hooks on either side. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { invalidInput } from "../../core/errors.ts"
import { asText } from "../../core/text.ts"
import type { Agent, Feature, Step } from "../../definition/feature.ts"
import type { HistoryTurn } from "../../model/model.ts"
import { lazyImport } from "../../platform/lazy.ts"
import { compileTsGrammar } from "../../schema/ts-grammar.ts"
import { type Input, toArguments } from "../arguments.ts"
import { type Call, copyOptions, type FeatureExecutor } from "../call.ts"
import { advance } from "../workflow/context.ts"
import { converse } from "./loop.ts"
import { openingOf, resolveVariables } from "./prompt.ts"
import { isInferenceResult } from "./result.ts"
import { optionsForTools, resolveSettings } from "./settings.ts"
import { openToolbox } from "./toolbox.ts"

const workflows = lazyImport(() => import("../workflow/run.ts"))
const toolSearch = lazyImport(() => import("./tool-search.ts"))

const runHook = (agent: Feature<Agent>, hook: "before" | "after", input: Input, call: Call) => {
  const steps: ReadonlyArray<Step> = agent[hook]
  const inHook = { ...call, journal: call.journal?.step(hook) }
  return Effect.flatMap(workflows, ({ runSteps }) => runSteps(agent, { steps }, toArguments(input), inHook))
}

/** The steps end with the prompt: as text, as an agent's reply, or in an object whose other keys become options. */
const preparePrompt = Effect.fnUntraced(function* (agent: Feature<Agent>, prompt: string, call: Call) {
  const outcome = yield* runHook(agent, "before", [prompt], call)
  if (Predicate.isString(outcome)) return outcome
  if (isInferenceResult(outcome)) return outcome.text
  if (!Predicate.isObject(outcome) || !Predicate.isString(outcome.prompt)) {
    return yield* invalidInput(
      agent,
      "workflow.before must end with text, an agent, or an object that holds a prompt",
    )
  }
  const { prompt: _, variables, ...others } = outcome
  Object.assign(call.options, others)
  Object.assign(call.options.variables, variables)
  return outcome.prompt
})

const offeredSkills = Effect.fnUntraced(function* (
  agent: Feature<Agent>,
  prompt: string,
  { host, catalog }: Call,
) {
  const names =
    agent.skills === "auto"
      ? (yield* host.fittingSkills(catalog, prompt, agent.role)).map(({ skill }) => skill.id)
      : agent.skills.map(({ name }) => name)
  return names.flatMap((name) => catalog.usable({ kind: "skill", name }) ?? [])
})

export const runAgent: FeatureExecutor<Agent> = Effect.fnUntraced(function* (agent, { named }, outer) {
  const call = { ...outer, options: copyOptions(outer.options), caller: undefined }
  const given = asText(named.prompt)
  const prompt = agent.before.length > 0 ? yield* preparePrompt(agent, given, call) : given
  const variables = yield* resolveVariables(agent, named, call)
  const skills = yield* offeredSkills(agent, prompt, call)
  const opening = yield* openingOf(agent, { prompt, variables, skills }, call)

  const resolved = resolveSettings(agent, call.catalog.config, call.options)
  const { images, tsGrammar, ...params } = resolved.params
  const settings = { ...resolved, params }
  const grammar =
    Predicate.isString(tsGrammar) && !agent.output
      ? compileTsGrammar(tsGrammar)
      : Result.succeed(agent.output)
  if (Result.isFailure(grammar)) return yield* invalidInput(agent, grammar.failure)
  const model = yield* call.host.model(settings.backend)

  const pictures = [images ?? []].flat().map((data, id) => ({ id, data: asText(data) }))
  const history: Array<HistoryTurn> = [
    ...(call.options.history ?? []),
    { user: opening.user, ...(pictures.length > 0 && { images: pictures }) },
  ]
  const listed = yield* openToolbox(agent, skills.length > 0, call)
  const toolbox = agent.toolSearch ? (yield* toolSearch).searchable(listed, prompt, history) : listed
  const { prompt: _, ...payload } = named
  const inherited = Object.entries({ ...payload, ...variables }).filter(([, value]) => value !== undefined)
  const toolOptions = optionsForTools(call.options, Object.fromEntries(inherited), settings)

  const result = yield* converse(
    { agent, model, settings, opening, history, toolbox, toolOptions, output: grammar.success },
    call,
  )
  return agent.after.length > 0
    ? yield* runHook(agent, "after", advance(toArguments([prompt]), result), call)
    : result
}, Effect.scoped)
