/** Search by meaning: keeps the profiles of a catalog's skills up to date with their tasks. */
import * as Effect from "effect/Effect"
import type { HttpError } from "../core/errors.ts"
import { fromEnvironment } from "../definition/environment.ts"
import type { Catalog } from "../discovery/catalog.ts"
import { embed } from "../model/embeddings.ts"
import type { Transport } from "../model/transport.ts"
import { outlinedSkills } from "./catalog-set.ts"
import { examplesOf, summaryOf } from "./set.ts"
import { type Profile, profileOf, similaritiesTo } from "./similarity.ts"
import { type ConfirmedTasks, digestsOf } from "./task-index.ts"
import { type Embedder, taskVectors, textVectors } from "./vectors.ts"

interface Known extends Profile {
  readonly id: string
  readonly examples: ReadonlyArray<Float32Array>
  /** The digest of the confirmed tasks that are in the profile. */
  readonly digest?: string | undefined
}

// Small embedding models take 512 tokens, and llama.cpp refuses more.
const clip = (text: string): string => text.slice(0, 1000)

const knownIn = new WeakMap<
  Catalog,
  { readonly tasks: ConfirmedTasks; readonly skills: ReadonlyArray<Known> }
>()

const fromFiles = Effect.fnUntraced(function* (catalog: Catalog, embedder: Embedder) {
  const skills = outlinedSkills(catalog).map((skill) => ({
    id: skill.id,
    texts: [`${skill.name}: ${summaryOf(skill)}`, ...examplesOf(skill)],
  }))
  const vectors = yield* textVectors(
    skills.flatMap(({ texts }) => texts),
    embedder,
    catalog.config,
  )
  return skills.map(({ id, texts }): Known => {
    const [described = new Float32Array(), ...examples] = texts.flatMap((text) => vectors.get(text) ?? [])
    return { id, examples, ...profileOf(described, examples) }
  })
})

const profilesOf = Effect.fnUntraced(function* (catalog: Catalog, tasks: ConfirmedTasks, embedder: Embedder) {
  const known = knownIn.get(catalog)
  if (known?.tasks === tasks) return known.skills
  const before = known?.skills ?? (yield* fromFiles(catalog, embedder))
  const digests = digestsOf(tasks)
  const isStale = ({ id, digest }: Known): boolean => digest !== digests.get(id)
  const stale = before.filter(isStale).map(({ id }) => id)
  const vectors = yield* taskVectors(stale, before[0]?.described.length ?? 0, embedder, catalog.config)
  const skills = before.map((skill): Known => {
    if (!isStale(skill)) return skill
    const { id, described, examples } = skill
    const profile = profileOf(described, [...examples, ...(vectors.get(id) ?? [])])
    return { id, examples, digest: digests.get(id), ...profile }
  })
  knownIn.set(catalog, { tasks, skills })
  return skills
})

/** The task's similarity to each skill, in the order of the catalog's set. */
export const similarities: (
  task: string,
  catalog: Catalog,
  tasks: ConfirmedTasks,
  model: string,
  transport: Transport,
) => Effect.Effect<Array<number>, HttpError> = Effect.fnUntraced(
  function* (task, catalog, tasks, model, transport) {
    const embedder: Embedder = {
      name: `${transport.backend.name}\n${fromEnvironment(model)}`,
      embed: (texts) => embed(transport, model, texts.map(clip)),
    }
    const profiles = yield* profilesOf(catalog, tasks, embedder)
    const [query = new Float32Array()] = yield* embedder.embed([task])
    if (profiles.every(({ described }) => described.length === query.length))
      return similaritiesTo(query, profiles)
    return yield* transport.fail("Misconfigured", {
      said: `"${model}" now gives vectors of another size; delete .featuresmith/index.db`,
    })
  },
)
