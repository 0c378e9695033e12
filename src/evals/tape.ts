/** One trial's exchanges: answered from the recording where they can be, and kept for the next one. */
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import { asJson } from "../core/text.ts"
import { namesEnvironment } from "../definition/environment.ts"
import type { Config } from "../discovery/config.ts"
import { digest } from "../platform/digest.ts"
import type { Exchange } from "./recording.ts"

export type Mode = "live" | "record" | "replay"

/** What the tapes of one run of an eval have in common. */
export interface Deck {
  readonly mode: Mode
  readonly config: Config
  readonly shared: Map<string, unknown>
  /** Why what is `asked` has no answer among those `recorded`. */
  readonly explain: (asked: Exchange, recorded: ReadonlyArray<Exchange>) => string
}

/** Ends a trial with no verdict. It is a defect, so that no `catch`, retry or model can pass over it. */
export class Unjudged extends Error {}

export const unjudged = (why: string): Effect.Effect<never> => Effect.die(new Unjudged(why))

const project = "<project folder>/"

/** The same wherever the project lies, and with none of its keys. */
export const portable = (value: unknown, { directory, secrets }: Config): string =>
  secrets
    .keys()
    .reduce((json, [, key]) => json.replaceAll(key, "<redacted>"), asJson(value))
    .replaceAll(directory.length > 1 ? `${asJson(directory).slice(1, -1)}/` : project, project)

export const restored = (value: unknown, { directory }: Config): unknown =>
  value && JSON.parse(JSON.stringify(value).replaceAll(project, () => `${asJson(directory).slice(1, -1)}/`))

/** `label` is for people. */
export const share = (label: string, value: unknown, { shared, config }: Deck): string => {
  const json = portable(value, config)
  const name = `${label} ${digest(json).slice(0, 10)}`
  if (!shared.has(name)) shared.set(name, JSON.parse(json))
  return name
}

export class Tape {
  readonly deck: Deck
  readonly #recorded: ReadonlyArray<Exchange>
  readonly #unused: Map<string, Array<Exchange>>
  readonly #loops: boolean
  readonly #used: Array<Exchange> = []

  constructor(deck: Deck, recorded: ReadonlyArray<Exchange>, { loops = false } = {}) {
    this.#loops = loops
    this.deck = deck
    this.#recorded = recorded
    this.#unused = Map.groupBy(recorded, ({ key }) => key)
  }

  /** Each answer is given once, so that a request which is made twice gets both of its own. */
  #take({ key, model }: Exchange): Exchange | undefined {
    // A machine that only replays need not have the variable that names the model.
    const isAny = this.deck.mode === "replay" && Predicate.isString(model) && namesEnvironment(model)
    const candidates = this.#unused.get(key) ?? []
    const index = candidates.findIndex((each) => isAny || each.model === model)
    const [found] = index < 0 ? [] : candidates.splice(index, 1)
    if (found) (this.#loops ? candidates : this.#used).push(found)
    return found
  }

  #add(exchange: Exchange): Exchange {
    const kept: Exchange = JSON.parse(portable(exchange, this.deck.config))
    this.#used.push(kept)
    return kept
  }

  /** What `live` gives, unless this is a replay. With `isLasting`, a recording does not ask again either. */
  answer<E, R>(
    asked: Exchange,
    live: Effect.Effect<Partial<Exchange>, E, R>,
    isLasting = false,
  ): Effect.Effect<Exchange, E, R> {
    return Effect.suspend(() => {
      const { mode, explain } = this.deck
      const known = mode === "replay" || isLasting ? this.#take(asked) : undefined
      // Whatever ended it then gets the time to do so again.
      if (known?.abandoned)
        return Effect.delay(this.answer(asked, live, isLasting), (known.millis ?? 0) + 1000)
      if (known) return Effect.succeed(known)
      if (mode === "replay") return unjudged(explain(asked, this.#recorded))
      const started = performance.now()
      const took = (): number => Math.round(performance.now() - started)
      return live.pipe(
        Effect.onInterrupt(() => Effect.sync(() => this.#add({ ...asked, abandoned: true, millis: took() }))),
        // What is asked anew for each recording has no time, which would differ each time.
        Effect.map((answered) => this.#add({ ...asked, ...answered, ...(isLasting && { millis: took() }) })),
      )
    })
  }

  /** In the order that they had, since work that runs at once may ask in another. */
  get used(): Array<Exchange> {
    const places = new Map(this.#recorded.map(({ key }, i) => [key, i] as const).reverse())
    const placeOf = ({ key }: Exchange): number => places.get(key) ?? this.#recorded.length
    return this.#used.toSorted((a, b) => placeOf(a) - placeOf(b))
  }
}
