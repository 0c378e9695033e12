/** An agent's opening messages: its templates, filled with includes, skills, variables and the prompt. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { resolve } from "node:path"
import { type InvalidInput, invalidInput } from "../../core/errors.ts"
import { assistantMessage, type Message, userMessage } from "../../core/message.ts"
import { type Named, own } from "../../core/plain.ts"
import { asText, messageOf, tryText } from "../../core/text.ts"
import type { Agent, Feature } from "../../definition/feature.ts"
import { fill, spliceIncludes } from "../../definition/template.ts"
import { includePath } from "../../discovery/link.ts"
import { promptArgument } from "../../discovery/signature.ts"
import { conformArguments } from "../../schema/validate.ts"
import { readSkillBody } from "../../skills/body.ts"
import type { Call } from "../call.ts"
import { forInherited } from "../edge/arguments.ts"
import type { Options } from "../options.ts"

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
    const inherited =
      own(options.variables, name) ?? (ownOptions.includes(name) ? undefined : own(options, name))
    return [name, own(input, name) ?? inherited ?? carriesPrompt ?? schema.default] as const
  })
  const checked = conformArguments(forInherited(declared), Object.fromEntries(found), { coerce: true })
  return Result.isSuccess(checked)
    ? Effect.succeed(Object.fromEntries(found.map(([name]) => [name, own(checked.success.named, name)])))
    : Effect.fail(
        invalidInput(
          agent,
          catalog.config.secrets.redact(checked.failure.replace(/"[^"]+" is missing/g, "the variable $&")),
        ),
      )
}

/** `run-collaborator` passes its `caller` as this option: the agent then has that one's system text and tools. */
export const forkOf = ({
  forkOf: caller,
}: Options): { readonly agent: string; readonly system: string } | undefined =>
  Predicate.isObject(caller) ? { agent: asText(caller.agent), system: asText(caller.system) } : undefined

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
    if (Object.hasOwn(variables, name))
      return Result.getOrThrowWith(tryText(variables[name]), (why) => new Error(`in {${name}}, ${why}`))
    listed ||= name === "skills"
    return name === "skills" ? skillList : undefined
  }
  const render = (template: string, value = variable): string =>
    fill(spliceIncludes(template, include), { value, skill })

  // The prompt is data: it draws in only what the agent was given, and each once.
  const allowed = new Set([...skills.map(({ name }) => name), ...[options.promptSkills].flat()])
  const said = fill(prompt, {
    skill: (name, toSystem) => (allowed.delete(name) ? skill(name, toSystem) : undefined),
  })
  const user = options.isChatMode
    ? said
    : render(agent.prompt, (name) => (name === "prompt" ? said : variable(name)))
  const shots = agent.shots.flatMap((shot) => [
    userMessage(render(shot.user)),
    assistantMessage(spliceIncludes(shot.assistant, include)),
  ])
  const system = render(agent.system ?? "")
  if (!listed && skillList) addenda.push(`Skills that you can read with the load-skill tool:\n${skillList}`)

  // A step's output can hold an API key, which must not go on to a model.
  const { redact } = catalog.config.secrets
  const whole = [forkOf(options)?.system, agent.markdown?.body, ...[system, ...addenda].map(redact)]
  return { system: whole.filter(Boolean).join("\n\n") || undefined, shots, user: redact(user) }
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
