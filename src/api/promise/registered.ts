/** What a program has told Agent Smith's functions, which holds for its later processes too. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { readFileSync } from "node:fs"
import { join, relative, resolve } from "node:path"
import { type Config, loadConfig } from "../../discovery/config.ts"
import type { Root } from "../../discovery/roots.ts"
import { makeStateDirectory, statOf, writeAtomically } from "../../platform/files.ts"

/** Paths are relative to the project, which may then move. */
const Registered = Schema.Struct({
  config: Schema.optional(Schema.String),
  features: Schema.optional(Schema.Array(Schema.String)),
})
type Registered = typeof Registered.Type

const fileOf = ({ stateDirectory }: Config): string => join(stateDirectory, "registered.json")

const registeredIn = (home: Config): Registered =>
  Option.getOrElse(
    Schema.decodeUnknownOption(Schema.fromJsonString(Registered))(
      Result.getOrUndefined(Result.try(() => readFileSync(fileOf(home), "utf8"))),
    ),
    () => ({}),
  )

let namedConfig: string | undefined

/** In a read-only project, it holds for this process alone. */
export const register = ({ config, features }: Registered): void => {
  const home = Effect.runSync(loadConfig())
  const kept = (path: string): string => relative(home.directory, path)
  const before = registeredIn(home)
  const text = JSON.stringify({
    config: config ? kept(config) : before.config,
    features: features?.map(kept) ?? before.features,
  })
  namedConfig = config ? resolve(config) : namedConfig
  if (text === JSON.stringify(before)) return
  Result.try(() => {
    makeStateDirectory(home.stateDirectory)
    writeAtomically(fileOf(home), text)
  })
}

/** With `features`, those are the roots. Otherwise the registered ones come after the config's own. */
export const registeredConfig = (features?: ReadonlyArray<string>): Config => {
  const home = Effect.runSync(loadConfig({ features }))
  const registered = registeredIn(home)
  const named = namedConfig ?? (process.env.FEATURESMITH_CONFIG ? undefined : registered.config)
  const config = named
    ? Effect.runSync(loadConfig({ features, config: resolve(home.directory, named) }))
    : home
  const more = (features ? [] : (registered.features ?? []))
    .map((path): Root => ({ path: resolve(home.directory, path), origin: "project" }))
    .filter(({ path }) => statOf(path) && !config.roots.some((root) => root.path === path))
  return {
    ...config,
    roots: config.roots.toSpliced(
      config.roots.findIndex(({ origin }) => origin !== "project"),
      0,
      ...more,
    ),
  }
}
