/** Asking a person for a value, for an `ask` step and for `Features.ask`. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { Refused } from "../core/errors.ts"
import { readValue } from "../core/numerals.ts"
import type { JsonSchema } from "../schema/json-schema.ts"
import { conform, conformText } from "../schema/validate.ts"
import { type ApprovalRequest, isYes, type Verdict } from "./approval.ts"
import type { Call, Running } from "./call.ts"
import { remembered } from "./journal.ts"
import { observed } from "./observe.ts"

export interface Question {
  /** The step's id or label. */
  readonly name: string
  readonly prompt: string
  readonly schema: JsonSchema
  readonly default?: unknown
  /** Why the answer before was refused. */
  readonly problem?: string | undefined
}

/** Gives none if the person declines. */
export type Answerer = (question: Question) => Effect.Effect<Option.Option<unknown>>

export class Answers extends Context.Service<Answers, Answerer>()("featuresmith/Answers") {
  /** Answers the questions of every run that it is provided to. */
  static layer(this: void, answerer: Answerer): Layer.Layer<Answers> {
    return Layer.succeed(Answers, answerer)
  }
}

export const withAnswerer = <A, E, R>(
  effect: Effect.Effect<A, E, R>,
  answerer: Answerer | undefined,
): Effect.Effect<A, E, R> => (answerer ? Effect.provideService(effect, Answers, answerer) : effect)

/** The answer as the schema wants it. No answer is the default. */
export const checkAnswer = (
  schema: JsonSchema,
  answer: unknown,
  proposed: unknown,
): Result.Result<unknown, string> =>
  answer === undefined && proposed === undefined
    ? Result.fail("it needs an answer, and has no default")
    : conform(schema, answer === undefined ? proposed : answer, { nulls: true })

/** What a person has typed, as a value. One that does not fit stays text, and is refused where it is checked. */
export const typedAnswer = (schema: JsonSchema, text: string): unknown =>
  Result.getOrElse(conformText(schema, text), () =>
    schema.type === "string" ? text : Result.getOrElse(readValue(text), () => text),
  )

/** Ends an `Answerer` that never gets it right. */
const mostTries = 10

/** `check` may refuse what the JSON Schema lets through. */
export const askFor = (
  question: Question,
  outer: Call,
  check: (answer: unknown) => Effect.Effect<unknown, string> = Effect.succeed,
): Running => {
  const { name, prompt, schema, default: proposed } = question
  const refused = (why: string): Refused =>
    new Refused({ feature: name, message: `The question "${name}" has no answer: ${why}` })
  const converse = Effect.fnUntraced(function* (call: Call) {
    const answerer = Option.getOrUndefined(yield* Effect.serviceOption(Answers))
    let problem: string | undefined
    for (let tried = 0; tried < mostTries; tried++) {
      const asked = { ...question, problem }
      const ask =
        answerer &&
        Effect.map(
          Effect.suspend(() => answerer(asked)),
          (answer): Verdict => Option.isSome(answer) && { input: answer.value },
        )
      const request: ApprovalRequest = {
        kind: "ask",
        name,
        input: proposed ?? null,
        from: outer.from,
        question: { prompt, schema, ...(problem && { problem }) },
      }
      const decision = call.place
        ? call.place.child(`try ${tried}`).decide(request, undefined, call, ask)
        : ask
      if (decision === undefined) return yield* refused("there is nobody to ask")
      const verdict = yield* decision
      if (!isYes(verdict)) return yield* refused("the user declined")
      const answer = Predicate.hasProperty(verdict, "input") ? verdict.input : undefined
      const checked = yield* Effect.result(
        Effect.tap(Effect.fromResult(checkAnswer(schema, answer, proposed)), check),
      )
      // What a person types is data, as a model's text is.
      if (Result.isSuccess(checked)) return { value: checked.success, modelSpoke: true }
      problem = checked.failure
    }
    return yield* refused(`${mostTries} did not fit, the last because ${problem}`)
  })
  return observed(
    { ...outer, from: name, depth: outer.depth + 1 },
    () => ({ _tag: "CallStart", kind: "ask" }),
    prompt,
    (call) => remembered({ _tag: "Question", question }, call, converse(call)),
  )
}
