/** Reads a list of steps: a workflow's own, one within a step, or an agent's hook. */
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { error, type Finding, type KeyPath } from "../core/finding.ts"
import type { Kind } from "../core/kinds.ts"
import { decoder, millisOf } from "../schema/decode.ts"
import { readJsonSchema } from "../schema/read.ts"
import type { Step } from "./feature.ts"
import { stepFields } from "./step-file.ts"
import { roundedIn } from "./yaml.ts"

// A misspelt `approve` or `if` must not let a step run.
const decodeStep = decoder(Schema.Struct(stepFields), {
  lenient: ["name", "title", "description"],
  unknownKey: (key, at, fix) =>
    ["name", "title", "description"].includes(key)
      ? undefined
      : error("unknown-key", at, `unknown step key "${key}"`, fix),
})

const targetKeys = [
  ["action", "action"],
  ["agent", "agent"],
  ["adaptater", "adaptater"],
  ["cmd", "cmd"],
  ["workflow", "workflow"],
  ["task", "agent"],
  ["command", "cmd"],
] as const satisfies ReadonlyArray<readonly [string, Kind]>

type Written = Schema.Struct.Type<typeof stepFields>
type Key = keyof Written

const blockKeys = ["parallel", "steps", "switch", "repeat", "ask"] as const
const forms = [...targetKeys.map(([key]) => key), ...blockKeys]
const calls = targetKeys.map(([key]) => key)

/** Keys that go only with one of some others, and what a message calls those. */
const companions: ReadonlyArray<
  readonly [keys: ReadonlyArray<Key>, beside: ReadonlyArray<Key>, where: string]
> = [
  [["with", "each", "concurrency", "approve"], calls, "a step that calls a feature"],
  [["model", "backend", "thread"], ["agent", "task", "workflow"], "an agent's or a workflow's step"],
  [["retry", "timeout"], forms.filter((form) => form !== "ask"), "a step that does not wait for a person"],
  [["cases", "default"], ["switch"], '"switch"'],
  [["until", "max"], ["repeat"], '"repeat"'],
  [["only"], ["catch"], 'a step with "catch"'],
]

const needed: Partial<Record<Key, ReadonlyArray<Key>>> = { switch: ["cases"], repeat: ["until", "max"] }

const misplacedIn = (step: Written, form: Key, at: KeyPath): Array<Finding> => [
  ...companions
    .filter(([, beside]) => beside.every((key) => step[key] === undefined))
    .flatMap(([keys, , where]) =>
      keys
        .filter((key) => step[key] !== undefined)
        .map((key) => error("invalid-value", [...at, key], `"${key}" belongs on ${where}, not on "${form}"`)),
    ),
  ...(needed[form] ?? [])
    .filter((key) => step[key] === undefined)
    .map((key) => error("invalid-value", [...at, form], `"${form}" needs "${key}"`)),
]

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
    for (const key of ["if", "unless", "each", "approve", "with", "catch", "only", "default"]) {
      if (Predicate.hasProperty(raw, key) && raw[key] === null) {
        findings.push(error("invalid-value", [...at, key], `"${key}" has no value`))
      }
    }
    for (const key of ["with", "each"] as const)
      findings.push(...roundedIn(step[key], [...at, key], "quote it"))
    const [form, other] = forms.filter((key) => step[key] !== undefined)
    if (form === undefined || other) {
      const message =
        "a step needs exactly one of action, agent, adaptater, cmd, workflow, parallel, steps, switch, repeat and ask"
      if (form || !findings.slice(reported).some(({ severity }) => severity === "error"))
        findings.push(error("invalid-value", at, message))
      return []
    }
    findings.push(...misplacedIn(step, form, at))

    const within = (list: ReadonlyArray<unknown>, ...keys: KeyPath): Array<Step> =>
      readSteps(list, [...at, ...keys], findings)
    const [target] = targetKeys.flatMap(([key, kind]) => {
      const name = step[key]?.normalize()
      return name === undefined ? [] : [{ kind, name, at: [...at, key] }]
    })
    const control = {
      at,
      id: step.id,
      label: labelFor(step.id ?? target?.name ?? form),
      if: step.if,
      unless: step.unless,
      catch: step.catch && {
        steps: step.catch === "keep" ? step.catch : within(step.catch, "catch"),
        only: step.only,
      },
      retry: step.retry ?? 0,
      timeout: millisOf(step.timeout),
    }
    if (target) {
      const { each, concurrency = 1, approve = false, model, backend, thread } = step
      return [
        {
          _tag: "Call",
          ...control,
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
    if (step.parallel) return [{ _tag: "Parallel", ...control, parallel: within(step.parallel, "parallel") }]
    if (step.steps) return [{ _tag: "Group", ...control, steps: within(step.steps, "steps") }]
    if (step.ask) {
      const { prompt, output = { type: "string" } } = step.ask
      const schema = readJsonSchema(output, [...at, "ask", "output"], findings)
      return [{ _tag: "Ask", ...control, prompt, default: step.ask.default, output: schema }]
    }
    if (step.switch && step.cases) {
      const named = Object.entries(step.cases).map(([value, list]) => ({
        value,
        steps: within(list, "cases", value),
      }))
      const cases = step.default ? [...named, { steps: within(step.default, "default") }] : named
      return [{ _tag: "Switch", ...control, on: step.switch, cases }]
    }
    const { repeat, until, max } = step
    return repeat && until && max
      ? [{ _tag: "Repeat", ...control, steps: within(repeat, "repeat"), until, max }]
      : []
  })
}
