/** The cluster, for the commands that can use one. Its PostgreSQL driver is an optional peer. */
import * as Effect from "effect/Effect"
import type { ClusterShape } from "../api/cluster/cluster.ts"
import { messageOf } from "../core/text.ts"
import type { Project } from "../discovery/project.ts"
import type { ClusterError } from "../durable/cluster/database.ts"
import { failure, misuse, type Stop } from "./root.ts"

/** From the environment, since a flag would show its password to every user of the machine. */
export const clusterUrl: Effect.Effect<string, Stop> = Effect.suspend(() => {
  const url = process.env.FEATURESMITH_CLUSTER_URL
  return url
    ? Effect.succeed(url)
    : Effect.fail(misuse("Set FEATURESMITH_CLUSTER_URL to the cluster's postgres:// URL"))
})

export const clusterModule: Effect.Effect<typeof import("../api/cluster/index.ts"), Stop> = Effect.tryPromise(
  {
    try: () => import("../api/cluster/index.ts"),
    catch: (cause) =>
      failure(
        messageOf(cause).includes("@effect/sql-pg")
          ? "The cluster needs its driver: npm install @effect/sql-pg@~4.2.3"
          : messageOf(cause),
      ),
  },
)

export const withCluster = <A, E, R>(
  use: (cluster: ClusterShape) => Effect.Effect<A, E, R>,
): Effect.Effect<A, E | Stop | ClusterError, R | Project> =>
  Effect.flatMap(Effect.all([clusterUrl, clusterModule]), ([url, { Cluster }]) =>
    Effect.provide(Cluster.use(use), Cluster.layer({ url })),
  )
