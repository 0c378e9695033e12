/** Follows `evidence.db`, so that each search knows of every confirmation before it, by whichever process. */
import * as Effect from "effect/Effect"
import type { Catalog } from "../discovery/catalog.ts"
import type { Sql } from "../platform/sqlite.ts"
import { ifAny, promotionsIn } from "./evidence.ts"
import { followRenames } from "./homes.ts"
import { pack, unpack } from "./packing.ts"
import { type Experience, noExperience } from "./search.ts"
import { allSettled, noTasks, type TaskIndex, withTasks } from "./task-index.ts"

/** The tasks as they were at the change with this token. */
interface Snapshot {
  readonly token: string
  readonly tasks: TaskIndex
}

/** Whoever finds this many changes since the snapshot stores a new one, which spares the next process that work. */
const changesPerSnapshot = 50

const latestToken = (sql: Sql) =>
  Effect.map(
    sql<{ token: string }>`SELECT token FROM change ORDER BY id DESC LIMIT 1`,
    ([row]) => row?.token ?? "",
  )

/** The skill of each change since a snapshot, or `undefined` if the log does not reach back to it. */
const changesSince = (sql: Sql, snapshot: Snapshot | undefined) =>
  Effect.map(
    sql<{ skill: string }>`
      SELECT skill FROM change WHERE id >= (SELECT id FROM change WHERE token = ${snapshot?.token ?? ""}) ORDER BY id`,
    (rows) => (rows.length === 0 ? undefined : rows.slice(1).map(({ skill }) => skill)),
  )

/** Of the given skills, or of all. */
const tasksOf = Effect.fnUntraced(function* (sql: Sql, skills: ReadonlyArray<string> | undefined) {
  const wanted = skills ? sql`skill IN (SELECT value FROM json_each(${JSON.stringify(skills)}))` : sql`TRUE`
  const rows = yield* sql<{ skill: string; tasks: string }>`
    SELECT skill, group_concat(task, char(10) ORDER BY id) AS tasks FROM task WHERE ${wanted} GROUP BY skill`
  const tasks = new Map<string, Array<string>>(skills?.map((skill) => [skill, []]))
  for (const row of rows) tasks.set(row.skill, row.tasks.split("\n"))
  return tasks
})

interface Followed extends Experience {
  readonly token: string
  readonly snapshot: Snapshot
}

/** In one transaction, so that no task that is forgotten meanwhile gets into the stored index. */
const catchUp = Effect.fnUntraced(function* (sql: Sql, known: Snapshot | undefined) {
  const now = { token: yield* latestToken(sql), promotions: yield* promotionsIn(sql) }
  const start = known ?? unpack<Snapshot>((yield* sql`SELECT packed FROM search`)[0]?.packed)
  const changed = yield* changesSince(sql, start)
  const tasks = yield* tasksOf(sql, changed)
  if (start && changed && changed.length < changesPerSnapshot) {
    const recent = withTasks(noTasks, tasks)
    return { ...now, snapshot: start, tasks: { settled: start.tasks, changed: new Set(changed), recent } }
  }
  const snapshot = { token: now.token, tasks: withTasks(start && changed ? start.tasks : noTasks, tasks) }
  yield* sql`REPLACE INTO search VALUES (1, ${pack(snapshot)})`
  return { ...now, snapshot, tasks: allSettled(snapshot.tasks) }
})

/** Evidence only improves a ranking, so a store that cannot be read does not stop a search. */
export const followEvidence = (): ((catalog: Catalog) => Effect.Effect<Experience>) => {
  let known: (Followed & { readonly catalog: Catalog }) | undefined
  const follow = Effect.fnUntraced(function* (sql: Sql, catalog: Catalog) {
    const last = known
    if (last?.catalog === catalog && last.token === (yield* latestToken(sql))) return last
    const now = yield* sql.withTransaction(
      Effect.andThen(followRenames(sql, catalog), catchUp(sql, last?.snapshot)),
    )
    return (known = { ...now, catalog })
  })
  return (catalog) =>
    Effect.orElseSucceed(
      ifAny<Experience, unknown>(catalog.config, noExperience, (sql) => follow(sql, catalog)),
      () => noExperience,
    )
}
