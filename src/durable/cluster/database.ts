/** The cluster's database, which is all that its clients and workers share. */
import * as PgClient from "@effect/sql-pg/PgClient"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Predicate from "effect/Predicate"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { SqlClient } from "effect/sql/SqlClient"
import { keyOf } from "../../core/kinds.ts"
import { messageOf } from "../../core/text.ts"
import type { Feature } from "../../definition/feature.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import { filesDigest } from "../../discovery/files-digest.ts"
import { rootCause } from "../../platform/files.ts"
import { migrate } from "../../platform/sqlite.ts"
import { RunTables } from "../tables.ts"
import { clusterMigrations } from "./migrations.ts"

/** The database cannot be reached or used. */
export class ClusterError extends Schema.TaggedError<ClusterError>()("ClusterError", {
  message: Schema.String,
}) {}

export const clusterError = (cause: unknown): ClusterError =>
  new ClusterError({ message: `The cluster is not available: ${messageOf(rootCause(cause))}` })

export interface ClusterOptions {
  /** A PostgreSQL URL. */
  readonly url: string | Redacted.Redacted
}

export const orClusterError = <A, E, R>(layer: Layer.Layer<A, E, R>): Layer.Layer<A, ClusterError, R> =>
  Layer.catchCause(layer, (cause) =>
    Layer.effectContext<A, ClusterError, never>(Effect.fail(clusterError(Cause.squash(cause)))),
  )

const migrated = Effect.gen(function* () {
  const sql = yield* SqlClient
  yield* migrate(sql, "featuresmith_migration", clusterMigrations)
  const [later] =
    yield* sql`SELECT 1 FROM featuresmith_migration WHERE migration_id > ${clusterMigrations.length}`
  return later && (yield* Effect.fail("its tables are of a later format; upgrade featuresmith"))
})

export const databaseLayer = ({ url }: ClusterOptions): Layer.Layer<SqlClient, ClusterError> =>
  Layer.effectDiscard(Effect.withTracerEnabled(migrated, false)).pipe(
    Layer.provideMerge(PgClient.layer({ url: Predicate.isString(url) ? Redacted.make(url) : url })),
    orClusterError,
  )

export const clusterTables: Effect.Effect<RunTables, never, SqlClient> = SqlClient.useSync(
  (sql) => new RunTables(sql, "featuresmith_"),
)

/** Digests of the features that a run is sure to use. A run begins only on a worker that has the same. */
export const filesOfRun = (feature: Feature, catalog: Catalog): Record<string, string> =>
  Object.fromEntries(
    Array.from(catalog.reachableFrom(feature), (each) => [keyOf(each), filesDigest(each, catalog)]),
  )
