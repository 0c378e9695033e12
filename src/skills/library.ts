/** The `Skills` service over a project's catalog. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { type FeatureNotFound, type HttpError, invalidInput } from "../core/errors.ts"
import type { Confidence, Feature, Skill } from "../definition/feature.ts"
import { type Catalog, notFound } from "../discovery/catalog.ts"
import type { ProjectShape } from "../discovery/project.ts"
import type { Backends } from "../model/backends.ts"
import { lazyImport } from "../platform/lazy.ts"
import { readBundledFile, readSkillBody, skillBody } from "./body.ts"
import { NewSkill } from "./edit.ts"
import { type Grounds, highest, learn, promotions, raise } from "./learning.ts"
import { asMatch, type Ranked, type SearchOptions, SkillSet } from "./search.ts"
import type { SkillsShape } from "./service.ts"
import { describeSkill, type SkillDefinition } from "./skill.ts"

const embeddings = lazyImport(() => import("./vectors.ts"))

const offeredAtMost = 3

const decodeNewSkill = Schema.decodeUnknownEffect(NewSkill, { errors: "all" })

const isSkill = (feature: Feature | undefined): feature is Feature<Skill> => feature?.form === "skill"

const definitionOf = (catalog: Catalog, skill: Feature<Skill>, promoted?: Confidence): SkillDefinition => ({
  ...describeSkill(skill.name, skill),
  confidence: highest(skill.confidence, promoted),
  get content() {
    return Result.getOrElse(readSkillBody(catalog, skill), () => "")
  },
})

const find = (catalog: Catalog, name: string): Effect.Effect<Feature<Skill>, FeatureNotFound> => {
  const id = { kind: "skill", name: name.normalize() } as const
  const skill = catalog.usable(id)
  return isSkill(skill) ? Effect.succeed(skill) : Effect.fail(notFound(catalog, id))
}

export const makeLibrary = ({ catalog: current, refresh }: ProjectShape, backends: Backends): SkillsShape => {
  const { redact } = current().config.secrets
  const sets = new WeakMap<Catalog, SkillSet>()
  const vectors = new WeakMap<SkillSet, Array<Float32Array>>()

  const setOf = Effect.fnUntraced(function* (catalog: Catalog) {
    const known = sets.get(catalog)
    if (known) return known
    // Confidence only nudges a ranking, so a store that cannot be read does not stop a search.
    const promoted = yield* Effect.orElseSucceed(
      promotions(catalog.config),
      () => new Map<string, Confidence>(),
    )
    const skills = new Map(
      catalog
        .features("skill")
        .filter(isSkill)
        .map((skill) => [skill.name, skill]),
    )
    const definitions = Array.from(skills.values(), (skill) =>
      definitionOf(catalog, skill, promoted.get(skill.name)),
    )
    const set = new SkillSet(definitions, ({ id }) => skills.get(id)?.outline ?? "")
    sets.set(catalog, set)
    return set
  })

  const rank: (
    catalog: Catalog,
    task: string,
    options: SearchOptions,
  ) => Effect.Effect<Array<Ranked>, HttpError> = Effect.fnUntraced(function* (catalog, task, options) {
    const { config } = catalog
    const set = yield* setOf(catalog)
    if (config.embeddings === undefined || set.skills.length === 0 || task.trim() === "")
      return set.rank(task, options)
    const { model, backend = config.defaultBackend } = config.embeddings
    const { similarities, vectorsOf } = yield* embeddings
    const transport = yield* backends.transport(backend)
    const texts = (): Array<string> => set.skills.map((skill) => `${skill.name}: ${set.summaryOf(skill)}`)
    const known = vectors.get(set) ?? (yield* vectorsOf(texts(), model, transport, config))
    vectors.set(set, known)
    return set.rank(task, options, yield* similarities(task, known, model, transport))
  })

  const strengthen = Effect.fnUntraced(function* (name: string, grounds: Grounds) {
    const catalog = current()
    const standing = yield* raise(catalog, yield* find(catalog, name), grounds)
    if (standing.promoted) yield* refresh
    return standing
  })

  return {
    offer: Effect.fnUntraced(function* (task, role) {
      const ranked = yield* rank(current(), task, { role })
      return ranked
        .filter(({ fits }) => fits)
        .slice(0, offeredAtMost)
        .map(asMatch)
    }),
    match: (task, role) =>
      Effect.suspend(() => Effect.map(setOf(current()), (set) => set.triggers.match(task, role))),
    search: (task, options = {}) =>
      Effect.suspend(() => Effect.map(rank(current(), task, options), (ranked) => ranked.map(asMatch))),
    read: Effect.fnUntraced(function* (name, file) {
      const catalog = current()
      const skill = yield* find(catalog, name)
      if (!file) return yield* skillBody(catalog, skill)
      return yield* Effect.fromResult(
        Result.mapError(readBundledFile(catalog, skill, file), (why) => invalidInput(skill, why)),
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
    confirm: (name, { runId, note }) =>
      runId.trim() === ""
        ? Effect.fail(invalidInput({ kind: "skill", name }, "evidence needs the id of its run"))
        : strengthen(name, { runId, note: note && redact(note) }),
    promote: (name, to = "high") => strengthen(name, { to }),
  }
}
