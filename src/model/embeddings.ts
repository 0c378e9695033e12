/** `/v1/embeddings`. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { HttpError } from "../core/errors.ts"
import { messageOf } from "../core/text.ts"
import { fromEnvironment } from "../definition/environment.ts"
import { retrying } from "./retry.ts"
import type { Transport } from "./transport.ts"

const decode = Schema.decodeUnknownEffect(
  Schema.fromJsonString(
    Schema.Struct({
      data: Schema.Array(
        Schema.Struct({ index: Schema.optionalKey(Schema.Int), embedding: Schema.Array(Schema.Finite) }),
      ),
    }),
  ),
)

const unit = (vector: ReadonlyArray<number>): Float32Array => {
  const length = Math.hypot(...vector) || 1
  return Float32Array.from(vector, (value) => value / length)
}

/** One vector of length 1 for each text, in order. */
export const embed = (
  transport: Transport,
  model: string,
  input: ReadonlyArray<string>,
): Effect.Effect<Array<Float32Array>, HttpError> =>
  Effect.gen(function* () {
    let text = ""
    yield* transport.send(
      "/embeddings",
      { model: fromEnvironment(model), input, encoding_format: "float" },
      (piece) => {
        text += piece
        return "more"
      },
    )
    const unreadable = (said: string): HttpError => transport.fail("CutStream", { said })
    const { data } = yield* Effect.mapError(decode(text), (error) => unreadable(messageOf(error)))
    if (data.length !== input.length)
      return yield* unreadable(`${data.length} embeddings came back for ${input.length} texts`)
    return data.toSorted((a, b) => (a.index ?? 0) - (b.index ?? 0)).map(({ embedding }) => unit(embedding))
  }).pipe((attempt) => retrying(attempt, transport.backend))
