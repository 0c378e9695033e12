/** What a worker does while its database is away, and when that last was. */
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import * as Schema from "effect/Schema"
import { messageOf } from "../../core/text.ts"
import { rootCause } from "../../platform/files.ts"
import type { TableError } from "../tables.ts"

const backOff = Schedule.min([Schedule.exponential("100 millis"), Schedule.spaced("1 second")])

/** Failures that are closer together than this are of one outage, which is logged once. */
const sameOutageMillis = 10_000

const isPassing = (error: TableError): boolean => !Schema.isSchemaError(error)

export class Outages {
  #answeredAt = -Infinity
  #failedAt = -Infinity
  #awayAt = -Infinity

  get millisSinceLast(): number {
    return performance.now() - this.#awayAt
  }

  #noteFailure(error: TableError): Effect.Effect<void> {
    const now = performance.now()
    const isNews = now - this.#failedAt > sameOutageMillis
    this.#failedAt = now
    // One statement that keeps failing while others are answered is no outage.
    if (now - this.#answeredAt > 1000) this.#awayAt = now
    return isNews
      ? Effect.logWarning(`Waiting for the database: ${messageOf(rootCause(error))}`)
      : Effect.void
  }

  /** A result waits for the database, however long that takes: it is all that keeps its step from running again. */
  outlast<A>(query: Effect.Effect<A, TableError>): Effect.Effect<A, TableError> {
    const attempt = Effect.withTracerEnabled(query, false).pipe(
      Effect.tap(() => Effect.sync(() => (this.#answeredAt = performance.now()))),
      Effect.tapError((error) => (isPassing(error) ? this.#noteFailure(error) : Effect.void)),
    )
    return Effect.catchIf(attempt, isPassing, () =>
      Effect.retry(attempt, { schedule: backOff, while: isPassing }),
    )
  }
}
