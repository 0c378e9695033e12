/**
 * Which workers are alive, by Effect Cluster: each is a runner with a heartbeat in the database, and one of them
 * holds the singleton that looks after the others' runs. Runners send each other nothing, so none listens.
 */
import * as MessageStorage from "effect/cluster/MessageStorage"
import * as RunnerAddress from "effect/cluster/RunnerAddress"
import * as RunnerHealth from "effect/cluster/RunnerHealth"
import * as Runners from "effect/cluster/Runners"
import { RunnerStorage } from "effect/cluster/RunnerStorage"
import * as Sharding from "effect/cluster/Sharding"
import * as ShardingConfig from "effect/cluster/ShardingConfig"
import * as Singleton from "effect/cluster/Singleton"
import * as SqlRunnerStorage from "effect/cluster/SqlRunnerStorage"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as References from "effect/References"
import * as Schedule from "effect/Schedule"
import type { SqlClient } from "effect/sql/SqlClient"
import type { Config } from "../../discovery/config.ts"
import type { RunTables, TableError } from "../tables.ts"
import { type ClusterError, clusterTables, orClusterError } from "./database.ts"
import type { Outages } from "./outages.ts"

/** A run whose worker is lost this often, with no step finished in between, fails. */
const mostTakeovers = 3
/** A worker must be missed in this many looks. */
const looksBeforeTakeover = 3

const living = RunnerStorage.use(({ getRunners }) =>
  Effect.map(getRunners, (runners) => new Set(runners.map(([{ address }]) => address.host))),
)

const takeOverFrom = (
  { sql, run, entry }: RunTables,
  owner: string,
): Effect.Effect<unknown, TableError> => sql`
  WITH lost AS (
    SELECT number, finished, CASE WHEN finished > progress THEN 1 ELSE takeovers + 1 END AS takeovers
    FROM ${run} mine, LATERAL (
      SELECT count(*)::int AS finished FROM ${entry} WHERE run = mine.number AND key LIKE '/%' AND value LIKE '%"result":%'
    ) counted
    WHERE status = 'running' AND owner = ${owner})
  UPDATE ${run} mine SET owner = NULL, claims = claims + 1, takeovers = lost.takeovers, progress = finished, updated = ${Date.now()},
    status = CASE WHEN lost.takeovers < ${mostTakeovers} THEN 'queued' ELSE 'failed' END,
    error = CASE WHEN lost.takeovers >= ${mostTakeovers}
      THEN ${`Its worker was lost ${mostTakeovers} times at one step, which may be what ends them`} END
  FROM lost WHERE mine.number = lost.number AND status = 'running' AND owner = ${owner}`

const caretaker = Effect.fnUntraced(function* (
  beat: Duration.Duration,
  kept: Config["runs"],
  allHadTime: () => boolean,
) {
  const tables = yield* clusterTables
  let missed = new Map<string, number>()
  const look = Effect.gen(function* () {
    const owners = allHadTime() ? [...(yield* tables.owners())] : []
    const alive = yield* living
    missed = new Map(
      owners.flatMap((owner) => (alive.has(owner) ? [] : [[owner, (missed.get(owner) ?? 0) + 1]])),
    )
    for (const [owner, looks] of missed) if (looks >= looksBeforeTakeover) yield* takeOverFrom(tables, owner)
  })
  const looking = Effect.catchCause(look, () => Effect.sync(() => missed.clear()))
  const pruning = Effect.ignore(Effect.suspend(() => tables.prune(kept)))
  yield* Effect.all(
    [Effect.repeat(looking, Schedule.spaced(beat)), Effect.repeat(pruning, Schedule.spaced("1 hour"))],
    { concurrency: 2 },
  )
})

/** It is built once the others can see this worker. `silence` is how long it may then go unheard. */
export const membershipLayer = (
  name: string,
  silence: Duration.Duration,
  kept: Config["runs"],
  outages: Outages,
): Layer.Layer<never, ClusterError, SqlClient> => {
  const beat = Duration.min(Duration.seconds(1), Duration.divideUnsafe(silence, 6))
  const settings = ShardingConfig.layer({
    runnerAddress: Option.some(RunnerAddress.make(name, 0)),
    shardsPerGroup: 1,
    shardLockExpiration: silence,
    shardLockRefreshInterval: beat,
    refreshAssignmentsInterval: beat,
    // An advisory lock is lost with its connection, and would collide with an application's own cluster.
    shardLockDisableAdvisory: true,
  })
  const sharding = Sharding.layer.pipe(
    Layer.provide(Runners.layerNoop),
    Layer.provideMerge(SqlRunnerStorage.layerWith({ prefix: "featuresmith" })),
    Layer.provide([MessageStorage.layerNoop, RunnerHealth.layerNoop]),
    Layer.provide(settings),
  )
  // No worker can be heard while the database is away, so its time starts again when that is back.
  const allHadTime = (): boolean => outages.millisSinceLast > Duration.toMillis(silence)
  const seen = Effect.repeat(living, { schedule: Schedule.spaced(20), until: (alive) => alive.has(name) })
  return Layer.merge(
    Singleton.make("featuresmith", Effect.withTracerEnabled(caretaker(beat, kept, allHadTime), false)),
    Layer.effectDiscard(seen),
  ).pipe(
    Layer.provide(sharding),
    // Its lines are about shards, which say nothing of runs.
    Layer.provide(Layer.succeed(References.MinimumLogLevel, "None")),
    orClusterError,
  )
}
