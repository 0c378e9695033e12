import * as Effect from "effect/Effect"
import { Features } from "featuresmith"
import { DatabaseSync } from "node:sqlite"
import type { Contender } from "../work.ts"

/** What a program's start does: scan, update the index, and be ready to run any feature. */
export const discover: Contender["discover"] = (cwd) =>
  Features.useSync(({ index }) => {
    using database = new DatabaseSync(index, { readOnly: true })
    return Number(
      database.prepare("SELECT count(*) AS n FROM file WHERE state = 'ok' AND path LIKE ?").get(`${cwd}%`)?.n,
    )
  }).pipe(Effect.provide(Features.layer({ cwd })), Effect.runPromise)
