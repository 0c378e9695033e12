/** Similarity by an embedding model. Skills' vectors are cached in the index, by model and text. */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type { HttpError } from "../core/errors.ts"
import type { Config } from "../discovery/config.ts"
import { withIndex } from "../discovery/index/database.ts"
import { embed } from "../model/embeddings.ts"
import type { Transport } from "../model/transport.ts"
import { digest } from "../platform/digest.ts"

const batchSize = 32
// Small embedding models take 512 tokens, and llama.cpp refuses more.
const clip = (text: string): string => text.slice(0, 1000)

export const vectorsOf: (
  texts: ReadonlyArray<string>,
  model: string,
  transport: Transport,
  config: Config,
) => Effect.Effect<Array<Float32Array>, HttpError> = Effect.fnUntraced(
  function* (texts, model, transport, config) {
    const keyOf = (text: string): string => digest(`${transport.backend.name}\n${model}\n${text}`)
    const keys = texts.map(keyOf)
    const wanted = JSON.stringify(keys)
    const cached = yield* withIndex(
      config,
      (sql) =>
        sql<{
          key: string
          vector: Uint8Array
        }>`SELECT key, vector FROM embedding WHERE key IN (SELECT value FROM json_each(${wanted}))`,
    ).pipe(Effect.orElseSucceed(() => []))
    const vectors = new Map<string, Float32Array>(
      cached.map(({ key, vector }) => [key, new Float32Array(vector.slice().buffer)]),
    )

    const fresh: Array<readonly [string, Float32Array]> = []
    const save = withIndex(config, (sql) =>
      Effect.andThen(
        sql`DELETE FROM embedding WHERE key NOT IN (SELECT value FROM json_each(${wanted}))`,
        Effect.forEach(
          fresh,
          ([key, vector]) => sql`REPLACE INTO embedding VALUES (${key}, ${new Uint8Array(vector.buffer)})`,
        ),
      ).pipe(sql.withTransaction),
    )
    const missing = [...new Set(texts.filter((text) => !vectors.has(keyOf(text))))]
    yield* Effect.forEach(Arr.chunksOf(missing, batchSize), (batch) =>
      Effect.map(embed(transport, model, batch.map(clip)), (found) =>
        fresh.push(...Arr.zip(batch.map(keyOf), found)),
      ),
    ).pipe(Effect.ensuring(missing.length > 0 ? Effect.ignore(save) : Effect.void))
    for (const [key, vector] of fresh) vectors.set(key, vector)
    return keys.map((key) => vectors.get(key) ?? new Float32Array())
  },
)

const dot = (a: Float32Array, b: Float32Array): number => {
  let sum = 0
  for (let i = 0; i < a.length; i++) sum += (a[i] ?? 0) * (b[i] ?? 0)
  return sum
}

export const similarities = (
  task: string,
  vectors: ReadonlyArray<Float32Array>,
  model: string,
  transport: Transport,
): Effect.Effect<Array<number>, HttpError> =>
  Effect.flatMap(embed(transport, model, [clip(task)]), ([query = new Float32Array()]) =>
    vectors.every(({ length }) => length === query.length)
      ? Effect.succeed(vectors.map((vector) => dot(query, vector)))
      : Effect.fail(
          transport.fail("Misconfigured", {
            said: `"${model}" now gives vectors of another size; delete .featuresmith/index.db`,
          }),
        ),
  )
