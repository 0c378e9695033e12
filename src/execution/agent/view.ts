/**
 * The built-in policy: shorten large results, then hide old ones, and summarise last. Each change frees much of the
 * room at once, so that many requests in a row extend one another, and the server's prefix cache holds.
 */
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { type Message, type Part, userMessage } from "../../core/message.ts"
import { asText } from "../../core/text.ts"
import type { Crowding, Policy } from "./policy.ts"
import { clipped, partName, textOfPart } from "./recall.ts"

const Plan = Schema.Struct({
  /** Characters, past which a result is shortened. */
  longest: Schema.Number,
  /** The results of the messages before this index are hidden… */
  hiddenBefore: Schema.Int,
  /** …and those before this one are gone but for the summary. */
  summarised: Schema.Int,
  summary: Schema.String,
})
type Plan = typeof Plan.Type
const isPlan = Schema.is(Plan)

/** Shares of the room. */
const oneResult = 0.5
const newestKept = 0.25
const afterShortening = 0.85
const afterHiding = 0.65
const firstTaskAtMost = 0.15

/** A note in its place would be no shorter. */
const notWorthHiding = 160

const isSkill = (part: Part): boolean =>
  part._tag === "ToolResult" && part.name === "load-skill" && !part.failed

const shown = (part: Part, name: string, isOld: boolean, { longest }: Plan, { recall }: Crowding): Part => {
  if (part._tag === "Text" || part._tag === "Thinking" || isSkill(part)) return part
  const where = (offset?: number): string =>
    recall ? `; ${recall} part ${name}${offset ? ` offset ${offset}` : ""}` : ""
  if (part._tag === "Image") return isOld ? { _tag: "Text", text: `[Image hidden${where()}]` } : part
  const text = textOfPart(part)
  if (part._tag === "ToolCall") {
    if (!isOld || text.length <= 4 * notWorthHiding) return part
    const brief = (value: unknown): unknown =>
      asText(value).length > notWorthHiding ? `[Hidden${where()}]` : value
    return {
      ...part,
      arguments: Record.map(JSON.parse(text), brief),
      metadata: Record.remove(part.metadata ?? {}, "featuresmith"),
    }
  }
  const { images, ...plain } = part
  if (isOld && (images || text.length > notWorthHiding))
    return { ...plain, result: `[${text.length} characters hidden${where()}]` }
  return text.length > longest
    ? {
        ...part,
        result: clipped(text, longest, (from, count) => `[${count} characters hidden${where(from)}]`),
      }
    : part
}

/** What stands for the messages that are summarised, with those of them that must stay. */
const preface = (
  { summarised, summary }: Plan,
  { history, task, room, tokensOf, recall }: Crowding,
): Array<Part> => {
  const say = (text: string): Part => ({ _tag: "Text", text })
  const gone = history.slice(0, summarised)
  const [first] = gone
  const opening =
    first?.role === "user" && task > 0 && tokensOf([first]) <= firstTaskAtMost * room ? first.parts : []
  const skills = new Set(gone.flatMap(({ parts }) => parts.filter(isSkill).map(textOfPart)))
  const where = recall ? `; ${recall} can search them` : ""
  const account = [
    say(
      `\n\n[${summarised} earlier messages are hidden${where}. Your notes on them:]\n${summary}\n[End of the notes]\n\n`,
    ),
    ...Array.from(skills, (skill) =>
      say(`[A skill that you have loaded:]\n${skill}\n[End of the skill]\n\n`),
    ),
  ]
  const current = gone[task]?.parts ?? []
  return task === 0 ? [...current, ...account] : [...opening, ...account, ...current]
}

const viewOf = (plan: Plan, crowding: Crowding): Array<Message> => {
  const { history, task } = crowding
  const kept = history.slice(plan.summarised).map((message, offset): Message => {
    const i = plan.summarised + offset
    const parts = message.parts.map((part, k) =>
      i === task ? part : shown(part, partName(i, k), i < plan.hiddenBefore, plan, crowding),
    )
    return parts.every((part, k) => part === message.parts[k]) ? message : { ...message, parts }
  })
  if (plan.summarised === 0) return kept
  // Some templates refuse two messages of the user's in a row.
  const next = kept[0]?.role === "user" ? kept.shift() : undefined
  return [{ role: "user", parts: [...preface(plan, crowding), ...(next?.parts ?? [])] }, ...kept]
}

/** The index from which the newest messages take no more than their share. It never parts a call from its result. */
const startOfNewest = (plan: Plan, crowding: Crowding): number => {
  const { history, room, tokensOf } = crowding
  const view = viewOf({ ...plan, summarised: 0 }, crowding)
  const mayStartAt = (i: number): boolean => history[i]?.role !== "tool"
  let start = history.findLastIndex((_, i) => mayStartAt(i))
  for (let i = history.length - 1, tokens = 0; i >= plan.summarised; i--) {
    tokens += tokensOf(view.slice(i, i + 1))
    if (tokens > newestKept * room) break
    if (mayStartAt(i)) start = i
  }
  return start
}

export const builtInPolicy: Policy = Effect.fnUntraced(function* (crowding) {
  const { history, room, tokensOf, memo, summarise } = crowding
  const share = (plan: Plan): number => tokensOf(viewOf(plan, crowding)) / room
  const chosen = (plan: Plan) => ({ turns: viewOf(plan, crowding), memo: plan })
  // An exchange of a thread may have grown since, so that the plan would part a call from its result.
  const earlier = isPlan(memo) && (history[memo.summarised]?.role ?? "tool") !== "tool" ? memo : undefined
  if (earlier && share(earlier) <= 1) return chosen(earlier)

  const tokensPerCharacter = tokensOf([userMessage("x".repeat(4000))]) / 4000
  const longest = Math.max(notWorthHiding, Math.floor((oneResult * room) / tokensPerCharacter))
  let plan: Plan = { hiddenBefore: 0, summarised: 0, summary: "", ...earlier, longest }
  if (share(plan) <= afterShortening) return chosen(plan)

  plan = { ...plan, hiddenBefore: Math.max(plan.hiddenBefore, startOfNewest(plan, crowding)) }
  const cut = startOfNewest(plan, crowding)
  // A summary takes room too, so it must replace more than that.
  const gain = share(plan) - share({ ...plan, summarised: cut })
  if (
    share(plan) > afterHiding &&
    cut > plan.summarised &&
    (gain > firstTaskAtMost || (share(plan) > 1 && gain > 0))
  )
    plan = { ...plan, summarised: cut, summary: yield* summarise(plan.summary, plan.summarised, cut) }

  while (share(plan) > 1 && plan.longest > notWorthHiding)
    plan = { ...plan, longest: Math.max(notWorthHiding, plan.longest >> 1) }
  // What is left is the newest reply with its results, and then the summary.
  if (share(plan) > 1) plan = { ...plan, hiddenBefore: history.length }
  if (
    share(plan) > 1 &&
    history.at(-1)?.role === "tool" &&
    share({ ...plan, summarised: history.length }) <= 1
  )
    plan = {
      ...plan,
      summarised: history.length,
      summary: yield* summarise(plan.summary, plan.summarised, history.length),
    }
  while (share(plan) > 1 && plan.summary.length > notWorthHiding)
    plan = { ...plan, summary: clipped(plan.summary, plan.summary.length >> 1, () => "[…]") }
  return chosen(plan)
})
