/** `Read`: a file's lines, numbered. */
import { isUtf8 } from "node:buffer"
import { bytesOf, clipLine, fitting, isBinary, linesOf, shownText, withNotes } from "./text.ts"
import type { Workspace } from "./workspace.ts"

export type ReadInput = { readonly file_path: string; readonly offset?: number; readonly limit?: number }

export const longestLine = 2000

export const read = ({ file_path, offset, limit = 2000 }: ReadInput, workspace: Workspace): string => {
  const bytes = bytesOf(workspace.readable(file_path), workspace)
  if (isBinary(bytes)) throw new Error(`${file_path} is not text in UTF-8`)
  const lines = linesOf(shownText(bytes, workspace))
  const first = offset || 1
  if (lines.length === 0) return "[The file is empty]"
  if (first > lines.length)
    throw new Error(`${file_path} ends at line ${lines.length}, before offset ${first}`)
  const shown = fitting(
    lines
      .slice(first - 1, first - 1 + limit)
      .map((line, i) => `${String(first + i).padStart(6)}\t${clipLine(line, longestLine)}`),
    workspace,
  )
  const last = first + shown.length - 1
  return withNotes(
    shown,
    last < lines.length && `Cut at line ${last} of ${lines.length}; go on with offset ${last + 1}`,
    !isUtf8(bytes) && "Bytes that are not UTF-8 are shown as \uFFFD",
  )
}
