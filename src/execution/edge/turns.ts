/** Agent Smith's form of a conversation, to and from messages. Nothing is lost either way. */
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import {
  assistantMessage,
  type Message,
  type Part,
  partsTagged,
  textOf,
  type ToolCall,
  userMessage,
} from "../../core/message.ts"
import { mapPlain, type Named } from "../../core/plain.ts"
import { isInferenceResult, type ResultFields, Stats } from "../../core/result.ts"
import { asText } from "../../core/text.ts"

export interface TurnCall {
  readonly id: string
  readonly name: string
  /** Parsed, or the model's own text where that is not JSON. */
  readonly arguments?: unknown
  /** What the provider attached to the call, and wants back untouched. */
  readonly extra?: unknown
}

export interface ToolTurn {
  readonly call: TurnCall
  readonly response: unknown
  /** The agent that called. */
  readonly from: string
  /** `action`, `workflow`, `agent` or `mcp`. */
  readonly type: string
}

export interface HistoryTurn {
  readonly user?: string | undefined
  readonly images?: ReadonlyArray<{ readonly id: number; readonly data: string }> | undefined
  readonly assistant?: string | undefined
  readonly think?: string | undefined
  readonly tools?: ReadonlyArray<ToolTurn> | undefined
  readonly stats?: Stats | undefined
  /** What the provider needs in order to read its own earlier turn. */
  readonly provider?: Named | undefined
}

type History = ReadonlyArray<HistoryTurn | Message>

/** How a failed tool call's result begins. */
export const errorMark = "[Error] running tool call"

const isMessage = (entry: HistoryTurn | Message): entry is Message => "parts" in entry
const isStats = Schema.is(Stats)

export const toTurnCall = ({ id, name, arguments: args, metadata }: ToolCall): TurnCall => {
  const extra = metadata?.openai?.extra
  return { id, name, arguments: args, ...(extra !== undefined && { extra }) }
}

export const fromTurnCall = ({ id, name, arguments: args, extra }: TurnCall): ToolCall => ({
  _tag: "ToolCall",
  id,
  name,
  arguments: args,
  ...(extra !== undefined && { metadata: { openai: { extra } } }),
})

export const saysFailure = (response: unknown): boolean =>
  Predicate.isString(response) && response.startsWith(errorMark)

const messagesOf = ({
  user,
  images = [],
  assistant,
  think,
  tools = [],
  stats,
  provider,
}: HistoryTurn): Array<Message> => {
  const metadata = { ...(provider && { openai: provider }), ...(stats && { featuresmith: { stats } }) }
  const said: Message = {
    ...assistantMessage(
      assistant ?? "",
      think,
      tools.map(({ call }) => fromTurnCall(call)),
    ),
    ...((provider ?? stats) && { metadata }),
  }
  const parts = tools.map(({ call: { id, name }, response: result, from, type }): Part => ({
    _tag: "ToolResult",
    id,
    name,
    result,
    failed: saysFailure(result),
    metadata: { featuresmith: { from, type } },
  }))
  return [
    ...(user === undefined
      ? []
      : [
          userMessage(
            user,
            images.map(({ data }) => data),
          ),
        ]),
    ...(assistant === undefined && tools.length === 0 ? [] : [said]),
    ...(tools.length === 0 ? [] : [{ role: "tool", parts } as const]),
  ]
}

/** Entries that are messages already stay as they are. */
export const toMessages = (history: History): Array<Message> =>
  history.flatMap((entry) => (isMessage(entry) ? entry : messagesOf(entry)))

const turnOf = (message: Message, next: History[number] | undefined): HistoryTurn => {
  const text = textOf(message)
  if (message.role === "user") {
    const images = partsTagged(message, "Image").map(({ data }, id) => ({ id, data }))
    return { user: text, ...(images.length > 0 && { images }) }
  }
  const results = new Map(
    (next && isMessage(next) ? partsTagged(next, "ToolResult") : []).map((part) => [part.id, part]),
  )
  const tools = partsTagged(message, "ToolCall").map((call): ToolTurn => {
    const answer = results.get(call.id)
    const { from, type } = answer?.metadata?.featuresmith ?? {}
    return { call: toTurnCall(call), response: answer?.result, from: asText(from), type: asText(type) }
  })
  const think = textOf(message, "Thinking")
  const { openai: provider, featuresmith: { stats } = {} } = message.metadata ?? {}
  return {
    ...((text || tools.length === 0) && { assistant: text }),
    ...(think && { think }),
    ...(provider && { provider }),
    ...(isStats(stats) && { stats }),
    ...(tools.length > 0 && { tools }),
  }
}

/** Entries that are turns already stay as they are. */
export const toTurns = (history: History): Array<HistoryTurn> =>
  history.flatMap((entry, i) => {
    if (!isMessage(entry)) return entry
    return entry.role === "tool" ? [] : turnOf(entry, history[i + 1])
  })

/** A copy of `value` in which `make` has remade each agent's result, from its fields in Agent Smith's forms. */
export const withTurnsIn = (
  value: unknown,
  make: (fields: ResultFields<HistoryTurn, TurnCall>) => unknown,
): unknown =>
  mapPlain(value, (member) => {
    if (!isInferenceResult(member)) return member
    const { toolCalls, history } = member
    return make(
      Object.assign(
        {},
        member,
        { history: toTurns(history) },
        toolCalls && { toolCalls: toolCalls.map(toTurnCall) },
      ),
    )
  })
