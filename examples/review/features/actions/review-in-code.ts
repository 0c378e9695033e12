/*
# tool
description: The review workflow, written in TypeScript
arguments:
  base: { description: The revision to compare with, default: HEAD }
*/
import { Effect } from "effect"
import type { ActionArgs } from "featuresmith"
import { actions, adaptaters, agents } from "../../features.gen.ts"

export const action = Effect.fn("review")(function* ({ base }: ActionArgs<{ base: string }>) {
  const { files } = yield* actions["changed-files"]({ base })
  const reviews = yield* Effect.forEach(
    files,
    ({ path, diff }) =>
      agents.reviewer({ prompt: diff, path }).pipe(Effect.timeout("5 minutes"), Effect.retry({ times: 2 })),
    { concurrency: 4 },
  )
  return yield* adaptaters["merge-findings"]({ files, reviews })
})
