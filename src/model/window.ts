/** Asks a server how many tokens its model takes. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type { KeyPath } from "../core/finding.ts"
import { valueAt } from "../schema/decode.ts"
import type { Transport } from "./transport.ts"

interface Source {
  readonly path: string
  /** For a list of models: where it is. */
  readonly list?: string
  readonly fields: ReadonlyArray<KeyPath>
}

// Each gives the size that is loaded, which is often far less than the model was trained for.
const props: Source = { path: "../props", fields: [["default_generation_settings", "n_ctx"]] }
const models: Source = {
  path: "/models",
  list: "data",
  fields: [["max_model_len"], ["context_length"], ["context_window"], ["max_context_length"]],
}
const lmStudio: Source = { path: "../api/v0/models", list: "data", fields: [["loaded_context_length"]] }
const ollama: Source = { path: "../api/ps", list: "models", fields: [["context_length"]] }

const sources: Readonly<Record<string, ReadonlyArray<Source>>> = {
  llamacpp: [props, models],
  koboldcpp: [props],
  lmstudio: [lmStudio],
  ollama: [ollama],
  openai: [props, lmStudio, models],
}

const windowIn = (said: unknown, { list, fields }: Source, model: string | undefined): unknown => {
  const entries = list === undefined ? [said] : [valueAt(said, [list])].flat()
  const isMeant = (entry: unknown): boolean =>
    list === undefined ||
    model === undefined ||
    // Ollama takes a name in any case.
    [model, `${model}:latest`].some(
      (name) =>
        name.toLowerCase() === String(valueAt(entry, ["id"]) ?? valueAt(entry, ["name"])).toLowerCase(),
    )
  return entries
    .filter(isMeant)
    .flatMap((entry) => fields.map((field) => valueAt(entry, field)))
    .find(Boolean)
}

export const servedWindow = (
  { probe }: Transport,
  flavour: string,
  model: string | undefined,
): Effect.Effect<number | undefined> =>
  Effect.map(
    Effect.forEach(
      sources[flavour] ?? [models],
      (source) => Effect.map(probe(source.path), (said) => windowIn(said, source, model)),
      { concurrency: "unbounded" },
    ),
    (found) => found.find(Predicate.isNumber),
  )
