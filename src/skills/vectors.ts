/** Vectors from an embedding model. Those of skills' files are cached in the index, and those of tasks beside the tasks. */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { HttpError } from "../core/errors.ts"
import type { Config } from "../discovery/config.ts"
import { withIndex } from "../discovery/index/database.ts"
import { digest } from "../platform/digest.ts"
import { ifAny } from "./evidence.ts"

export interface Embedder {
  /** The backend and the model. */
  readonly name: string
  readonly embed: (texts: ReadonlyArray<string>) => Effect.Effect<Array<Float32Array>, HttpError>
}

const batchSize = 32

const fromBytes = (bytes: Uint8Array): Float32Array => new Float32Array(bytes.slice().buffer)
const toBytes = (vector: Float32Array): Uint8Array => new Uint8Array(vector.buffer)

/** What has been embedded is saved even if a later batch fails. A failure to save only costs the next process time. */
const embedAndSave = <Key>(
  { embed }: Embedder,
  missing: ReadonlyMap<Key, string>,
  save: (fresh: ReadonlyMap<Key, Float32Array>) => Effect.Effect<unknown, unknown>,
): Effect.Effect<ReadonlyMap<Key, Float32Array>, HttpError> =>
  Effect.suspend(() => {
    const fresh = new Map<Key, Float32Array>()
    return Effect.forEach(Arr.chunksOf(missing, batchSize), (batch) =>
      Effect.map(embed(batch.map(([, text]) => text)), (found) =>
        Arr.zipWith(batch, found, ([key], vector) => fresh.set(key, vector)),
      ),
    ).pipe(
      Effect.ensuring(Effect.suspend(() => (fresh.size > 0 ? Effect.ignore(save(fresh)) : Effect.void))),
      Effect.as(fresh),
    )
  })

/** By text. These are all the texts that the index is to keep vectors of. */
export const textVectors: (
  texts: ReadonlyArray<string>,
  embedder: Embedder,
  config: Config,
) => Effect.Effect<ReadonlyMap<string, Float32Array>, HttpError> = Effect.fnUntraced(
  function* (texts, embedder, config) {
    const byKey = new Map(texts.map((text) => [digest(`${embedder.name}\n${text}`), text]))
    const wanted = JSON.stringify([...byKey.keys()])
    const rows = yield* withIndex(
      config,
      (sql) => sql<{ key: string; vector: Uint8Array }>`
        SELECT key, vector FROM embedding WHERE key IN (SELECT value FROM json_each(${wanted}))`,
    ).pipe(Effect.orElseSucceed(() => []))
    const cached = new Map(rows.map(({ key, vector }) => [key, fromBytes(vector)]))
    const missing = new Map([...byKey].filter(([key]) => !cached.has(key)))
    const fresh = yield* embedAndSave(embedder, missing, (vectors) =>
      withIndex(config, (sql) =>
        Effect.andThen(
          sql`DELETE FROM embedding WHERE key NOT IN (SELECT value FROM json_each(${wanted}))`,
          Effect.forEach(
            vectors,
            ([key, vector]) => sql`REPLACE INTO embedding VALUES (${key}, ${toBytes(vector)})`,
          ),
        ).pipe(sql.withTransaction),
      ),
    )
    return new Map([...cached, ...fresh].map(([key, vector]) => [byKey.get(key) ?? "", vector]))
  },
)

/** The vectors of these skills' tasks, by skill. A stored one of another model or `size` is made again. */
export const taskVectors: (
  skills: ReadonlyArray<string>,
  size: number,
  embedder: Embedder,
  config: Config,
) => Effect.Effect<ReadonlyMap<string, ReadonlyArray<Float32Array>>, HttpError> = Effect.fnUntraced(
  function* (skills, size, embedder, config) {
    const rows = yield* ifAny(
      config,
      [],
      (sql) => sql<{ id: number; skill: string; task: string; vector: Uint8Array | null }>`
        SELECT id, skill, task, iif(model = ${embedder.name} AND length(vector) = ${size * 4}, vector, NULL) AS vector
        FROM task WHERE skill IN (SELECT value FROM json_each(${JSON.stringify(skills)})) ORDER BY id`,
    ).pipe(Effect.orElseSucceed(() => []))
    const missing = new Map(rows.filter(({ vector }) => vector === null).map(({ id, task }) => [id, task]))
    const fresh = yield* embedAndSave(embedder, missing, (vectors) =>
      ifAny(config, [], (sql) =>
        Effect.forEach(
          vectors,
          ([id, vector]) =>
            sql`UPDATE task SET model = ${embedder.name}, vector = ${toBytes(vector)} WHERE id = ${id}`,
        ).pipe(sql.withTransaction),
      ),
    )
    return new Map(
      Array.from(
        Map.groupBy(rows, ({ skill }) => skill),
        ([skill, own]) => [
          skill,
          own.flatMap(({ id, vector }) => (vector ? fromBytes(vector) : (fresh.get(id) ?? []))),
        ],
      ),
    )
  },
)
