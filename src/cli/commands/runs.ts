import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Effect from "effect/Effect"
import { resolve } from "node:path"
import { Features } from "../../api/effect/features.ts"
import { Runs, withRuns } from "../../api/effect/runs.ts"
import type { RunDetail, RunSummary } from "../../durable/runs.ts"
import { type PendingApproval, RunSuspended, type Trace } from "../../durable/store.ts"
import { lookUp } from "../../execution/start.ts"
import { describeRequest } from "../approvals.ts"
import { withCluster } from "../cluster.ts"
import { launch } from "../launch.ts"
import { readOrigin } from "../origin.ts"
import { inert, note, paintOut, print, printJson, showDuration, table } from "../output.ts"
import {
  configOptions,
  currentCatalog,
  failure,
  inProject,
  json,
  operand,
  orAbsent,
  type Subcommand,
  toggle,
} from "../root.ts"
import { awaitResult, withResumeHint } from "../run-modes.ts"

const id = operand("id", "The run's id")
const cluster = toggle("cluster", "On the cluster, not this machine")
const yes = toggle("yes", "Approve everything that asks from here on")

const colours = {
  done: "green",
  failed: "red",
  running: "cyan",
  waiting: "yellow",
  interrupted: "yellow",
  unrecorded: "yellow",
  rejected: "dim",
  cancelled: "dim",
} as const
const showStatus = (status: keyof typeof colours): string => paintOut(colours[status], status)
// Swedish writes local time as ISO 8601 does.
const showTime = (millis: number): string => new Date(millis).toLocaleString("sv-SE")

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

const timelineRow = ({ kind, name, label, depth, status, millis, tokens, error }: Trace): Array<string> => [
  inert(`${"  ".repeat(depth - 1)}${label && label !== name ? `${label}: ` : ""}${kind} ${name}`),
  showStatus(status),
  showDuration(millis).padStart(7),
  error?.split("\n", 1)[0] ?? (tokens ? `${tokens.inputTokens} + ${tokens.outputTokens} tokens` : ""),
]

const describeRun = ({
  id,
  name,
  status,
  startedAt,
  error,
  approvals,
  steps = [],
}: RunSummary & Partial<RunDetail>): string =>
  [
    [paintOut("bold", inert(id)), showStatus(status), showTime(startedAt), inert(name ?? "")].join("  "),
    steps.length > 0 ? table(steps.map(timelineRow)) : [],
    error ? inert(error) : [],
    approvals.map(describeRequest),
  ]
    .flat()
    .join("\n\n")

const show = Command.make(
  "show",
  { id, cluster, json },
  Effect.fnUntraced(function* ({ id, cluster, json }) {
    const run = cluster ? yield* withCluster((remote) => remote.show(id)) : yield* Runs.show(id)
    yield* json ? printJson(run) : print(describeRun(run))
  }, inProject),
).pipe(Command.withDescription("Show a run's status and timeline"))

const notFromCli =
  "cannot be started from here: a program started it, or its input held an API key. Start it again with the same run id."

/** Starts the run again where it first started, and with the same roots. */
const goOn = Effect.fnUntraced(function* (
  id: string,
  origin: string,
  flags: { readonly yes: boolean; readonly json: boolean },
) {
  const { config } = yield* inProject(currentCatalog)
  const { feature: name, input, options, cwd, features } = readOrigin(origin, config)
  const given = yield* configOptions
  const layer = Features.layer({
    cwd: config.directory,
    config: given.config && resolve(given.config),
    features: given.features?.map((root) => resolve(root)) ?? features,
  })
  yield* Effect.try({
    try: () => process.chdir(cwd),
    catch: () => failure(`Run ${id} was started in ${cwd}, which is gone`),
  })
  yield* Effect.flatMap(currentCatalog, (catalog) => lookUp(catalog, name)).pipe(
    Effect.flatMap((feature) =>
      withResumeHint(id, launch({ feature, input, options, recording: { id }, ...flags })),
    ),
    Effect.provide(layer),
  )
})

const originOf = (id: string) => inProject(withRuns((runs) => runs.originOf(id)))

const resume = Command.make(
  "resume",
  { id, yes, cluster, json },
  Effect.fnUntraced(function* ({ id, yes, cluster, json }) {
    if (cluster) {
      yield* inProject(withCluster((remote) => awaitResult(remote, id, json)))
      return
    }
    const origin = yield* originOf(id)
    return yield* origin === undefined ? failure(`Run ${id} ${notFromCli}`) : goOn(id, origin, { yes, json })
  }),
).pipe(Command.withDescription("Go on, reusing the finished steps; on a cluster, wait"))

const showApproved = (approvals: ReadonlyArray<PendingApproval>): Effect.Effect<void> =>
  note(approvals.map((approval) => `Approved: ${describeRequest(approval)}\n`).join("\n"))

const asksAgain = (approved: ReadonlyArray<PendingApproval>, { approvals }: RunSuspended): boolean =>
  approvals.map(describeRequest).some((request) => approved.map(describeRequest).includes(request))

const approve = Command.make(
  "approve",
  { id, yes, cluster, json },
  Effect.fnUntraced(function* ({ id, yes, cluster, json }) {
    if (cluster) {
      yield* inProject(
        withCluster((remote) =>
          remote
            .approve(id)
            .pipe(Effect.flatMap(showApproved), Effect.andThen(awaitResult(remote, id, json))),
        ),
      )
      return
    }
    const approved = yield* inProject(Runs.approve(id))
    yield* showApproved(approved)
    const origin = yield* originOf(id)
    if (origin === undefined) return yield* note(`Run ${id} ${notFromCli}`)
    return yield* Effect.tapError(goOn(id, origin, { yes, json }), (error) =>
      error instanceof RunSuspended && asksAgain(approved, error)
        ? note("\nThis is a new request: a further call, or the same one after its files have changed.")
        : Effect.void,
    )
  }),
).pipe(Command.withDescription("Approve what a run waits for, and go on"))

const ending = (verb: "reject" | "cancel", past: string, description: string) =>
  Command.make(
    verb,
    { id, cluster },
    Effect.fnUntraced(function* ({ id, cluster }) {
      if (cluster) yield* withCluster((remote) => remote[verb](id))
      else yield* Runs[verb](id)
      yield* note(`Run ${id} is ${past}.`)
    }, inProject),
  ).pipe(Command.withDescription(description))

export const command: Subcommand<"runs"> = Command.make("runs").pipe(
  Command.withDescription("Inspect, resume and approve recorded runs"),
  Command.withSubcommands([
    list,
    show,
    resume,
    approve,
    ending("reject", "rejected", "End a run that waits for approval"),
    ending("cancel", "cancelled", "End an unfinished run"),
  ]),
)
