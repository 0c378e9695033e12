/** Actions that run in a process of their own: YAML commands and Python scripts. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { spawn } from "node:child_process"
import { invalidInput, type LimitExceeded, PythonError, ShellError } from "../../core/errors.ts"
import { parseJson } from "../../core/text.ts"
import type { Command, Python } from "../../definition/feature.ts"
import { inOwnGroup } from "../../platform/processes.ts"
import type { JsonSchema } from "../../schema/json-schema.ts"
import { argvOf } from "../arguments.ts"
import type { Call, FeatureExecutor } from "../call.ts"
import { type Launch, runProcess } from "./process.ts"

const runVariables = ({ journal }: Call): Record<string, string> | undefined =>
  journal && { FEATURESMITH_RUN_ID: journal.runId, FEATURESMITH_IDEMPOTENCY_KEY: journal.idempotencyKey() }

/** The line end that closes the output is the only thing that is not part of it. */
const withoutFinalNewline = (text: string): string =>
  text.slice(0, text.endsWith("\r\n") ? -2 : text.endsWith("\n") ? -1 : undefined)

type Extras = Partial<Pick<Launch<never>, "name" | "okExitCodes" | "onOutput">>

/** Runs a program without a shell. */
export const runProgram = (
  program: string,
  args: ReadonlyArray<string>,
  call: Call,
  { cwd, ...extras }: Extras & { readonly cwd?: string | undefined } = {},
): Effect.Effect<string, ShellError | LimitExceeded> => {
  const variables = runVariables(call)
  const options = { ...inOwnGroup, cwd, env: variables && { ...process.env, ...variables } }
  const start = () => call.host.processes.start(() => spawn(program, args, options))
  return runProcess(
    { name: program, program, start, fail: (failure) => new ShellError(failure), ...extras },
    call,
  )
}

export const runCommand: FeatureExecutor<Command> = (feature, args, call) => {
  const { name, program, okExitCodes } = feature
  const argv = argvOf(args)
  const guarded = call.untrusted && feature.args.at(-1) !== "--"
  const vouched = (
    value: unknown,
    { default: fallback, enum: choices, const: only }: JsonSchema = {},
  ): boolean => [fallback, only, ...(choices ?? [])].includes(value) || Boolean(call.vouched?.has(value))
  const option = guarded
    ? argv.find(
        (text, i) => text.startsWith("-") && !vouched(args.values[i], feature.parameters?.[i]?.schema),
      )
    : undefined
  if (option !== undefined) {
    const problem = `${JSON.stringify(option.slice(0, 60))} starts with "-", so ${program} would take it as an option`
    return Effect.fail(
      invalidInput(feature, `${problem} (to allow such values, end the action's args with "--")`),
    )
  }
  return Effect.map(
    runProgram(program, [...feature.args, ...argv], call, { name, okExitCodes }),
    withoutFinalNewline,
  )
}

export const runPythonFile = (
  script: string,
  argv: ReadonlyArray<string>,
  call: Call,
  { interpreter, ...extras }: Extras & { readonly interpreter?: string | undefined } = {},
): Effect.Effect<string, PythonError | LimitExceeded> =>
  Effect.flatMap(call.host.python, (python) => {
    const program = interpreter ?? python.interpreter()
    const start = () => python.start(program, script, argv, runVariables(call))
    const fail: Launch<PythonError>["fail"] = (failure) =>
      new PythonError({
        ...failure,
        traceback: /^Traceback \(most recent call last\).*/ms.exec(failure.stderr)?.[0] ?? failure.stderr,
      })
    return Effect.map(
      runProcess({ name: script, program, start, fail, ...extras }, call),
      withoutFinalNewline,
    )
  })

const holdsHugeInteger = (value: unknown): boolean =>
  Predicate.isObjectKeyword(value)
    ? Object.values(value).some(holdsHugeInteger)
    : Number.isInteger(value) && !Number.isSafeInteger(value)

/** A printed JSON object or array is that value, unless reading it would round a number. */
const interpret = (text: string): unknown => {
  const parsed = /^\s*[[{]/.test(text) ? Result.getOrElse(parseJson(text), () => text) : text
  return holdsHugeInteger(parsed) ? text : parsed
}

export const runPython: FeatureExecutor<Python> = (feature, args, call) => {
  const printed = runPythonFile(feature.path, argvOf(args), call, { name: feature.name })
  return feature.output ? printed : Effect.map(printed, interpret)
}
