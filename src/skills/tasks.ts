/** The tasks that skills helped with: kept, listed and forgotten. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { SqlError } from "effect/sql/SqlError"
import type { StorageError } from "../core/errors.ts"
import type { Catalog } from "../discovery/catalog.ts"
import type { Secrets } from "../discovery/secrets.ts"
import type { Sql } from "../platform/sqlite.ts"
import { ifAny, logChange } from "./evidence.ts"
import { followRenames, goneMark } from "./homes.ts"
import type { KeptTask, TaskFilter } from "./service.ts"
import { longestTask, tasksPerSkill } from "./task-index.ts"

/** Masked before it is cut, since half a key would not be known for one. */
export const asKept = (task: string, { redact }: Secrets): string | undefined =>
  redact(task)
    .replace(/[\s\0]+/g, " ")
    .trim()
    .slice(0, longestTask)
    .toWellFormed() || undefined

/** A task that is confirmed again becomes the newest, and the oldest make room. */
export const keepTask = (
  sql: Sql,
  skill: string,
  task: string,
  runId: string | undefined,
): Effect.Effect<unknown, SqlError> =>
  Effect.all([
    sql`DELETE FROM task WHERE skill = ${skill} AND task = ${task}`,
    sql`INSERT INTO task (skill, task, run, at) VALUES (${skill}, ${task}, ${runId ?? null}, ${Date.now()})`,
    sql`DELETE FROM task WHERE id IN
      (SELECT id FROM task WHERE skill = ${skill} ORDER BY id DESC LIMIT -1 OFFSET ${tasksPerSkill})`,
    logChange(sql, skill),
  ])

const matching = (sql: Sql, { skill, id, runId }: TaskFilter) =>
  sql.and([
    ...(skill === undefined ? [] : [sql`instr(skill || ${goneMark}, ${skill.normalize() + goneMark}) = 1`]),
    ...(id === undefined ? [] : [sql`id = ${id}`]),
    ...(runId === undefined ? [] : [sql`run = ${runId}`]),
  ])

const decodeTasks = Schema.decodeUnknownEffect(
  Schema.Array(
    Schema.Struct({
      id: Schema.Int,
      skill: Schema.String,
      task: Schema.String,
      run: Schema.NullOr(Schema.String),
      at: Schema.Int,
    }),
  ),
)

export const listTasks = (
  catalog: Catalog,
  filter: TaskFilter,
): Effect.Effect<Array<KeptTask>, StorageError> =>
  ifAny(catalog.config, [], (sql) =>
    sql.withTransaction(followRenames(sql, catalog)).pipe(
      Effect.andThen(
        sql`SELECT id, skill, task, run, at FROM task WHERE ${matching(sql, filter)} ORDER BY skill, id DESC`,
      ),
      Effect.flatMap(decodeTasks),
      Effect.map((rows) => rows.map(({ run, ...kept }) => ({ ...kept, runId: run ?? undefined }))),
    ),
  )

export const forgetTasks = (catalog: Catalog, filter: TaskFilter): Effect.Effect<number, StorageError> =>
  ifAny(
    catalog.config,
    0,
    Effect.fnUntraced(function* (sql) {
      const erase = Effect.gen(function* () {
        yield* followRenames(sql, catalog)
        const gone = yield* sql<{
          skill: string
        }>`DELETE FROM task WHERE ${matching(sql, filter)} RETURNING skill`
        for (const skill of new Set(gone.map((row) => row.skill))) yield* logChange(sql, skill)
        // The stored index has their words, and those of tasks that have made room for newer ones.
        yield* sql`DELETE FROM search`
        return gone.length
      })
      const count = yield* sql.withTransaction(erase)
      // SQLite leaves copies behind as it moves rows between pages, and in its log while another connection is open.
      yield* sql`VACUUM`
      yield* sql`PRAGMA wal_checkpoint(TRUNCATE)`
      return count
    }),
  )
