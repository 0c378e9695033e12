/** `Glob`: files by name, the newest first. */
import { isAbsolute, join } from "node:path"
import { statOf } from "../../platform/files.ts"
import { fitting, withNotes } from "./text.ts"
import { globMatcher, splitPattern, Walk } from "./walk.ts"
import type { Workspace } from "./workspace.ts"

export type GlobInput = { readonly pattern: string; readonly path?: string }

const mostFiles = 200

export const glob = async (
  { pattern, path = "." }: GlobInput,
  workspace: Workspace,
  signal: AbortSignal,
): Promise<string> => {
  if (!statOf(workspace.readable(path))?.isDirectory()) throw new Error(`${path} is not a folder`)
  const [folder, rest] = splitPattern(pattern)
  const start = workspace.readable(isAbsolute(folder) || folder.startsWith("~") ? folder : join(path, folder))
  const wanted = globMatcher(rest)
  const depth = /\*\*|[!(]/.test(rest) ? Infinity : rest.split("/").length
  const walk = new Walk(workspace, signal)
  const found = statOf(start)?.isDirectory() ? await Array.fromAsync(walk.files(start, wanted, depth)) : []
  const newest = found.sort((a, b) => b.stats.mtimeMs - a.stats.mtimeMs).slice(0, mostFiles)
  const shown = fitting(
    newest.map(({ name }) => name),
    workspace,
  )
  return withNotes(
    shown,
    found.length === 0 && "No files match",
    shown.length < found.length &&
      `Cut at ${shown.length} of ${found.length} files; narrow the pattern or the path`,
    ...walk.notes(),
  )
}
