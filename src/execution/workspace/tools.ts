/** The six tools by name. Each input has been checked against the header of its file in `builtin/actions`. */
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import { Refused } from "../../core/errors.ts"
import type { Named } from "../../core/plain.ts"
import type { ChangingTool } from "../../definition/feature.ts"
import { withFileLock } from "../../platform/file-lock.ts"
import type { Preview } from "../approval.ts"
import type { Call, Running } from "../call.ts"
import type { WorkspaceTool } from "./action.ts"
import { type BashInput, commandLine, runBash } from "./bash.ts"
import {
  applyChange,
  type Change,
  diffOf,
  type EditInput,
  planEdit,
  planWrite,
  type WriteInput,
} from "./change.ts"
import { glob, type GlobInput } from "./glob.ts"
import { grep, type GrepInput } from "./grep.ts"
import { read, type ReadInput } from "./read.ts"
import { Workspace } from "./workspace.ts"

const failing = <A>(work: () => A): Effect.Effect<A, Error> =>
  Effect.try({ try: work, catch: identity as (cause: unknown) => Error })

const searching = (work: (signal: AbortSignal) => Promise<string>): Effect.Effect<string, Error> =>
  Effect.tryPromise({ try: work, catch: identity as (cause: unknown) => Error })

const plan = (name: "Edit" | "Write", input: Named, workspace: Workspace): Change =>
  name === "Edit" ? planEdit(input as EditInput, workspace) : planWrite(input as WriteInput, workspace)

export const mustAsk = (name: ChangingTool, { untrusted, catalog }: Call): boolean =>
  untrusted && !catalog.config.workspace.allow.includes(name)

/** What a call would do now, or `undefined` if nothing. Throws for one that is bound to fail. */
export const previewOf = (name: ChangingTool, input: Named, { catalog }: Call): Preview | undefined => {
  const workspace = new Workspace(catalog)
  if (name === "Bash") return { command: commandLine(input as BashInput, workspace) }
  const change = plan(name, input, workspace)
  return change.before === change.after ? undefined : { diff: diffOf(change) }
}

/** Throws `Refused` unless this is what a person has seen, or nobody need see it. */
const requireShown = (name: ChangingTool, call: Call, preview: () => Preview): void => {
  const { approved } = call
  if (approved === undefined ? mustAsk(name, call) : JSON.stringify(approved) !== JSON.stringify(preview()))
    throw new Refused({ feature: name, message: "what it would do now is not what was approved" })
}

export const runTool = (name: WorkspaceTool, input: Named, call: Call): Running<string, Error> =>
  Effect.flatMap(
    failing(() => new Workspace(call.catalog)),
    (workspace): Running<string, Error> => {
      switch (name) {
        case "Read":
          return failing(() => read(input as ReadInput, workspace))
        case "Glob":
          return searching((signal) => glob(input as GlobInput, workspace, signal))
        case "Grep":
          return searching((signal) => grep(input as GrepInput, workspace, signal))
        case "Bash":
          return Effect.gen(function* () {
            const command = yield* failing(() => commandLine(input as BashInput, workspace))
            yield* failing(() => requireShown(name, call, () => ({ command })))
            return yield* runBash(input as BashInput, workspace, call)
          })
        case "Edit":
        case "Write": {
          // In one tick, so that nothing in this process comes between the reading and the writing.
          const change = failing(() => {
            const planned = plan(name, input, workspace)
            if (planned.before === planned.after) return `${planned.name} already has that content`
            requireShown(name, call, () => ({ diff: diffOf(planned) }))
            return applyChange(planned)
          })
          return Effect.flatMap(
            failing(() => workspace.writable((input as WriteInput).file_path)),
            (path) => withFileLock(path, change),
          )
        }
      }
    },
  )
