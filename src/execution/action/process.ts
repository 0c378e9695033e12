/** Runs a child process to its end and gathers its output, intact. */
import * as Effect from "effect/Effect"
import type { ChildProcess } from "node:child_process"
import { type LimitExceeded, limitExceeded, type ProcessFailure } from "../../core/errors.ts"
import { messageOf } from "../../core/text.ts"
import type { Config } from "../../discovery/config.ts"
import { errorCode } from "../../platform/files.ts"
import { holdOpen, Processes, type ProcessesShape } from "../../platform/processes.ts"
import type { Call, Running } from "../call.ts"

export interface ProcessLaunch<E> {
  /** The feature, or else the program, for messages. */
  readonly name: string
  readonly program: string
  /** Returns a child that `processes` has started. */
  readonly start: (processes: ProcessesShape) => ChildProcess
  readonly okExitCodes?: ReadonlyArray<number>
  readonly onOutput?: ((stream: "stdout" | "stderr", text: string) => void) | undefined
  readonly fail: (failure: ProcessFailure) => E
}

/** How long the output is read after a process has exited, if something that it started still holds it open. */
const drainMillis = 200

const whyNotStarted = (program: string, cause: unknown): string => {
  if (errorCode(cause) === "ENOENT")
    return `the program "${program}" was not found (ENOENT); ${program.includes(" ") ? 'its arguments belong in "args"' : "install it, or check PATH"}`
  if (errorCode(cause) === "E2BIG")
    return "its arguments are too long for a command line (E2BIG); pass a file's path instead"
  if (errorCode(cause) === "ERR_INVALID_ARG_VALUE")
    return "an argument holds a NUL character, which no command line can"
  return messageOf(cause)
}

const gather = <E>(
  launch: ProcessLaunch<E>,
  { limits, secrets }: Config,
  processes: ProcessesShape,
): Effect.Effect<string, E | LimitExceeded> =>
  Effect.callback<string, E | LimitExceeded>((resume) => {
    const { name, program, okExitCodes = [], onOutput } = launch
    const output = { stdout: "", stderr: "" }
    const fail = (
      what: string,
      exitCode: number | null = null,
      signal: NodeJS.Signals | null = null,
    ): void => {
      const [stdout, stderr] = [secrets.redact(output.stdout), secrets.redact(output.stderr)]
      const said = (stderr.trim() || stdout.trim()).slice(-2000)
      const message = `${name} ${what}${said && `:\n${said}`}`
      resume(Effect.fail(launch.fail({ feature: name, message, exitCode, signal, stdout, stderr })))
    }
    const notStarted = (cause: unknown): void => fail(`could not start: ${whyNotStarted(program, cause)}`)

    let child: ChildProcess
    try {
      child = launch.start(processes)
    } catch (cause) {
      return notStarted(cause)
    }
    let bytes = 0
    for (const stream of ["stdout", "stderr"] as const) {
      child[stream]?.setEncoding("utf8").on("data", (text: string) => {
        if (bytes > limits.processOutput) return
        bytes += Buffer.byteLength(text)
        if (bytes > limits.processOutput) {
          const tooMuch = limitExceeded(limits, "processOutput", `${name} wrote more bytes than`)
          return resume(Effect.andThen(processes.end(child), Effect.fail(tooMuch)))
        }
        output[stream] += text
        try {
          onOutput?.(stream, text)
        } catch (cause) {
          fail(`was stopped, because its output's listener failed: ${messageOf(cause)}`)
          Effect.runFork(processes.end(child))
        }
      })
    }
    const finish = (exitCode: number | null, signal: NodeJS.Signals | null): void => {
      if (exitCode === 0 || (exitCode !== null && okExitCodes.includes(exitCode)))
        resume(Effect.succeed(output.stdout))
      else fail(signal ? `was ended by ${signal}` : `exited with code ${exitCode}`, exitCode, signal)
    }
    child.on("error", notStarted).on("close", finish)
    child.once("exit", (exitCode, signal) => {
      // The immediate comes after the pipes have been read once more, however late the timer is.
      const timer = setTimeout(setImmediate, drainMillis, () => {
        for (const stream of [child.stdout, child.stderr]) stream?.removeAllListeners("data").resume()
        holdOpen(child, false)
        finish(exitCode, signal)
      })
      child.once("close", () => clearTimeout(timer))
    })
    return processes.end(child)
  })

/** Stdout, if the process ends well. */
export const runProcess = <E>(
  launch: ProcessLaunch<E>,
  { catalog }: Call,
): Running<string, E | LimitExceeded> =>
  Processes.use((processes) => gather(launch, catalog.config, processes))

export type ProcessExtras = Partial<Pick<ProcessLaunch<never>, "name" | "okExitCodes" | "onOutput">>

export const runVariables = ({ place }: Call): Record<string, string> | undefined =>
  place?.runId === undefined
    ? undefined
    : { FEATURESMITH_RUN_ID: place.runId, FEATURESMITH_IDEMPOTENCY_KEY: place.key() }

/** The line end that closes the output is the only thing that is not part of it. */
export const withoutFinalNewline = (text: string): string =>
  text.slice(0, text.endsWith("\r\n") ? -2 : text.endsWith("\n") ? -1 : undefined)
