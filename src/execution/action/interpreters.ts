/**
 * Starts Python scripts. After a script has run, a spare interpreter is made ready for its next call, with
 * the script's leading imports done (see `python/spare.py`). A spare serves one call and is gone.
 */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import type { ChildProcess, SpawnOptions } from "node:child_process"
import { join } from "node:path"
import { Writable } from "node:stream"
import { PythonShell } from "python-shell"
import type { Config } from "../../discovery/config.ts"
import { statOf } from "../../platform/files.ts"
import { packageRoot } from "../../platform/package.ts"
import { holdOpen, inOwnGroup, isWindows, type Processes } from "../../platform/processes.ts"

export interface Interpreters {
  /** The configured one, else the project's virtual environment, else the active one, else the system's. */
  readonly interpreter: () => string
  readonly start: (
    interpreter: string,
    script: string,
    argv: ReadonlyArray<string>,
    variables?: Record<string, string>,
  ) => ChildProcess
}

interface Spare {
  readonly child: ChildProcess
  /** The working directory and environment that it was started in. */
  readonly surroundings: string
  readonly expiry: NodeJS.Timeout
}

const spareScript = join(packageRoot, "python", "spare.py")
const spareLifeMillis = 60_000
// Past this, an argument may not fit a real command line, and must fail as it would there.
const longestArgument = 32_000

const surroundings = (): string => JSON.stringify([process.cwd(), process.env])

export const makeInterpreters = (
  config: Config,
  processes: Processes,
): Effect.Effect<Interpreters, never, Scope.Scope> =>
  Effect.gen(function* () {
    const spares = new Map<string, Spare>()
    let closed = false

    const launch = (
      pythonPath: string,
      script: string,
      args: ReadonlyArray<string>,
      options: SpawnOptions,
    ): ChildProcess =>
      processes.start(() => {
        // Binary modes leave the streams to us: python-shell's line splitting drops blank lines.
        const shell = new PythonShell(script, {
          ...options,
          pythonPath,
          args: [...args],
          pythonOptions: ["-u"],
          mode: "binary",
          stderrParser: "binary",
        })
        shell.on("error", () => {})
        return shell.childProcess
      })
    const environment = (variables?: Record<string, string>): NodeJS.ProcessEnv => ({
      PYTHONIOENCODING: "utf-8",
      ...process.env,
      ...variables,
    })

    const take = (key: string): Spare | undefined => {
      const spare = spares.get(key)
      spares.delete(key)
      clearTimeout(spare?.expiry)
      return spare
    }
    const discard = (spare: Spare | undefined): void => {
      if (spare) Effect.runFork(processes.end(spare.child))
    }

    const prepare = (key: string, interpreter: string, script: string): void => {
      if (closed || spares.has(key)) return
      const [oldest = key] = spares.keys()
      if (spares.size >= config.limits.pythonSpares) discard(take(oldest))
      const child = launch(interpreter, spareScript, [script], {
        ...inOwnGroup,
        env: environment(),
        stdio: ["ignore", "pipe", "pipe", "pipe"],
      })
      child.stdio[3]?.on("error", () => {})
      holdOpen(child, false)
      const forget = (): void => {
        if (spares.get(key)?.child === child) take(key)
      }
      child.once("error", forget).once("exit", forget)
      spares.set(key, {
        child,
        surroundings: surroundings(),
        expiry: setTimeout(() => discard(take(key)), spareLifeMillis).unref(),
      })
    }

    const wake = (
      key: string,
      argv: ReadonlyArray<string>,
      variables: Record<string, string> = {},
    ): ChildProcess | undefined => {
      if (argv.some((text) => text.includes("\0") || text.length > longestArgument)) return undefined
      const spare = take(key)
      const control = spare?.child.stdio[3]
      if (spare?.surroundings !== surroundings() || !(control instanceof Writable)) {
        discard(spare)
        return undefined
      }
      holdOpen(spare.child, true)
      const assignments = Object.entries(variables).flat()
      control.end([assignments.length, ...assignments, ...argv, ""].join("\0"))
      return spare.child
    }

    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        closed = true
        for (const key of spares.keys()) take(key)
      }),
    )

    return {
      interpreter: () =>
        config.python ??
        [join(config.directory, ".venv"), join(config.directory, "venv"), process.env.VIRTUAL_ENV ?? []]
          .flat()
          .map((home) => (isWindows ? join(home, "Scripts", "python.exe") : join(home, "bin", "python")))
          .find(statOf) ??
        (isWindows ? "python" : "python3"),
      start: (interpreter, script, argv, variables) => {
        const key = `${interpreter}\0${script}`
        const child =
          wake(key, argv, variables) ??
          launch(interpreter, script, argv, { ...inOwnGroup, env: environment(variables) })
        // On a timer that holds nothing open, so a program that is done exits without starting one.
        const replace = (): unknown =>
          setTimeout(() => Result.try(() => prepare(key, interpreter, script)), 1).unref()
        return isWindows || config.limits.pythonSpares === 0 || child.pid === undefined
          ? child
          : child.once("close", replace)
      },
    }
  })
