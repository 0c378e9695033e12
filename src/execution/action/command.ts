/** YAML actions: a program, run without a shell. */
import * as Effect from "effect/Effect"
import { spawn } from "node:child_process"
import { invalidInput, type LimitExceeded, ShellError } from "../../core/errors.ts"
import { asText } from "../../core/text.ts"
import type { Command } from "../../definition/feature.ts"
import { inOwnGroup, type ProcessesShape } from "../../platform/processes.ts"
import type { JsonSchema } from "../../schema/json-schema.ts"
import { type Call, type Executor, outcomeOf, type Running } from "../call.ts"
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
  const argv = args.values.map(asText)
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
  return Effect.map(runProgram(program, [...feature.args, ...argv], call, { name, okExitCodes }), (printed) =>
    outcomeOf(withoutFinalNewline(printed)),
  )
}
