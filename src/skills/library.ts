/** The `Skills` service over a project's catalog. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { dirname } from "node:path"
import { FeatureNotFound, type HttpError, invalidInput } from "../core/errors.ts"
import { didYouMean } from "../core/suggest.ts"
import type { Feature, Skill } from "../definition/feature.ts"
import { type Catalog, notFound } from "../discovery/catalog.ts"
import type { ProjectShape } from "../discovery/project.ts"
import type { Backends } from "../model/backends.ts"
import { realPath } from "../platform/files.ts"
import { lazyImport } from "../platform/lazy.ts"
import { folderOf, skillBody } from "./body.ts"
import { definitionOf, setOf } from "./catalog-set.ts"
import { NewSkill } from "./edit.ts"
import { followEvidence } from "./experience.ts"
import { type Grounds, learn, raise } from "./learning.ts"
import { isForModels, isSkill, ListedSkills } from "./reach.ts"
import { asMatch, asPromoted, rank, type Ranked, type Ranking } from "./search.ts"
import type { SkillsShape } from "./service.ts"
import type { Card, SkillSet } from "./set.ts"
import { asKept, forgetTasks, listTasks } from "./tasks.ts"

const meaning = lazyImport(() => import("./meaning.ts"))

const offeredAtMost = 3
const foundAtMost = 5

const decodeNewSkill = Schema.decodeUnknownEffect(NewSkill, { errors: "all" })

const forModels = ({ disableModelInvocation }: Card): boolean => !disableModelInvocation

const find = (catalog: Catalog, name: string): Effect.Effect<Feature<Skill>, FeatureNotFound> => {
  const id = { kind: "skill", name: name.normalize() } as const
  const skill = catalog.usable(id)
  return isSkill(skill) ? Effect.succeed(skill) : Effect.fail(notFound(catalog, id))
}

/** Not even its hints name a skill that a model may not use. */
const findForModel = (catalog: Catalog, name: string): Effect.Effect<Feature<Skill>, FeatureNotFound> => {
  const refuse = (message: string) =>
    Effect.fail(new FeatureNotFound({ feature: name, kind: "skill", diagnostics: [], message }))
  if (catalog.election.winners.skill.has(name.normalize())) {
    return Effect.tap(find(catalog, name), ({ disableModelInvocation }) =>
      disableModelInvocation
        ? refuse(`The skill "${name}" has disable-model-invocation, so only a person or a program can use it`)
        : Effect.void,
    )
  }
  const others = catalog
    .features("skill")
    .filter(isForModels)
    .map((skill) => skill.name)
  return refuse([`No skill is named "${name}"`, didYouMean(name, others) ?? []].flat().join("; "))
}

const asInputOf = <A>(skill: Feature, result: Result.Result<A, string>) =>
  Effect.fromResult(Result.mapError(result, (why) => invalidInput(skill, why)))

export const makeLibrary = ({ catalog: current, refresh }: ProjectShape, backends: Backends): SkillsShape => {
  const { secrets } = current().config
  const { redact } = secrets
  const sets = new WeakMap<Catalog, SkillSet>()
  const experienceOf = followEvidence()

  const newest = Effect.gen(function* () {
    const catalog = current()
    const set = sets.get(catalog) ?? (yield* setOf(catalog))
    sets.set(catalog, set)
    return { catalog, set, experience: yield* experienceOf(catalog) }
  })

  const ranked: (task: string, ranking: Ranking) => Effect.Effect<Array<Ranked>, HttpError> =
    Effect.fnUntraced(function* (task, ranking) {
      const { catalog, set, experience } = yield* newest
      const { embeddings, defaultBackend } = catalog.config
      if (embeddings === undefined || set.cards.length === 0 || task.trim() === "")
        return rank(set, task, { ...ranking, experience })
      const { model, backend = defaultBackend } = embeddings
      const transport = yield* backends.transport(backend)
      const similarities = yield* (yield* meaning).similarities(
        redact(task),
        catalog,
        experience.tasks,
        model,
        transport,
      )
      return rank(set, task, { ...ranking, experience, similarities })
    })

  const strengthen = Effect.fnUntraced(function* (name: string, grounds: Grounds) {
    const catalog = current()
    const standing = yield* raise(catalog, yield* find(catalog, name), grounds)
    if (standing.promoted) yield* refresh
    return standing
  })

  return {
    match: (task, role) =>
      Effect.map(newest, ({ set, experience }) =>
        set.match(task, role).map((match) => asPromoted(match, experience)),
      ),
    search: (task, { role, limit } = {}) =>
      Effect.map(ranked(task, { role, limit }), (found) => found.map(asMatch)),
    offer: (task, role) =>
      Effect.map(ranked(task, { role, among: forModels }), (found) =>
        found
          .filter(({ fits }) => fits)
          .slice(0, offeredAtMost)
          .map(asMatch),
      ),
    find: Effect.fnUntraced(function* (task) {
      const listed = yield* ListedSkills
      const among = (card: Card): boolean => forModels(card) && (listed?.includes(card.id) ?? true)
      return (yield* ranked(task, { limit: foundAtMost, among })).map(asMatch)
    }),
    load: Effect.fnUntraced(function* (name, file) {
      const catalog = current()
      const skill = yield* findForModel(catalog, name)
      const folder = folderOf(catalog, skill, "model")
      const text = yield* file
        ? asInputOf(
            skill,
            Result.flatMap(folder, ({ read }) => read(file)),
          )
        : skillBody(catalog, skill)
      // An embedded skill's body needs no disk, so it loads even where its folder cannot be written.
      const { files, unlisted } = Result.isSuccess(folder)
        ? folder.success.list()
        : { files: [], unlisted: 0 }
      return { text, folder: realPath(dirname(skill.path)), files, unlisted }
    }),
    read: Effect.fnUntraced(function* (name, file) {
      const catalog = current()
      const skill = yield* find(catalog, name)
      if (!file) return yield* skillBody(catalog, skill)
      return yield* asInputOf(
        skill,
        Result.flatMap(folderOf(catalog, skill, "program"), ({ read }) => read(file)),
      )
    }),
    learn: Effect.fnUntraced(function* (given) {
      const skill = yield* Effect.mapError(decodeNewSkill(given), ({ message }) =>
        invalidInput({ kind: "skill", name: String(given.name) }, message),
      )
      const id = yield* learn(yield* refresh, {
        ...skill,
        description: redact(skill.description),
        content: redact(skill.content),
      })
      const catalog = yield* refresh
      const learned = yield* Effect.mapError(find(catalog, id), ({ message }) =>
        invalidInput({ kind: "skill", name: id }, message),
      )
      return { ...definitionOf(catalog, learned), path: learned.path }
    }),
    confirm: (name, { runId, note, task: given = "" }) => {
      const task = asKept(given, secrets)
      return (runId ?? task ?? "").trim() === ""
        ? Effect.fail(invalidInput({ kind: "skill", name }, "evidence needs the id of its run, or a task"))
        : strengthen(name, { runId, task, note: note && redact(note) })
    },
    tasks: (filter = {}) => Effect.suspend(() => listTasks(current(), filter)),
    forget: Effect.fnUntraced(function* (filter) {
      if (filter !== "all" && (filter.skill ?? filter.id ?? filter.runId) === undefined)
        return yield* invalidInput(
          { kind: "skill", name: "forget" },
          'name a skill, an id or a run, or say "all"',
        )
      const catalog = current()
      const wanted = filter === "all" ? {} : filter
      const name = wanted.skill?.normalize()
      // A skill that is gone may still have tasks.
      const isUnknown =
        name !== undefined &&
        !catalog.election.winners.skill.has(name) &&
        (yield* listTasks(catalog, { skill: name })).length === 0
      return yield* isUnknown ? notFound(catalog, { kind: "skill", name }) : forgetTasks(catalog, wanted)
    }),
    promote: (name, to = "high") => strengthen(name, { to }),
  }
}
