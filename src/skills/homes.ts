/** A skill's name changes when a namesake comes or goes. Its evidence stays with its file. */
import * as Effect from "effect/Effect"
import { memoize } from "effect/Function"
import type { SqlError } from "effect/sql/SqlError"
import { relative } from "node:path"
import type { Catalog } from "../discovery/catalog.ts"
import type { Entry } from "../discovery/entry.ts"
import { digest } from "../platform/digest.ts"
import type { Sql } from "../platform/sqlite.ts"
import { logChange } from "./evidence.ts"

const rename = (sql: Sql, from: string, to: string) =>
  Effect.forEach(
    ["evidence", "promotion", "task", "home"],
    (table) => sql`UPDATE OR REPLACE ${sql(table)} SET skill = ${to} WHERE skill = ${from}`,
  )

const skillsIn = ({ election }: Catalog): Array<Entry> =>
  election.entries.filter(({ file }) => file.kind === "skill")

const layoutOf = memoize((catalog: Catalog) =>
  digest(
    skillsIn(catalog)
      .map(({ file }) => `${file.name} ${file.path}`)
      .join("\n"),
  ),
)

/** By its path from the project's folder, what each file's evidence is kept under. That of a shadowed one waits under its path. */
const keysByPath = (catalog: Catalog): Map<string, string> =>
  new Map(
    skillsIn(catalog).map((entry) => {
      const path = relative(catalog.config.directory, entry.file.path)
      return [path, catalog.election.winners.skill.get(entry.file.name) === entry ? entry.file.name : path]
    }),
  )

/** Files the evidence under the names that its skills have now. It belongs in a transaction. */
export const followRenames: (sql: Sql, catalog: Catalog) => Effect.Effect<void, SqlError> = Effect.fnUntraced(
  function* (sql, catalog) {
    // An embedded skill has no lasting path.
    if (catalog.sources.bundle) return
    const layout = layoutOf(catalog)
    if ((yield* sql`SELECT 1 FROM layout WHERE digest = ${layout}`).length > 0) return
    yield* sql`REPLACE INTO layout VALUES (1, ${layout})`
    const keys = keysByPath(catalog)
    const homes = yield* sql<{ skill: string; path: string }>`SELECT skill, path FROM home`
    const moves = new Map<string, string>()
    for (const { skill, path } of homes) {
      const key = keys.get(path)
      if (key !== undefined && key !== skill) moves.set(skill, key)
    }
    // The evidence of a skill that is gone makes room, and waits under its path for it to come back.
    const claimed = new Set(moves.values())
    for (const { skill, path } of homes) if (claimed.has(skill) && !moves.has(skill)) moves.set(skill, path)
    // In two steps, since two skills may have swapped names. No name has a slash.
    for (const from of moves.keys()) yield* rename(sql, from, `/${from}`)
    for (const [from, to] of moves)
      yield* Effect.all([rename(sql, `/${from}`, to), logChange(sql, from), logChange(sql, to)])
    // Also of those with no evidence: one that later gets a deleted skill's name must not pass for that skill, moved.
    yield* sql`REPLACE INTO home SELECT value, key FROM json_each(${JSON.stringify(Object.fromEntries(keys))})`
  },
)
