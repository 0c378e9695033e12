/** `Features.ask`: a question from code. */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { type FeatureError, invalidInput } from "../../core/errors.ts"
import type { Running } from "../../execution/call.ts"
import type { Place } from "../../execution/journal.ts"
import { askFor } from "../../execution/question.ts"
import { enter, start } from "../../execution/start.ts"
import { lazyImport } from "../../platform/lazy.ts"

export interface Asking<A, Encoded> {
  readonly prompt: string
  readonly output: Schema.Codec<A, Encoded>
  readonly default?: Encoded | undefined
}

const codecs = lazyImport(() => import("../../schema/codec.ts"))

/** No file can have this name, so a recorded question is never taken for a feature. */
const feature = { kind: "action", name: "/ask" } as const

export const askInCode = <A, Encoded>({
  prompt,
  output,
  default: proposed,
}: Asking<A, Encoded>): Running<A, FeatureError> =>
  Effect.flatMap(codecs, ({ codecOf }) =>
    start({}, false, (call, script) => {
      const { json, decode } = codecOf(output)
      const at = (place: Place | undefined): Running =>
        askFor({ name: "ask", prompt, schema: json, default: proposed }, { ...call, place }, decode)
      return Effect.flatMap(
        enter({ feature, input: [prompt, proposed], options: {} }, script, at),
        ({ value }) =>
          // The schema that has the type `A` decodes it.
          Effect.mapError(decode(value) as Effect.Effect<A, string>, (why) =>
            invalidInput({ kind: "question", name: "ask" }, why),
          ),
      )
    }),
  )
