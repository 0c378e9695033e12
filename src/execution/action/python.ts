/** Python actions. After a script has run, a spare interpreter is made ready for its next call. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import type { ChildProcess, SpawnOptions } from "node:child_process"
import { join } from "node:path"
import { Writable } from "node:stream"
import { PythonShell } from "python-shell"
import { type LimitExceeded, type ProcessFailure, PythonError } from "../../core/errors.ts"
import { asText, parseJson } from "../../core/text.ts"
import type { Python } from "../../definition/feature.ts"
import type { Config } from "../../discovery/config.ts"
import { statOf } from "../../platform/files.ts"
import { packageRoot } from "../../platform/package.ts"
import { inOwnGroup, isWindows, type ProcessesShape } from "../../platform/processes.ts"
import { type Call, type Executor, outcomeOf, type Running } from "../call.ts"
import { Spares } from "../services.ts"
import { type ProcessExtras, runProcess, runVariables, withoutFinalNewline } from "./process.ts"

const spareScript = join(packageRoot, "python", "spare.py")
// Past this, an argument may not fit a real command line, and must fail as it would there.
const longestArgument = 32_000

/** The configured one, else the project's virtual environment, else the active one, else the system's. */
const interpreterOf = ({ python, directory }: Config): string =>
  python ??
  [join(directory, ".venv"), join(directory, "venv"), process.env.VIRTUAL_ENV ?? []]
    .flat()
    .map((home) => (isWindows ? join(home, "Scripts", "python.exe") : join(home, "bin", "python")))
    .find(statOf) ??
  (isWindows ? "python" : "python3")

const launch = (
  pythonPath: string,
  [script = "", ...args]: ReadonlyArray<string>,
  { env, ...options }: SpawnOptions,
): ChildProcess =>
  // Binary modes leave the streams to us: python-shell's line splitting drops blank lines.
  new PythonShell(script, {
    ...inOwnGroup,
    ...options,
    env: { PYTHONIOENCODING: "utf-8", ...process.env, ...env },
    pythonPath,
    args,
    pythonOptions: ["-u"],
    mode: "binary",
    stderrParser: "binary",
  }).on("error", () => {}).childProcess

/** Hands a spare its call, in the form that `python/spare.py` reads. */
const wake = (
  spare: ChildProcess,
  argv: ReadonlyArray<string>,
  variables: Record<string, string> = {},
): ChildProcess => {
  const control = spare.stdio[3]
  const assignments = Object.entries(variables).flat()
  if (control instanceof Writable) control.end([assignments.length, ...assignments, ...argv, ""].join("\0"))
  return spare
}

const pythonError = (failure: ProcessFailure): PythonError =>
  new PythonError({
    ...failure,
    traceback: /^Traceback \(most recent call last\).*/ms.exec(failure.stderr)?.[0] ?? failure.stderr,
  })

export const runPythonFile = (
  script: string,
  values: ReadonlyArray<unknown>,
  call: Call,
  { interpreter, ...extras }: ProcessExtras & { readonly interpreter?: string | undefined } = {},
): Running<string, PythonError | LimitExceeded> =>
  Spares.use((spares) => {
    const program = interpreter ?? interpreterOf(call.catalog.config)
    const argv = values.map(asText)
    const env = runVariables(call)
    const start = (processes: ProcessesShape): ChildProcess => {
      const ordinary = argv.every((text) => !text.includes("\0") && text.length <= longestArgument)
      const spare = ordinary ? spares.take(program, script) : undefined
      const child = spare
        ? wake(spare, argv, env)
        : processes.start(() => launch(program, [script, ...argv], { env }))
      const startSpare = (): ChildProcess =>
        processes.start(() =>
          launch(program, [spareScript, script], { stdio: ["ignore", "pipe", "pipe", "pipe"] }),
        )
      return child.pid === undefined
        ? child
        : child.once("close", () => spares.prepare(program, script, startSpare))
    }
    return Effect.map(
      runProcess({ name: script, program, start, fail: pythonError, ...extras }, call),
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

export const runPython: Executor<Python> = ({ name, path, output }, { values }, call) =>
  Effect.map(runPythonFile(path, values, call, { name }), (text) =>
    outcomeOf(output ? text : interpret(text)),
  )
