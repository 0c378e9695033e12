/** What a feature takes, returns and fails with: the one description behind validation, checks and bindings. */
import { memoize } from "effect/Function"
import type { FeatureId } from "../core/kinds.ts"
import { formatOf } from "../core/source.ts"
import { changesWorkspace, type Agent, type Feature } from "../definition/feature.ts"
import { mayUsePrompt } from "../definition/template.ts"
import { digest } from "../platform/digest.ts"
import type { Parameter } from "../schema/json-schema.ts"
import * as Type from "../schema/type.ts"

export interface ScriptFailures extends FeatureId {
  /** The tags that a `catch` has taken; `true` for all but a refusal. */
  readonly caught?: ReadonlyArray<string | true> | undefined
}

/** The failures particular to a feature. Any call can also fail with the few in `CallError`. */
export interface Failures {
  readonly tags: ReadonlyArray<string>
  /** TypeScript features whose own error types pass through. */
  readonly scripts: ReadonlyArray<ScriptFailures>
  /** The reasons of its `StepError`. */
  readonly steps?: Failures | undefined
}

export interface Input extends Parameter {
  /** For a workflow's undeclared input: the types in code that its steps need it to have. */
  readonly needs?: ReadonlyArray<Type.Type> | undefined
}

export interface Signature {
  /** Absent where the feature takes an array. */
  readonly parameters: ReadonlyArray<Input> | undefined
  /** It also takes, by name, all that this script's `input` does, which has not been loaded. */
  readonly alsoInputOf?: FeatureId | undefined
  /** For a workflow that declares nothing: what its first step takes by name. */
  readonly forwarded?: ReadonlyArray<Input> | undefined
  readonly result: Type.Type
  readonly failures: Failures
  /** Some agent would continue a thread that it is given. */
  readonly takesThread?: boolean
}

export const noUseForThread: string =
  'would store nothing in a thread; only an agent continues one, or a workflow whose agent step has "thread: true"'

export const failing = (...tags: ReadonlyArray<string | false>): Failures => ({
  tags: tags.filter((tag) => tag !== false),
  scripts: [],
})

/** Its own, those of its steps, and of theirs. */
export const levelsOf = (failures: Failures): Array<Failures> => [
  failures,
  ...(failures.steps ? levelsOf(failures.steps) : []),
]

export const mergeFailures = (all: ReadonlyArray<Failures>): Failures => {
  const steps = all.flatMap((failures) => failures.steps ?? [])
  const scripts = new Map(
    all
      .flatMap(({ scripts }) => scripts)
      .map((id) => [`${id.kind}/${id.name}${id.caught?.join() ?? ""}`, id]),
  )
  return {
    tags: [...new Set(all.flatMap(({ tags }) => tags))].sort(),
    scripts: [...scripts].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, id]) => id),
    steps: steps.length > 0 ? mergeFailures(steps) : undefined,
  }
}

/** The argument of an agent's `tool:` that carries the prompt. */
export const promptArgument = ({ parameters = [] }: Agent): string =>
  (parameters.find(({ name }) => name === "prompt") ?? parameters[0])?.name ?? "prompt"

const agentParameters = (agent: Agent): Array<Parameter> => {
  const takesPrompt = mayUsePrompt(agent.prompt) || agent.before.length > 0
  const declared = [
    { name: "prompt", required: takesPrompt, schema: { type: "string" } } as const,
    ...agent.variables,
    ...(agent.parameters ?? []).map((argument) =>
      argument.name === promptArgument(agent) ? { ...argument, required: false } : argument,
    ),
  ]
  return declared.filter(({ name }, i) => declared.findIndex((other) => other.name === name) === i)
}

export const withOptionalVariables: (parameters: ReadonlyArray<Parameter>) => ReadonlyArray<Parameter> =
  memoize((parameters: ReadonlyArray<Parameter>) =>
    parameters.map(({ name, required, schema: { default: _, ...schema } }) => ({
      name,
      required: required && name === "prompt",
      schema,
    })),
  )

/** A signature from the feature's own file; a workflow's steps and an agent's hooks then refine it. */
export const declaredSignature = (feature: Feature, hasServers = false): Signature => {
  const { kind, name, parameters, output } = feature
  const code = feature.loaded ? undefined : feature.code
  const declared = code?.output
    ? Type.schemaType(feature, "output")
    : output && Type.typeOf(output, "checked")
  const checked = declared !== undefined && "InvalidOutput"
  switch (feature.form) {
    case "skill":
      return { parameters: [], result: Type.string, failures: failing() }
    case "command":
      return { parameters, result: declared ?? Type.string, failures: failing("ShellError", checked) }
    case "python":
      return { parameters, result: declared ?? Type.unknown, failures: failing("PythonError", checked) }
    case "workflow":
      return { parameters, result: declared ?? Type.unknown, failures: failing(checked) }
    case "agent": {
      const failures = failing(
        "HttpError",
        "IncompleteReply",
        "ContextOverflow",
        hasServers && "McpError",
        checked,
      )
      const result = { is: "reply", output: declared } as const
      return { parameters: agentParameters(feature), result, failures, takesThread: true }
    }
    case "javascript": {
      const failures = failing("JsError", changesWorkspace(feature) && "Refused", checked)
      const by = { kind, name }
      const input = code?.input ? { parameters: [], alsoInputOf: by } : { parameters }
      if (formatOf(feature.path) !== "typescript")
        return { ...input, result: declared ?? Type.unknown, failures }
      return {
        ...input,
        result: declared ?? { is: "returned", by, fields: [] },
        failures: { ...failures, scripts: [by] },
      }
    }
  }
}

const inputShape = (parameters: ReadonlyArray<Input> | undefined): unknown =>
  parameters
    ?.toSorted((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ name, required, schema, needs = [] }) => [name, required, Type.typeOf(schema, "given"), ...needs])

/** Equal for two signatures whose bindings would have the same type. */
export const signatureHash = ({
  parameters,
  forwarded,
  alsoInputOf,
  result,
  failures,
}: Signature): string => {
  const shape = [
    inputShape(parameters),
    inputShape(forwarded),
    result,
    mergeFailures([failures]),
    ...(alsoInputOf ? [alsoInputOf] : []),
  ]
  return digest(
    JSON.stringify(shape, (key, value: unknown) => (key === "description" ? undefined : value)),
  ).slice(0, 8)
}
