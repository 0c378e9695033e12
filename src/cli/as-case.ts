/** A recorded run as a case of an eval. */
import * as Effect from "effect/Effect"
import * as Yaml from "effect/encoding/Yaml"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import { asJson, asText, messageOf, showJson } from "../core/text.ts"
import type { RunDetail } from "../durable/runs.ts"
import type { RunStep } from "../durable/steps.ts"
import { skillToolNames } from "../discovery/tool-aliases.ts"
import { valueAt } from "../schema/decode.ts"
import { inert, note, print } from "./output.ts"
import { isChat, nameOfStep } from "./run-report.ts"
import { failure, type Stop } from "./root.ts"

const readsSkills = ({ kind, name }: RunStep): boolean => kind === "action" && skillToolNames.includes(name)

const needsDouble = (step: RunStep): boolean =>
  step.server !== undefined || ((step.kind === "action" || step.kind === "cmd") && !readsSkills(step))

const isCall = (step: RunStep): boolean =>
  needsDouble(step) || step.kind === "agent" || step.kind === "workflow"

/**
 * The last call from outside, and the calls that its result rests on: a reused one is the original, and what a redo
 * has replaced is left out. So is all within a call that gets a double.
 */
const finalCalls = (steps: ReadonlyArray<RunStep>): Array<RunStep> => {
  const byId = new Map(steps.map((step) => [step.callId, step]))
  const made = Map.groupBy(steps, ({ parentId }) => parentId)
  const from = (found: RunStep, isSubject = false): Array<RunStep> => {
    const step = (found.reuses && byId.get(found.reuses)) || found
    const inner = step.callId && (isSubject || !needsDouble(step)) ? (made.get(step.callId) ?? []) : []
    return [step, ...inner.filter(({ attempt }) => attempt === undefined).flatMap((each) => from(each))]
  }
  const last = steps.findLast(({ depth }) => depth === 1)
  return last ? from(last, true) : []
}

/**
 * A workflow fails with `StepError` whatever goes wrong, so a case that expected that would pass on any fault. Its
 * message quotes that of its cause, though the record may have cut it.
 */
const causeOf = (failed: RunStep, inner: ReadonlyArray<RunStep>): RunStep =>
  (failed.errorTag === "StepError" &&
    inner.findLast(
      ({ error, errorTag }) =>
        errorTag !== "StepError" && error && failed.error?.includes(error.slice(0, 80)),
    )) ||
  failed

const outcomeOf = (subject: RunStep, inner: ReadonlyArray<RunStep>): object => {
  const { status, result } = subject
  if (status === "failed") return { error: causeOf(subject, inner).errorTag }
  if (result === undefined) return {}
  return Predicate.isString(result) ? { text: { equals: result } } : { output: result }
}

const isEmpty = (value: unknown): boolean =>
  Predicate.isObjectKeyword(value) && Object.keys(value).length === 0
const withoutEmpty = (members: Record<string, unknown>): object =>
  Record.filter(members, (each) => !isEmpty(each))

/** A case has one value for each name. `doubts` is told where the run had none, or several. */
const resultsByName = (calls: ReadonlyArray<RunStep>, doubts: Array<string>): Record<string, unknown> =>
  Object.fromEntries(
    Array.from(Map.groupBy(calls, nameOfStep)).flatMap(([name, all]) => {
      const results = all.filter(({ status }) => status === "done").map(({ result }) => result ?? null)
      if (results.length === 0) doubts.push(`${name} gave no result, so the case has none for it.`)
      if (new Set(results.map((result) => showJson(result))).size > 1)
        doubts.push(`${name} gave different results, and the case has the last.`)
      return results.length > 0 ? [[name, results.at(-1)]] : []
    }),
  )

/** Throws for what an eval would not read back as it was. */
const asYamlItem = (item: unknown): string => {
  const json = asJson(item)
  const data: unknown = JSON.parse(json)
  if (asJson(data) !== json) throw new Error("it holds an integer so long that YAML would round it")
  const printed = Result.getOrUndefined(Yaml.stringify([data]))
  // JSON is YAML too, and in it whatever could steer a terminal can be escaped.
  return printed && inert(printed) === printed ? printed.replace(/\n$/, "") : `- ${inert(json)}`
}

/** `run` has its messages. */
export const printCase = (run: RunDetail): Effect.Effect<void, Stop> => {
  const { id, name, status, steps } = run
  const [subject, ...inner] = finalCalls(steps)
  const refuse = (why: string) => Effect.fail(failure(`Run ${id} cannot be a case: ${why}`))
  if (status !== "done" && status !== "failed") return refuse(`it is ${status}`)
  if (subject?.callId === undefined || subject.status === "unfinished" || subject.status === "reused")
    return refuse("its record does not say how its call went")
  const calledFromOutside = steps.filter(({ depth, status }) => depth === 1 && status === "done")
  if ((name === undefined || isChat(run)) && calledFromOutside.length > 1)
    return refuse("it is several calls, and a case is one")

  const doubts: Array<string> = []
  const done = inner.filter((step) => step.status === "done")
  const loaded = done.filter((step) => readsSkills(step) && step.name === "load-skill")
  const expect = {
    ...outcomeOf(subject, inner),
    ...withoutEmpty({
      calls: [...new Set(done.filter(isCall).map(nameOfStep))],
      skills: [...new Set(loaded.map(({ input }) => asText(valueAt(input, ["name"]))))],
    }),
  }
  const item = {
    name: `run ${id}`,
    ...withoutEmpty({ input: subject.input }),
    expect,
    ...withoutEmpty({
      doubles: resultsByName(inner.filter(needsDouble), doubts),
      answers: resultsByName(
        inner.filter(({ kind }) => kind === "ask"),
        doubts,
      ),
    }),
  }
  return Effect.try({
    try: () => asYamlItem(item),
    catch: (cause) => failure(`Run ${id} cannot be a case: ${messageOf(cause)}`),
  }).pipe(Effect.flatMap(print), Effect.andThen(Effect.forEach(doubts.map(inert), note, { discard: true })))
}
