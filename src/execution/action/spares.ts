/** The pool of spare Python interpreters. A spare serves one call and is gone. */
import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import type * as Scope from "effect/Scope"
import type { ChildProcess } from "node:child_process"
import { holdOpen, isWindows, type ProcessesShape } from "../../platform/processes.ts"
import type { SparesShape } from "../services.ts"

interface Spare {
  readonly child: ChildProcess
  /** The working directory and environment that it was started in. */
  readonly surroundings: string
  readonly expiry: NodeJS.Timeout
}

const spareLifeMillis = 60_000

const surroundings = (): string => JSON.stringify([process.cwd(), process.env])

export const makeSpares: (
  most: number,
  processes: ProcessesShape,
) => Effect.Effect<SparesShape, never, Scope.Scope> = Effect.fnUntraced(function* (most, processes) {
  const spares = new Map<string, Spare>()
  let closed = isWindows || most === 0

  const remove = (key: string): Spare | undefined => {
    const spare = spares.get(key)
    spares.delete(key)
    clearTimeout(spare?.expiry)
    return spare
  }
  const discard = (spare: Spare | undefined): undefined => {
    if (spare) Effect.runFork(processes.end(spare.child))
  }

  const add = (key: string, start: () => ChildProcess): void => {
    if (closed || spares.has(key)) return
    const [oldest = key] = spares.keys()
    if (spares.size >= most) discard(remove(oldest))
    const child = start()
    child.stdio[3]?.on("error", () => {})
    holdOpen(child, false)
    const forget = (): void => {
      if (spares.get(key)?.child === child) remove(key)
    }
    child.once("error", forget).once("exit", forget)
    const expiry = setTimeout(() => discard(remove(key)), spareLifeMillis).unref()
    spares.set(key, { child, surroundings: surroundings(), expiry })
  }

  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      closed = true
      for (const key of spares.keys()) remove(key)
    }),
  )

  return {
    take: (interpreter, script) => {
      const spare = remove(`${interpreter}\0${script}`)
      if (spare?.surroundings !== surroundings()) return discard(spare)
      holdOpen(spare.child, true)
      return spare.child
    },
    // On a timer that holds nothing open, so a program that is done exits without starting one.
    prepare: (interpreter, script, start) =>
      void setTimeout(() => Result.try(() => add(`${interpreter}\0${script}`, start)), 1).unref(),
  }
})
