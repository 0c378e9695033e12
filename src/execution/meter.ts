/** Counts what the models use beneath a call. In a recorded run, the count outlasts the process. */
import * as Context from "effect/Context"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { BudgetExceeded } from "../core/errors.ts"
import { addUsage, Usage } from "../core/result.ts"
import type { Kept } from "./journal.ts"

export interface Budget {
  /** Input and output together. */
  readonly tokens?: number | undefined
  /** In US dollars. */
  readonly cost?: number | undefined
}

const decodeUsage = Schema.decodeUnknownOption(Schema.fromJsonString(Usage))

export const isBudget: (value: unknown) => value is Budget = (value): value is Budget =>
  Predicate.isObject(value) &&
  Object.entries(value).every(
    ([key, most]) =>
      (key === "tokens" || key === "cost") && (most === undefined || (Predicate.isNumber(most) && most >= 0)),
  )

export class Meter {
  usage: Usage | undefined
  readonly #outer: Meter | undefined
  readonly #kept: Kept | undefined
  readonly #budget: Budget | undefined

  constructor(outer: Meter | undefined, kept: Kept | undefined, budget?: Budget) {
    this.#outer = outer
    this.#kept = kept
    this.#budget = budget
    this.usage = kept?.text === undefined ? undefined : Option.getOrUndefined(decodeUsage(kept.text))
  }

  /** `guess` stands in where a server counts no tokens, since a budget must still hold. */
  add(used: Usage, guess: () => Usage): void {
    this.usage = addUsage(
      this.usage,
      this.#budget && used.inputTokens + used.outputTokens === 0 ? guess() : used,
    )
    this.#kept?.write(JSON.stringify(this.usage))
    this.#outer?.add(used, guess)
  }

  /** Of this budget, or of one around it. */
  exceeded(): BudgetExceeded | undefined {
    const { tokens, cost } = this.#budget ?? {}
    const { usage = { inputTokens: 0, outputTokens: 0, cost: 0 } } = this
    const used = usage.inputTokens + usage.outputTokens
    if (tokens !== undefined && used >= tokens)
      return new BudgetExceeded({
        limit: "tokens",
        maximum: tokens,
        usage,
        message: `The run has used ${used} tokens, and its budget is ${tokens}`,
      })
    if (cost === undefined || (usage.cost ?? Infinity) < cost) return this.#outer?.exceeded()
    const message =
      usage.cost === undefined
        ? `The run has a budget of $${cost}, but what its model costs is not known; give the backend a "price"`
        : `The run has cost $${usage.cost.toPrecision(3)}, and its budget is $${cost}`
    return new BudgetExceeded({ limit: "cost", maximum: cost, usage, message })
  }
}

/** For calls that are made one after another, and have one budget between them. */
export const SharedMeter: Context.Reference<Meter | undefined> = Context.Reference<Meter | undefined>(
  "featuresmith/SharedMeter",
  { defaultValue: () => undefined },
)
