import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type * as Scope from "effect/Scope"
import { withApplication } from "../../api/effect/application.ts"
import { Features } from "../../api/effect/features.ts"
import type { Diagnostic } from "../../core/finding.ts"
import { keyOf } from "../../core/kinds.ts"
import { asText } from "../../core/text.ts"
import type { Feature } from "../../definition/feature.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import { Project } from "../../discovery/project.ts"
import { loadFeature } from "../../execution/declared.ts"
import type { RunOptions } from "../../execution/options.ts"
import { lazyImport } from "../../platform/lazy.ts"
import { reportDiagnostics } from "../diagnostics.ts"
import { argumentFlags, type FeatureFlags, optionFlags } from "../feature-flags.ts"
import { gatherInput, skillsTypedIn } from "../input.ts"
import { launch } from "../launch.ts"
import { divertStdout } from "../output.ts"
import {
  configOptionsOf,
  featureName,
  featureNamed,
  type Glimpse,
  json,
  misuse,
  operand,
  orAbsent,
  redoFlags,
  type Subcommand,
  text,
  toggle,
  variables,
} from "../root.ts"

const modes = lazyImport(() => import("../run-modes.ts"))

const dryRuns = lazyImport(() => import("../dry-run.ts"))

const flags = {
  name: featureName,
  args: operand("arg", "Its arguments in order; - stands for stdin").pipe(Argument.atLeast(0)),
  input: text("input", "JSON", "The input, as an object or an array"),
  variables,
  model: text("model", "NAME", "The model for its agents"),
  backend: text("backend", "NAME", "The backend for its agents"),
  thread: text("thread", "ID", "Continue this conversation"),
  "budget-tokens": orAbsent(Flag.Int("budget-tokens"), "N", "Stop once this many are used"),
  "budget-cost": orAbsent(Flag.Finite("budget-cost"), "USD", "Stop once this much is spent"),
  runId: text("run-id", "ID", "Record the run under this id"),
  "redo-changed": redoFlags["redo-changed"],
  yes: toggle("yes", "Approve everything that asks"),
  partial: toggle("partial", "Accept a reply that was cut short"),
  chat: toggle("chat", "Keep a conversation with an agent"),
  cluster: toggle("cluster", "Submit to the cluster, and wait"),
  detach: toggle("detach", "With --cluster: print the id, do not wait"),
  verbose: toggle("verbose", "Set options.verbose for scripts"),
  debug: toggle("debug", "Set options.debug for scripts"),
  json,
}

/** Another feature has no request to show and no record to go without, and may have such flags of its own. */
const modelFlags = {
  "dry-run": toggle("dry-run", "Print the first request, and run nothing"),
  unrecorded: toggle("unrecorded", "Keep no record of the run"),
}

const takenByAll = [
  ...Object.keys(flags).filter((key) => !["name", "args", "variables"].includes(key)),
  "var",
  "run-id",
  "config",
  "features",
  "help",
  "version",
  "completions",
]

const given = (values: Readonly<Record<string, unknown>>): Record<string, unknown> =>
  Record.filter(values, Predicate.isNotUndefined)

/** A misspelt key changes what runs, so a person hears of it without asking. */
const ignoredKeys = ({ kind, name, path }: Feature, catalog: Catalog): Array<Diagnostic> => {
  const findings = catalog.election.winners[kind].get(name)?.parsed.findings ?? []
  return [...catalog.config.diagnostics, ...catalog.locate(path, findings)].filter(
    ({ code }) => code === "unknown-key",
  )
}

const commandFor = (feature: Feature, catalog: Catalog, glimpse: Glimpse) => {
  const signature = catalog.signature(feature)
  const parameters = signature.parameters ?? signature.forwarded
  const names = (parameters ?? []).map(({ name }) => name)
  const asksModels = feature.form === "agent" || feature.form === "workflow"
  const forModels: FeatureFlags = asksModels ? modelFlags : {}
  const taken = [...takenByAll, ...Object.keys(forModels)]
  const { own, short } = optionFlags(feature, taken, names)
  const declared = argumentFlags(parameters ?? [], [...taken, ...Object.keys(own)])
  const takes = (key: string): boolean => names.includes(key)
  const order = (parameters ?? []).map(({ name, required }) => (required ? `<${name}>` : `[${name}]`))
  const usage =
    (feature.form === "javascript" && feature.usage) ||
    [feature.name, ...(feature.form === "agent" ? ["<prompt>"] : order)].join(" ")
  return Command.make(
    "run",
    {
      declared,
      own,
      forModels,
      ...flags,
      model: short(flags.model, "m"),
      backend: short(flags.backend, "b"),
      debug: short(flags.debug, "d"),
      chat: short(flags.chat, "c"),
    },
    Effect.fnUntraced(function* ({
      args,
      input: inline,
      variables,
      model,
      backend,
      thread,
      "budget-tokens": tokens,
      "budget-cost": cost,
      runId,
      "redo-changed": redoChanged,
      yes,
      partial,
      chat,
      cluster,
      detach,
      verbose,
      debug,
      json,
      forModels: { "dry-run": dryRun, unrecorded },
      ...brought
    }) {
      const options: RunOptions = {
        variables,
        ...skillsTypedIn([...args, asText(brought.declared.prompt)]),
        ...given({
          model,
          backend,
          thread: takes("thread") ? undefined : thread,
          budget: (tokens ?? cost) === undefined ? undefined : { tokens, cost },
          verbose: verbose || undefined,
          debug: debug || undefined,
          partial: partial || undefined,
          ...brought.own,
        }),
      }
      if (chat && (feature.form !== "agent" || cluster || runId))
        return yield* misuse("--chat needs an agent, and goes with neither --cluster nor --run-id")
      if (dryRun && (chat || cluster || runId))
        return yield* misuse("--dry-run goes with none of --chat, --cluster and --run-id")
      if (unrecorded && (cluster || runId))
        return yield* misuse("--unrecorded goes with neither --cluster nor --run-id")
      if (redoChanged && (cluster || runId === undefined))
        return yield* misuse("--redo-changed goes with --run-id, on this machine")
      if (cluster ? yes : detach)
        return yield* misuse(
          cluster
            ? "--yes does not reach a cluster; use `runs approve --cluster`"
            : "--detach goes with --cluster",
        )
      const input = yield* gatherInput(feature, parameters, {
        args,
        inline,
        named: {
          ...Record.filter(given({ model, backend, thread }), (_, key) => takes(key)),
          ...given(brought.declared),
        },
        stdin: !chat,
      })
      if (process.stderr.isTTY) yield* reportDiagnostics(ignoredKeys(feature, catalog))
      const request = { feature, input, options, yes, json }
      if (dryRun) return yield* (yield* dryRuns).dryRun(request)
      // A thread is its own record. Each run would copy all of it, and outlast `threads delete`.
      const isOnThread = feature.form === "agent" && options.thread !== undefined
      const isRecorded = runId !== undefined || (asksModels && !unrecorded && !isOnThread)
      if (chat) return yield* withApplication((yield* modes).chatWith(request, isRecorded))
      if (cluster) return yield* (yield* modes).submit(request, runId, detach)
      return yield* withApplication(
        isRecorded
          ? (yield* modes).record(request, {
              runId,
              roots: configOptionsOf(glimpse).features,
              redo: redoChanged ? "changed" : undefined,
            })
          : launch(request),
      )
    }, Effect.asVoid),
  ).pipe(
    Command.withDescription(
      [
        `${keyOf(feature)}${feature.description ? `: ${feature.description.trim()}` : ""}`,
        `featuresmith run ${usage}`,
      ].join("\n  "),
    ),
  )
}

export const command: Subcommand<"run"> = Command.make("run", flags, () =>
  Effect.fail(misuse("Name the feature before its own flags")),
).pipe(
  Command.withShortDescription("Run a feature"),
  Command.withDescription("Run a feature. `featuresmith run NAME --help` shows what it takes."),
)

export const specialize: (glimpse: Glimpse) => Effect.Effect<Subcommand<"run">, unknown, Scope.Scope> =
  Effect.fnUntraced(function* (glimpse) {
    const [, name] = glimpse.operands
    if (name === undefined) return command
    const context = yield* Layer.build(Features.layer(configOptionsOf(glimpse)))
    const catalog = Context.get(context, Project).catalog()
    const feature = yield* featureNamed(catalog, name)
    // A module may print as it loads.
    if (feature.kind !== "cmd") divertStdout()
    return Command.provide(
      commandFor(yield* loadFeature(feature, catalog), catalog, glimpse),
      Layer.succeedContext(context),
    )
  })
