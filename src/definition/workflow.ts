/** Workflow files, and the step lists that an agent's hooks share with them. */
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { error, type Finding, type KeyPath } from "../core/finding.ts"
import type { Kind } from "../core/kinds.ts"
import { decoder, millisOf, OpenMap, optional, PositiveInt, TimeSpan } from "../schema/decode.ts"
import type { Step, Workflow } from "./feature.ts"
import { piecesOf, soleReference, stepId } from "./reference.ts"
import { declarationFields, labels, readDeclaration } from "./tool.ts"

export const Steps = Schema.Array(Schema.Unknown)

const OneReference = Schema.String.check(
  Schema.makeFilter((text) => soleReference(piecesOf(text)) !== undefined, {
    expected: 'exactly one reference, such as "{step.field}" (logic belongs in an adaptater)',
  }),
)

const Id = Schema.String.check(
  Schema.makeFilter((id) => stepId.test(id) && id !== "input" && id !== "item", {
    expected: 'a name of letters, digits, "-" and "_", other than "input" and "item"',
  }),
)

export const stepFields = {
  action: optional(Schema.String, "The action to run."),
  agent: optional(Schema.String, "The agent to run."),
  adaptater: optional(Schema.String, "The adaptater to run."),
  cmd: optional(Schema.String, "The cmd to run."),
  workflow: optional(Schema.String, "The workflow to run."),
  task: optional(Schema.String, "Same as agent."),
  command: optional(Schema.String, "Same as cmd."),
  parallel: optional(Steps, "Steps that run at the same time."),
  id: optional(Id, "The name by which later steps refer to this step's result."),
  with: optional(Schema.Union([OpenMap, Steps]), "The arguments. Without it, the step gets the context."),
  if: optional(Schema.Union([OneReference, Schema.Boolean]), "Runs the step only if this value is truthy."),
  each: optional(Schema.Union([OneReference, Steps]), "Runs the step for each {item} of this list."),
  concurrency: optional(PositiveInt, "How many items of each run at once. Default 1."),
  retry: optional(Schema.Natural, "Further attempts after a failure, with back-off."),
  timeout: optional(TimeSpan, "The time allowed for each attempt, such as `2 minutes`."),
  model: optional(Schema.String, "The model for this step's agent."),
  backend: optional(Schema.String, "The backend for this step's agent."),
  thread: optional(
    Schema.Union([Schema.String, Schema.Literal(true)]),
    "The thread that its agent continues; true for the call's own.",
  ),
  approve: optional(Schema.Boolean, "Asks a person before the step runs."),
}

// A misspelt `approve` or `if` must not let a step run.
const decodeStep = decoder(Schema.Struct(stepFields), {
  lenient: ["name", "title", "description"],
  unknownKey: (key, at, fix) =>
    ["name", "title", "description"].includes(key)
      ? undefined
      : error("unknown-key", at, `unknown step key "${key}"`, fix),
})

const agentKeys = ["model", "backend", "thread"] as const

const targetKeys = [
  ["action", "action"],
  ["agent", "agent"],
  ["adaptater", "adaptater"],
  ["cmd", "cmd"],
  ["workflow", "workflow"],
  ["task", "agent"],
  ["command", "cmd"],
] as const satisfies ReadonlyArray<readonly [string, Kind]>

export const readSteps = (
  steps: ReadonlyArray<unknown>,
  base: KeyPath,
  findings: Array<Finding>,
): Array<Step> => {
  const seen = new Map<string, number>()
  const labelFor = (name: string): string => {
    const nth = (seen.get(name) ?? 0) + 1
    seen.set(name, nth)
    return nth === 1 ? name : `${name} (${nth})`
  }
  return steps.flatMap((raw, index): Array<Step> => {
    const at = [...base, index]
    const reported = findings.length
    const step = decodeStep(raw, findings, at)
    if (step === undefined) return []
    for (const key of ["if", "each", "approve", "with"]) {
      if (Predicate.hasProperty(raw, key) && raw[key] === null) {
        findings.push(error("invalid-value", [...at, key], `"${key}" has no value`))
      }
    }
    const control = { at, id: step.id, if: step.if, retry: step.retry ?? 0, timeout: millisOf(step.timeout) }
    const targets = targetKeys.flatMap(([key, kind]) => {
      const name = step[key]?.normalize()
      return name === undefined ? [] : [{ kind, name, at: [...at, key] }]
    })
    const [target] = targets
    if (target && targets.length === 1 && !step.parallel) {
      const { each, concurrency = 1, approve = false, model, backend, thread } = step
      if (target.kind !== "agent" && target.kind !== "workflow")
        for (const key of agentKeys.filter((key) => key in step))
          findings.push(
            error("invalid-value", [...at, key], `"${key}" belongs on an agent's or a workflow's step`),
          )
      return [
        {
          _tag: "Call",
          ...control,
          label: labelFor(step.id ?? target.name),
          target,
          with: step.with,
          each,
          concurrency,
          approve,
          model,
          backend,
          thread,
        },
      ]
    }
    if (step.parallel && !target) {
      for (const key of (["with", "each", "concurrency", "approve", ...agentKeys] as const).filter(
        (key) => key in step,
      )) {
        findings.push(error("invalid-value", [...at, key], `"${key}" belongs on a branch, not on "parallel"`))
      }
      const parallel = readSteps(step.parallel, [...at, "parallel"], findings)
      return [{ _tag: "Parallel", ...control, label: labelFor(step.id ?? "parallel"), parallel }]
    }
    if (target || !findings.slice(reported).some(({ severity }) => severity === "error")) {
      const message = "a step needs exactly one of action, agent, adaptater, cmd, workflow and parallel"
      findings.push(error("invalid-value", at, message))
    }
    return []
  })
}

export const WorkflowFile = Schema.Struct({
  ...declarationFields,
  title: optional(Schema.String, "What the workflow does."),
  steps: Steps.check(Schema.isMinLength(1, { expected: "at least one step" })),
  result: optional(Schema.Unknown, "What the workflow returns. Defaults to the last step's result."),
})

const decode = decoder(WorkflowFile, { lenient: labels })

export const readWorkflow = (value: unknown, findings: Array<Finding>): Workflow | undefined => {
  const file = decode(value, findings)
  if (file === undefined) return undefined
  const declaration = readDeclaration(file, findings)
  return {
    form: "workflow",
    ...declaration,
    description: declaration.description ?? file.title,
    steps: readSteps(file.steps, ["steps"], findings),
    result: file.result ?? undefined,
  }
}
