/** Agent Smith's lower-level runners, and the helpers that its plugins use. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { resolve } from "node:path"
import { asText } from "../../core/text.ts"
import { scriptArguments, toArguments } from "../../execution/arguments.ts"
import { lazyImport } from "../../platform/lazy.ts"
import { readFeatureFile } from "./discovery.ts"
import { adapt, type ExecuteOptions, type FeatureExecutor } from "./execute.ts"
import { jsActionMessage } from "./wording.ts"

const programs = lazyImport(() => import("../../execution/action/program.ts"))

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
  return adapt(command, args, {}, (call) =>
    Effect.flatMap(programs, ({ runProgram }) =>
      runProgram(command, Array.from(args, asText), call, {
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
    return adapt(feature.name, params, options, (call) => call.host.execute(feature, params, call))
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
  const failure = await adapt(script, args, {}, (call) =>
    Effect.flatMap(programs, ({ runPythonFile }) =>
      runPythonFile(resolve(script), args.map(asText), call, { interpreter: python || undefined, onOutput }),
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
  const start = text.indexOf(open)
  const end = start < 0 ? -1 : text.indexOf(close, start + open.length)
  return end < 0 ? text : text.slice(start + open.length, end).trim()
}
