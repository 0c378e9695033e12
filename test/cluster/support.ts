/** A cluster of a test's own: a new database on the file's PostgreSQL server, and workers as processes. */
import { Effect } from "effect"
import { Cluster } from "featuresmith/cluster"
import { afterAll, beforeAll } from "vitest"
import { eventually, type Project } from "../support/project.ts"
import { startPostgres } from "./postgres.ts"

export let postgres: Awaited<ReturnType<typeof startPostgres>>
beforeAll(async () => void (postgres = await startPostgres()))
afterAll(() => postgres.stop())

export const newCluster = () => {
  const url = postgres.newDatabase()
  const env = { FEATURESMITH_CLUSTER_URL: url }
  return {
    url,
    sql: (query: string) => postgres.sql(url, query),
    cli: (p: Project, ...args: Array<string>) => p.cli([...args, "--cluster"], { env }),
    worker: async (p: Project, ...flags: Array<string>) => {
      const started = p.start(["worker", ...flags], { env })
      await eventually(() => started.output.stderr).toContain("Worker ready")
      return started
    },
    use: <A>(p: Project, use: (cluster: Cluster["Service"]) => Effect.Effect<A, unknown>) =>
      p.use(Effect.provide(Cluster.use(use), Cluster.layer({ url }))),
  }
}
