/** The command line. Only the command that is asked for is loaded. */
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as NodeStdio from "@effect/platform-node/NodeStdio"
import * as Cause from "effect/Cause"
import * as CliConfig from "effect/cli/CliConfig"
import * as CliError from "effect/cli/CliError"
import * as Command from "effect/cli/Command"
import * as GlobalFlag from "effect/cli/GlobalFlag"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FileSystem from "effect/FileSystem"
import * as Layer from "effect/Layer"
import * as Path from "effect/Path"
import { ChildProcessSpawner } from "effect/process/ChildProcessSpawner"
import * as References from "effect/References"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Sink from "effect/Sink"
import { Terminal } from "effect/Terminal"
import { parseArgs } from "node:util"
import { Diagnostic } from "../core/finding.ts"
import { messageOf } from "../core/text.ts"
import { ConfigError } from "../discovery/config.ts"
import { withoutCredentials } from "../discovery/secrets.ts"
import { RunSuspended } from "../durable/errors.ts"
import { errorCode } from "../platform/files.ts"
import { version } from "../platform/package.ts"
import { renderDiagnostics } from "./diagnostics.ts"
import { loadDotenv } from "./dotenv.ts"
import { inert, paint, writeResult } from "./output.ts"
import { configOptionsOf, type Glimpse, root, Stop, type Subcommand } from "./root.ts"

/** `Subcommand`, for each name. */
type Named<Name> = Name extends string ? Subcommand<Name> : never
type AnySubcommand = Named<
  | "init"
  | "codegen"
  | "check"
  | "list"
  | "show"
  | "graph"
  | "run"
  | "runs"
  | "eval"
  | "threads"
  | "skills"
  | "mcp"
  | "worker"
>

interface CommandModule {
  readonly command: AnySubcommand
  /** For a command whose flags depend on its operands. */
  readonly specialize?: (glimpse: Glimpse) => Effect.Effect<AnySubcommand, unknown, Scope.Scope>
}

const commands = new Map<string, () => Promise<CommandModule>>([
  ["init", () => import("./commands/init.ts")],
  ["codegen", () => import("./commands/codegen.ts")],
  ["check", () => import("./commands/check.ts")],
  ["list", () => import("./commands/list.ts")],
  ["show", () => import("./commands/show.ts")],
  ["graph", () => import("./commands/graph.ts")],
  ["run", () => import("./commands/run.ts")],
  ["runs", () => import("./commands/runs.ts")],
  ["eval", () => import("./commands/eval.ts")],
  ["threads", () => import("./commands/threads.ts")],
  ["skills", () => import("./commands/skills.ts")],
  ["mcp", () => import("./commands/mcp.ts")],
  ["worker", () => import("./commands/worker.ts")],
])

const glimpseOf = (args: ReadonlyArray<string>): Glimpse => {
  const valued = [
    "config",
    "features",
    "input",
    "var",
    "run-id",
    "thread",
    "budget-tokens",
    "budget-cost",
    "model",
    "backend",
  ]
  const options = Object.fromEntries(
    valued.map((name) => [name, { type: "string", multiple: true } as const]),
  )
  const { values, positionals } = parseArgs({
    args: [...args],
    options,
    strict: false,
    allowPositionals: true,
  })
  const all = (name: string): Array<string> =>
    [values[name] ?? []].flat().filter((value) => typeof value === "string")
  return { operands: positionals, config: all("config").at(-1), features: all("features") }
}

const program = Effect.fnUntraced(function* (args: ReadonlyArray<string>) {
  const glimpse = glimpseOf(args)
  yield* loadDotenv(configOptionsOf(glimpse))
  const asked = args.includes("--completions") ? undefined : commands.get(glimpse.operands[0] ?? "")
  const modules = yield* Effect.promise(() =>
    Promise.all((asked ? [asked] : [...commands.values()]).map((load) => load())),
  )
  const subcommands = yield* Effect.forEach(
    modules,
    ({ command, specialize }) => (asked && specialize?.(glimpse)) ?? Effect.succeed(command),
  )
  // Help is a result when it was asked for. After a mistake, the mistake and a pointer are enough.
  const help: Array<string> = []
  const console = { ...globalThis.console, log: (text: string) => void help.push(text) }
  const outcome = yield* Command.runWith(Command.withSubcommands(root, subcommands), { version })(args).pipe(
    Effect.provideService(Console.Console, console),
    Effect.exit,
  )
  const error = Exit.isFailure(outcome) ? Cause.squash(outcome.cause) : undefined
  if (!(error instanceof CliError.ShowHelp && error.errors.length > 0))
    for (const text of help) writeResult(`${text}\n`)
  return yield* outcome
}, Effect.scoped)

const isLocated = Schema.is(Schema.Struct({ diagnostics: Schema.NonEmptyArray(Diagnostic) }))

/** What to say of a failure, and the status to end with. */
const verdictOn = (cause: Cause.Cause<unknown>): readonly [message: string, status: number] => {
  if (Cause.hasInterruptsOnly(cause)) return ["", 130]
  if (!Cause.hasFails(cause)) {
    const defect = withoutCredentials(Cause.pretty(cause))
    const hint =
      '\n\nThe config\'s "layer" gives services to the command line, as in layer: ./src/live.ts#AppLive'
    return [defect.includes("Service not found") ? defect + hint : defect, 1]
  }
  const error = Cause.squash(cause)
  const said = `${paint(["bold", "red"], "error")}: ${inert(messageOf(error))}`
  if (error instanceof Stop) return [error.message && said, error.status]
  if (error instanceof CliError.ShowHelp)
    return error.errors.length > 0 ? [`See \`${error.commandPath.join(" ")} --help\`.`, 2] : ["", 0]
  if (error instanceof RunSuspended) return ["", 3]
  if (error instanceof ConfigError) return [renderDiagnostics(error.diagnostics), 1]
  return [
    isLocated(error) ? `${said.split("\n")[0]}\n\n${renderDiagnostics(error.diagnostics)}` : said,
    CliError.isCliError(error) ? 2 : 1,
  ]
}

// The parser asks for these on behalf of file flags and prompts, which no command has. Node's cost 20 ms to load.
// An action that uses one dies, as it would under a layer that lacks it.
const environment = Layer.mergeAll(
  NodeStdio.layer,
  Layer.mock(FileSystem.FileSystem)({
    "~effect/FileSystem": "~effect/FileSystem",
    sink: () => Sink.die("No FileSystem is provided"),
  }),
  Path.layer,
  Layer.mock(Terminal)({ "~effect/Terminal": "~effect/Terminal" }),
  Layer.mock(ChildProcessSpawner)({}),
)

export const main = (args: ReadonlyArray<string>): void => {
  // A reader that has had enough, such as `head`, is no failure.
  for (const stream of [process.stdout, process.stderr])
    stream.on("error", (error) => errorCode(error) === "EPIPE" || process.exit(1))
  const builtIns = [GlobalFlag.Help, GlobalFlag.Version, GlobalFlag.Completions]
  NodeRuntime.runMain(
    program(args).pipe(
      Effect.provide([environment, CliConfig.layer({ builtIns })]),
      Effect.provideService(References.LogToStderr, true),
    ),
    {
      disableErrorReporting: true,
      teardown: (exit) => {
        const [message, status] = Exit.isSuccess(exit) ? ["", 0] : verdictOn(exit.cause)
        // Exiting outright, once all is written: a script may have left a timer or a socket behind.
        process.stderr.write(message && `${message}\n`, () => writeResult("", () => process.exit(status)))
      },
    },
  )
}
