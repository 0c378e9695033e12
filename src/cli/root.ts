/** The root command, and what every subcommand shares. */
import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { Features, type ProjectServices } from "../api/effect/features.ts"
import type { FeatureNotFound } from "../core/errors.ts"
import { keyOf } from "../core/kinds.ts"
import type { Feature } from "../definition/feature.ts"
import { type Catalog, lookUp } from "../discovery/catalog.ts"
import type { ConfigError, ConfigOptions } from "../discovery/config.ts"
import type { Redo } from "../durable/entries.ts"
import { note } from "./output.ts"

/** Ends the command with this status. Any `message` is printed first. */
export class Stop extends Data.TaggedError("Stop")<{ readonly status: 1 | 2; readonly message: string }> {}

export const misuse = (message: string): Stop => new Stop({ status: 2, message })
export const failure = (message = ""): Stop => new Stop({ status: 1, message })

export const toggle = (name: string, description: string): Flag.Flag<boolean> =>
  Flag.Boolean(name).pipe(Flag.withDescription(description), Flag.withDefault(false))

export const orAbsent = <A>(
  flag: Flag.Flag<A>,
  metavar: string,
  description: string,
): Flag.Flag<A | undefined> =>
  flag.pipe(
    Flag.withMetavar(metavar),
    Flag.withDescription(description),
    Flag.optional,
    Flag.map(Option.getOrUndefined),
  )

export const text = (name: string, metavar: string, description: string): Flag.Flag<string | undefined> =>
  orAbsent(Flag.String(name), metavar, description)

export const repeated = (
  name: string,
  metavar: string,
  description: string,
): Flag.Flag<ReadonlyArray<string>> =>
  Flag.String(name).pipe(Flag.withMetavar(metavar), Flag.withDescription(description), Flag.atLeast(0))

export const operand = (name: string, description: string): Argument.Argument<string> =>
  Argument.String(name).pipe(Argument.withDescription(description))

export const json: Flag.Flag<boolean> = toggle("json", "Print JSON")
export const onCluster: Flag.Flag<boolean> = toggle("cluster", "On the cluster, not this machine")
export const featureName: Argument.Argument<string> = operand("name", "A feature, as name or kind/name")

export const variables: Flag.Flag<Record<string, string>> = repeated(
  "var",
  "K=V",
  "Set a variable; repeatable",
).pipe(
  Flag.filter(
    (pairs) => pairs.every((pair) => pair.indexOf("=") > 0),
    () => "NAME=VALUE",
  ),
  Flag.map((pairs) =>
    Object.fromEntries(
      pairs.map((pair) => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)]),
    ),
  ),
)

export const redoFlags: {
  readonly redo: Flag.Flag<ReadonlyArray<string>>
  readonly "redo-changed": Flag.Flag<boolean>
} = {
  redo: repeated("redo", "STEP", "Run this finished step again; repeatable"),
  "redo-changed": toggle("redo-changed", "Run again what has another input or other files"),
}

export const redoOf = (
  steps: ReadonlyArray<string>,
  changed: boolean,
): Effect.Effect<Redo | undefined, Stop> => {
  if (steps.length === 0) return Effect.succeed(changed ? "changed" : undefined)
  return changed
    ? Effect.fail(misuse("--redo and --redo-changed cannot be used together"))
    : Effect.succeed(steps)
}

export interface ProjectFlags {
  readonly config: string | undefined
  readonly features: ReadonlyArray<string>
}

/** What can be told from the arguments before any command has declared its flags. */
export interface Glimpse extends ProjectFlags {
  readonly operands: ReadonlyArray<string>
}

export const root: Command.Command<"featuresmith", ProjectFlags, ProjectFlags> = Command.make(
  "featuresmith",
).pipe(
  Command.withDescription("Agents, workflows, actions and skills as plain files, checked and typed."),
  Command.withSharedFlags({
    config: text("config", "FILE", "Use this config file"),
    features: repeated("features", "DIR", "Use this root instead; repeatable"),
  }),
)

type InRoot = Command.CommandContext<"featuresmith">

/** What each file in `commands/` exports. */
export type Subcommand<Name extends string> = Command.Command<
  Name,
  never,
  unknown,
  unknown,
  InRoot | Command.Environment
>

export const configOptionsOf = ({ config, features }: ProjectFlags): ConfigOptions => ({
  config,
  features: features.length > 0 ? features : undefined,
})

export const configOptions: Effect.Effect<ConfigOptions, never, InRoot> = Effect.map(root, configOptionsOf)

export const inProject = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
): Effect.Effect<A, E | ConfigError, Exclude<R, ProjectServices> | InRoot> =>
  Effect.flatMap(configOptions, (options) => Effect.provide(effect, Features.layer(options)))

/** Says so when a bare name could also have meant something else. */
export const featureNamed = (catalog: Catalog, name: string): Effect.Effect<Feature, FeatureNotFound> =>
  Effect.tap(lookUp(catalog, name), (feature) => {
    const others = catalog
      .identify(name)
      .slice(1)
      .filter((id) => id.kind !== "skill" && !catalog.usable(id)?.builtin)
    return others.length > 0
      ? note(`"${name}" is taken as ${keyOf(feature)}; there is also ${others.map(keyOf).join(", ")}`)
      : Effect.void
  })
