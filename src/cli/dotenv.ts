/** The `.env` beside the config. A library leaves the environment to its application, so only commands read it. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import { join } from "node:path"
import { parseEnv } from "node:util"
import { defaultLimits } from "../core/limits.ts"
import { type ConfigOptions, findConfig } from "../discovery/config.ts"
import { readText, statOf } from "../platform/files.ts"
import { failure, type Stop } from "./root.ts"

export const loadDotenv = (options: ConfigOptions): Effect.Effect<void, Stop> =>
  Effect.suspend(() => {
    const path = join(findConfig(options).directory, ".env")
    // A folder of that name is a Python environment.
    if (!statOf(path)?.isFile()) return Effect.void
    const text = readText(path, defaultLimits)
    if (Result.isFailure(text)) return Effect.fail(failure(`${path}: ${text.failure.message}`))
    for (const [name, value] of Object.entries(parseEnv(text.success)))
      if (name !== "FEATURESMITH_CONFIG") process.env[name] ??= value
    return Effect.void
  })
