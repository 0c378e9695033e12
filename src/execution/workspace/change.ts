/** `Edit` and `Write`: a change is planned, which touches nothing, and then shown or applied. */
import { FILE_HEADERS_ONLY, formatPatch, structuredPatch, type StructuredPatch } from "diff"
import * as Result from "effect/Result"
import { isUtf8 } from "node:buffer"
import { raiseLimit } from "../../core/limits.ts"
import { wholeText } from "../../core/text.ts"
import { statOf, writeAtomically } from "../../platform/files.ts"
import { bytesOf, isBinary } from "./text.ts"
import type { Workspace } from "./workspace.ts"

export type WriteInput = { readonly file_path: string; readonly content: string }
export type EditInput = {
  readonly file_path: string
  readonly old_string: string
  readonly new_string: string
  readonly replace_all?: boolean
}

export interface Change {
  readonly path: string
  readonly name: string
  /** `undefined` for a new file. */
  readonly before: string | undefined
  readonly after: string
  readonly summary: string
}

/** With its BOM and its line ends, so that it encodes to the same bytes. */
const exactText = (path: string, workspace: Workspace): string => {
  const bytes = bytesOf(path, workspace)
  if (isBinary(bytes) || !isUtf8(bytes))
    throw new Error(`${workspace.nameOf(path)} is not text in UTF-8, so it is left as it is`)
  return bytes.toString()
}

export const mask = "<redacted>"

export const addsMask = ({ before = "", after }: Change): boolean =>
  after.split(mask).length > before.split(mask).length

const checked = (change: Change, { config }: Workspace): Change => {
  const { name, before = "", after } = change
  Result.getOrThrowWith(wholeText(after), (why) => new Error(`in the new text of ${name}, ${why}`))
  if (Buffer.byteLength(after) > config.limits.fileSize)
    throw new Error(`${name} would be larger than ${config.limits.fileSize} bytes; ${raiseLimit("fileSize")}`)
  if (addsMask(change) && config.secrets.redact(before) !== before)
    throw new Error(
      `${name} holds a secret that is shown as ${mask}, and this would overwrite it; use Edit on the text around it`,
    )
  return change
}

export const planWrite = ({ file_path, content }: WriteInput, workspace: Workspace): Change => {
  const path = workspace.writable(file_path)
  const name = workspace.nameOf(path)
  const before = statOf(path) && exactText(path, workspace)
  const summary = `${before === undefined ? "Created" : "Replaced"} ${name}`
  return checked({ path, name, before, after: content, summary }, workspace)
}

const withLf = (text: string): string => text.replaceAll("\r\n", "\n")

/** `between` is the text around the matches, with LF line ends. A replacement takes the line end of its place. */
const spliced = (
  text: string,
  between: ReadonlyArray<string>,
  length: number,
  replacement: string,
): string => {
  if (!text.includes("\r\n")) return between.join(replacement)
  let at = 0
  const take = (count: number): string => {
    const from = at
    for (let i = 0; i < count; i++) at += text.startsWith("\r\n", at) ? 2 : 1
    return text.slice(from, at)
  }
  const fitted = (): string => {
    const lineEnd = replacement.includes("\n") ? text.indexOf("\n", at) : 0
    take(length)
    return lineEnd < 0 || text[lineEnd - 1] === "\r" ? replacement.replaceAll("\n", "\r\n") : replacement
  }
  return between.map((part, i) => (i > 0 ? fitted() : "") + take(part.length)).join("")
}

export const planEdit = (input: EditInput, workspace: Workspace): Change => {
  const path = workspace.writable(input.file_path)
  const name = workspace.nameOf(path)
  const [sought, replacement] = [withLf(input.old_string), withLf(input.new_string)]
  if (sought === "") throw new Error("old_string is empty; to make a file, use Write")
  if (sought === replacement) throw new Error("old_string and new_string are the same")
  const before = exactText(path, workspace)
  const plain = withLf(before)
  const between = plain.split(sought)
  const count = between.length - 1
  if (count === 0)
    throw new Error(
      `old_string is not in ${name}; copy it exactly, with its indentation and without line numbers`,
    )
  if (!input.replace_all && plain.indexOf(sought) !== plain.lastIndexOf(sought))
    throw new Error(
      `old_string is in ${name} ${Math.max(count, 2)} times; add lines around it until it is unique, or set replace_all`,
    )
  const after = spliced(before, between, sought.length, replacement)
  const summary = `Edited ${name} in ${count} ${count === 1 ? "place" : "places"}`
  return checked({ path, name, before, after, summary }, workspace)
}

/** Finding the least difference takes time by the square of its size. Past this, all goes and all comes. */
const mostChangedLines = 2000

const wholeReplacement = (before: string, after: string): StructuredPatch["hunks"] => {
  const side = (text: string, mark: string): readonly [number, Array<string>] => {
    const lines = text === "" ? [] : text.replace(/\n$/, "").split("\n")
    const ending = text === "" || text.endsWith("\n") ? [] : ["\\ No newline at end of file"]
    return [lines.length, [...lines.map((line) => mark + line), ...ending]]
  }
  const [[oldLines, removed], [newLines, added]] = [side(before, "-"), side(after, "+")]
  return [{ oldStart: 1, oldLines, newStart: 1, newLines, lines: [...removed, ...added] }]
}

export const diffOf = ({ name, before, after }: Change): string => {
  const least = structuredPatch("", "", before ?? "", after, "", "", {
    context: 3,
    maxEditLength: mostChangedLines,
  })
  return formatPatch(
    {
      oldFileName: before === undefined ? "/dev/null" : name,
      newFileName: name,
      oldHeader: undefined,
      newHeader: undefined,
      hunks: least?.hunks ?? wholeReplacement(before ?? "", after),
    },
    FILE_HEADERS_ONLY,
  )
}

/** The file is replaced, so another hard link to it keeps the old text. */
export const applyChange = ({ path, after, summary }: Change): string => {
  writeAtomically(path, after)
  return summary
}
