/** What a run's calls were given and gave, as labelled texts for the terminal and the page. */
import { memoize } from "effect/Function"
import * as Predicate from "effect/Predicate"
import type { Message } from "../core/message.ts"
import { isPlainObject } from "../core/plain.ts"
import { showJson } from "../core/text.ts"
import type { RunStep } from "../durable/steps.ts"
import { labelOf, textOfPart } from "../execution/agent/recall.ts"
import type { ModelRequest, ToolSpec } from "../model/model.ts"
import { plural, showReadably } from "./output.ts"

export type Voice = Message["role"] | "setting" | "failure"

export type Passage =
  | { readonly label: string; readonly text: string; readonly voice: Voice }
  /** These are not shown again, so that a transcript grows no faster than its conversation. */
  | { readonly label: string; readonly asIn: string; readonly anchor: string }

export const requestAnchor = (request: number): string => `request-${request}`
export const callAnchor = (callId: string): string => `call-${callId}`

const asInRequest = (label: string, request: number): Passage => ({
  label,
  asIn: `request ${request}`,
  anchor: requestAnchor(request),
})

export interface TranscriptEntry {
  readonly step: RunStep
  readonly depth: number
  /** Requests are numbered through the run. */
  readonly request: number | undefined
  readonly passages: ReadonlyArray<Passage>
}

const passagesOfMessage = (message: Message, author = message.role as string): Array<Passage> =>
  message.parts.map((part) => {
    const images =
      part._tag === "ToolResult" && part.images ? `, with ${plural(part.images.length, "image")}` : ""
    const label =
      part._tag === "ToolResult"
        ? labelOf(message, part) + images
        : part._tag === "ToolCall"
          ? `${author}: ${labelOf(message, part)}`
          : part._tag === "Thinking"
            ? `${author}: thinking`
            : author
    return { label, text: textOfPart(part), voice: message.role }
  })

const showTools = (tools: ReadonlyArray<ToolSpec>): string =>
  tools
    .map(({ name, description, parameters }) => `${name}: ${description}\n  ${showJson(parameters)}`)
    .join("\n")

/** A conversation's beginning, and the request that first had it. */
interface Beginning {
  readonly request: number
  readonly next: Map<string, Beginning>
}

/** A prompt or an argument as short as this is shown again, which is less trouble than looking it up. */
const brief = 400

/** Gives the passages of each request of a run in turn. */
export const requestReader = (): ((request: ModelRequest, number: number) => Array<Passage>) => {
  const firstWith = new Map<string, number>()
  const beginnings: Beginning = { request: 0, next: new Map() }
  const keyOf = memoize((message: Message) => showJson(passagesOfMessage(message)))

  return ({ backend, model, params, system, tools, withheld = [], format, turns, prefill }, number) => {
    const shared = new Map<number, Array<string>>()
    const share = (request: number, what: string): [] => {
      shared.set(request, [...(shared.get(request) ?? []), what])
      return []
    }
    const settings: ReadonlyArray<readonly [label: string, text: string | undefined]> = [
      ["settings", showJson({ backend, model, ...params })],
      ["system", system],
      ["tools", showTools(tools)],
      ["withheld tools", showTools(withheld)],
      ["format", format && showJson(format)],
    ]
    const newSettings = settings.flatMap(([label, text]): Passage | [] => {
      if (!text) return []
      const earlier = firstWith.get(label + text)
      if (earlier !== undefined) return share(earlier, label)
      firstWith.set(label + text, number)
      return { label, text, voice: "setting" }
    })

    let [reached, known, earlier] = [beginnings, 0, 0]
    for (const message of turns) {
      const found = reached.next.get(keyOf(message))
      const beginning = found ?? { request: number, next: new Map() }
      if (found) [known, earlier] = [known + 1, found.request]
      reached.next.set(keyOf(message), beginning)
      reached = beginning
    }
    if (known === 1 && turns.slice(0, 1).every((first) => keyOf(first).length < brief)) known = 0
    const references = Array.from(shared, ([request, all]) => asInRequest(all.join(", "), request))
    const opening = known === 1 ? "the first message" : `the first ${known} messages`
    return [
      ...references,
      ...newSettings,
      ...(known > 0 ? [asInRequest(opening, earlier)] : []),
      ...turns.slice(known).flatMap((message) => passagesOfMessage(message)),
      ...(prefill ? [{ label: "prefill", text: prefill, voice: "assistant" } as const] : []),
    ]
  }
}

const passagesOfReply = ({ reply }: RunStep): Array<Passage> => {
  if (reply === undefined) return []
  const { message, finishReason, fallback } = reply
  const author = [
    "reply",
    ...(fallback ? [`from the fallback ${fallback}`] : []),
    ...(finishReason === "stop" || finishReason === "tool_calls" ? [] : [`(ended by ${finishReason})`]),
  ].join(" ")
  return message.parts.length > 0
    ? passagesOfMessage(message, author)
    : [{ label: author, text: "", voice: "assistant" }]
}

/** A long argument stands apart, where its lines are lines, and where the items of an `each` can share it. */
const inputReader = (): ((step: RunStep) => Array<Passage>) => {
  const firstWith = new Map<string, RunStep>()
  const textOfObject = memoize((value: object) => showReadably(value))
  return (step) => {
    const { input } = step
    if (input === undefined) return []
    if (!isPlainObject(input)) return [{ label: "input", text: showReadably(input), voice: "user" }]
    const short: Array<readonly [string, unknown]> = []
    const long = Object.entries(input).flatMap(([name, value]): Passage | [] => {
      const label = `input: ${name}`
      const text = Predicate.isObjectKeyword(value) ? textOfObject(value) : showReadably(value)
      const earlier = firstWith.get(text)
      if (earlier)
        return { label, asIn: `${earlier.kind} ${earlier.name}`, anchor: callAnchor(earlier.callId ?? "") }
      if (text.length >= brief) firstWith.set(text, step)
      if (text.length >= brief || (text === value && text.includes("\n")))
        return { label, text, voice: "user" }
      short.push([name, value])
      return []
    })
    return short.length === 0 && long.length > 0
      ? long
      : [{ label: "input", text: showReadably(Object.fromEntries(short)), voice: "user" }, ...long]
  }
}

const passagesOfEnd = ({ result, error, errorTag = "error" }: RunStep): Array<Passage> => [
  ...(result === undefined || error !== undefined
    ? []
    : [{ label: "result", text: showReadably(result), voice: "tool" } as const]),
  ...(error === undefined ? [] : [{ label: errorTag, text: error, voice: "failure" } as const]),
]

/** A tool's call that only leads to a feature's would say the same twice. */
const isWrapper = (step: RunStep, next: RunStep | undefined): boolean =>
  step.kind === "tool" &&
  next?.depth === step.depth + 1 &&
  (next.status === "failed") === (step.status === "failed")

export const transcriptOf = (steps: ReadonlyArray<RunStep>): Array<TranscriptEntry> => {
  const readRequest = requestReader()
  const readInput = inputReader()
  /** The depths of the wrappers around the step at hand. */
  let wrappers: Array<number> = []
  let requests = 0
  return steps.flatMap((step, i) => {
    wrappers = wrappers.filter((depth) => depth < step.depth)
    if (isWrapper(step, steps[i + 1])) {
      wrappers.push(step.depth)
      return []
    }
    const passages = [
      ...(step.request ? readRequest(step.request, ++requests) : []),
      ...passagesOfReply(step),
      ...readInput(step),
      ...passagesOfEnd(step),
    ]
    return { step, depth: step.depth - wrappers.length, request: step.request && requests, passages }
  })
}
