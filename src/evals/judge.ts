/** Has a feature say whether a result passes. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import { substanceOf } from "../core/result.ts"
import { messageOf, parseJson, showValue, unfenced } from "../core/text.ts"
import type { Judge } from "../definition/eval.ts"
import { type Catalog, lookUp } from "../discovery/catalog.ts"
import { type judgeDefaults, verdictFields } from "../discovery/evals/expected.ts"
import type { Running } from "../execution/call.ts"
import { loadFeature } from "../execution/declared.ts"
import { startOutcome } from "../execution/start.ts"
import { render } from "../execution/workflow/values.ts"
import { unjudged } from "./tape.ts"

type Exhibits = Readonly<Record<(typeof judgeDefaults)[number], unknown>>

const word = "(?:(yes|true|pass(?:ed)?)|no|false|fail(?:ed)?)"
/** "No problems found" opens with a word that is no verdict, so the word must stand apart. */
const opening = new RegExp(`^${word}[ \\t]*($|[\\n.,:;!}–—-])`, "i")
/** In "Pass: no" and "Pass: criteria unmet", the first word is only the question. So it never counts. */
const label = new RegExp(`^(pass(ed)?|ok|verdict)(\\s*[:=?–—-]\\s*|\\s+(?=${word}\\W*$))`, "i")

const verdictIn = (said: unknown): boolean | undefined => {
  if (Predicate.isBoolean(said)) return said
  if (Predicate.isObject(said))
    return verdictIn(verdictFields.map((name) => said[name]).find(Predicate.isNotUndefined))
  if (!Predicate.isString(said)) return undefined
  const json = Result.getOrUndefined(parseJson(unfenced(said)))
  const ofJson = Predicate.isObject(json) ? verdictIn(json) : undefined
  if (ofJson !== undefined) return ofJson
  const match = opening.exec(
    unfenced(said)
      .replace(/[*_#"'`{]/g, "")
      .trim()
      .replace(label, ""),
  )
  return match ? match[1] !== undefined : undefined
}

/** Gives what it has against the result, if anything. A judge that fails, or is not clear, leaves the trial unjudged. */
export const objectionsOf = (
  { target, with: given }: Judge,
  exhibits: Exhibits,
  catalog: Catalog,
): Running<Array<string>, never> =>
  Effect.gen(function* () {
    const { parameters } = catalog.signature(yield* loadFeature(yield* lookUp(catalog, target), catalog))
    const unasked = Record.filter(exhibits, (_, key) => parameters?.some(({ name }) => name === key) ?? true)
    const rendered = render(given, (root) => Reflect.get(exhibits, root))
    const input = {
      ...unasked,
      ...Object(yield* Effect.fromResult(Result.mapError(rendered, (why) => new Error(why)))),
    }
    const { kind, name } = target
    const said = substanceOf(
      (yield* startOutcome({ kind, name }, input, {}, { checking: "mend", untrusted: true })).value,
    )
    const verdict = verdictIn(said)
    if (verdict === undefined)
      return yield* unjudged(
        `The judge ${name} said neither yes nor no: ${showValue(said).slice(0, 200)}\nHave it open with "Yes" or "No", or give it an output with a boolean "pass"`,
      )
    return verdict ? [] : [`${name} says: ${showValue(said)}`]
  }).pipe(Effect.catch((error) => unjudged(`The judge ${target.name} failed: ${messageOf(error)}`)))
