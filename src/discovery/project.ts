/** The project as a service: its newest catalog. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Catalog } from "./catalog.ts"

export interface ProjectShape {
  /** Each new run keeps the one that it began with. */
  readonly catalog: () => Catalog
  /** Looks for changed files. */
  readonly refresh: Effect.Effect<Catalog>
}

export class Project extends Context.Service<Project, ProjectShape>()("featuresmith/Project") {}

export const makeProject = (first: Catalog, rediscover: Effect.Effect<Catalog>): ProjectShape => {
  let current = first
  return { catalog: () => current, refresh: Effect.map(rediscover, (found) => (current = found)) }
}

export const newestCatalog: Effect.Effect<Catalog, never, Project> = Project.useSync(({ catalog }) =>
  catalog(),
)
