/** One turn of a worker at one run: the same journal as on one machine, with PostgreSQL as its store. */
import * as Cause from "effect/Cause"
import type * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { memoize } from "effect/Function"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { StorageError } from "../../core/errors.ts"
import { keyOf } from "../../core/kinds.ts"
import type { Named } from "../../core/plain.ts"
import type { Catalog } from "../../discovery/catalog.ts"
import type { RunServices } from "../../execution/call.ts"
import { idOf, startOutcome } from "../../execution/start.ts"
import { digest } from "../../platform/digest.ts"
import { encode } from "../codec.ts"
import { RunError, runError } from "../errors.ts"
import { fingerprint } from "../fingerprint.ts"
import { journaled } from "../journaled.ts"
import { type Keeping, originOf, rowOf, storeOf, whileOwned } from "../records.ts"
import type { StoreFailure } from "../store.ts"
import { type Claim, type Ending, endingOf } from "../tables.ts"
import { filesOfRun } from "./database.ts"

export interface Job extends Claim {
  /** Digests of the submitter's files, as JSON. */
  readonly files: string | null
  /** The names of the workers' files that it has been found not to fit, one after the other. */
  readonly unfit: string
}

const decodeFiles = Schema.decodeUnknownOption(
  Schema.fromJsonString(Schema.Record(Schema.String, Schema.String)),
)

/** Names all of a worker's files, so that a run which does not fit them is not offered to it again. */
export const filesOfWorker: (catalog: Catalog) => string = memoize((catalog: Catalog) =>
  digest(
    catalog
      .features()
      .map((feature) => keyOf(feature) + fingerprint(feature, catalog))
      .join(),
  ),
)

/** A run that has begun goes on under any edit, as on one machine. */
const misfit = ({ files }: Job, name: string, begun: boolean, catalog: Catalog): string | undefined => {
  const id = idOf(name, catalog)
  const feature = catalog.usable(id)
  if (feature === undefined) return `A worker cannot run it: ${catalog.explain(id).message}`
  const own = filesOfRun(feature, catalog)
  const wanted = begun ? {} : Option.getOrElse(decodeFiles(files), () => ({}))
  const differing = Object.entries(wanted).flatMap(([key, theirs]) => (own[key] === theirs ? [] : key))
  return differing.length > 0
    ? `A worker's feature files differ from the submitter's: ${differing.join(", ")}`
    : undefined
}

export const runJob: (
  job: Job,
  keeping: Keeping<StorageError>,
  handOver: Deferred.Deferred<RunError>,
) => Effect.Effect<unknown, StoreFailure, RunServices> = Effect.fnUntraced(
  function* (job, keeping, handOver) {
    const { query } = keeping
    const { id } = job
    const catalog = keeping.project.catalog()
    const { secrets } = catalog.config
    const release = (ending: Ending, more?: Named) => query((tables) => tables.release(job, ending, more))
    const hold = (error: string) =>
      release({ status: "queued", error }, { unfit: job.unfit + filesOfWorker(catalog) })

    const run = Effect.gen(function* () {
      const row = { ...(yield* rowOf(keeping, id)), claims: job.claims }
      const origin = originOf(row, secrets)
      if (Result.isFailure(origin))
        return yield* runError(id, "Mismatch", `cannot be started: ${origin.failure}`)
      const { feature, input, options } = origin.success
      const rows = yield* query((tables) => tables.entries(row))
      const why = misfit(job, feature, rows.length > 0, catalog)
      if (why) return yield* new RunError({ runId: id, reason: "Mismatch", message: why })
      const confirm = whileOwned(
        row,
        query((tables) => tables.isRunning(row)),
      )
      const { value, decoded } = yield* journaled(
        startOutcome(feature, input, options, { checking: "mend" }),
        {
          runId: id,
          salt: row.format1 ? "" : String(row.started),
          store: { ...storeOf(keeping, row, rows), confirm },
          catalog,
          format1: row.format1 ? yield* query((tables) => tables.format1(row)) : undefined,
          handOver,
        },
      )
      return { result: encode(value, secrets), decoded: encode(decoded, secrets) }
    })

    const exit = yield* Effect.exit(run)
    if (Exit.isSuccess(exit)) return yield* release({ status: "done" }, exit.value)
    const error = Cause.squash(exit.cause)
    const ending = endingOf(exit, secrets)
    if (!(error instanceof RunError)) return yield* release(ending)
    if (error.reason === "Owned") return yield* release({ status: "queued" })
    return yield* error.reason === "Mismatch" ? hold(ending.error ?? "") : release(ending)
  },
)
