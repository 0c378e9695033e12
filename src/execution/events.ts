/** Progress leaves a run as events. The Stream, the Promise API's callbacks and the CLI all listen here. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { Delta, HistoryTurn, Stats, ToolCall, ToolTurn, Usage } from "../model/model.ts"

/** The same object at a step's start and at its end. */
export interface StepRef {
  readonly number: number
  readonly label: string
}

export type Happening =
  | Delta
  | { readonly _tag: "StepStart"; readonly step: StepRef }
  | {
      readonly _tag: "StepEnd"
      readonly step: StepRef
      readonly status: "done" | "failed" | "skipped" | "interrupted"
      readonly millis: number
    }
  | { readonly _tag: "TurnStart" }
  | {
      readonly _tag: "Reply"
      readonly text: string
      readonly thinkingText: string
      readonly toolCalls: ReadonlyArray<ToolCall>
      readonly stats: Stats
    }
  | { readonly _tag: "Usage"; readonly usage: Usage }
  | { readonly _tag: "ToolCall"; readonly call: ToolCall; readonly type: string }
  | { readonly _tag: "ToolResult"; readonly turn: ToolTurn; readonly failed: boolean }
  | { readonly _tag: "TurnEnd"; readonly turn: HistoryTurn }

/** `from` is the agent or workflow, and `depth` is 1 for the feature that was called, more for those that it calls. */
export type RunEvent = Happening & { readonly from: string; readonly depth: number }

export type Listener = (event: RunEvent) => void

export const CurrentListener: Context.Reference<Listener | undefined> = Context.Reference<
  Listener | undefined
>("featuresmith/Listener", {
  defaultValue: () => undefined,
})

/** Adds a listener for the runs inside `effect`; those further out still hear them. */
export const listen =
  (listener: Listener) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
    Effect.withFiber((fiber) => {
      const outer = fiber.getRef(CurrentListener)
      return Effect.provideService(
        effect,
        CurrentListener,
        outer
          ? (event) => {
              outer(event)
              listener(event)
            }
          : listener,
      )
    })

export interface Finished<A> {
  readonly _tag: "Finished"
  readonly result: A
}
