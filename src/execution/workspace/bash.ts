/** `Bash`: one command in a fresh shell. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { spawn } from "node:child_process"
import { ShellError } from "../../core/errors.ts"
import { raiseLimit } from "../../core/limits.ts"
import { wholeText } from "../../core/text.ts"
import { statOf } from "../../platform/files.ts"
import { endingItsJobs, inOwnGroup, isWindows, type ProcessesShape } from "../../platform/processes.ts"
import { runProcess, runVariables, withoutFinalNewline } from "../action/process.ts"
import type { Call, Running } from "../call.ts"
import { environmentFor } from "./environment.ts"
import type { Workspace } from "./workspace.ts"

export type BashInput = { readonly command: string; readonly timeout?: number }

const defaultMillis = 120_000

/** Not from PATH, which may lead into the workspace. */
const shell = (): string =>
  ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"].find(statOf) ?? (isWindows ? "bash" : "/bin/sh")

/** Throws for a command that could not be run as it is asked for. */
export const commandLine = (
  { command, timeout = 0 }: BashInput,
  { config }: Workspace,
): [string, ...Array<string>] => {
  const { commandMillis } = config.limits
  if (command.trim() === "") throw new Error("the command is empty")
  if (command.includes("\0")) throw new Error("the command holds a NUL character")
  Result.getOrThrowWith(wholeText(command), (why) => new Error(`in the command, ${why}`))
  if (timeout > commandMillis)
    throw new Error(`timeout is at most ${commandMillis}; ${raiseLimit("commandMillis")}`)
  return [shell(), "-c", "--", command]
}

/** How a command starts and how it ends both matter. */
const withoutMiddle = (text: string, most: number): string => {
  if (text.length <= most) return text
  const half = Math.floor(most / 2)
  const note = `[Cut: ${text.length - 2 * half} characters are left out here]`
  return `${text.slice(0, half)}\n${note}\n${text.slice(text.length - half)}`.toWellFormed()
}

export const runBash = (input: BashInput, workspace: Workspace, call: Call): Running<string, Error> =>
  Effect.suspend(() => {
    const { limits } = workspace.config
    const [program, ...args] = commandLine(input, workspace)
    const millis = input.timeout ?? Math.min(defaultMillis, limits.commandMillis)
    const { variables, redact } = environmentFor(call.catalog)
    const env = { ...variables, ...runVariables(call), PWD: workspace.root }
    let output = ""
    const printed = (): string => withoutMiddle(redact(withoutFinalNewline(output)), limits.workspaceOutput)
    const failure = (
      what: string,
      exitCode: number | null = null,
      signal: string | null = null,
    ): ShellError => {
      const stdout = printed()
      const message = `${what}${stdout && `:\n${stdout}`}`
      return new ShellError({ feature: "Bash", message, exitCode, signal, stdout, stderr: "" })
    }
    const start = (processes: ProcessesShape) =>
      endingItsJobs(processes.start(() => spawn(program, args, { ...inOwnGroup, cwd: workspace.root, env })))
    return runProcess(
      {
        name: "the command",
        program,
        start,
        onOutput: (_, text) => void (output += text),
        fail: ({ message, exitCode, signal }) => failure(message.split(":\n", 1).join(), exitCode, signal),
      },
      call,
    ).pipe(
      Effect.timeoutOrElse({
        duration: millis,
        orElse: () => Effect.failSync(() => failure(`the command was stopped after ${millis} ms`)),
      }),
      Effect.map(printed),
    )
  })
