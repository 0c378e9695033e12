/** One trial's exchanges: answered from the recording where they can be, and kept for the next one. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Struct from "effect/Struct"
import type { Named } from "../core/plain.ts"
import { namesEnvironment } from "../definition/environment.ts"
import { digest } from "../platform/digest.ts"
import { portable, type Surroundings } from "./portable.ts"
import type { Exchange } from "./recording.ts"

export type Mode = "live" | "record" | "replay"

/** What the tapes of one run of an eval have in common. */
export interface Deck extends Surroundings {
  readonly mode: Mode
  /** A time-out may have changed, so recorded replies take as long as they took. */
  readonly isPaced: boolean
  readonly shared: Map<string, unknown>
  /** What changes a request to this backend, or its reply, beyond the tape. */
  readonly shapingOf: (backend: string) => Named
  /** Why what is `asked` has no answer among those `recorded`. */
  readonly explain: (asked: Exchange, recorded: ReadonlyArray<Exchange>) => string
}

/** Why the running trial can have no verdict. A script may catch even a defect. */
export const Spoilers: Context.Reference<Array<string> | undefined> = Context.Reference<
  Array<string> | undefined
>("featuresmith/Spoilers", { defaultValue: () => undefined })

/** Ends a trial with no verdict. It is a defect, so that no `catch`, retry or model can pass over it. */
export const unjudged = (why: string): Effect.Effect<never> =>
  Effect.withFiber((fiber) => {
    fiber.getRef(Spoilers)?.push(why)
    return Effect.die(new Error(why))
  })

/** `label` is for people. */
export const share = (label: string, value: unknown, deck: Deck): string => {
  const json = portable(value, deck)
  const name = `${label} ${digest(json).slice(0, 10)}`
  if (!deck.shared.has(name)) deck.shared.set(name, JSON.parse(json))
  return name
}

interface Use {
  /** Where the recording had it. */
  readonly place: number
  exchange?: Exchange
}

export class Tape {
  readonly deck: Deck
  readonly #recorded: ReadonlyArray<Exchange>
  readonly #unused: Map<string, Array<readonly [number, Exchange]>>
  readonly #loops: boolean
  readonly #uses: Array<Use> = []
  readonly #lastKeys = new WeakMap<object, string>()

  constructor(deck: Deck, recorded: ReadonlyArray<Exchange>, { loops = false } = {}) {
    this.#loops = loops
    this.deck = deck
    this.#recorded = recorded
    this.#unused = Map.groupBy(recorded.entries(), ([, { key }]) => key)
  }

  /** Each answer is given once, so that a request which is made twice gets both of its own. */
  #take({ key, model, after }: Exchange): readonly [number, Exchange] | undefined {
    // A machine that only replays need not have the variable that names the model.
    const isAny = this.deck.mode === "replay" && Predicate.isString(model) && namesEnvironment(model)
    const candidates = this.#unused.get(key) ?? []
    const fitting = candidates.filter(([, each]) => isAny || each.model === model)
    const found = (!this.#loops && fitting.find(([, each]) => each.after === after)) || fitting[0]
    if (found) candidates.splice(candidates.indexOf(found), 1)
    if (found && this.#loops) candidates.push(found)
    return found
  }

  /** What `live` gives, unless this is a replay. With `isLasting`, a recording does not ask again either. */
  answer<E, R>(
    question: Exchange,
    live: Effect.Effect<Partial<Exchange>, E, R>,
    isLasting = false,
  ): Effect.Effect<Exchange, E, R> {
    return Effect.withFiber((fiber) => {
      const { mode, explain, isPaced } = this.deck
      const after = this.#lastKeys.get(fiber)
      const { key, ...rest } = question
      this.#lastKeys.set(fiber, key)
      const asked = { key, ...(after && { after }), ...rest }
      const [place = Infinity, known] = this.#take(asked) ?? []
      const use: Use = { place }
      if (!this.#loops) this.#uses.push(use)
      if (known && (mode === "replay" || isLasting)) {
        const { abandoned, millis = 0 } = (use.exchange = known)
        // Whatever ended it then gets the time to do so again.
        if (abandoned) return Effect.delay(this.answer(question, live, isLasting), millis + 1000)
        return isPaced ? Effect.delay(Effect.succeed(known), millis) : Effect.succeed(known)
      }
      if (mode === "replay") return unjudged(explain(asked, this.#recorded))
      const started = performance.now()
      const took = (): number => Math.round(performance.now() - started)
      return live.pipe(
        Effect.onInterrupt(() =>
          Effect.sync(() => (use.exchange = { ...asked, abandoned: true, millis: took() })),
        ),
        // What is asked anew for each recording has no time, which would differ each time.
        Effect.map(
          (answered) => (use.exchange = { ...asked, ...answered, ...(isLasting && { millis: took() }) }),
        ),
      )
    })
  }

  /** In the order that they had, since work that runs at once may ask in another. */
  get used(): Array<Exchange> {
    const all = this.#uses
      .toSorted((a, b) => a.place - b.place || 0)
      .flatMap(({ exchange }) => exchange ?? [])
    const byKey = Map.groupBy(all, ({ key }) => key)
    return all.map((exchange) =>
      byKey.get(exchange.key)?.length === 1 ? Struct.omit(exchange, ["after"]) : exchange,
    )
  }
}
