/** A stored timeline, read back: as a tree, and with the values of its calls. */
import * as Effect from "effect/Effect"
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import type { Message } from "../core/message.ts"
import { mapPlain } from "../core/plain.ts"
import { substanceOf } from "../core/result.ts"
import type { Secrets } from "../discovery/secrets.ts"
import type { ModelReply, ModelRequest } from "../model/model.ts"
import { unpackForPeople } from "./codec.ts"
import { readPacked, type Store } from "./store.ts"
import type { StoredTrace, Trace } from "./timeline.ts"

/** The values are there only when `messages` are asked for, and never in a run of format 1. */
export interface RunStep extends Trace {
  readonly input?: unknown
  /** An agent's is its text, or its typed output. A tool's is what the model was told. */
  readonly result?: unknown
  /** Of a model's call, unless it ended before anything was sent. */
  readonly request?: ModelRequest
  readonly reply?: Pick<ModelReply, "message" | "finishReason" | "fallback">
}

/** Each call comes before those that it made. `lines` are in the order of their starts. */
export const inTreeOrder = (lines: ReadonlyArray<StoredTrace>): Array<StoredTrace> => {
  const ids = new Set(lines.map(({ callId }) => callId))
  const made = Map.groupBy(lines, ({ parentId }) => (ids.has(parentId) ? parentId : undefined))
  const from = (line: StoredTrace): Array<StoredTrace> => {
    const inner = ((line.callId && made.get(line.callId)) || []).flatMap(from)
    if (line.status !== "unfinished") return [line, ...inner]
    // A crash leaves no end, so the last that is known of it stands for one.
    const ends = inner.map(({ startedAt, millis }) => startedAt + millis - line.startedAt)
    return [{ ...line, millis: ends.reduce((a, b) => Math.max(a, b), line.millis) }, ...inner]
  }
  return (made.get(undefined) ?? []).flatMap(from)
}

export const withoutValues = ({ given: _, gave: __, ...trace }: StoredTrace): Trace => trace

/** What many calls were given, such as a message, is read once, and is one object in all of them. */
export const withValues: <E>(
  lines: ReadonlyArray<StoredTrace>,
  store: Pick<Store<E>, "read" | "damaged">,
  secrets: Secrets,
) => Effect.Effect<Array<RunStep>, E> = Effect.fnUntraced(function* (lines, store, secrets) {
  const parts = new Map<string, string>()
  const rejoined = new Map<string, unknown>()
  const read = (text: string | undefined) =>
    text === undefined ? Effect.undefined : readPacked(text, store, parts, rejoined)
  const shown = (packed: unknown): unknown => unpackForPeople(packed, secrets)
  const shownOnce = memoize((packed: object) => mapPlain(shown(packed), substanceOf) as {})
  const memberOf = (packed: unknown): unknown =>
    Predicate.isObjectKeyword(packed) ? shownOnce(packed) : shown(packed)
  const inputOf = (packed: unknown): unknown =>
    Predicate.isObject(packed) && !("$" in packed) ? Record.map(packed, memberOf) : memberOf(packed)

  const requestOf = (packed: unknown): ModelRequest | undefined => {
    if (!Predicate.isObject(packed) || !Array.isArray(packed.turns)) return undefined
    return {
      ...(shown({ ...packed, turns: [] }) as ModelRequest),
      turns: packed.turns.map(shownOnce) as Array<Message>,
    }
  }
  const valuesOf = ({ kind }: Trace, given: unknown, gave: unknown): Partial<RunStep> => {
    if (kind === "model") {
      const reply = shown(gave) as ModelReply | undefined
      const { message, finishReason, fallback } = reply ?? {}
      const request = requestOf(given)
      return {
        ...(request && { request }),
        ...(message && finishReason !== undefined && { reply: { message, finishReason, fallback } }),
      }
    }
    const outcome = shown(gave)
    const { value, result, edited } = Predicate.isObject(outcome) ? outcome : ({} as Record<string, unknown>)
    return {
      input: edited ?? inputOf(given),
      result: kind === "tool" ? result : mapPlain(value, substanceOf),
    }
  }

  const steps: Array<RunStep> = []
  for (const line of lines)
    steps.push({ ...withoutValues(line), ...valuesOf(line, yield* read(line.given), yield* read(line.gave)) })
  return steps
})
