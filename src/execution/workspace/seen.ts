/** What an agent has seen of a file. It is read from the conversation, which a resume restores. */
import * as Result from "effect/Result"
import type { Message, ToolCall } from "../../core/message.ts"
import { asText } from "../../core/text.ts"
import { valueAt } from "../../schema/decode.ts"
import type { CallingAgent } from "../call.ts"
import type { Change } from "./change.ts"
import { read } from "./read.ts"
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

/** Why a `Write` would undo what the model has not seen, if it would. */
export const unseenIn = (
  { path, name, before }: Change,
  caller: CallingAgent,
  workspace: Workspace,
): string | undefined => {
  if (before === undefined) return undefined
  const changed = `${name} has changed since you last read or wrote it; Read it again, or use Edit`
  const showsFile = (call: ToolCall): boolean =>
    (call.name === "Read" || call.name === "Write") &&
    workspace.catalog.tool(call.name)?.builtin === true &&
    Result.getOrUndefined(Result.try(() => workspace.readable(asText(argument(call, "file_path"))))) === path
  const last = answeredIn(caller.history).findLast(([call]) => showsFile(call))
  if (last === undefined)
    return before !== "" && mayRead(caller, workspace)
      ? `${name} exists, and you have not read it; Read it first, or use Edit`
      : undefined
  const [call, result] = last
  if (call.name === "Write") return argument(call, "content") === before ? undefined : changed
  const [offset, limit] = ["offset", "limit"].map((key) => Number(argument(call, key)) || undefined)
  const now = Result.getOrUndefined(Result.try(() => read({ file_path: name, offset, limit }, workspace)))
  // What follows a blank line is the loop's own note.
  return now === asText(result).split("\n\n")[0] ? undefined : changed
}
