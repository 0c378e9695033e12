/** The six tools by name. Each input has been checked against the header of its file in `builtin/actions`. */
import * as Effect from "effect/Effect"
import { isDeepStrictEqual } from "node:util"
import { Refused } from "../../core/errors.ts"
import type { Named } from "../../core/plain.ts"
import { messageOf } from "../../core/text.ts"
import type { ChangingTool } from "../../definition/feature.ts"
import { withFileLock } from "../../platform/file-lock.ts"
import type { Preview } from "../approval.ts"
import type { Call, Running } from "../call.ts"
import type { WorkspaceTool } from "./action.ts"
import { type BashInput, commandLine, runBash } from "./bash.ts"
import {
  addsMask,
  applyChange,
  type Change,
  diffOf,
  type EditInput,
  mask,
  planEdit,
  planWrite,
  type WriteInput,
} from "./change.ts"
import { glob, type GlobInput } from "./glob.ts"
import { grep, type GrepInput } from "./grep.ts"
import { read, type ReadInput } from "./read.ts"
import { unseenIn } from "./seen.ts"
import { Workspace } from "./workspace.ts"

const asError = (cause: unknown): Error => (cause instanceof Error ? cause : new Error(messageOf(cause)))

const failing = <A>(work: () => A): Effect.Effect<A, Error> => Effect.try({ try: work, catch: asError })

const searching = (work: (signal: AbortSignal) => Promise<string>): Effect.Effect<string, Error> =>
  Effect.tryPromise({ try: work, catch: asError })

const plan = (
  name: "Edit" | "Write",
  input: Named,
  workspace: Workspace,
  { untrusted, caller }: Call,
): Change => {
  const planned =
    name === "Edit" ? planEdit(input as EditInput, workspace) : planWrite(input as WriteInput, workspace)
  if (untrusted && addsMask(planned))
    throw new Error(
      `${mask} stands for a secret that is not shown, so it is not written; name a variable in its place`,
    )
  const unseen =
    name === "Write" && caller && planned.before !== planned.after && unseenIn(planned, caller, workspace)
  if (unseen) throw new Error(unseen)
  return planned
}

const ofChange = (planned: Change, { root }: Workspace): Preview => ({ diff: diffOf(planned), folder: root })

const ofCommand = (input: Named, workspace: Workspace): Preview => ({
  command: commandLine(input as BashInput, workspace),
  folder: workspace.root,
})

export const mustAsk = (name: ChangingTool, { untrusted, catalog }: Call): boolean =>
  untrusted && !catalog.config.workspace.allow.includes(name)

/** What a call would do now, or `undefined` if nothing. Throws for one that is bound to fail. */
export const previewOf = (name: ChangingTool, input: Named, call: Call): Preview | undefined => {
  const workspace = new Workspace(call.catalog)
  if (name === "Bash") return ofCommand(input, workspace)
  const planned = plan(name, input, workspace, call)
  return planned.before === planned.after ? undefined : ofChange(planned, workspace)
}

/** Throws `Refused` unless this is what a person has seen, or nobody need see it. */
const requireShown = (name: ChangingTool, call: Call, preview: () => Preview): void => {
  const { approved } = call
  if (approved === undefined ? mustAsk(name, call) : !isDeepStrictEqual(approved, preview()))
    throw new Refused({ feature: name, message: "what it would do now is not what was approved" })
}

const change = (
  name: "Edit" | "Write",
  input: Named,
  workspace: Workspace,
  call: Call,
): Running<string, Error> => {
  // In one tick, so that nothing in this process comes between the reading and the writing.
  const apply = failing(() => {
    const planned = plan(name, input, workspace, call)
    if (planned.before === planned.after) return `${planned.name} already has that content`
    requireShown(name, call, () => ofChange(planned, workspace))
    return applyChange(planned)
  })
  return Effect.flatMap(
    failing(() => workspace.writable((input as WriteInput).file_path)),
    (path) => withFileLock(path, apply),
  )
}

const bash = (input: Named, workspace: Workspace, call: Call): Running<string, Error> =>
  failing(() => ofCommand(input, workspace)).pipe(
    Effect.flatMap((preview) => failing(() => requireShown("Bash", call, () => preview))),
    Effect.andThen(runBash(input as BashInput, workspace, call)),
  )

export const runTool = (name: WorkspaceTool, input: Named, call: Call): Running<string, Error> =>
  Effect.flatMap(
    failing(() => new Workspace(call.catalog)),
    (workspace) => {
      switch (name) {
        case "Read":
          return failing(() => read(input as ReadInput, workspace))
        case "Glob":
          return searching((signal) => glob(input as GlobInput, workspace, signal))
        case "Grep":
          return searching((signal) => grep(input as GrepInput, workspace, signal))
        case "Edit":
        case "Write":
          return change(name, input, workspace, call)
        case "Bash":
          return bash(input, workspace, call)
      }
    },
  )
