/** An agent's opening messages: its templates, filled with includes, skills, variables and the prompt. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { resolve } from "node:path"
import { type InvalidInput, invalidInput } from "../../core/errors.ts"
import { assistantMessage, type Message, userMessage } from "../../core/message.ts"
import { type Named, own } from "../../core/plain.ts"
import { asText, messageOf } from "../../core/text.ts"
import type { Agent, Feature } from "../../definition/feature.ts"
import { fill, spliceIncludes } from "../../definition/template.ts"
import { includePath } from "../../discovery/link.ts"
import { promptArgument } from "../../discovery/signature.ts"
import { readSkillBody } from "../../skills/body.ts"
import type { Call } from "../call.ts"

const ownOptions = ["variables", "params", "history"]

/** From the input, `options.variables`, the top level of the options, or the default. */
export const resolveVariables = (
  agent: Feature<Agent>,
  input: Named,
  { catalog, options }: Call,
): Effect.Effect<Named, InvalidInput> => {
  const declared = (catalog.signature(agent).parameters ?? []).filter(({ name }) => name !== "prompt")
  const found = declared.map(({ name, schema }) => {
    const carriesPrompt = name === promptArgument(agent) ? input.prompt : undefined
    return [
      name,
      own(input, name) ??
        own(options.variables, name) ??
        (ownOptions.includes(name) ? undefined : own(options, name)) ??
        carriesPrompt ??
        schema.default,
    ] as const
  })
  const missing = declared
    .filter(({ required }, i) => required && found[i]?.[1] === undefined)
    .map(({ name }) => `the variable "${name}" is missing`)
  return missing.length > 0
    ? Effect.fail(invalidInput(agent, missing.join("; ")))
    : Effect.succeed(Object.fromEntries(found))
}

export interface Opening {
  readonly system: string | undefined
  readonly shots: ReadonlyArray<Message>
  readonly user: string
}

export interface Ingredients {
  readonly prompt: string
  readonly variables: Named
  readonly skills: ReadonlyArray<{ readonly name: string; readonly description?: string | undefined }>
}

const compose = (
  agent: Feature<Agent>,
  { prompt, variables, skills }: Ingredients,
  { catalog, options }: Call,
): Opening => {
  const include = (path: string): string => {
    const file = Predicate.isString(options.baseDir)
      ? resolve(options.baseDir, path)
      : includePath(agent, path)
    return Result.getOrThrowWith(
      catalog.sources.text(file),
      ({ message }) => new Error(`${file}: ${message}`),
    )
  }
  const addenda: Array<string> = []
  const skill = (name: string, toSystem: boolean): string | undefined => {
    const found = catalog.usable({ kind: "skill", name })
    const body = found && Result.getOrThrow(readSkillBody(catalog, found))
    if (body === undefined || !toSystem) return body
    addenda.push(body)
    return ""
  }
  const skillList = skills.map(({ name, description = "" }) => `- **${name}**: ${description}`).join("\n")
  let listed = false
  const variable = (name: string): string | undefined => {
    if (Object.hasOwn(variables, name)) return asText(variables[name])
    listed ||= name === "skills"
    return name === "skills" ? skillList : undefined
  }
  const render = (template: string, value = variable): string =>
    fill(spliceIncludes(template, include), { value, skill })

  const said = fill(prompt, { skill })
  const user = options.isChatMode
    ? said
    : render(agent.prompt, (name) => (name === "prompt" ? said : variable(name)))
  const shots = agent.shots.flatMap((shot) => [
    userMessage(render(shot.user)),
    assistantMessage(spliceIncludes(shot.assistant, include)),
  ])
  const system = render(agent.system ?? "")
  if (!listed && skillList) addenda.push(`Skills that you can read with the load-skill tool:\n${skillList}`)
  const whole = [system, ...addenda].filter(Boolean).join("\n\n")
  // A step's output can hold an API key, which must not go on to a model.
  const { redact } = catalog.config.secrets
  return { system: redact(whole) || undefined, shots, user: redact(user) }
}

export const openingOf = (
  agent: Feature<Agent>,
  ingredients: Ingredients,
  call: Call,
): Effect.Effect<Opening, InvalidInput> =>
  Effect.try({
    try: () => compose(agent, ingredients, call),
    catch: (cause) => invalidInput(agent, messageOf(cause)),
  })
