/**
 * Code in this process cannot be killed, so a script may outlive its attempt. The next one at its place waits
 * for it, and takes its result if it got there without knowing that it was told to stop.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Call, Running } from "../call.ts"

const stragglers = new Map<string, Ending>()
const stragglerMillis = 3_600_000

/** Gives a result if the script has finished its work. */
export type Ending = Promise<Running | undefined>

export const OnStraggler: Context.Reference<(ending: Ending) => void> = Context.Reference(
  "featuresmith/OnStraggler",
  {
    defaultValue: (): ((ending: Ending) => void) => () => {},
  },
)

/** Adds the scripts that `effect` leaves running to `left`. */
export const notingStragglers = <A>(effect: Running<A>, left: Array<Ending>): Running<A> =>
  Effect.updateService(effect, OnStraggler, (outer) => (ending) => {
    left.push(ending)
    outer(ending)
  })

export const leaveStraggler = (key: string, ending: Ending): void => {
  const forget = (): unknown => stragglers.get(key) === ending && stragglers.delete(key)
  stragglers.set(key, ending)
  void ending.then((result) => (result ? setTimeout(forget, stragglerMillis).unref() : forget()))
}

export const afterStraggler = ({ place }: Call, run: Running): Running => {
  const ending = place && stragglers.size > 0 && stragglers.get(place.key())
  if (!ending) return run
  return Effect.flatMap(
    Effect.promise(() => ending),
    (result) => {
      stragglers.delete(place.key())
      return result ?? run
    },
  )
}
