/** What an agent has seen of a file. It is read from the conversation, which a resume restores. */
import * as Result from "effect/Result"
import type { Message, ToolCall } from "../../core/message.ts"
import { asText } from "../../core/text.ts"
import { valueAt } from "../../schema/decode.ts"
import type { CallingAgent } from "../call.ts"
import type { Change } from "./change.ts"
import { longestLine, read } from "./read.ts"
import { linesOf, shownText } from "./text.ts"
import type { Workspace } from "./workspace.ts"

const argument = ({ arguments: given }: ToolCall, name: string): unknown => valueAt(given, [name])

/** The calls that succeeded, with their results. An id is unique only within its turn. */
const answeredIn = (history: ReadonlyArray<Message>): Array<readonly [ToolCall, unknown]> => {
  const calls = new Map<string, ToolCall>()
  return history
    .flatMap(({ parts }) => parts)
    .flatMap((part) => {
      if (part._tag === "ToolCall") calls.set(part.id, part)
      if (part._tag !== "ToolResult" || part.failed) return []
      const call = calls.get(part.id)
      return call ? [[call, part.result] as const] : []
    })
}

/** One that has no `Read` can only ever write blind, as one that renews a report does. */
const mayRead = ({ agent }: CallingAgent, { catalog }: Workspace): boolean => {
  const feature = catalog.usable({ kind: "agent", name: agent })
  return (
    feature !== undefined && catalog.calledBy(feature).some(({ name, builtin }) => builtin && name === "Read")
  )
}

/** The numbers of the lines that a `Read` showed, unless it would now show something else. */
const linesStillShown = (
  call: ToolCall,
  result: unknown,
  name: string,
  workspace: Workspace,
): Array<number> | undefined => {
  const [offset, limit] = ["offset", "limit"].map((key) => Number(argument(call, key)) || undefined)
  const now = Result.getOrUndefined(Result.try(() => read({ file_path: name, offset, limit }, workspace)))
  // What follows a blank line is the loop's own note.
  if (now !== asText(result).split("\n\n")[0]) return undefined
  return now?.split("\n").map((line) => Number.parseInt(line))
}

/** Why a `Write` would undo what the model has not seen, if it would. */
export const unseenIn = (
  { path, name, before }: Change,
  caller: CallingAgent,
  workspace: Workspace,
): string | undefined => {
  if (!before || !mayRead(caller, workspace)) return undefined
  const showsFile = (call: ToolCall): boolean =>
    (call.name === "Read" || call.name === "Write") &&
    workspace.catalog.tool(call.name)?.builtin === true &&
    Result.getOrUndefined(Result.try(() => workspace.readable(asText(argument(call, "file_path"))))) === path
  const views = answeredIn(caller.history).filter(([call]) => showsFile(call))
  if (views.some(([call]) => call.name === "Write" && argument(call, "content") === before)) return undefined
  const lines = linesOf(shownText(Buffer.from(before), workspace))
  if (workspace.config.secrets.redact(before) !== before || lines.some(({ length }) => length > longestLine))
    return `${name} holds a secret or a long line that Read cannot show, and this would lose it; use Edit`
  const unseen = new Set(lines.map((_, i) => i + 1))
  let hasChanged = false
  for (const [call, result] of views) {
    const shown = call.name === "Read" ? linesStillShown(call, result, name, workspace) : undefined
    for (const line of shown ?? []) unseen.delete(line)
    hasChanged ||= shown === undefined
  }
  const [first] = unseen
  if (first === undefined) return undefined
  return hasChanged
    ? `${name} has changed since you last read or wrote it; Read all of it again, or use Edit`
    : `${name} exists, and you have not read it from line ${first}; Read all of it first, or use Edit`
}
