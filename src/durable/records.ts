/** Reading and answering recorded runs, wherever their tables are. */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { keyOf } from "../core/kinds.ts"
import { addUsage, type Usage } from "../core/result.ts"
import { messageOf } from "../core/text.ts"
import type { Catalog } from "../discovery/catalog.ts"
import type { ProjectShape } from "../discovery/project.ts"
import type { Secrets } from "../discovery/secrets.ts"
import type { Verdict } from "../execution/approval.ts"
import { toMessages } from "../execution/edge/turns.ts"
import { idOf } from "../execution/start.ts"
import { decode, encode, unpackForPeople } from "./codec.ts"
import { entryKeys, type Redo } from "./entries.ts"
import { RunError, runError } from "./errors.ts"
import { InputDigests } from "./fingerprint.ts"
import { format1Plan } from "./format-1/rows.ts"
import type { History } from "./history.ts"
import { changedIn, planOf } from "./plan.ts"
import { unknownIn } from "./redo.ts"
import type { Origin, RunRecords, RunStatus, RunSummary } from "./runs.ts"
import { inTreeOrder, withoutValues, withValues } from "./steps.ts"
import { historyOf, readPacked, type Store } from "./store.ts"
import type { RunRow, RunTables, SummaryRow, TableError } from "./tables.ts"
import { checkVerdict, verdictEntry } from "./verdicts.ts"

export interface Keeping<E> {
  /** Runs a query, and words its failure. */
  readonly query: <A>(use: (tables: RunTables) => Effect.Effect<A, TableError>) => Effect.Effect<A, E>
  /** `false` while there is no store, which reading must not create. */
  readonly exists: () => boolean
  readonly statusOf: (row: SummaryRow) => RunStatus
  /** Completes the record of a run whose owner has died, and says whether the row has changed. */
  readonly recover?: (row: RunRow) => Effect.Effect<boolean, E>
  readonly damaged: (id: string, what: string) => E
  readonly project: ProjectShape
}

const longestId = 500

export const checkId = (id: string): Effect.Effect<void, RunError> =>
  id.length > 0 && id.length <= longestId && !id.includes("\0") && id.isWellFormed()
    ? Effect.void
    : Effect.fail(
        new RunError({
          runId: id,
          reason: "BadId",
          message: `A run's id must be 1 to ${longestId} characters of text`,
        }),
      )

export const rowOf = <E>(keeping: Keeping<E>, id: string): Effect.Effect<RunRow, RunError | E> =>
  Effect.gen(function* () {
    const { query, exists, recover } = keeping
    yield* checkId(id)
    const row = exists() ? yield* query((tables) => tables.find(id)) : undefined
    if (row === undefined)
      return yield* runError(id, "NotFound", "does not exist; `featuresmith runs list` shows those that do")
    return recover && (yield* recover(row)) ? yield* rowOf(keeping, id) : row
  })

const StoredOrigin = Schema.Struct({
  input: Schema.optional(Schema.Unknown),
  options: Schema.Record(Schema.String, Schema.Unknown),
  cwd: Schema.optional(Schema.String),
  features: Schema.optional(Schema.Array(Schema.String)),
})

/** The columns that hold it. A signal belongs to one process, and is left out. */
export const storedOrigin = (
  { feature, options, ...others }: Origin,
  catalog: Catalog,
): { readonly name: string; readonly origin: string } => ({
  name: keyOf(idOf(feature, catalog)),
  origin: encode(
    { ...others, options: Record.remove<string, unknown, string>(options, "signal") },
    catalog.config.secrets,
  ),
})

/** Fails with why the run cannot be started from its row. */
export const originOf = ({ name, origin }: RunRow, secrets: Secrets): Result.Result<Origin, string> => {
  if (name === null || origin === null)
    return Result.fail("a program started it, with more in it than one call of a feature")
  const stored = Result.flatMap(decode(origin, secrets), (value) =>
    Result.mapError(Schema.decodeUnknownResult(StoredOrigin)(value), messageOf),
  )
  return Result.mapBoth(stored, {
    onFailure: (why) => `its input cannot be rebuilt: ${why}`,
    onSuccess: ({ input, options, ...place }) => ({
      ...place,
      feature: name,
      input,
      options: Array.isArray(options.history)
        ? { ...options, history: toMessages(options.history) }
        : options,
    }),
  })
}

export const isSameOrigin = (row: RunRow, origin: Origin, catalog: Catalog): boolean => {
  const { secrets } = catalog.config
  const digests = new InputDigests(secrets)
  const identity = ({ feature, input, options }: Origin): string =>
    digests.ofCall({ feature: idOf(feature, catalog), input, options })
  return Result.match(originOf(row, secrets), {
    onSuccess: (stored) => identity(stored) === identity(origin),
    // The journal still tells the calls apart.
    onFailure: () => row.name === null || row.name === keyOf(idOf(origin.feature, catalog)),
  })
}

/** A run's entries, to be read only. */
const readerOf = <E>({ query, damaged }: Keeping<E>, row: RunRow): Pick<Store<E>, "read" | "damaged"> => ({
  read: (keys) => query((tables) => tables.read(row, keys)),
  damaged: (what) => damaged(row.id, what),
})

/** `holds` tells whether this process's claim on the run still does. */
export const whileOwned = <E>(
  { id }: RunRow,
  holds: Effect.Effect<boolean, E>,
): Effect.Effect<void, E | RunError> =>
  Effect.flatMap(holds, (mine) =>
    mine ? Effect.void : Effect.fail(runError(id, "Owned", "has passed to another process")),
  )

export const storeOf = <E>(
  keeping: Keeping<E>,
  row: RunRow,
  rows: Store["rows"],
): Omit<Store<E | RunError>, "confirm"> => ({
  ...readerOf(keeping, row),
  rows,
  write: (batch) =>
    whileOwned(
      row,
      keeping.query((tables) => tables.write(row, batch)),
    ),
})

export const historyAt = <E>(
  keeping: Keeping<E>,
  row: RunRow,
  redo?: Redo,
): Effect.Effect<History, RunError | E> =>
  Effect.gen(function* () {
    const rows = yield* keeping.query((tables) => tables.entries(row))
    const history = yield* historyOf({ rows, damaged: readerOf(keeping, row).damaged })
    const unknown = redo && unknownIn(redo, history, keeping.project.catalog())
    return unknown ? yield* runError(row.id, "NotFound", unknown) : history
  })

export const makeRecords = <E>(keeping: Keeping<E>): RunRecords<E> => {
  const { query, exists, statusOf, project } = keeping

  const summaryOf = (row: SummaryRow): RunSummary => ({
    id: row.id,
    name: row.name ?? undefined,
    status: statusOf(row),
    startedAt: row.started,
    updatedAt: row.updated,
    error: row.error ?? undefined,
    approvals: row.approvals ?? [],
  })

  const inputOf = Effect.fnUntraced(function* (row: RunRow, history: History) {
    const { secrets } = project.catalog().config
    const text = history.get(entryKeys.input, "Value")?.value
    if (text !== undefined)
      return unpackForPeople(yield* readPacked(text, readerOf(keeping, row), new Map()), secrets)
    const origin = Result.getOrUndefined(
      Result.try(() => unpackForPeople(JSON.parse(row.origin ?? "{}"), secrets)),
    )
    return Predicate.hasProperty(origin, "input") ? origin.input : undefined
  })

  const end: (
    id: string,
    status: "rejected" | "cancelled",
    from: ReadonlyArray<RunStatus>,
  ) => Effect.Effect<void, RunError | E> = Effect.fnUntraced(function* (id, status, from) {
    const row = yield* rowOf(keeping, id)
    if (!from.includes(row.status))
      return yield* runError(
        id,
        status === "rejected" ? "NotWaiting" : "Ended",
        `is ${statusOf(row)}, so it cannot be ${status}`,
      )
    const ended = yield* query((tables) => tables.change(row, { status, approvals: null }))
    return ended ? undefined : yield* end(id, status, from)
  })

  const answer = Effect.fnUntraced(function* (
    id: string,
    verdict: Verdict,
    only: ReadonlyArray<string> | undefined,
  ) {
    const row = yield* rowOf(keeping, id)
    const chosen = (row.approvals ?? []).filter((approval) => only?.includes(approval.id) ?? true)
    if (Predicate.hasProperty(verdict, "input") && chosen.length > 1)
      return yield* runError(
        id,
        "BadAnswer",
        `waits for several things; say which is meant with --only (only): ${chosen.map((each) => `${each.id} (${each.name})`).join(", ")}`,
      )
    for (const approval of chosen)
      yield* Effect.mapError(checkVerdict(approval, verdict, project.catalog()), (why) =>
        runError(id, "BadAnswer", `still waits, since that does not do for "${approval.name}": ${why}`),
      )
    const entry = JSON.stringify(verdictEntry(verdict, project.catalog().config.secrets))
    const entries = Object.fromEntries(chosen.map((approval) => [entryKeys.approved(approval.id), entry]))
    if (Arr.isArrayNonEmpty(chosen) && (yield* query((tables) => tables.write(row, entries)))) return chosen
    const why =
      row.status === "waiting"
        ? "waits for no such approval"
        : `is ${statusOf(row)}, not waiting for approval`
    return yield* runError(id, "NotWaiting", why)
  })

  return {
    list: (limit = 50) =>
      Effect.suspend(() =>
        exists()
          ? Effect.map(
              query((tables) => tables.list(limit)),
              (rows) => rows.map(summaryOf),
            )
          : Effect.succeed([]),
      ),
    show: Effect.fnUntraced(function* (id, { messages = false } = {}) {
      const row = yield* rowOf(keeping, id)
      const history = yield* historyAt(keeping, row)
      const lines = inTreeOrder(yield* query((tables) => tables.timeline(row)))
      const steps = messages
        ? yield* withValues(lines, readerOf(keeping, row), project.catalog().config.secrets)
        : lines.map(withoutValues)
      return {
        ...summaryOf(row),
        input: yield* inputOf(row, history),
        changed: changedIn(planOf(history, project.catalog(), undefined)),
        steps,
        usage: steps.flatMap(({ tokens }) => tokens ?? []).reduce<Usage | undefined>(addUsage, undefined),
      }
    }),
    plan: Effect.fnUntraced(function* (id, { redo } = {}) {
      const row = yield* rowOf(keeping, id)
      const plan = planOf(yield* historyAt(keeping, row, redo), project.catalog(), redo)
      if (plan.length > 0 || row.format1 === null) return plan
      return format1Plan(yield* query((tables) => tables.timeline(row)), redo)
    }),
    approve: (id, only) => answer(id, true, only),
    answer: (id, input, only) =>
      Effect.map(answer(id, { input }, only === undefined ? undefined : [only]), ([first]) => first),
    reject: (id, refusal) =>
      refusal
        ? Effect.asVoid(answer(id, { feedback: refusal.feedback }, refusal.only))
        : end(id, "rejected", ["waiting"]),
    cancel: (id) => end(id, "cancelled", ["queued", "running", "interrupted", "waiting", "failed"]),
  }
}
