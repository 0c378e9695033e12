import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { resolve } from "node:path"
import { withApplication } from "../../api/effect/application.ts"
import { Features } from "../../api/effect/features.ts"
import { lookUp } from "../../discovery/catalog.ts"
import { newestCatalog } from "../../discovery/project.ts"
import { type PendingApproval, RunSuspended } from "../../durable/errors.ts"
import { type Origin, type ResumeOptions, type RunRecords, Runs } from "../../durable/runs.ts"
import { typedAnswer } from "../../execution/question.ts"
import { lazyImport } from "../../platform/lazy.ts"
import type { JsonSchema } from "../../schema/json-schema.ts"
import { describeRequest } from "../approvals.ts"
import { withCluster } from "../cluster.ts"
import { launch } from "../launch.ts"
import { divertStdout, inert, note, print, printJson, table } from "../output.ts"
import {
  configOptions,
  failure,
  inProject,
  json,
  misuse,
  onCluster as cluster,
  operand,
  orAbsent,
  redoFlags,
  redoOf,
  type Subcommand,
  text,
  toggle,
} from "../root.ts"
import { awaitResult, withResumeHint } from "../run-modes.ts"
import { describeRun, isChat, noteChanged, showPlan, showStatus, showTime } from "../run-report.ts"

type Records = RunRecords<unknown>

const id = operand("id", "The run's id")
const yes = toggle("yes", "Approve everything that asks from here on")

const list = Command.make(
  "list",
  { limit: orAbsent(Flag.Int("limit"), "N", "Show this many (50)"), cluster, json },
  Effect.fnUntraced(function* ({ limit, cluster, json }) {
    const runs = cluster ? yield* withCluster((remote) => remote.list(limit)) : yield* Runs.list(limit)
    if (json) return yield* printJson(runs)
    const rows = runs.map((run) => [
      inert(run.id),
      showStatus(run.status),
      showTime(run.startedAt),
      run.name ?? "(from a program)",
    ])
    return yield* rows.length > 0 ? print(table(rows)) : note("No runs are recorded.")
  }, inProject),
).pipe(Command.withDescription("List runs, the newest first"))

const views = lazyImport(() => import("../run-views.ts"))

const show = Command.make(
  "show",
  {
    id: operand("id", "The run's id. Default: the newest run").pipe(Argument.optional),
    messages: toggle("messages", "With each request and reply, input and result"),
    html: text("html", "FILE", "Write all of that as a page"),
    asCase: toggle("as-case", "Print it as a case for an eval"),
    cluster,
    json,
  },
  Effect.fnUntraced(function* ({ id, cluster, ...view }) {
    const { messages, html, asCase, json } = view
    if ([messages || json, html !== undefined, asCase].filter(Boolean).length > 1)
      return yield* misuse("--html and --as-case go with neither each other, nor --messages or --json")
    const inFull = messages || html !== undefined || asCase
    const read = Effect.fnUntraced(function* (runs: Records) {
      const chosen = Option.getOrUndefined(id) ?? (yield* runs.list(1))[0]?.id
      return yield* chosen === undefined
        ? failure("No runs are recorded.")
        : runs.show(chosen, { messages: inFull })
    })
    const run = cluster ? yield* withCluster(read) : yield* Runs.use(read)
    if (inFull) return yield* (yield* views).showInFull(run, view)
    return yield* json ? printJson(run) : print(describeRun(run))
  }, inProject),
).pipe(Command.withDescription("Show a run's timeline, or all that was sent and returned"))

const notFromCli =
  "was started by a program, which goes on with it when it is run again with the same run id."

/** Only the command line's own runs: a program's may need the services and models of its layer. */
const originOf = (id: string) =>
  Effect.map(
    Runs.use((runs) => runs.origin(id)),
    (origin) => (origin?.cwd === undefined ? undefined : origin),
  )

/** Starts the run again where it first started, and with the same roots. */
const goOn = Effect.fnUntraced(function* (
  id: string,
  { feature: name, input, options, cwd = "", features }: Origin,
  {
    redo,
    dryRun = false,
    ...flags
  }: ResumeOptions & { readonly yes: boolean; readonly json: boolean; readonly dryRun?: boolean },
) {
  const { directory } = (yield* newestCatalog).config
  const given = yield* configOptions
  const resume = Effect.gen(function* () {
    const plan = yield* Runs.plan(id, { redo })
    if (dryRun) return yield* showPlan(plan, flags.json)
    const feature = yield* lookUp(yield* newestCatalog, name)
    if (feature.kind !== "cmd") divertStdout()
    yield* Effect.try({
      try: () => process.chdir(resolve(directory, cwd)),
      catch: () => failure(`Run ${id} was started in ${resolve(directory, cwd)}, which is gone`),
    })
    yield* noteChanged(id, plan)
    return yield* withApplication(
      withResumeHint(id, launch({ feature, input, options, recording: { id, redo }, ...flags })),
    )
  })
  const roots = given.features ? undefined : features?.map((root) => resolve(directory, root))
  yield* roots ? Effect.provide(resume, Features.layer({ ...given, features: roots })) : resume
})

const resume = Command.make(
  "resume",
  { id, ...redoFlags, dryRun: toggle("dry-run", "Show what would be kept and run"), yes, cluster, json },
  Effect.fnUntraced(function* ({ id, dryRun, yes, cluster, json, ...flags }) {
    const redo = yield* redoOf(flags.redo, flags["redo-changed"])
    if (cluster) {
      return yield* withCluster(
        Effect.fnUntraced(function* (remote) {
          const plan = yield* remote.plan(id, { redo })
          if (dryRun) return yield* showPlan(plan, json)
          yield* remote.resume(id, { redo })
          yield* noteChanged(id, plan, " --cluster")
          return yield* awaitResult(remote, id, json)
        }),
      )
    }
    const origin = yield* originOf(id)
    if (origin) return yield* goOn(id, origin, { yes, json, redo, dryRun })
    if (dryRun) return yield* showPlan(yield* Runs.plan(id, { redo }), json)
    const isOver = "was a chat, which has ended. One with --thread can be continued."
    return yield* failure(`Run ${id} ${isChat(yield* Runs.show(id)) ? isOver : notFromCli}`)
  }, inProject),
).pipe(Command.withDescription("Go on, keeping the finished steps"))

const showApproved = (approvals: ReadonlyArray<PendingApproval>): Effect.Effect<void> =>
  note(approvals.map((approval) => `Approved: ${describeRequest(approval)}\n`).join("\n"))

const asksAgain = (approved: ReadonlyArray<PendingApproval>, { approvals }: RunSuspended): boolean =>
  approvals.map(describeRequest).some((request) => approved.map(describeRequest).includes(request))

/** Gives a waiting run what `settle` says, and goes on with it. */
const settled = Effect.fnUntraced(function* (
  {
    id,
    yes,
    cluster,
    json,
  }: { readonly id: string; readonly yes: boolean; readonly cluster: boolean; readonly json: boolean },
  settle: (runs: Records) => Effect.Effect<ReadonlyArray<PendingApproval>, unknown>,
) {
  if (cluster) {
    return yield* withCluster(
      Effect.fnUntraced(function* (remote) {
        yield* settle(remote)
        yield* noteChanged(id, yield* remote.plan(id), " --cluster")
        yield* awaitResult(remote, id, json)
      }),
    )
  }
  const approved = yield* Runs.use(settle)
  const origin = yield* originOf(id)
  if (origin === undefined) return yield* note(`Run ${id} ${notFromCli}`)
  return yield* Effect.tapError(goOn(id, origin, { yes, json }), (error) =>
    error instanceof RunSuspended && asksAgain(approved, error)
      ? note("\nThis is a new request: a further call, or the same one after its files have changed.")
      : Effect.void,
  )
}, inProject)

const only = text("only", "ID", "Which request, where the run waits for several")
const justThat = (only: string | undefined): Array<string> | undefined =>
  only === undefined ? undefined : [only]

/** `typed` is read as the question's schema wants it, and for a call as JSON. */
const answerWith = (id: string, typed: string, only: string | undefined) =>
  Effect.fnUntraced(function* (runs: Records) {
    const pending = (yield* runs.show(id)).approvals.find((each) => only === undefined || each.id === only)
    const schema = (pending?.question?.schema ?? { type: ["object", "array"] }) as JsonSchema
    return [yield* runs.answer(id, typedAnswer(schema, typed), only)]
  })

const approve = Command.make(
  "approve",
  {
    id,
    input: text("input", "JSON", "Run the call with this input in place of its own"),
    only,
    yes,
    cluster,
    json,
  },
  ({ input, only, ...flags }) =>
    settled(
      flags,
      input === undefined
        ? (runs) => Effect.tap(runs.approve(flags.id, justThat(only)), showApproved)
        : answerWith(flags.id, input, only),
    ),
).pipe(Command.withDescription("Approve what a run waits for, and go on"))

const answer = Command.make(
  "answer",
  { id, value: operand("value", "Text, or JSON"), only, yes, cluster, json },
  ({ value, only, ...flags }) => settled(flags, answerWith(flags.id, value, only)),
).pipe(Command.withDescription("Answer a run's question, and go on"))

const end = Effect.fnUntraced(function* (
  verb: "reject" | "cancel",
  past: string,
  id: string,
  cluster: boolean,
) {
  if (cluster) yield* withCluster((remote) => remote[verb](id))
  else yield* Runs[verb](id)
  yield* note(`Run ${id} is ${past}.`)
}, inProject)

const reject = Command.make(
  "reject",
  {
    id,
    feedback: text("feedback", "TEXT", "Refuse only the request, tell the model this, and go on"),
    only,
    yes,
    cluster,
    json,
  },
  ({ feedback, only, ...flags }) =>
    feedback === undefined && only === undefined
      ? end("reject", "rejected", flags.id, flags.cluster)
      : settled(flags, (runs) =>
          Effect.as(runs.reject(flags.id, { feedback: feedback ?? "", only: justThat(only) }), []),
        ),
).pipe(Command.withDescription("End a run that waits, or refuse one request"))

const cancel = Command.make("cancel", { id, cluster }, ({ id, cluster }) =>
  end("cancel", "cancelled", id, cluster),
).pipe(Command.withDescription("End an unfinished run"))

export const command: Subcommand<"runs"> = Command.make("runs").pipe(
  Command.withDescription("Inspect, resume and approve recorded runs"),
  Command.withSubcommands([list, show, resume, approve, answer, reject, cancel]),
)
