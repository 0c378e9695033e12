/** `Glob`: files by name, the newest first. */
import { isAbsolute, join } from "node:path"
import picomatch from "picomatch"
import { statOf } from "../../platform/files.ts"
import { fitting, withNotes } from "./text.ts"
import { globMatcher, Walk } from "./walk.ts"
import type { Workspace } from "./workspace.ts"

export type GlobInput = { readonly pattern: string; readonly path?: string }

const mostFiles = 200

/** The folder that a pattern begins with, and the rest of it. */
const splitPattern = (pattern: string): readonly [folder: string, rest: string] => {
  const { base, glob, negated } = picomatch.scan(pattern, { unescape: true })
  if (negated) return ["", pattern]
  const cut = pattern.lastIndexOf("/") + 1
  return glob ? [base, glob] : [base.slice(0, base.lastIndexOf("/") + 1), pattern.slice(cut) || "*"]
}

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
