/** A skill's name changes when a namesake comes or goes. Its evidence stays with its file. */
import * as Effect from "effect/Effect"
import { memoize } from "effect/Function"
import type { SqlError } from "effect/sql/SqlError"
import { relative, resolve } from "node:path"
import type { Feature } from "../definition/feature.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { digest } from "../platform/digest.ts"
import { onFirstUse } from "../platform/libraries.ts"
import type { Sql } from "../platform/sqlite.ts"
import { logChange } from "./evidence.ts"

/** An embedded skill has no lasting path. */
export const keepHome = (
  sql: Sql,
  { config, sources }: Catalog,
  { name, path }: Feature,
): Effect.Effect<unknown, SqlError> =>
  sources.bundle ? Effect.void : sql`REPLACE INTO home VALUES (${name}, ${relative(config.directory, path)})`

const rename = (sql: Sql, from: string, to: string) =>
  Effect.forEach(
    ["evidence", "promotion", "task", "home"],
    (table) => sql`UPDATE OR REPLACE ${sql(table)} SET skill = ${to} WHERE skill = ${from}`,
  )

const layoutOf = memoize(({ election }: Catalog) =>
  digest(Array.from(election.winners.skill.values(), ({ file }) => `${file.name} ${file.path}`).join("\n")),
)

/** Files the evidence under the names that its skills have now. It belongs in a transaction. */
export const followRenames: (sql: Sql, catalog: Catalog) => Effect.Effect<void, SqlError> = Effect.fnUntraced(
  function* (sql, catalog) {
    const layout = layoutOf(catalog)
    if ((yield* sql`SELECT 1 FROM layout WHERE digest = ${layout}`).length > 0) return
    yield* sql`REPLACE INTO layout VALUES (1, ${layout})`
    const { config, election } = catalog
    const skills = election.winners.skill
    const byPath = onFirstUse(() => new Map(skills.values().map(({ file }) => [file.path, file.name])))
    const homes = yield* sql<{ skill: string; path: string }>`SELECT skill, path FROM home`
    const moves = new Map<string, string>()
    for (const { skill, path } of homes) {
      const file = resolve(config.directory, path)
      const name = skills.get(skill)?.file.path === file ? undefined : byPath().get(file)
      if (name) moves.set(skill, name)
    }
    // The evidence of a skill that is gone makes room, and waits under its path for it to come back.
    const claimed = new Set(moves.values())
    for (const { skill, path } of homes) if (claimed.has(skill) && !moves.has(skill)) moves.set(skill, path)
    // In two steps, since two skills may have swapped names. No name has a slash.
    for (const from of moves.keys()) yield* rename(sql, from, `/${from}`)
    for (const [from, to] of moves)
      yield* Effect.all([rename(sql, `/${from}`, to), logChange(sql, from), logChange(sql, to)])
  },
)
