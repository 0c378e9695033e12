/** Notices a model that makes the same calls turn after turn. */
import { isDeepStrictEqual } from "node:util"
import type { ToolCall, ToolResult } from "../../core/message.ts"
import { asText, canonicalJson } from "../../core/text.ts"
import type { Toolbox } from "./toolbox.ts"

/** A loop may go round several turns. */
const turnsRemembered = 3
const toldFrom = 2

export class Repeats {
  #count = 0
  #turns: Array<{ readonly calls: string; readonly results: ReadonlyArray<ToolResult> }> = []
  readonly #toolbox: Toolbox

  constructor(toolbox: Toolbox) {
    this.#toolbox = toolbox
  }

  /** Empty for a turn with a tool that is meant to be polled. */
  #signature(calls: ReadonlyArray<ToolCall>): string {
    return calls.some(({ name }) => this.#toolbox.tools.get(name)?.polling)
      ? ""
      : calls
          .map(({ name, arguments: given }) => name + canonicalJson(given))
          .sort()
          .join()
  }

  /** Whether these calls would be one repeat too many. */
  wouldPass(limit: number, calls: ReadonlyArray<ToolCall>): boolean {
    return this.#count >= limit && this.#turns.some((turn) => turn.calls === this.#signature(calls))
  }

  /** Gives the results as the model is to see them. */
  note(toolCalls: ReadonlyArray<ToolCall>, results: Array<ToolResult>): Array<ToolResult> {
    const calls = this.#signature(toolCalls)
    const earlier = this.#turns.findLast((turn) => turn.calls === calls)
    const isStale = earlier?.results.every(({ result }, i) => isDeepStrictEqual(result, results[i]?.result))
    this.#count = earlier ? this.#count + (isStale ? 1 : 0.25) : 0
    this.#turns = calls ? [...this.#turns.slice(1 - turnsRemembered), { calls, results }] : []
    if (this.#count < toldFrom) return results
    const notice =
      "[Note] You keep making this same call. Unless you are waiting for its result to change, do something else or answer now: further repeats will end the run."
    return results.map((part) => ({ ...part, result: `${asText(part.result)}\n\n${notice}` }))
  }
}
