/** Backend, model and sampling: options, then the config, then the agent's file, then the default. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type { Named } from "../../core/plain.ts"
import { fromEnvironment } from "../../definition/environment.ts"
import type { Agent, Feature } from "../../definition/feature.ts"
import type { Config } from "../../discovery/config.ts"
import { aliasOf, modelNamedBy } from "../../discovery/models.ts"
import type { Options } from "../options.ts"

export interface Settings {
  readonly backend: string
  readonly model: string | undefined
  readonly params: Readonly<Record<string, unknown>>
}

/** What may stand at the top level of the options, as well as under `params`. */
export const samplingKeys: ReadonlyArray<string> = [
  "temperature",
  "top_k",
  "top_p",
  "min_p",
  "max_tokens",
  "repeat_penalty",
  "presence_penalty",
  "frequency_penalty",
  "seed",
]

const set = (layer: unknown): Record<string, unknown> =>
  Predicate.isObject(layer) ? Record.filter(layer, Predicate.isNotNullish) : {}

const text = (value: unknown): string | undefined =>
  Predicate.isString(value) && value !== "" ? value : Predicate.isNumber(value) ? String(value) : undefined

type Choice = { readonly [Key in "backend" | "model"]?: string | undefined }

/** The first choice of each counts. An alias's model is for its own backend, and not for one that overrules it. */
const choose = (choices: ReadonlyArray<Choice>, config: Config): Pick<Settings, "backend" | "model"> => {
  const named = choices.find(({ model }) => model !== undefined)
  const alias = named?.model === undefined ? undefined : aliasOf(named.model, config)
  const backend =
    choices.map((each) => each.backend ?? (each === named ? alias?.backend : undefined)).find(Boolean) ??
    config.defaultBackend
  const ofAlias = (alias?.backend ?? backend) === backend ? fromEnvironment(alias?.model) : undefined
  return {
    backend,
    model: (alias ? ofAlias : named?.model) ?? fromEnvironment(config.backends.get(backend)?.model),
  }
}

export const resolveSettings = (agent: Feature<Agent>, config: Config, options: Named): Settings => {
  const {
    model,
    backend,
    props: _,
    ...configured
  } = (options.useAgentSettings !== false && config.agents.get(agent.name)) || {}
  const topLevel = Object.fromEntries(samplingKeys.map((key) => [key, options[key]]))
  const layers = [agent.params, configured, topLevel, options.params].map(set)
  const templateOptions = layers.map((layer) => layer.chat_template_kwargs).filter(Predicate.isObject)
  return {
    ...choose(
      [
        { backend: text(options.backend), model: text(options.model) },
        { backend: text(backend), model: fromEnvironment(text(model)) },
        { backend: agent.backend, model: fromEnvironment(modelNamedBy(agent, config)) },
      ],
      config,
    ),
    params: Object.assign(
      {},
      ...layers,
      templateOptions.length > 1 && { chat_template_kwargs: Object.assign({}, ...templateOptions) },
    ),
  }
}

/** The options that are meant for one agent, and not for those that it calls. */
const oneAgents = ["isChatMode", "baseDir", "mcpArgs", "partial", "promptSkills", "forkOf", "chosenByModel"]

/** Whether an option of this name steers an agent, so that no input may take its place. */
export const isSetting = (key: string): boolean =>
  [...oneAgents, ...samplingKeys].includes(key) ||
  /^(variables|params|history|thread|budget|model|backend|useAgentSettings|propagate\w+)$/.test(key)

/** A tool inherits its caller's variables. Model, sampling and backend stay its own unless asked to propagate. */
export const optionsForTools = (
  options: Options,
  variables: Readonly<Record<string, unknown>>,
  settings: Settings,
): Options => {
  const { images: _, tsGrammar: __, ...sampling } = settings.params
  return {
    ...Record.filter(options, (_, key) => !samplingKeys.includes(key) && !oneAgents.includes(key)),
    variables: { ...options.variables, ...variables },
    history: undefined,
    model: options.propagateModel ? settings.model : undefined,
    backend: options.propagateBackend ? settings.backend : undefined,
    params: options.propagateInferParams ? sampling : {},
  }
}
