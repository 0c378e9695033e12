/** What a trial has in place of the outside world: doubles, a guard on all else, and threads of its own. */
import * as Effect from "effect/Effect"
import type { Message } from "../core/message.ts"
import type { Named } from "../core/plain.ts"
import { replyOf } from "../core/result.ts"
import { suggestOrList } from "../core/suggest.ts"
import { asText } from "../core/text.ts"
import type { Double } from "../definition/eval.ts"
import type { Mention } from "../definition/feature.ts"
import {
  guardFix,
  hasEffects,
  named,
  type Names,
  namesOfFeature,
  namesOfTool,
} from "../discovery/evals/reach.ts"
import { type Executor, type Outcome, plainOf, type Running } from "../execution/call.ts"
import type { McpClientsShape, McpTool } from "../execution/services.ts"
import type { ThreadsShape } from "../execution/threads.ts"
import { unjudged } from "./tape.ts"

export interface MadeCall {
  readonly names: Names
  readonly args: unknown
  hasSucceeded: boolean
}

export interface Rules {
  readonly doubles: ReadonlyArray<Double>
  readonly allow: ReadonlyArray<Mention>
  /** Every name in the eval that may be an MCP tool's. */
  readonly mentioned: ReadonlyArray<Mention & { readonly args?: Named }>
  readonly calls: Array<MadeCall>
}

const guarded = <A, E, R>(
  { doubles, allow, calls }: Rules,
  names: Names,
  args: unknown,
  asDouble: (value: unknown) => A,
  real: () => Effect.Effect<A, E, R>,
  isHarmless = false,
): Effect.Effect<A, E, R> =>
  Effect.suspend(() => {
    const made = { names, args, hasSucceeded: false }
    // A double for `server/*` is for the tools that the file does not name.
    const isAllowedByName = named(allow, names)?.name.endsWith("/*") === false
    const double = named(
      isAllowedByName ? doubles.filter(({ name }) => !name.endsWith("/*")) : doubles,
      names,
    )
    if (!double && !isHarmless && !named(allow, names))
      return unjudged(`It came to call "${names[0]}", which has not run: ${guardFix}`)
    calls.push(made)
    return Effect.tap(double ? Effect.succeed(asDouble(structuredClone(double.value))) : real(), () =>
      Effect.sync(() => (made.hasSucceeded = true)),
    )
  })

/** The feature that the eval itself calls always runs. */
export const guardedExecutor =
  (inner: Executor, rules: Rules): Executor =>
  (feature, args, call): Running => {
    const isAgent = feature.form === "agent"
    const asDouble = (value: unknown): Outcome => ({
      value: isAgent ? replyOf(feature.output ? { output: value } : asText(value)) : value,
      modelSpoke: isAgent,
      double: "data",
    })
    const given = call.catalog.inputParameters(feature) ? args.named : plainOf(args)
    const real = (): Running => inner(feature, args, call)
    return call.depth === 1
      ? real()
      : guarded(rules, namesOfFeature(feature), given, asDouble, real, !hasEffects(feature))
  }

/** A misspelt double would leave the tool itself to run, and `check` cannot ask a server. */
const misspelt = (
  { name, args = {} }: Rules["mentioned"][number],
  server: string,
  tools: ReadonlyArray<McpTool>,
): string | undefined => {
  if (!name.startsWith(`${server}/`) || name.endsWith("/*")) return undefined
  const tool = tools.find((each) => `${server}/${each.name}` === name)
  if (!tool)
    return `No tool is named "${name}" (${suggestOrList(
      name,
      tools.map((each) => `${server}/${each.name}`),
    )})`
  const known = Object.keys(tool.parameters.properties ?? args)
  const unknown = Object.keys(args).find((key) => !known.includes(key))
  return unknown && `${name} takes no argument "${unknown}" (${suggestOrList(unknown, known)})`
}

export const guardedServers = (inner: McpClientsShape, rules: Rules): McpClientsShape => ({
  toolsOf: (server) =>
    Effect.flatMap(inner.toolsOf(server), (offer) => {
      const [fault] = rules.mentioned.flatMap((mention) => misspelt(mention, server.name, offer.tools) ?? [])
      if (fault) return unjudged(fault)
      const tools = offer.tools.map((tool) => ({
        ...tool,
        call: (args: Parameters<typeof tool.call>[0]) =>
          guarded(rules, namesOfTool(server.name, tool.name), args, asText, () => tool.call(args)),
      }))
      return Effect.succeed({ ...offer, tools })
    }),
})

/** Trials must not hear of each other, nor write to the project's conversations. */
export const ownThreads = (): ThreadsShape => {
  const threads = new Map<string, Map<string, ReadonlyArray<Message>>>()
  const exchangesOf = (id: string) => [...(threads.get(id)?.values() ?? [])]
  return {
    list: () =>
      Effect.sync(() =>
        Array.from(threads.keys(), (id) => ({ id, messages: exchangesOf(id).flat().length, updatedAt: 0 })),
      ),
    read: (id, upTo) => Effect.sync(() => exchangesOf(id).slice(0, upTo).flat()),
    delete: (id) => Effect.sync(() => threads.delete(id)),
    position: (id) => Effect.sync(() => exchangesOf(id).length),
    save: (id, { key, messages }) =>
      Effect.sync(() => void threads.set(id, new Map(threads.get(id)).set(key, messages))),
    // Only a recorded run has exchanges to take back.
    rewind: () => Effect.void,
  }
}
