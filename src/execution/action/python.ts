/** Python actions. After a script has run, a spare interpreter is made ready for its next call. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type { ChildProcess, SpawnOptions } from "node:child_process"
import { join } from "node:path"
import { Writable } from "node:stream"
import { PythonShell } from "python-shell"
import {
  FeatureNotFound,
  invalidInput,
  type LimitExceeded,
  type ProcessFailure,
  PythonError,
} from "../../core/errors.ts"
import { readValue } from "../../core/numerals.ts"
import { messageOf } from "../../core/text.ts"
import type { Feature, Python } from "../../definition/feature.ts"
import type { Config } from "../../discovery/config.ts"
import { statOf } from "../../platform/files.ts"
import { inOwnGroup, isWindows, type ProcessesShape } from "../../platform/processes.ts"
import { type Arguments, type Call, type Executor, outcomeOf, type Running } from "../call.ts"
import { Spares } from "../services.ts"
import { argvOf, suspectOptions, takenAsOption } from "./argv.ts"
import { type ProcessExtras, runProcess, runVariables, withoutFinalNewline } from "./process.ts"

/** Beside the built-ins, in the package or where a bundle has unpacked them. */
const spareScriptOf = ({ roots }: Config): string =>
  join(roots.find(({ origin }) => origin === "builtin")?.path ?? "", "..", "python", "spare.py")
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
  argv: ReadonlyArray<string>,
  call: Call,
  {
    interpreter,
    preload = [],
    ...extras
  }: ProcessExtras & Pick<Python, "preload"> & { readonly interpreter?: string | undefined } = {},
): Running<string, PythonError | LimitExceeded> =>
  Spares.use((spares) => {
    const program = interpreter ?? interpreterOf(call.catalog.config)
    const env = runVariables(call)
    const start = (processes: ProcessesShape): ChildProcess => {
      const ordinary = argv.every((text) => !text.includes("\0") && text.length <= longestArgument)
      const spare = ordinary ? spares.take(program, script) : undefined
      const child = spare
        ? wake(spare, argv, env)
        : processes.start(() => launch(program, [script, ...argv], { env }))
      const startSpare = (): ChildProcess =>
        processes.start(() =>
          launch(program, [spareScriptOf(call.catalog.config), script, ...preload], {
            stdio: ["ignore", "pipe", "pipe", "pipe"],
          }),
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

/** A printed JSON object or array is that value. */
const interpret = (text: string): unknown =>
  /^\s*[[{]/.test(text) ? Result.getOrElse(readValue(text), () => text) : text

const importing = (modules: string): RegExp =>
  new RegExp(String.raw`^\s*(from\s+(${modules})\b|import\s.*\b(${modules})\b)`, "m")
const endsOptionsAtDashes = importing("argparse|optparse|getopt|click|typer|rich_click|configargparse|tap")
const hasOwnWays = importing("fire|docopt|absl|hydra|tyro")

/** A model's value stays a value: a parser is told so with `--`, and a script that reads `sys.argv` gets it as it is. */
const asValues = (
  feature: Feature<Python>,
  args: Arguments,
  argv: Array<string>,
  call: Call,
): Result.Result<Array<string>, string> => {
  const suspects = suspectOptions(feature, args, argv, call)
  if (suspects[0] === undefined) return Result.succeed(argv)
  const { sources } = call.catalog
  const code = sources.modules(feature.path).map(sources.textOrNothing).join("\n")
  if (endsOptionsAtDashes.test(code) && !hasOwnWays.test(code))
    return Result.succeed(argv.toSpliced(suspects[0], 0, "--"))
  const isLookedFor = (text = ""): boolean => {
    const [flag] = /^--?[a-z][\w-]*(?==|$)/i.exec(text) ?? []
    return hasOwnWays.test(code)
      ? /^--?([a-z]|$)/i.test(text)
      : flag !== undefined && new RegExp(`["']${flag}=?["']`).test(code)
  }
  const option = suspects.find((i) => isLookedFor(argv[i]))
  return option === undefined ? Result.succeed(argv) : Result.fail(takenAsOption(argv[option], feature.name))
}

export const runPython: Executor<Python> = (feature, args, call) => {
  const { name, path, output, preload } = feature
  const argv = Result.flatMap(argvOf(args.values, feature.parameters), (written) =>
    asValues(feature, args, written, call),
  )
  if (Result.isFailure(argv)) return Effect.fail(invalidInput(feature, argv.failure))
  const unpacked = Result.try({ try: () => call.catalog.sources.bundle?.unpack(path), catch: messageOf })
  if (Result.isFailure(unpacked))
    return Effect.fail(
      new FeatureNotFound({ feature: name, kind: feature.kind, diagnostics: [], message: unpacked.failure }),
    )
  return Effect.map(runPythonFile(path, argv.success, call, { name, preload }), (text) =>
    outcomeOf(output ? text : interpret(text)),
  )
}
