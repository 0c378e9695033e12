/** How fast one worker of a cluster drains a queue, on a PostgreSQL of the benchmark's own. */
import { Effect, Layer } from "effect"
import { Features } from "featuresmith"
import { Cluster } from "featuresmith/cluster"
import assert from "node:assert/strict"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { readFileSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { startPostgres } from "../test/cluster/postgres.ts"
import { bin } from "./harness.ts"

export interface Drained {
  /** Runs a second, from the worker being ready to the end of the last. */
  readonly rate: number
  /** The worker's peak. */
  readonly megabytes: number
}

/** Each run is the project's action `nap`. */
export const drain = async (cwd: string, sizes: ReadonlyArray<number>): Promise<Array<Drained>> => {
  const postgres = await startPostgres()
  const drained: Array<Drained> = []
  try {
    for (const size of sizes) {
      const url = postgres.newDatabase()
      const submitAll = Cluster.use(({ submit }) =>
        Effect.forEach(Array(size), () => submit("nap"), { concurrency: 8 }),
      )
      await Effect.runPromise(
        Effect.provide(submitAll, Layer.provide(Cluster.layer({ url }), Features.layer({ cwd }))),
      )
      const env = { ...process.env, FEATURESMITH_CLUSTER_URL: url }
      const worker = spawn(process.execPath, [bin, "worker", "--concurrency", "100"], { cwd, env })
      await once(worker.stderr, "data")
      const ready = Date.now()
      const count = (status: string): number =>
        Number(postgres.sql(url, `SELECT count(*) FROM featuresmith_run WHERE status = '${status}'`)[0])
      while (count("queued") + count("running") > 0) await sleep(1000)
      assert.equal(count("done"), size)
      const ended = Number(postgres.sql(url, "SELECT max(updated) FROM featuresmith_run")[0])
      const peak = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${worker.pid}/status`, "utf8"))?.[1]
      drained.push({ rate: (1000 * size) / (ended - ready), megabytes: Number(peak) / 1024 })
      worker.kill()
      await once(worker, "exit")
    }
  } finally {
    postgres.stop()
  }
  return drained
}
