/** Evidence is kept by name, and a name may pass to another skill. So the evidence follows the skill. */
import * as Effect from "effect/Effect"
import { memoize } from "effect/Function"
import type { SqlError } from "effect/sql/SqlError"
import { basename, dirname, relative } from "node:path"
import { confidenceInBody } from "../definition/skill.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { checksumOf, type Entry } from "../discovery/entry.ts"
import { digest } from "../platform/digest.ts"
import type { Sql } from "../platform/sqlite.ts"
import { logChange } from "./evidence.ts"
import { isSkill } from "./reach.ts"

interface Home {
  /** What its evidence is kept under: its name, or its path while another skill shadows it. */
  readonly skill: string
  /** From the project's folder. */
  readonly path: string
  /** A digest of its folder's name and of what it says it is for. Empty for a broken file. */
  readonly about: string
}

const skillsIn = ({ election }: Catalog): Array<Entry> =>
  election.entries.filter(({ file }) => file.kind === "skill")

const layoutOf = memoize((catalog: Catalog) =>
  digest(
    skillsIn(catalog)
      .map(({ file, json }) => `${file.name} ${file.path} ${checksumOf(json)}`)
      .join("\n"),
  ),
)

const aboutOf = ({ file, feature }: Entry): string =>
  isSkill(feature)
    ? digest(
        `${basename(dirname(file.path))} ${feature.description ?? feature.outline.replace(confidenceInBody, "")}`,
      )
    : ""

const homesIn = (catalog: Catalog): Array<Home> => {
  const { config, election, sources } = catalog
  // A bundle's first root stands for the project's folder.
  const project = (sources.bundle && config.roots[0]?.path) ?? config.directory
  return skillsIn(catalog).map((entry) => {
    const { name } = entry.file
    const path = relative(project, entry.file.path)
    return { skill: election.winners.skill.get(name) === entry ? name : path, path, about: aboutOf(entry) }
  })
}

/** Follows the name of a skill that is gone, where another now has that name. */
export const goneMark = "#"

/** A skill is where it was, or has turned up elsewhere, or has been edited in its place. */
const movesBetween = (before: ReadonlyArray<Home>, now: ReadonlyArray<Home>): Map<string, string> => {
  const whole = ({ path, about }: Home): string => `${about} ${path}`
  const [were, are] = [new Set(before.map(whole)), new Map(now.map((home) => [whole(home), home]))]
  const missing = new Set(before.filter((home) => !are.has(whole(home))).flatMap(({ about }) => about || []))
  const newcomers = now.filter((home) => !were.has(whole(home)))
  const moved = new Map(newcomers.filter(({ about }) => missing.has(about)).map((home) => [home.about, home]))
  const edited = new Map(
    newcomers.filter(({ about }) => !missing.has(about)).map((home) => [home.path, home]),
  )
  const taken = new Set(now.map(({ skill }) => skill))
  const moves = new Map<string, string>()
  for (const home of before) {
    const { skill, path, about } = home
    const mark = goneMark + about.slice(0, 6)
    const found =
      are.get(whole(home)) ?? moved.get(about) ?? (skill.endsWith(mark) ? undefined : edited.get(path))
    // The evidence of a skill that is gone makes room, and waits for it to come back.
    const to = found?.skill ?? (taken.has(skill) ? skill + mark : skill)
    if (to !== skill) moves.set(skill, to)
  }
  return moves
}

const rename = (sql: Sql, from: string, to: string) =>
  Effect.forEach(
    ["evidence", "promotion", "task", "home"],
    (table) => sql`UPDATE OR REPLACE ${sql(table)} SET skill = ${to} WHERE skill = ${from}`,
  )

/** Files the evidence under the names that its skills have now. It belongs in a transaction. */
export const followRenames: (sql: Sql, catalog: Catalog) => Effect.Effect<void, SqlError> = Effect.fnUntraced(
  function* (sql, catalog) {
    const layout = layoutOf(catalog)
    if ((yield* sql`SELECT 1 FROM layout WHERE digest = ${layout}`).length > 0) return
    yield* sql`REPLACE INTO layout VALUES (1, ${layout})`
    const homes = homesIn(catalog)
    const moves = movesBetween(yield* sql<Home>`SELECT skill, path, about FROM home`, homes)
    // In two steps, since two skills may have swapped names. No name has a slash.
    for (const from of moves.keys()) yield* rename(sql, from, `/${from}`)
    for (const [from, to] of moves)
      yield* Effect.all([rename(sql, `/${from}`, to), logChange(sql, from), logChange(sql, to)])
    yield* sql`REPLACE INTO home
      SELECT value ->> 'skill', value ->> 'path', value ->> 'about' FROM json_each(${JSON.stringify(homes)})`
  },
)
