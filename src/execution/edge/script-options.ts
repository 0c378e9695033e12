/** The `options` that a script is handed: its own copy, from which its changes are read back as a value. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { isDeepStrictEqual } from "node:util"
import { mapPlain, type Named } from "../../core/plain.ts"
import type { Call } from "../call.ts"
import type { Changes, Patch } from "../options.ts"
import { toMessages, toTurns } from "./turns.ts"

/** The second parameter of a script's function. What it puts in `variables` and `params` reaches later steps. */
export interface ActionOptions {
  variables: Record<string, unknown>
  params: Record<string, unknown>
  model?: string | undefined
  backend?: string | undefined
  /** Fires when the run is interrupted, aborted or timed out. */
  readonly signal: AbortSignal
  /** Whether a model made the call. */
  readonly isToolCall: boolean
  /** For a tool: the agent that called it, and its conversation so far. */
  readonly caller: Call["caller"]
  /** In a recorded run: the same for this step after every retry and resume. */
  readonly idempotencyKey: string | undefined
  readonly runId: string | undefined
  /** Agent Smith's options pass through. */
  [other: string]: unknown
}

/** A list or an object is copied when it is first read, so a large one costs only the scripts that use it. */
const lazyCopy = (record: Named, reads: Set<string> | undefined): Record<string, unknown> => {
  const copy = { ...record }
  for (const key in record) {
    const value = record[key]
    if (reads === undefined && !Predicate.isObjectKeyword(value)) continue
    const settle = (settled: unknown): unknown => {
      Object.defineProperty(copy, key, { value: settled, writable: true })
      return settled
    }
    const get = (): unknown => {
      reads?.add(key)
      return settle(mapPlain(value))
    }
    Object.defineProperty(copy, key, { get, set: settle })
  }
  return copy
}

const noPatch: Patch = { set: {}, unset: [] }

const patchOf = (before: Named, copy: unknown): Patch => {
  const after = Predicate.isObject(copy) ? copy : {}
  if (Record.isEmptyReadonlyRecord(before) && Record.isEmptyReadonlyRecord(after)) return noPatch
  const written = Object.keys(after).filter(
    (key) =>
      !Object.getOwnPropertyDescriptor(after, key)?.get &&
      !(Object.hasOwn(before, key) && isDeepStrictEqual(before[key], after[key])),
  )
  const unset = Object.keys(before).filter((key) => !Object.hasOwn(after, key))
  return written.length + unset.length === 0
    ? noPatch
    : { set: Object.fromEntries(written.map((key) => [key, after[key]])), unset }
}

/** Its own keys are the run's options. What belongs to this one call is on the prototype, and is not passed on. */
export class ScriptOptions {
  readonly #call: Call
  readonly #signal: () => AbortSignal
  declare variables: unknown
  declare params: unknown
  declare history: unknown

  /** `reads` is told of each variable that the script looks at. */
  constructor(call: Call, signal: () => AbortSignal, reads: Set<string> | undefined) {
    const { options } = call
    this.#call = call
    this.#signal = signal
    Object.assign(this, options)
    this.variables = lazyCopy(options.variables, reads)
    this.params = lazyCopy(options.params, undefined)
    if (options.history) this.history = toTurns(options.history)
  }

  static changesIn(copy: ScriptOptions): Changes | undefined {
    const { options } = copy.#call
    let others: Record<string, unknown> | undefined
    for (const key of Object.keys(copy)) {
      const value: unknown = Reflect.get(copy, key)
      if (key === "variables" || key === "params" || value === options[key]) continue
      if (key !== "history" || !Array.isArray(value)) others = { ...others, [key]: value }
      else if (!isDeepStrictEqual(value, toTurns(options.history ?? [])))
        others = { ...others, history: toMessages(value) }
    }
    const variables = patchOf(options.variables, copy.variables)
    const params = patchOf(options.params, copy.params)
    return others || variables !== noPatch || params !== noPatch
      ? { others: others ?? {}, variables, params }
      : undefined
  }

  static {
    const views: Record<string, (options: ScriptOptions) => unknown> = {
      signal: (options) => options.#signal(),
      isToolCall: (options) => options.#call.caller !== undefined,
      caller: (options) => options.#call.caller,
      idempotencyKey: (options) => options.#call.place?.runId && options.#call.place.key(),
      runId: (options) => options.#call.place?.runId,
    }
    for (const [name, view] of Object.entries(views)) {
      Object.defineProperty(this.prototype, name, {
        get(this: ScriptOptions) {
          return view(this)
        },
        set(this: ScriptOptions, value: unknown) {
          Object.defineProperty(this, name, { value, writable: true })
        },
      })
    }
  }
}
