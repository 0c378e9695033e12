/** Reading a file of the workspace, and keeping what is shown of it within bounds. */
import { closeSync, constants, fstatSync, openSync, readFileSync, type Stats } from "node:fs"
import { raiseLimit } from "../../core/limits.ts"
import { statOf } from "../../platform/files.ts"
import type { Workspace } from "./workspace.ts"

/** `path` has been through the workspace's checks. */
export const bytesOf = (path: string, workspace: Workspace): Buffer => {
  const name = workspace.nameOf(path)
  const { fileSize } = workspace.config.limits
  const check = (stats: Stats | undefined): void => {
    if (stats === undefined) throw new Error(`${name} does not exist`)
    if (stats.isDirectory()) throw new Error(`${name} is a folder; list it with Glob`)
    if (!stats.isFile()) throw new Error(`${name} is not a regular file`)
    if (stats.size > fileSize)
      throw new Error(`${name} is larger than ${fileSize} bytes; ${raiseLimit("fileSize")}`)
  }
  check(statOf(path))
  // It may have become a link or a pipe since.
  const file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK)
  try {
    check(fstatSync(file))
    return readFileSync(file)
  } finally {
    closeSync(file)
  }
}

export const isBinary = (bytes: Buffer): boolean => bytes.includes(0)

/** With keys masked before anything is matched or cut, either of which could give away a part of one. */
export const shownText = (bytes: Buffer, { config }: Workspace): string =>
  config.secrets.redact(new TextDecoder().decode(bytes)).replaceAll("\r\n", "\n")

export const linesOf = (text: string): Array<string> =>
  text === "" ? [] : text.replace(/\n$/, "").split("\n")

export const clipLine = (line: string, width: number): string =>
  line.length > width
    ? `${line.slice(0, width).toWellFormed()}… [${line.length - width} more characters]`
    : line

/** As many of the first lines as fit a result, and at least one. */
export const fitting = (lines: ReadonlyArray<string>, { config }: Workspace): ReadonlyArray<string> => {
  let room = config.limits.workspaceOutput
  const end = lines.findIndex((line) => (room -= line.length + 1) < 0)
  return end < 0 ? lines : lines.slice(0, Math.max(end, 1))
}

export const withNotes = (lines: ReadonlyArray<string>, ...notes: ReadonlyArray<string | false>): string =>
  [...lines, ...notes.flatMap((note) => (note ? `[${note}]` : []))].join("\n")
