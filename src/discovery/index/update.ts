/** Brings the index up to date with a scan, reading only the files whose stamps have changed. */
import * as Effect from "effect/Effect"
import type { SqlError } from "effect/sql/SqlError"
import { type Kind, kinds } from "../../core/kinds.ts"
import type { Limits } from "../../core/limits.ts"
import type { Feature } from "../../definition/feature.ts"
import type { Sql } from "../../platform/sqlite.ts"
import { aliasOrder, elect, type Election, Entry, isRegistered, type State, toolOrder } from "../entry.ts"
import type { FeatureFile } from "../found.ts"
import { putRows } from "./database.ts"
import { columnsOf, featureRow, type Row, toolSpecOf } from "./rows.ts"

interface Stored {
  readonly path: string
  readonly stamp: string
  readonly state: State
  readonly registered: number
  readonly parsed: string
}

const deleteWhere = (
  sql: Sql,
  table: string,
  column: string,
  values: ReadonlyArray<string>,
): Effect.Effect<unknown, SqlError> =>
  sql.unsafe(`DELETE FROM "${table}" WHERE ${column} IN (SELECT value FROM json_each(?))`, [
    JSON.stringify(values),
  ])

/** Rewrites every public row of the given names, since one file can change who holds an alias or a tool name. */
const publish = Effect.fnUntraced(function* (sql: Sql, election: Election, names: ReadonlyArray<string>) {
  const registered = (kind: Kind, name: string): Feature | undefined => {
    const entry = election.winners[kind].get(name)
    return entry && isRegistered(election, entry) ? entry.feature : undefined
  }
  const replace = (table: string, columns: ReadonlyArray<string>, row: (name: string) => Row | undefined) =>
    Effect.andThen(
      deleteWhere(sql, table, "name", names),
      putRows(
        sql,
        table,
        columns,
        names.map(row).filter((found) => found !== undefined),
      ),
    )
  for (const kind of kinds) {
    yield* replace(kind, columnsOf(kind), (name) => {
      const feature = registered(kind, name)
      return feature && featureRow(feature)
    })
  }
  yield* replace("aliases", ["name", "type"], (name) => {
    const kind = aliasOrder.find((candidate) => registered(candidate, name))
    return kind && [name, kind]
  })
  yield* replace("tool", ["name", "spec", "type"], (name) => {
    const feature = toolOrder.map((kind) => registered(kind, name)).find((candidate) => candidate?.tool)
    return feature && [name, toolSpecOf(feature) ?? null, feature.kind]
  })
})

/** Changes whenever another connection has written. */
const dataVersion = (sql: Sql): Effect.Effect<unknown, SqlError> =>
  Effect.map(sql`PRAGMA data_version`, ([row]) => row?.data_version)

const compare = Effect.fnUntraced(function* (sql: Sql, files: ReadonlyArray<FeatureFile>, limits: Limits) {
  const version = yield* dataVersion(sql)
  const stored = new Map<string, Stored>()
  for (const row of yield* sql<Stored>`SELECT path, stamp, state, registered, parsed FROM file`)
    stored.set(row.path, row)

  const before = files.map((file) => stored.get(file.path))
  const election = elect(
    files.map((file, i) => {
      const row = before[i]
      return row && file.stamp && row.stamp === file.stamp
        ? new Entry(file, row.state, row.parsed, limits)
        : Entry.read(file, limits)
    }),
  )
  let onlyStamps = true
  const changed = election.entries.filter((entry, i) => {
    const row = before[i]
    const differs = row?.parsed !== entry.json || row.registered !== Number(isRegistered(election, entry))
    onlyStamps &&= !differs
    return differs || row.stamp !== entry.file.stamp
  })
  const listed =
    before.filter(Boolean).length < stored.size ? new Set(files.map(({ path }) => path)) : undefined
  const gone = listed ? [...stored.keys()].filter((path) => !listed.has(path)) : []
  return { version, election, changed, gone, onlyStamps: onlyStamps && gone.length === 0 }
})

const write = Effect.fnUntraced(function* (
  sql: Sql,
  { election, changed, gone }: Effect.Success<ReturnType<typeof compare>>,
) {
  // A changed file may have had another name, as a skill that was told from its namesake.
  const replaced = [...gone, ...changed.map(({ file }) => file.path)]
  const vanished = yield* sql<{ name: string }>`
    DELETE FROM file WHERE path IN (SELECT value FROM json_each(${JSON.stringify(replaced)})) RETURNING name`
  const rows = changed.map((entry): Row => {
    const { path, stamp, kind, name } = entry.file
    return [path, stamp, entry.fileState, Number(isRegistered(election, entry)), entry.json, kind, name]
  })
  yield* putRows(sql, "file", ["path", "stamp", "state", "registered", "parsed", "kind", "name"], rows)
  yield* publish(sql, election, [
    ...new Set([...vanished, ...changed.map(({ file }) => file)].map(({ name }) => name)),
  ])
  return election
})

export const updateIndex: (
  sql: Sql,
  files: ReadonlyArray<FeatureFile>,
  limits: Limits,
) => Effect.Effect<Election, SqlError> = Effect.fnUntraced(function* (sql, files, limits) {
  const found = yield* compare(sql, files, limits)
  if (found.changed.length === 0 && found.gone.length === 0) return found.election
  const update = sql.withTransaction(
    Effect.gen(function* () {
      const overtaken = (yield* dataVersion(sql)) !== found.version
      return yield* write(sql, overtaken ? yield* compare(sql, files, limits) : found)
    }),
  )
  if (!found.onlyStamps) return yield* update
  // New stamps only save the next start some reading, which is not worth a wait.
  yield* sql`PRAGMA busy_timeout = 0`
  return yield* Effect.catchCause(update, () => Effect.succeed(found.election))
})
