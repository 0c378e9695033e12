/** New skills, and the evidence that raises their confidence. */
import * as Effect from "effect/Effect"
import { lstatSync, readFileSync } from "node:fs"
import { join, sep } from "node:path"
import { type InvalidInput, invalidInput, type StorageError } from "../core/errors.ts"
import { cleanText } from "../core/source.ts"
import type { Confidence, Feature, Skill } from "../definition/feature.ts"
import { isStandardName, readSkill } from "../definition/skill.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { errorCode, realPath, statOf, storageError, writeAtomically } from "../platform/files.ts"
import { inFile } from "../platform/sqlite.ts"
import { type NewSkill, skillText, withConfidence } from "./edit.ts"
import { ifAny, logChange, promotionsIn, withEvidence } from "./evidence.ts"
import { followRenames } from "./homes.ts"
import { SkillExists, type Standing } from "./service.ts"
import { highest } from "./skill.ts"
import { forgetTasks, keepTask, listTasks } from "./tasks.ts"

/** Returns the new skill's key. */
export const learn: (
  catalog: Catalog,
  skill: NewSkill,
) => Effect.Effect<string, InvalidInput | SkillExists | StorageError> = Effect.fnUntraced(
  function* (catalog, skill) {
    const { config, election } = catalog
    const id = skill.name
      .normalize("NFKC")
      .trim()
      .toLowerCase()
      .replace(/[\s_]+/g, "-")
    const roots = config.roots.filter(({ origin, listed }) => origin === "project" && !listed)
    const root = roots.find(({ path }) => statOf(path)) ?? roots[0]
    if (root === undefined)
      return yield* invalidInput(
        { kind: "skill", name: skill.name },
        "the project has no root to write it in",
      )
    const text = skillText(id, skill)
    const rules: Array<readonly [holds: boolean, demand: string]> = [
      [isStandardName(id), "the name must be 1 to 64 letters, digits, spaces and hyphens"],
      [
        Buffer.byteLength(text) <= config.limits.fileSize,
        `the file would be larger than ${config.limits.fileSize} bytes`,
      ],
    ]
    const broken = rules.filter(([holds]) => !holds).map(([, demand]) => demand)
    if (broken.length > 0) return yield* invalidInput({ kind: "skill", name: skill.name }, broken.join("; "))

    const exists = (path: string): SkillExists =>
      new SkillExists({ path, message: `The skill "${id}" already exists: ${path}` })
    const known = election.winners.skill.get(id)
    const folder = join(root.path, root.skillsOnly ? "" : "skills", id)
    const path = join(folder, "SKILL.md")
    if (known) return yield* exists(known.file.path)
    // A SKILL.md in a group's folder would hide the group, and a linked folder leads out of ours.
    const isGroup = election.entries.some(({ file }) => file.path.startsWith(folder + sep))
    if (isGroup || lstatSync(folder, { throwIfNoEntry: false })?.isSymbolicLink())
      return yield* exists(folder)
    yield* Effect.try({
      try: () => writeAtomically(path, text, { exclusive: true }),
      catch: (cause) => (errorCode(cause) === "EEXIST" ? exists(path) : storageError(path, cause)),
    })
    // What was said of a deleted skill of this name says nothing of this one.
    yield* ifAny(config, undefined, (sql) =>
      Effect.all([
        followRenames(sql, catalog),
        sql`DELETE FROM evidence WHERE skill = ${id}`,
        sql`DELETE FROM promotion WHERE skill = ${id}`,
        logChange(sql, id),
      ]).pipe(sql.withTransaction),
    )
    if ((yield* listTasks(catalog, { skill: id })).length > 0) yield* forgetTasks(catalog, { skill: id })
    return id
  },
)

/** A confirmation, or a promotion `to` a level. */
export interface Grounds {
  readonly runId?: string | undefined
  readonly note?: string | undefined
  readonly task?: string | undefined
  readonly to?: Confidence
}

/** One write transaction, which also keeps two processes from editing the file at once. */
export const raise = (
  catalog: Catalog,
  skill: Feature<Skill>,
  { runId, note, task, to }: Grounds,
): Effect.Effect<Standing, StorageError> =>
  withEvidence(catalog.config, (sql) =>
    Effect.gen(function* () {
      const { config, election, sources } = catalog
      const { name, path, confidence: embedded } = skill
      yield* followRenames(sql, catalog)
      if (task !== undefined) yield* keepTask(sql, name, task, runId)
      if (runId !== undefined)
        yield* sql`INSERT OR IGNORE INTO evidence VALUES (${name}, ${runId}, ${note ?? null}, ${Date.now()})`
      const runs = (yield* sql`SELECT run FROM evidence WHERE skill = ${name}`).length
      const earned =
        runs >= config.confidence.high ? "high" : runs >= config.confidence.medium ? "medium" : "low"
      const inFileNow = (text: string): Confidence | undefined =>
        readSkill(name, cleanText(text), config.limits, [])?.skill.confidence
      const text = sources.bundle
        ? undefined
        : yield* inFile(path)(Effect.sync(() => readFileSync(path, "utf8")))
      const before = highest(
        text === undefined ? embedded : inFileNow(text),
        (yield* promotionsIn(sql)).get(name),
      )
      const confidence = highest(before, earned, to)
      if (confidence !== before) {
        const edited = text && withConfidence(text, confidence)
        const ours =
          election.winners.skill.get(name)?.file.root.origin === "project" &&
          !realPath(path).includes(`${sep}node_modules${sep}`)
        if (edited && ours && inFileNow(edited) === confidence)
          yield* inFile(path)(Effect.sync(() => writeAtomically(path, edited)))
        else
          yield* Effect.andThen(
            sql`REPLACE INTO promotion VALUES (${name}, ${confidence})`,
            logChange(sql, name),
          )
      }
      return { name, confidence, runs, promoted: confidence !== before, ...(task !== undefined && { task }) }
    }).pipe(sql.withTransaction),
  )
