import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { Features, type Project } from "featuresmith"
import type { Contender } from "../work.ts"

// Only its type is exported. Listing the features instead would check each, which a start does not.
const OpenProject = Context.Service<Project, Project["Service"]>("featuresmith/Project")

/** What a program's start does: scan, update the index, and be ready to run any feature. */
export const discover: Contender["discover"] = (cwd) =>
  OpenProject.useSync(
    ({ catalog }) =>
      catalog().election.entries.filter(({ file, state }) => state === "ok" && file.root.origin === "project")
        .length,
  ).pipe(Effect.provide(Features.layer({ cwd })), Effect.runPromise)
