/** `switch`, `repeat` and `ask`. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import { type InvalidInput, invalidInput, RoundsExceeded } from "../../core/errors.ts"
import { substanceOf } from "../../core/result.ts"
import { asText } from "../../core/text.ts"
import type { AskStep, Case, RepeatStep, Step, SwitchStep } from "../../definition/feature.ts"
import { briefly } from "../../schema/decode.ts"
import type { Call, Running } from "../call.ts"
import { askFor } from "../question.ts"
import { hasRun, seeing, type StepOutcome, type StepScope, stopIfRun, wasTaken } from "./scope.ts"
import { holds, type Lookup, render } from "./values.ts"

export const faultOf = ({ label }: Step, why: string): InvalidInput =>
  invalidInput({ kind: "step", name: label }, why)

const valueOf = (template: unknown, step: Step, lookup: Lookup): Effect.Effect<unknown, InvalidInput> =>
  Effect.fromResult(Result.mapError(render(template, lookup), (why) => faultOf(step, why)))

const caseFor = ({ cases }: SwitchStep, given: unknown): Case | undefined => {
  // What a model or a program writes often ends in a line break.
  const key =
    given === undefined || Predicate.isObjectKeyword(given) ? undefined : String(given as string).trim()
  return (
    cases.find(({ value }) => value === given) ??
    cases.find(({ value }) => value === undefined || value === key)
  )
}

export const runSwitch: (step: SwitchStep, scope: StepScope, call: Call) => Running<StepOutcome> =
  Effect.fnUntraced(function* (step, scope, call) {
    const taken = step.cases.find(({ steps }) => wasTaken(steps, scope))
    const given = taken ? undefined : substanceOf(yield* valueOf(step.on, step, scope.lookup))
    const chosen = taken ?? caseFor(step, given)
    const others = step.cases.flatMap((each) => (each === chosen ? [] : each.steps))
    const next = stopIfRun(others, scope) ?? (chosen && scope.runBlock(chosen.steps, scope, call))
    if (next) return yield* next
    const shown = call.catalog.config.secrets.redact(briefly(given))
    return yield* faultOf(step, `${step.on} is ${shown}, for which there is no case and no "default"`)
  })

export const runRounds: (step: RepeatStep, scope: StepScope, call: Call) => Running<StepOutcome> =
  Effect.fnUntraced(function* (step, outer, first) {
    const { steps, until, max } = step
    const inRound = (round: number): StepScope => ({ ...outer, rounds: [...outer.rounds, round] })
    let [call, context] = [first, outer.context()]
    let last: Record<string, unknown> | undefined
    for (let round = 1; round <= max; round++) {
      const given = context
      const ended = yield* outer.runBlock(
        steps,
        seeing({ ...inRound(round), context: () => given }, "previous", last),
        call,
      )
      ;[call, context, last] = [ended.call, ended.context(), Object.fromEntries(ended.results)]
      const goesOn = round < max && hasRun(steps, inRound(round + 1))
      if (!goesOn && holds(yield* valueOf(until, step, ended.lookup)))
        return { value: last, modelSpoke: call.modelSpoke, call }
    }
    return yield* new RoundsExceeded({
      max,
      last: last ?? {},
      message: `${until} does not hold after ${max} rounds`,
    })
  })

export const runAsk: (step: AskStep, scope: StepScope, call: Call) => Running<StepOutcome> =
  Effect.fnUntraced(function* (step, { lookup, placeOf, rounds }, call) {
    const prompt = asText(substanceOf(yield* valueOf(step.prompt, step, lookup)))
    const proposed = yield* valueOf(step.default, step, lookup)
    const question = { name: step.label, prompt, default: proposed ?? undefined, schema: step.output }
    return yield* askFor(question, { ...call, place: placeOf?.(step, rounds) })
  })
