/** What a run is told besides its input, and what a script may change of that for the steps after it. */
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type { Message } from "../core/message.ts"
import type { Named } from "../core/plain.ts"
import type { Budget } from "./meter.ts"

/** The second parameter of every binding. */
export interface RunOptions {
  /** For agents' templates and for scripts. Each run works on its own copy. */
  readonly variables?: Named | undefined
  /** Ends the run, which then fails with `Aborted`. */
  readonly signal?: AbortSignal | AbortController | undefined
  readonly model?: string | undefined
  readonly backend?: string | undefined
  /** Sampling settings and `images`, over those of the config and the agent's file. */
  readonly params?: Named | undefined
  /** An earlier result's `history`. */
  readonly history?: ReadonlyArray<Message> | undefined
  /** Names a stored conversation, which the agent continues. */
  readonly thread?: string | undefined
  /** Ends the run, with `BudgetExceeded`, before a request once this much is spent. */
  readonly budget?: Budget | undefined
  /** Accepts a reply that was cut, filtered or refused. */
  readonly partial?: boolean | undefined
  /** Skills that `%name` in the prompt may draw in, besides those that the agent lists. */
  readonly promptSkills?: ReadonlyArray<string> | undefined
}

/** Never changed in place. Keys beyond these are Agent Smith's, and pass through to scripts. */
export interface Options extends Named {
  readonly variables: Named
  readonly params: Named
  readonly model?: string | undefined
  readonly backend?: string | undefined
  readonly history?: ReadonlyArray<Message> | undefined
}

export interface Patch {
  readonly set: Named
  readonly unset: ReadonlyArray<string>
}

/** Only what differs, so that a large variable is not carried along with every small change. */
export interface Changes {
  readonly others: Named
  readonly variables: Patch
  readonly params: Patch
}

const patched = (record: Named, { set, unset }: Patch): Named =>
  Record.filter({ ...record, ...set }, (_, key) => !unset.includes(key))

export const withChanges = (options: Options, changes: Changes | undefined): Options =>
  changes === undefined
    ? options
    : {
        ...options,
        ...changes.others,
        variables: patched(options.variables, changes.variables),
        params: patched(options.params, changes.params),
      }

/** A call that a script makes starts from the script's own options. */
export const optionsFor = (
  { variables, params, thread: _, budget: __, ...others }: Omit<RunOptions, "signal">,
  inherited: Options | undefined,
): Options => ({
  ...inherited,
  history: undefined,
  ...Record.filter<string, unknown>(others, Predicate.isNotUndefined),
  variables: { ...inherited?.variables, ...variables },
  params: { ...inherited?.params, ...params },
})
