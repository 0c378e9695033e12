/** Agent Smith's lower-level runners, and the helpers that its plugins use. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { resolve } from "node:path"
import { invalidInput } from "../../core/errors.ts"
import { argvOf } from "../../execution/action/argv.ts"
import type { Call, Running } from "../../execution/call.ts"
import { toArguments } from "../../execution/edge/arguments.ts"
import { scriptArguments } from "../../execution/edge/script-arguments.ts"
import { start } from "../../execution/start.ts"
import { lazyImport, withRequire } from "../../platform/lazy.ts"
import { readFeatureFile } from "./discovery.ts"
import { adapt, type ExecuteOptions, type FeatureExecutor, runTarget } from "./execute.ts"
import { jsActionMessage } from "./wording.ts"

const commands = lazyImport(() => import("../../execution/action/command.ts"))
const pythons = lazyImport(() => withRequire(() => import("../../execution/action/python.ts")))

const runProcessFor = async <E>(
  name: string,
  args: unknown,
  run: (call: Call) => Running<string, E>,
): Promise<string> => adapt(name, args, {}, () => start({}, false, run))

export interface OutputCallbacks {
  readonly onStdout?: (text: string) => void
  readonly onStderr?: (text: string) => void
}

/** Runs a program without a shell, and returns its stdout untrimmed. A non-zero exit rejects. */
export const execute = (
  command: string,
  args: ReadonlyArray<unknown> = [],
  cwd?: string | OutputCallbacks,
  callbacks?: OutputCallbacks,
): Promise<string> => {
  const { onStdout, onStderr } = (Predicate.isString(cwd) ? callbacks : (cwd ?? callbacks)) ?? {}
  const onOutput = (stream: string, text: string): void => (stream === "stdout" ? onStdout : onStderr)?.(text)
  const argv = argvOf(Array.from(args))
  if (Result.isFailure(argv))
    return Promise.reject(invalidInput({ kind: "program", name: command }, argv.failure))
  return runProcessFor(command, args, (call) =>
    Effect.flatMap(commands, ({ runProgram }) =>
      runProgram(command, argv.success, call, {
        cwd: Predicate.isString(cwd) ? cwd : undefined,
        onOutput,
      }),
    ),
  )
}

/** The YAML action in the file at `path`, whether or not it is in the catalog. */
export const systemAction =
  (path: string): FeatureExecutor =>
  async (params, options = {}) => {
    const feature = readFeatureFile("action", resolve(path))
    return runTarget({ kind: "action", name: feature.name, loaded: feature }, params, options)
  }

export const createJsAction =
  <Args, Output>(
    action: (args: Args, options: ExecuteOptions) => Output,
  ): FeatureExecutor<Args, Awaited<Output>> =>
  async (params, options = {}): Promise<Awaited<Output>> => {
    try {
      return await action(scriptArguments(toArguments(params)) as Args, options)
    } catch (cause) {
      throw new Error(jsActionMessage(cause, params), { cause })
    }
  }

/** The first parameter is Agent Smith's `PythonShell`, which is not needed. */
export const runPyScript = async (
  _shell: unknown,
  python: string | undefined,
  script: string,
  args: ReadonlyArray<unknown> = [],
  onLine?: (line: string) => void,
): Promise<{ data: Array<string>; error?: Error }> => {
  const written = Result.getOrThrowWith(argvOf(args), (why) => new Error(why))
  const data: Array<string> = []
  let partial = ""
  const take = (line: string): void => {
    data.push(line)
    onLine?.(line)
  }
  const onOutput = (stream: string, text: string): void => {
    if (stream !== "stdout") return
    const [first = "", ...more] = text.split("\n")
    const lines = [partial + first, ...more]
    partial = lines.pop() ?? ""
    for (const line of lines) take(line.replace(/\r$/, ""))
  }
  const failure = await runProcessFor(script, args, (call) =>
    Effect.flatMap(pythons, ({ runPythonFile }) =>
      runPythonFile(resolve(script), written, call, { interpreter: python || undefined, onOutput }),
    ),
  ).then(
    () => ({}),
    (error: Error) => ({ error }),
  )
  if (partial) take(partial)
  return { data, ...failure }
}

/** The trimmed text between two tags, or all of it when one is missing. */
export const extractBetweenTags = (text: string, open: string, close: string): string => {
  const from = text.indexOf(open)
  const end = from < 0 ? -1 : text.indexOf(close, from + open.length)
  return end < 0 ? text : text.slice(from + open.length, end).trim()
}
