/** YAML actions: a program, run without a shell. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { spawn } from "node:child_process"
import { invalidInput, type LimitExceeded, ShellError } from "../../core/errors.ts"
import type { Command } from "../../definition/feature.ts"
import { inOwnGroup, type ProcessesShape } from "../../platform/processes.ts"
import { type Call, type Executor, outcomeOf, type Running } from "../call.ts"
import { argvOf, suspectOptions, takenAsOption } from "./argv.ts"
import { type ProcessExtras, runProcess, runVariables, withoutFinalNewline } from "./process.ts"

export const runProgram = (
  program: string,
  args: ReadonlyArray<string>,
  call: Call,
  { cwd, ...extras }: ProcessExtras & { readonly cwd?: string | undefined } = {},
): Running<string, ShellError | LimitExceeded> => {
  const variables = runVariables(call)
  const options = { ...inOwnGroup, cwd, env: variables && { ...process.env, ...variables } }
  const start = (processes: ProcessesShape) => processes.start(() => spawn(program, args, options))
  return runProcess(
    { name: program, program, start, fail: (failure) => new ShellError(failure), ...extras },
    call,
  )
}

export const runCommand: Executor<Command> = (feature, args, call) => {
  const { name, program, okExitCodes } = feature
  const written = argvOf(args.values, feature.parameters)
  if (Result.isFailure(written)) return Effect.fail(invalidInput(feature, written.failure))
  const argv = written.success
  const [option] = feature.args.at(-1) === "--" ? [] : suspectOptions(feature, args, argv, call)
  if (option !== undefined) {
    const fix = `to allow such values, end the action's args with "--"`
    return Effect.fail(invalidInput(feature, `${takenAsOption(argv[option], program)} (${fix})`))
  }
  return Effect.map(runProgram(program, [...feature.args, ...argv], call, { name, okExitCodes }), (printed) =>
    outcomeOf(withoutFinalNewline(printed)),
  )
}
