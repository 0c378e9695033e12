/** Brings the index up to date with a scan, reading only the files whose stamps have changed. */
import * as Effect from "effect/Effect"
import type { SqlError } from "effect/sql/SqlError"
import { type Kind, kinds } from "../../core/kinds.ts"
import type { Limits } from "../../core/limits.ts"
import type { Feature } from "../../definition/feature.ts"
import type { Sql } from "../../platform/sqlite.ts"
import { aliasOrder, elect, type Election, Entry, isRegistered, type State, toolOrder } from "../entry.ts"
import type { FeatureFile } from "../scan.ts"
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

export const updateIndex: (
  sql: Sql,
  files: ReadonlyArray<FeatureFile>,
  limits: Limits,
) => Effect.Effect<Election, SqlError> = Effect.fnUntraced(function* (sql, files, limits) {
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
  const changed = election.entries.filter((entry, i) => {
    const row = before[i]
    stored.delete(entry.file.path)
    return (
      row?.stamp !== entry.file.stamp ||
      row.parsed !== entry.json ||
      row.registered !== Number(isRegistered(election, entry))
    )
  })
  if (changed.length === 0 && stored.size === 0) return election

  const vanished = yield* sql<{ name: string }>`
    DELETE FROM file WHERE path IN (SELECT value FROM json_each(${JSON.stringify([...stored.keys()])})) RETURNING name`
  const rows = changed.map((entry): Row => {
    const { path, stamp, kind, name } = entry.file
    return [path, stamp, entry.state, Number(isRegistered(election, entry)), entry.json, kind, name]
  })
  yield* putRows(sql, "file", ["path", "stamp", "state", "registered", "parsed", "kind", "name"], rows)
  yield* publish(sql, election, [
    ...new Set([...vanished, ...changed.map(({ file }) => file)].map(({ name }) => name)),
  ])
  return election
})
