import * as Effect from "effect/Effect"
import { Features } from "featuresmith"
import type { Contender } from "../work.ts"

/** What a program's start does: scan, update the index, and be ready to run any feature. */
export const discover: Contender["discover"] = (cwd) =>
  Features.useSync(
    ({ engine }) =>
      engine
        .catalog()
        .election.entries.filter(({ file, state }) => state === "ok" && file.root.origin === "project")
        .length,
  ).pipe(Effect.provide(Features.layer({ cwd })), Effect.runPromise)
